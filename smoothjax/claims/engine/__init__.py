"""Checks, verdicts and reports. Nothing here knows a statement of the paper."""
