"""The ``smoothjax`` command. Each command imports the mathematics when it runs, so ``--help`` is instant."""

from .app import main

__all__ = ["main"]
