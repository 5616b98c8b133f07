"""What the commands share: a progress bar, and a check on where they will write."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[[int, int, str], None]]:
    """A ``progress(done, total, label)`` callback that draws on standard error, if that is a terminal."""
    from rich import console, progress

    terminal = console.Console(stderr=True)
    label_column = progress.TextColumn("{task.description}", markup=False)
    columns = (
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        label_column,
    )
    with progress.Progress(
        *columns, console=terminal, transient=True, disable=not terminal.is_terminal
    ) as bar:
        task = bar.add_task("starting", total=None)
        yield lambda done, total, label: bar.update(task, completed=done, total=total, description=label)


def check_output(path: Path | None, *inputs: Path) -> None:
    """Refuse, before any work, an output path that cannot be written or would replace an input."""
    if path is None:
        return
    if path.is_dir():
        raise ValueError(f"{path} is a folder; give a file name")
    if not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: the folder {path.parent} does not exist")
    if path.exists() and any(path.samefile(source) for source in inputs):
        raise ValueError(f"{path} is an input of this command; write to another file")
