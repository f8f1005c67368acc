"""Tell numbers that are probably not data: identifiers, names of columns, and rows of sums or means.

Each is only a suspicion, so its caller refuses the file and names the option that settles it.
"""

import math
import re
from typing import Any

import numpy as np

from .._core.types import Floats

_KEY = re.compile(r"(?:^| )(?:id|uid|idx|index|key|code|no|nr|number|row|rowid|serial|zip|unnamed \d+)$|^id |^$")
_LEAST_KEYS = 5  # fewer whole numbers are too often in order by chance
_MOST_DECIMALS = 12
_SEARCHED_FOR_SUBTOTALS = 10_000  # rows
_SUM_CHANCE, _MEAN_CHANCE = 0.01, 5e-4  # of a coincidence, below which a match counts; ordinary rows lie near the mean


def counts_up(values: Floats) -> bool:
    return bool((np.diff(values) == 1).all())


def why_identifier(name: str, values: Floats, *, is_first: bool) -> str | None:
    """What makes this column look like an identifier, if anything does."""
    if (values[:100] > np.floor(values[:100])).any():
        return None
    values = values[np.isfinite(values)]
    if not len(values) or (values != np.floor(values)).any():
        return None
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    if _KEY.search(" ".join(words).lower()):
        return "it holds whole numbers under such a name"
    if len(values) < _LEAST_KEYS or np.ptp(values) < len(values) - 1 or not np.diff(ordered := np.sort(values)).all():
        return None
    if counts_up(ordered):
        return "it numbers the rows"
    same_length = ordered[0] >= 1000 and len(f"{ordered[0]:.0f}") == len(f"{ordered[-1]:.0f}")
    if is_first and (same_length or (values == ordered).all()):
        return f"it comes first, and holds distinct whole numbers {'of one length' if same_length else 'in order'}"
    return None


def could_be_names(values: Floats, pointed: np.ndarray) -> bool:
    """Whether the first row has distinct numbers, and a trait that the others lack.

    `pointed` marks the cells that are not written as bare digits.
    """
    if len(set(values[0])) < values.shape[1]:
        return False
    with np.errstate(invalid="ignore", over="ignore"):
        steps, many = np.diff(values, axis=1), values.shape[1] > 1
        traits: list[Any] = [
            ~pointed.any(axis=1) & (many or len(values) > 10),  # whole numbers above fractions
            ((values >= 1900) & (values <= 2100)).all(axis=1) & many,  # years
            (values == np.arange(values.shape[1])).all(axis=1) & many,  # column numbers
            (steps == steps[:, :1]).all(axis=1) & (values.shape[1] > 2),  # a scale, such as wavelengths
        ]
        if any(trait[0] and trait[1:].mean() < 0.05 for trait in traits):
            return True
        low, high = np.fmin.reduce(values[1:]), np.fmax.reduce(values[1:])
        is_far = np.maximum(low - values[0], values[0] - high) > (1 if many else 3) * (high - low)
        return len(values) > 4 and bool(is_far.all())


def summary_row(X: Floats) -> tuple[int, str] | None:
    """A row that sums or averages others, and which of the two it does.

    The first row is compared with those below it. The last three, and any that stands above the next as a subtotal
    does, are compared with those above them.
    """
    n = len(X)
    if n < 3:
        return None
    with np.errstate(all="ignore"):
        top, total = X[:_SEARCHED_FOR_SUBTOTALS], np.einsum("ij->j", X)
        running = np.isclose(top[2:], np.cumsum(top, axis=0)[1:-1], rtol=0.01, atol=0).all(axis=1)
        for row in dict.fromkeys([*(np.flatnonzero(running)[:10] + 2).tolist(), *range(max(n - 3, 2), n), 0]):
            others = X[:row] if row else X[1:]
            sums = total - X[0] if row == 0 else total - X[row:].sum(axis=0) if 2 * row > n else others.sum(axis=0)
            stands_out = row in (0, n - 1) or (np.abs(X[row]) > np.abs(X[row + 1])).all()
            if kind := _summary_kind(X[row], others, sums, may_sum=bool(stands_out)):
                return row, kind
    return None


def _summary_kind(row: Floats, others: Floats, sums: Floats, *, may_sum: bool) -> str | None:
    """Half of the columns must match to their printed digits, and more closely than chance explains."""
    sample, n, own_unit = others[:1000], len(others), _last_place(row[None])
    unit = _last_place(sample)
    drift = np.where(unit < 1, unit * math.sqrt(n), 0)  # the terms were rounded too
    sum_error = (np.minimum(own_unit, unit) + drift) / 2 + 1e-12 * np.abs(sums)
    is_sum = (np.abs(row - sums) <= sum_error) & may_sum
    target = np.where(is_sum, sums, sums / n)
    error = np.where(is_sum, sum_error, (own_unit + drift / n) / 2 + 1e-12 * np.abs(target))
    is_either = is_sum | ((np.abs(row - target) <= error) & (n > 2))
    telling = (sample != row).any(axis=0)
    is_sum, is_either, m = is_sum & telling, is_either & telling, int(telling.sum())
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
