"""Dates and times as people write them. A cell must prove whether the day or the month comes first."""

import math
import re
from collections.abc import Iterable
from datetime import UTC, datetime

import numpy as np
from dateutil import parser

DATE_PARTS = ("", " month", " weekday", " hour")  # the first is the moment itself
_EPOCH = datetime(1970, 1, 1)
_DAY_SECONDS = 86_400
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?( ?(z|utc|[-+]\d\d(:?\d\d)?))?"
_YEAR_LAST = r"(?P<first>\d\d?)(?P<mark>[-/]|\.(?=\d\d\.|\d\.\d{4}))(?P<second>\d\d?)(?P=mark)(\d\d){1,2}"
_NAMED = rf"(\d\d?[- ]{_MONTH}[- ]|{_MONTH} \d\d?,? )(\d\d){{1,2}}"
_DATE = re.compile(rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|{_YEAR_LAST}|{_NAMED})(,?[ T]{_CLOCK})?|{_CLOCK}", re.I)


def is_date(cell: str) -> bool:
    """Whether the cell has the shape of a date, a time of day, or both."""
    return bool(_DATE.fullmatch(cell))


def possible_orders(cells: Iterable[str]) -> set[str]:
    """Which of "day" and "month" may come first in all these cells. Empty text if it is all the same."""
    matches = [match for match in map(_DATE.fullmatch, cells) if match and match["first"]]
    pairs = [(int(match["first"]), int(match["second"]), match["mark"]) for match in matches]
    if all(first == second for first, second, _ in pairs):
        return {""}
    if any(first > 12 or mark == "." for first, _, mark in pairs):
        return {"day"}
    return {"month"} if any(second > 12 for _, second, _ in pairs) else {"day", "month"}


def days(cell: str, order: str) -> float:
    """The days from 1970 to the cell's moment, in UTC if it has a zone; NaN if it is none in this order."""
    match = _DATE.fullmatch(cell)
    if not match or (match["first"] and int(match["second" if order == "day" else "first"]) > 12):
        return math.nan
    try:
        moment = datetime.fromisoformat(cell)
    except ValueError:
        try:
            moment = parser.parse(cell, default=_EPOCH, dayfirst=order == "day" and bool(match["first"]))
        except ValueError:
            return math.nan
    return (moment - _EPOCH.replace(tzinfo=moment.tzinfo and UTC)).total_seconds() / _DAY_SECONDS


def date_parts(moments: np.ndarray) -> np.ndarray:
    """For days from 1970, the columns of ``DATE_PARTS``: months from 1, weekdays from Monday as 0."""
    whole = np.floor(moments)
    months = np.nan_to_num(whole).astype("datetime64[D]").astype("datetime64[M]").astype(int) % 12 + 1
    hours = np.round((moments - whole) * _DAY_SECONDS) / 3600
    return np.column_stack([moments, np.where(np.isnan(moments), np.nan, months), (whole + 3) % 7, hours])
