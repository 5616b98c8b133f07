"""One small checker for each statement of the paper, and the report that they share."""

from .check import Check
from .registry import verify
from .report import Report
from .search import check_bound

__all__ = ["Check", "Report", "check_bound", "verify"]
