"""Take a batch through the compiled exact engines, a chunk of samples at a time."""

import itertools
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from exactfit._core.cholesky import NOISE, factor
from exactfit._core.gram import Gram, gram_of
from exactfit._core.rounding import precision_of
from exactfit._core.run import Run
from exactfit._core.sparse import without_empty_columns
from exactfit._core.types import Floats, Kernel
from exactfit._solve import rates
from exactfit._solve.batch import naming_sample
from exactfit._solve.samples import Group

from ._choice import MAX_ROWS
from ._driver import Outcome
from .stack import Fits, look_effort, lump_stack, solve_stack, within_reach

_CHUNK_SECONDS, _REMOTE_CHUNK_SECONDS = 0.003, 0.05  # long beside handing a chunk out, short enough to balance
_WAVE = 1024  # results that wait to be copied into place
_GRACE = 0.05  # seconds after a stop during which samples still get a heuristic fit


@dataclass(frozen=True)
class Settings:
    k: int
    kernel: Kernel
    tol: float
    effort: float

    def empty_fits(self, group: Group) -> Fits:
        s, m = group.shape
        return Fits.empty(len(group), s, self.k, m if self.kernel is None else s)

    def seconds(self, group: Group) -> float:
        """A rough guess at one sample's time, to size the chunks."""
        s, m = group.shape
        overhead = rates.SAMPLE_IN_PYTHON() if group.sparse or callable(self.kernel) else 0
        if m == 1 and self.kernel is None:
            return overhead + rates.SAMPLE_ON_LINE(s)
        return overhead + rates.EXACT(s * (m + s * (m / 16 + 2 ** (min(s, 56) / 4))))

    def solve_remotely(self, chunk: Group, run: Run) -> Fits:
        fits = self.empty_fits(chunk)
        self.solve(chunk, fits, run, late=run.stopped)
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
            lump_stack(self._stacked(chunk, run)[0], chunk.stacked_weights(), fits, gram=gram)
        else:
            samples, rounding = self._stacked(chunk, run)
            self._look(samples, chunk, fits, run, rounding)
            for i in np.flatnonzero(fits.outcome == int(Outcome.SKIPPED)).tolist():  # refuse a bad matrix at once
                naming_sample(chunk.positions[i], _check_gram, chunk.sample(i, self.kernel)[0], self.kernel, run)

    def _look(self, samples: Floats, chunk: Group, fits: Fits, run: Run, rounding: float = 0.0) -> None:
        weights = chunk.stacked_weights()
        solve_stack(
            samples, weights, fits, rounding=rounding, tol=self.tol, effort=self.effort, stop=run.stop, first_look=True
        )

    def _stacked(self, chunk: Group, run: Run) -> tuple[Floats, float]:
        """The samples or their Gram matrices, and the rounding of the latter."""
        if not callable(self.kernel):
            return chunk.stacked(), 0.0 if self.kernel is None else NOISE * precision_of(chunk.dtype)
        run.hold_blas()
        grams = [
            naming_sample(position, Gram, chunk.sample(i, self.kernel)[0], self.kernel)
            for i, position in enumerate(chunk.positions)
        ]
        rows = np.arange(chunk.shape[0])
        return np.array([gram.square(rows) for gram in grams]), NOISE * max(gram.precision for gram in grams)

    def _solve_sparse(self, one: Group, fits: Fits, run: Run) -> None:
        """Only the columns in use are made dense."""
        X, used = without_empty_columns(one.samples[0])
        dense = X.toarray().astype(np.float64, copy=False)[None]
        narrow = fits._replace(model=np.empty((1, self.k, len(used))))
        self._look(dense, one, narrow, run)
        fits.model[0] = 0
        fits.model[0][:, used] = narrow.model[0]


def _check_gram(X: Floats, kernel: Kernel, run: Run) -> None:
    factor(gram_of(X, kernel), run)


class CompiledPass:
    """After `solve`, `fits` has an entry for each group. A sample whose outcome is SKIPPED has no fit yet."""

    def __init__(self, groups: list[Group], k: int, kernel: Kernel, tol: float, run: Run, prove: bool = True) -> None:
        self.groups, self.run = groups, run
        self.total, self._done = sum(map(len, groups)), 0
        # Under a time limit, a few hard samples must not starve the rest: they wait for the general solver's turn.
        share = 8 * run.remaining * run.threads / self.total if run.timed else math.inf
        effort = min(look_effort(math.inf if run.work_limit is None else run.work_limit, prove), max(share, 1e-3))
        self.settings = Settings(k, kernel, tol, effort)
        self.fits = [self.settings.empty_fits(group) for group in groups]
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

    @property
    def _late(self) -> bool:
        if self._stopped_at == math.inf and self.run.stopped:
            self._stopped_at = time.perf_counter()
        return time.perf_counter() > self._stopped_at + _GRACE

    def _report(self, solved: int) -> None:
        self._done += solved
        self.run.report(done=self._done, total=self.total)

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
