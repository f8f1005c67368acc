"""Tell numbers that are probably not data: identifiers, classes, names of columns, and rows of sums or means.

Each is only a suspicion, so its caller refuses the file and names the option that settles it.
"""

import math
import re

import numpy as np

from .._core.types import Floats

_KEY = re.compile(r"(?:^| )(?:id|uid|idx|index|key|code|no|nr|number|row|rowid|serial|zip|unnamed \d+)$|^id |^$")
_CLASS = re.compile(r"(?:^| )(?:targets?|class|labels?|cluster|category)(?: \d+)?$")
_LEAST_KEYS = 5  # fewer whole numbers are too often in order by chance
_FIRST_YEAR, _LAST_YEAR = 1800, 2100  # the years that statistics and forecasts are tabulated for
_RARE = 0.05  # a trait of the first row is suspect if a smaller share of the others has it
_MOST_DECIMALS = 12  # a number that needs more was not rounded for print
_SEARCHED_FOR_SUBTOTALS = 10_000  # rows; people do not lay out longer tables
_SUM_CHANCE, _MEAN_CHANCE = 0.01, 5e-4  # of a coincidence, below which a match counts; ordinary rows lie near the mean


def counts_up(values: Floats) -> bool:
    return bool((np.diff(values) == 1).all())


def what_whole_numbers_are(name: str, values: Floats, *, is_first: bool) -> str | None:
    """What this column looks like, and why, if it holds whole numbers that are probably no quantity."""
    if (values[:100] > np.floor(values[:100])).any():  # which settles most columns without a pass over them
        return None
    values = values[np.isfinite(values)]
    if not len(values) or (values != np.floor(values)).any():
        return None
    words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
    for kind, names in ("an identifier", _KEY), ("a class", _CLASS):
        if names.search(words):
            return f"{kind}, since it holds whole numbers under such a name"
    if len(values) < _LEAST_KEYS or np.ptp(values) < len(values) - 1:
        return None
    ordered = np.sort(values)
    if counts_up(ordered):
        return "an identifier, since it numbers the rows"
    if not is_first or not np.diff(ordered).all():
        return None
    if ordered[0] >= 1000 and len(f"{ordered[0]:.0f}") == len(f"{ordered[-1]:.0f}"):
        return "an identifier, since it comes first, and holds distinct whole numbers of one length"
    if (values == ordered).all():
        return "an identifier, since it comes first, and holds distinct whole numbers in order"
    return None


def could_be_names(values: Floats, is_whole: np.ndarray) -> bool:
    """Whether the first row has years where most others do not, or distinct numbers and a trait that the others lack.

    `is_whole` marks the cells that are written as bare digits.
    """
    n, m = values.shape
    years = ((values >= _FIRST_YEAR) & (values <= _LAST_YEAR) & (values == np.floor(values))).all(axis=1)
    if years[0] and years[1:].mean() <= 0.5:
        return True
    if len(set(values[0])) < m:
        return False
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.diff(values, axis=1)
        traits = [
            is_whole.all(axis=1) & (m > 1 or n > 10),  # whole numbers above fractions
            (values == np.arange(m)).all(axis=1) & (m > 1),  # column numbers
            (steps == steps[:, :1]).all(axis=1) & (m > 2),  # a scale, such as wavelengths
        ]
        if any(trait[0] and trait[1:].mean() < _RARE for trait in traits):
            return True
        low, high = np.fmin.reduce(values[1:]), np.fmax.reduce(values[1:])
        beyond = np.maximum(low - values[0], values[0] - high)
        return n > 4 and bool((beyond > (1 if m > 1 else 3) * (high - low)).all())


def summary_row(X: Floats) -> tuple[int, str] | None:
    """A row that sums or averages others, and which of the two it does.

    The first row is compared with those below it. The last three, and any that stands above the next as a subtotal
    does, are compared with those above them.
    """
    n = len(X)
    if n < 3:
        return None
    with np.errstate(all="ignore"):
        total = np.einsum("ij->j", X)
        top = X[:_SEARCHED_FOR_SUBTOTALS]
        is_running_sum = np.isclose(top[2:], np.cumsum(top, axis=0)[1:-1], rtol=0.01, atol=0).all(axis=1)
        subtotals = (np.flatnonzero(is_running_sum)[:10] + 2).tolist()
        for row in dict.fromkeys([*subtotals, *range(max(n - 3, 2), n), 0]):
            others, rest = (X[:row], X[row:]) if row else (X[1:], X[:1])
            sums = total - rest.sum(axis=0) if len(rest) < len(others) else others.sum(axis=0)
            stands_out = row in (0, n - 1) or (np.abs(X[row]) > np.abs(X[row + 1])).all()
            if kind := _summary_kind(X[row], others, sums, may_sum=bool(stands_out)):
                return row, kind
    return None


def _summary_kind(row: Floats, others: Floats, sums: Floats, *, may_sum: bool) -> str | None:
    """Half of the columns must match to their printed digits, and more closely than chance explains."""
    n = len(others)
    sample = others[:1000]
    own_unit, unit = _last_place(row[None]), _last_place(sample)
    drift = np.where(unit < 1, unit * math.sqrt(n), 0)  # the terms were rounded too
    sum_error = (np.minimum(own_unit, unit) + drift) / 2 + 1e-12 * np.abs(sums)
    is_sum = (np.abs(row - sums) <= sum_error) & may_sum
    target = np.where(is_sum, sums, sums / n)
    error = np.where(is_sum, sum_error, (own_unit + drift / n) / 2 + 1e-12 * np.abs(target))
    is_either = is_sum | ((np.abs(row - target) <= error) & (n > 2))
    telling = (sample != row).any(axis=0)
    is_sum &= telling
    is_either &= telling
    m = int(telling.sum())
    # Few ordinary rows are the largest of their column, or have the most decimals.
    is_extreme = np.where(is_sum, np.abs(row) > np.abs(sample).max(axis=0), own_unit < unit)
    for kind, matched, limit in [
        ("sums", is_sum, _SUM_CHANCE),
        ("sums and means" if is_sum.any() else "means", is_either, _MEAN_CHANCE),
    ]:
        if 2 * matched.sum() >= m > 0:
            also = (np.abs(sample - target) <= error)[:, matched]
            spread = np.maximum(2 * sample.std(axis=0), np.abs(target) * is_sum)
            chances = np.maximum(np.fmin(2 * error / spread, 1)[matched], also.mean(axis=0))
            log_chance = np.log(chances).sum() + math.log(math.comb(m, int(matched.sum())))
            log_chance -= math.log(min(n - 1, 50)) if is_extreme[matched].any() else 0
            if log_chance < math.log(limit) and not also.all(axis=1).any():
                return kind
    return None


def _last_place(values: Floats) -> Floats:
    """For each column, the value of the last decimal place in use; 1 for whole numbers."""
    unit = np.zeros(values.shape[1])
    for decimals in range(_MOST_DECIMALS, -1, -1):
        unit[(np.round(values[:50], decimals) == values[:50]).all(axis=0)] = 10.0**-decimals
    return unit
