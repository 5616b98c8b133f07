"""When two texts are one value: surely (``canonical``), or probably (``plain``)."""

import contextlib
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import TypeVar

Item = TypeVar("Item")

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "?"}  # in lower case
NO_NUMBER = MISSING | {"none", "<na>", "nat", "-", "--", ".", "\\n"}  # among text, these are values
# The words that pandas.read_csv turns into missing values, in exactly this case.
LOST_BY_PANDAS = {"None", "NA", "<NA>", "#NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan"}
BOOLEANS = {"false": 0.0, "true": 1.0}
_NAMES_SHOWN = 12
_INVISIBLE = re.compile("[\0\N{SOFT HYPHEN}\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}]")


def canonical(cell: str) -> str:
    """The cell without what its writer chose: how accents are stored, a Boolean's case, a time's zone."""
    if cell.lower() in BOOLEANS:
        return cell.lower()
    if re.match(r"\d{4}-\d\d-\d\d($|[ T])", cell):
        with contextlib.suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(cell)
            return str(moment.astimezone(UTC) if moment.tzinfo else moment)
    return unicodedata.normalize("NFC", cell)


def folded(text: str) -> str:
    """The text without letter case, the width of letters, invisible characters or extra spaces."""
    return " ".join(unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).casefold().split())


def plain(cell: str) -> str:
    """The cell ``folded``, and without a final full stop or the zeros that end a decimal fraction."""
    text = folded(canonical(cell))
    if re.fullmatch(r"[-+]?\d+\.\d+", text):
        text = text.rstrip("0")
    return text.rstrip(".") or text


def listed(names: Sequence[str]) -> str:
    """The first few names, for a message."""
    shown = ", ".join(repr(name[:40]) for name in names[:_NAMES_SHOWN]) or "no names"
    return shown + ", ..." if len(names) > _NAMES_SHOWN else shown


def grouped(items: Iterable[Item], key: Callable[[Item], str]) -> dict[str, list[Item]]:
    """The items of each key, in their order."""
    groups: dict[str, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def usual_spellings(cells: Iterable[str], key: Callable[[str], str]) -> dict[str, str]:
    """For each distinct cell, the commonest cell that has the same key."""
    groups = grouped((cell for cell, _ in Counter(cells).most_common()), key)
    return {cell: group[0] for group in groups.values() for cell in group}
