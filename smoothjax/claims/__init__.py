"""One small checker for each statement of the paper, and the report that they share."""

from .engine.check import Check, Sample
from .engine.claim import Statement
from .engine.proof import prove
from .engine.report import Report
from .engine.search import check_bound
from .registry import verify
