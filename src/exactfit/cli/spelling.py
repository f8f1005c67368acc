"""How numbers are spelled in text tables. Python's `re` and Arrow's RE2 both read these patterns."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

_SPACES = " '\u2019\u00a0\u202f"  # that group digits
_SIGN = "[-+\u2212]?"
# Anything but a letter or a digit: ASCII marks, Latin-1 signs, punctuation, currencies, operators, undecoded bytes.
_MARK = "(?:[\t -/:-@\\[-^`{-~\u00a0-\u00bf\u00d7\u2000-\u22ff]|\\\\x[0-9a-f]{2})"


def _number(decimal: str, group: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}{_SPACES}][0-9]{{3}})+)"
    return rf"^{_SIGN}(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?$"


NUMBER = {".": _number(".", ","), ",": _number(",", ".")}  # by decimal mark
GROUPING = {".": f"[,{_SPACES}]", ",": f"[.{_SPACES}]"}
INFINITE = rf"^{_SIGN}(?i:inf|infinity)$"
MISSING = r"(?i)^(?:|na|<na>|n/a|#n/a|nan|null|none|nil|missing|\?|-+|\.|\\n|#div/0!|#value!)$"
# Digits with no letters, such as 12%, <0.1, (3.50) or [1, 2]. Unless they are dates or times, they are never taken for
# text: such a cell is read as a number or refused.
_NUMBER_LIKE = rf"^{_MARK}*[0-9](?:[eEdD][-+]?[0-9]|[0-9]|{_MARK})*$|{INFINITE}"
_DATE_OR_TIME = (
    r"^(?:[0-9]{1,4}[-/.] ?[0-9]{1,2}[-/.] ?[0-9]{1,4}\.?|[0-9]{4}[-/][0-9]{2}|[0-9]{1,2}/[0-9]{4})?"
    r"(?:,? ?[0-9]+:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?(?: ?[-+][0-9:]{2,5})?)?$"
)
_WITH_UNIT = f"^{_SIGN}[0-9]+(?:[.,][0-9]+ ?| )[A-Za-z\u00b0\u00b5\u03bc/]{{1,5}}$"  # 2 kg or 1.5m, but not 3rd
_is_number = re.compile("|".join(NUMBER.values())).match
_is_number_like, _is_date_or_time = re.compile(_NUMBER_LIKE).match, re.compile(_DATE_OR_TIME).match


def is_number(cell: str) -> bool:
    """Under either decimal mark."""
    return bool(_is_number(cell))


def looks_numeric(cell: str) -> bool:
    return bool(_is_number_like(cell)) and not _is_date_or_time(cell)


def looks_missing(cell: str) -> bool:
    return bool(re.match(MISSING, cell))


def rough_value(cell: str) -> float:
    """A cell's value before the file's decimal mark is known, or NaN."""
    mark = next((mark for mark in NUMBER if re.match(NUMBER[mark], cell)), None)
    return np.nan if mark is None else float(re.sub(GROUPING[mark], "", cell).replace(mark, ".").replace("\u2212", "-"))


def matches(cells: Any, pattern: str) -> np.ndarray:
    """Of an Arrow column of strings."""
    import pyarrow.compute as pc

    return pc.match_substring_regex(cells, pattern).to_numpy()


def mostly_numeric(cells: Any) -> bool:
    """Whether at least half of the values in a list or an Arrow column of strings look numeric.

    In a column, a number with a unit counts too. A list may include a header, where that is a name.
    """
    if isinstance(cells, Sequence):
        numeric, missing = sum(map(looks_numeric, cells)), sum(map(looks_missing, cells))
    elif matches(cells[:100], NUMBER["."]).all():
        return True
    else:
        numeric = (matches(cells, f"{_NUMBER_LIKE}|{_WITH_UNIT}") & ~matches(cells, _DATE_OR_TIME)).sum()
        missing = matches(cells, MISSING).sum()
    return 2 * numeric >= max(len(cells) - missing, 1)


def as_labels(cells: list[str]) -> np.ndarray:
    """Numbers stay numbers, so that 1 and 1.0 are one cluster, -1 still marks noise, and NA is missing."""
    given = {cell for cell in set(cells) if not looks_missing(cell)}
    if given and all(re.fullmatch(r"-?\d{1,15}(\.0*)?|-?\d\.\d+[eE][-+]\d+", cell) for cell in given):
        return np.array([cell if cell in given else "nan" for cell in cells], float)
    return np.array(cells)
