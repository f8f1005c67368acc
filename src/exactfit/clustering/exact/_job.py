"""Take a batch through the exact engines in chunks, and then the samples that they left through the general solver."""

import itertools
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._core.gram import gram_matrix
from ..._core.results import Status, relative_gap
from ..._core.run import Run
from ..._core.span import span_of
from ..._core.sparse import without_empty_columns
from ..._core.types import Floats, Kernel
from ._choice import MAX_ROWS
from ._driver import Outcome
from ._samples import Group
from ._stack import Fits, lump_stack, solve_stack, within_reach

_BRIEF_EFFORT, _EXACT_EFFORT, _GENERAL_EFFORT = 0.03, 1.0, 4.0  # nominal seconds a sample
_MANY_ROWS = 64
_CHUNK_SECONDS, _REMOTE_CHUNK_SECONDS = 0.003, 0.05
_WAVE = 1024  # results that wait to be copied into place
_GRACE = 0.05  # seconds after a stop during which samples still get a heuristic fit


@dataclass(frozen=True)
class Settings:
    k: int
    kernel: Kernel
    tol: float
    seed: int
    effort: float

    def empty_fits(self, group: Group) -> Fits:
        s, m = group.shape
        return Fits.empty(len(group), s, self.k, m if self.kernel is None else s)

    def seconds(self, group: Group) -> float:
        """A rough guess at one sample's time, to size the chunks."""
        s, m = group.shape
        overhead = 1e-4 if group.sparse or callable(self.kernel) else 0
        if m == 1 and self.kernel is None:
            return overhead + 1e-7 * s
        return overhead + 1e-9 * s * (m + s * (m / 16 + 2 ** (min(s, 64) / 4)))

    def solve_remotely(self, chunk: Group, run: Run) -> Fits:
        fits = self.empty_fits(chunk)
        self.solve(chunk, fits, run)
        return fits

    def solve(self, chunk: Group, fits: Fits, run: Run, *, late: bool = False) -> None:
        """The exact engines' turn. A chunk that comes too late for them, or is too large, gets one cluster for now."""
        s, m = chunk.shape
        gram = self.kernel is not None
        if late and callable(self.kernel):
            lump_stack(None, chunk.stacked_weights(), fits, gram=True)
        elif s > MAX_ROWS and (not late if gram else chunk.sparse and m > 1):
            fits.outcome[:] = Outcome.SKIPPED
        elif chunk.sparse and not gram:
            for i in range(len(chunk)):
                self._solve_sparse(chunk[i : i + 1], fits.view(slice(i, i + 1)), run)
        elif late or not within_reach(s, m):
            lump_stack(self._stacked(chunk, run), chunk.stacked_weights(), fits, gram=gram)
        else:
            samples = self._stacked(chunk, run)
            solve_stack(samples, chunk.stacked_weights(), fits, gram=gram, tol=self.tol, effort=self._effort(s),
                        stop=run.stop)
            for i in np.flatnonzero(fits.outcome == int(Outcome.SKIPPED)).tolist():
                _naming_sample(chunk.positions[i], span_of, samples[i], run, "precomputed")

    def _effort(self, s: int) -> float:
        """On many rows, what the exact engines do not solve at once the general solver often solves sooner."""
        return self.effort if s <= _MANY_ROWS else min(self.effort, _BRIEF_EFFORT)

    def _stacked(self, chunk: Group, run: Run) -> Floats:
        if not callable(self.kernel):
            return chunk.stacked()
        run.hold_blas()
        return np.array([_naming_sample(position, gram_matrix, chunk.sample(i, self.kernel)[0], self.kernel)
                         for i, position in enumerate(chunk.positions)])

    def _solve_sparse(self, one: Group, fits: Fits, run: Run) -> None:
        """Only the columns in use are made dense."""
        (X, used), s = without_empty_columns(one.samples[0]), one.shape[0]
        dense = X.toarray().astype(np.float64, copy=False)[None]
        narrow = fits._replace(model=np.empty((1, self.k, len(used))))
        solve_stack(dense, one.stacked_weights(), narrow, tol=self.tol, effort=self._effort(s), stop=run.stop)
        fits.model[0] = 0
        fits.model[0][:, used] = narrow.model[0]

    def solve_in_general(self, item: tuple[Group, float], run: Run) -> Any:
        from .._kmeans import solve_kmeans  # which imports this package for its engines

        one, share = item
        return _naming_sample(one.positions[0], solve_kmeans, *one.sample(0, self.kernel), self.k, tol=self.tol,
                              prove=True, rng=self.seed, run=run.part(share, quiet=True), kernel=self.kernel,
                              effort=None if run.timed else _GENERAL_EFFORT)


def _naming_sample(position: int, function: Any, *args: Any, **keywords: Any) -> Any:
    try:
        return function(*args, **keywords)
    except ValueError as error:
        raise ValueError(f"sample {position}: {error}") from error


