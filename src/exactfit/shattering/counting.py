"""The number of patterns that minima of k linear functions realise on a set of points, with a margin."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import checks
from .._core.results import Result, Status, public
from .._core.run import Run
from .._core.types import Floats, Kernel, Matrix
from ._frame import WORK_PER_SECOND, Frame, Margins, check_thresholds, frame_of, margins_of, tally

if TYPE_CHECKING:
    from concurrent.futures import Executor

_EFFORT = 60  # nominal seconds on one thread, for a call without a time limit


@public()
@dataclass(frozen=True, repr=False, eq=False)
class ShatterCount(Result):
    """The true number of patterns lies between `count` and `count_with_ties`, with strict inequalities or without.

    Attributes
    ----------
    count : int
        Patterns proven to be realised with a margin above gamma.
    count_with_ties : int
        All patterns that were not proven impossible: those in `count`, those whose best margin is gamma to within
        about one part in 10^9 (10^6 under a kernel), and any that a search cut short did not reach.
    n_points : int
        The number of points, u.
    status : Status
        ``"optimal"`` if every pattern was reached, and otherwise the reason for stopping.
    """

    count: int
    count_with_ties: int
    n_points: int
    status: Status
    _frame: dict[str, Any] = field(repr=False)  # plain fields, so that a pickle names no private class
    _margins: dict[str, Any] = field(repr=False)

    @property
    def shattered(self) -> bool:
        """Whether all 2^u patterns are proven to be realised."""
        return self.count == 1 << self.n_points

    def vectors(self, pattern: Any, *, time_limit: float | None = None) -> Floats | None:
        """Vectors whose minimum realises one pattern: see `realize_pattern`."""
        with Run(time_limit=time_limit) as run:
            return _realize(Frame(**self._frame), Margins(**self._margins), pattern, run)


def shatter_count(
    X: Matrix,
    k: int,
    gamma: float,
    *,
    thresholds: Any = None,
    kernel: Kernel = None,
    time_limit: float | None = None,
    work_limit: float | None = None,
    n_jobs: int | None = None,
    executor: "Executor | None" = None,
    progress: bool | None = None,
) -> ShatterCount:
    """Count the patterns that ``min(v_1 . x, ..., v_k . x)``, with every ``|v_j| <= 1``, realises with margin gamma.

    A pattern calls each point high or low. It is realised if one f has f(x_i) > t_i + gamma on every high point and
    f(x_i) < t_i - gamma on every low one.

    Parameters
    ----------
    X : array or sparse matrix of shape (u, m)
        At most 64 points. Only their Gram matrix matters, so m is paid for once.
    k : int
        The number of vectors.
    gamma : float
        The margin.
    thresholds : float or array of shape (u,), optional
        The levels t_i, zero by default. `shatter_coefficient` searches over them.
    kernel : "precomputed" or callable, optional
        X is a Gram matrix, or ``kernel(X, X)`` gives one.
    time_limit : float, optional
        Seconds for the whole call. Without it, the count gets a fixed amount of work, about a minute's on one thread.
    work_limit : float, optional
        A budget in nominal seconds, in place of the default one.
    n_jobs : int, optional
        Threads; every available core by default.
    executor : concurrent.futures.Executor, optional
        Runs the subtrees of the search. The result is the same.
    progress : bool, optional
        Show a progress bar; by default, for long calls on a terminal or in a notebook.

    Returns
    -------
    ShatterCount
        A count that is cut short is still a valid bracket. Ctrl-C raises `KeyboardInterrupt` with it as ``.result``.

    Notes
    -----
    The time grows with the number of patterns, up to 2^u. The search itself takes under a megabyte for each thread.

    Examples
    --------
    >>> shatter_count(np.eye(5), 3, 0.45).count
    26
    """
    k, gamma = checks.count(k, "k"), checks.number(gamma, "gamma", low=0)
    with Run(
        "shatter_count",
        time_limit=time_limit,
        work_limit=work_limit,
        n_jobs=n_jobs,
        executor=executor,
        progress=progress,
    ) as run:
        frame = frame_of(X, kernel, run)
        u = len(frame.lengths)
        margins = margins_of(frame, k, gamma, check_thresholds(thresholds, u))
        total = tally(margins, run, _budget(run))
        result = ShatterCount(
            count=total.clear,
            count_with_ties=total.clear + total.tied + total.unseen,
            n_points=u,
            status=run.status(total.unseen, 0),
            _frame=vars(frame),
            _margins=vars(margins),
        )
        return run.finish(result)


def realize_pattern(
    X: Matrix,
    k: int,
    gamma: float,
    pattern: Any,
    *,
    thresholds: Any = None,
    kernel: Kernel = None,
    time_limit: float | None = None,
) -> Floats | None:
    """Find at most k vectors of the unit ball whose minimum realises one pattern, without counting the others.

    Parameters
    ----------
    X, k, gamma, thresholds, kernel, time_limit
        As for `shatter_count`.
    pattern : array of bool, shape (u,)
        True for the high points.

    Returns
    -------
    ndarray of shape (at most k, m), or None
        The vectors or, under a kernel, their coefficients on the u points. None if the pattern is impossible or a tie.

    Raises
    ------
    TimeoutError
        If the time or the work runs out before the answer is known.
    """
    k, gamma = checks.count(k, "k"), checks.number(gamma, "gamma", low=0)
    with Run(time_limit=time_limit) as run:
        frame = frame_of(X, kernel, run)
        margins = margins_of(frame, k, gamma, check_thresholds(thresholds, len(frame.lengths)))
        return _realize(frame, margins, pattern, run)


def _budget(run: Run) -> float:
    return run.effort(_EFFORT) * WORK_PER_SECOND


def _realize(frame: Frame, margins: Margins, pattern: Any, run: Run) -> Floats | None:
    u, r = frame.directions.shape
    is_high = checks.real_array(pattern, "pattern")
    if is_high.shape != (u,) or not np.isin(is_high, (0, 1)).all():
        raise ValueError(f"pattern must be True (high) or False (low) for each of the {u} points, not {pattern!r}")
    high = sum(1 << int(point) for point in np.flatnonzero(is_high))
    grouping = margins.grouping(1, run, _budget(run))
    groups = grouping.groups(high, (1 << u) - 1 - high)
    if groups is None:
        if grouping.halted and not run.stop.interrupted:
            raise TimeoutError("the search for this pattern did not finish; give it a longer time_limit")
        return None
    separator = margins.separator(0.25)  # inside the margin that the search proved, so every group is served
    return frame.lift(np.array([separator.vector(high, group) for group in groups])[:, :r])
