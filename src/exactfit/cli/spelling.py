"""How numbers are spelled in text tables. Python's `re` and Arrow's RE2 both read these patterns."""

import re

_SPACES = " '\u2019\u00a0\u202f"  # that group digits
_SIGN = "[-+\u2212]?"
_UNIT = "[$%\u00a3\u00a5\u20ac]?"


def _number(decimal: str, group: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}{_SPACES}][0-9]{{3}})+)"
    return rf"^{_SIGN}(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?$"


NUMBER = {".": _number(".", ","), ",": _number(",", ".")}  # by decimal mark
GROUPING = {".": f"[,{_SPACES}]", ",": f"[.{_SPACES}]"}
# Anything that a person would call a number, such as 12% or (3.50). A column of these is never passed over as text.
NUMBER_LIKE = (rf"^\(?{_SIGN}{_UNIT} ?{_SIGN}[.,]?[0-9][0-9.,{_SPACES}]*(?:[eEdD][-+]?[0-9]+)?-? ?{_UNIT}\)?$"
               rf"|^{_SIGN}(?i:inf|infinity)$")
DATE = r"^[0-9]{1,4}\.[0-9]{1,2}\.[0-9]{1,4}$"
MISSING = r"(?i)^(?:|na|n/a|#n/a|nan|null|none|nil|missing|\?|-+|\.|\\n|#div/0!|#value!)$"


def looks_numeric(cell: str) -> bool:
    return bool(re.match(NUMBER_LIKE, cell)) and not re.match(DATE, cell)


def looks_missing(cell: str) -> bool:
    return bool(re.match(MISSING, cell))