class Job:
    """After `solve`, `fits` has an entry for each group."""

    def __init__(self, groups: list[Group], k: int, kernel: Kernel, tol: float, seed: int, run: Run) -> None:
        self.groups, self.run = groups, run
        self.total, self.done = sum(map(len, groups)), 0
        # Under a time limit, a few hard samples must not starve the rest: they wait for the general solver's turn.
        effort = min(_EXACT_EFFORT, max(8 * run.remaining * run.threads / self.total, 1e-3))
        self.settings = Settings(k, kernel, tol, seed, effort)
        self.fits = [self.settings.empty_fits(group) for group in groups]
        self.out_of_time = False  # whether a sample ran through its share of a time limit
        self._stopped_at = math.inf

    def solve(self) -> None:
        if self.run.executor is not None:
            chunks = self._chunks(_REMOTE_CHUNK_SECONDS)
            while not self.run.stopped and (wave := list(itertools.islice(chunks, _WAVE))):
                solved = self.run.spread(self.settings.solve_remotely, [chunk for chunk, _ in wave])
                for (chunk, fits), values in zip(wave, solved, strict=True):
                    fits.assign(slice(None), values)
                    self._report(len(chunk))
            self.run.map(self._solve_here, chunks)
        elif sum(len(group) * self.settings.seconds(group) for group in self.groups) < _CHUNK_SECONDS / 3:
            for item in self._chunks(_CHUNK_SECONDS):
                self._solve_here(item)
        else:
            self.run.map(self._solve_here, self._chunks(_CHUNK_SECONDS))
        self._solve_the_rest()

    @property
    def _late(self) -> bool:
        if self._stopped_at == math.inf and self.run.stopped:
            self._stopped_at = time.monotonic()
        return time.monotonic() > self._stopped_at + _GRACE

    def _report(self, solved: int) -> None:
        self.done += solved
        self.run.report(done=self.done, total=self.total)

    def _chunks(self, seconds: float) -> Iterator[tuple[Group, Fits]]:
        """No sample's fit depends on its chunk. Once it is late there is no load to balance, so they grow."""
        for group, fits in zip(self.groups, self.fits, strict=True):
            start, size = 0, min(math.ceil(seconds / self.settings.seconds(group)), group.chunk_size)
            while start < len(group):
                part = slice(start, start + (group.chunk_size if self._late else size))
                yield group[part], fits.view(part)
                start = part.stop

    def _solve_here(self, item: tuple[Group, Fits]) -> None:
        self.settings.solve(*item, self.run, late=self._late)
        self._report(len(item[0]))

    def _solve_the_rest(self) -> None:
        """Each gets an equal share of the time that is left when its turn comes."""
        unproven = [self._unproven(fits) for fits in self.fits]
        left = sum(map(len, unproven))
        for group, fits, indices in zip(self.groups, self.fits, unproven, strict=True):
            start = 0
            while start < len(indices):
                if self._late:
                    self._give_up(group, fits, indices[start:])
                    break
                wave = indices[start : start + (16 * self.run.threads if self.run.executor is None else _WAVE)]
                items = [(group[i : i + 1], min(self.run.threads / (left - turn), 1.0)) for turn, i in enumerate(wave)]
                results = ([self.settings.solve_in_general(items[0], self.run)] if left == 1 else
                           self.run.spread(self.settings.solve_in_general, items))
                for i, result in zip(wave, results, strict=True):
                    self._merge(fits, i, result)
                start, left = start + len(wave), left - len(wave)
                self.run.report(done=self.total - left, total=self.total, note="general solver")

    def _give_up(self, group: Group, fits: Fits, indices: Any) -> None:
        """Give the quickest valid answer to those that have none."""
        for i in indices[fits.outcome[indices] == int(Outcome.SKIPPED)]:
            if self.settings.kernel is None:
                self._merge(fits, i, self.settings.solve_in_general((group[i : i + 1], 0.0), self.run))
            else:
                self.settings.solve(group[i : i + 1], fits.view(slice(i, i + 1)), self.run, late=True)

    def _unproven(self, fits: Fits) -> Any:
        indices = np.flatnonzero(fits.outcome)
        return indices[(fits.outcome[indices] == int(Outcome.SKIPPED)) | (fits.gap[indices] > self.settings.tol)]

    def _merge(self, fits: Fits, i: int, result: Any) -> None:
        """Keep the better fit and the better bound."""
        skipped = fits.outcome[i] == Outcome.SKIPPED
        bound = result.lower_bound if skipped else max(result.lower_bound, fits.lower_bound[i])
        if skipped or result.loss <= fits.loss[i]:
            model = result.centers if result.coefficients is None else result.coefficients
            fits.assign(i, (model, result.labels, result.loss, result.inertia, bound, result.gap, Outcome.UNFINISHED))
        fits.lower_bound[i] = min(bound, fits.loss[i])
        fits.gap[i] = min(result.gap, relative_gap(float(fits.loss[i]), bound))
        self.out_of_time |= result.status == Status.TIME_LIMIT
