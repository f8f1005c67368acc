"""Check a batch in any of its forms, and sort its samples into groups of one shape and type. None is copied whole."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core import checks
from .._core.parallel import chunks
from .._core.rounding import precision_of
from .._core.types import Floats, Kernel
from .._core.underflow import has_tiny_values

CHUNK_ENTRIES = 1 << 17  # converted to float64 at a time


@dataclass(frozen=True)
class Group:
    samples: Any  # a 3-D array of any real type, or a list of 2-D arrays that are all dense or all CSR
    weights: Any  # None, a 2-D array or a list of 1-D arrays
    positions: Sequence[int]  # in the batch
    shape: tuple[int, int]
    sparse: bool = False

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, part: slice) -> "Group":
        weights = None if self.weights is None else self.weights[part]
        return Group(self.samples[part], weights, self.positions[part], self.shape, self.sparse)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self.samples[0].dtype)

    @property
    def chunk_size(self) -> int:
        return max(CHUNK_ENTRIES // (self.shape[0] * self.shape[1]), 1)

    def stacked(self) -> Floats:
        return _as_float64([X.toarray() for X in self.samples] if self.sparse else self.samples)

    def stacked_weights(self) -> Floats | None:
        return None if self.weights is None else _as_float64(self.weights)

    def sample(self, i: int, kernel: Kernel) -> tuple[Any, Floats | None]:
        """One sample and its weights, checked."""
        name = f"sample {self.positions[i]}"
        weights = None if self.weights is None else self.weights[i]
        weights = checks.weights(weights, self.shape[0], f"sample_weight of {name}")
        return checks.rows(self.samples[i], kernel, kernel_limit=self.shape[0], name=name, weights=weights), weights


def _as_float64(values: Any) -> Floats:
    array = np.ascontiguousarray(values, np.float64)
    return array if array.flags.aligned else array.copy()


def groups_of(samples: Any, sample_weight: Any, kernel: Kernel, kernel_limit: int) -> list[Group]:
    if checks.is_sparse(samples):
        samples = _slices_of_sparse(samples)
    if hasattr(samples, "shape") and not (getattr(samples, "dtype", None) == np.dtype("O") and samples.ndim == 1):
        groups = [_group_of_array(samples, sample_weight)]
    elif isinstance(samples, Iterable):
        groups = _groups_of_list(list(samples), sample_weight)
    else:
        raise ValueError(f"samples must be a 3-D array or a list of 2-D arrays, not {type(samples).__name__}")
    for group in groups:
        if kernel == "precomputed" and group.shape[0] != group.shape[1]:
            raise ValueError(f"a Gram matrix must be square, but sample {group.positions[0]} has shape {group.shape}")
        if kernel is not None:
            checks.gram_rows(group.shape[0], kernel_limit)
        for part in chunks(len(group), group.chunk_size):
            _check_values(group[part], kernel)
    return groups


def _refuse_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 3:
        hint = "; use samples[:, :, None] for one column, or samples[None] for one sample" if len(shape) == 2 else ""
        raise ValueError(f"samples must have shape (samples, rows, columns), not {shape}{hint}")
    if 0 in shape:
        raise ValueError(f"samples is empty: it has shape {shape}")


def _slices_of_sparse(samples: Any) -> list[Any]:
    _refuse_shape(samples.shape)
    count, s, m = samples.shape
    rows = samples.reshape((count * s, m)).tocsr()
    return [rows[part] for part in chunks(count * s, s)]


def _group_of_array(samples: Any, sample_weight: Any) -> Group:
    samples = checks.real_array(samples, "samples")
    _refuse_shape(samples.shape)
    count, s, m = samples.shape
    return Group(samples, _rectangular_weights(sample_weight, count, s), range(count), (s, m))


def _rectangular_weights(sample_weight: Any, count: int, s: int) -> Any:
    if sample_weight is None:
        return None
    weights = checks.real_array(sample_weight, "sample_weight")
    if weights.shape not in ((), (s,), (count, s)):
        raise ValueError(f"sample_weight must have shape {(count, s)} or {(s,)}, not {weights.shape}")
    return np.broadcast_to(weights, (count, s))


def _groups_of_list(samples: list[Any], sample_weight: Any) -> list[Group]:
    if not samples:
        raise ValueError("samples is empty")
    positions = defaultdict(list)
    for i, sample in enumerate(samples):
        samples[i] = X = checks.table(sample, f"sample {i}")
        positions[X.shape, not isinstance(X, np.ndarray), precision_of(X.dtype)].append(i)
    weights = _listed_weights(sample_weight, [X.shape[0] for X in samples])
    return [
        Group([samples[i] for i in where], None if weights is None else [weights[i] for i in where], where, *kind[:2])
        for kind, where in positions.items()
    ]


def _listed_weights(sample_weight: Any, sizes: list[int]) -> Any:
    if sample_weight is None:
        return None
    sample_weight = checks.unmasked(sample_weight, "sample_weight")
    if getattr(sample_weight, "ndim", 1) == 0 or np.isscalar(sample_weight):
        sample_weight = [sample_weight] * len(sizes)
    elif min(sizes) == max(sizes) and all(map(np.isscalar, sample_weight)):
        return _rectangular_weights(sample_weight, len(sizes), sizes[0])
    if len(sample_weight) != len(sizes):
        raise ValueError(
            f"sample_weight must have one entry for each of the {len(sizes)} samples, not {len(sample_weight)}"
        )
    return [
        given
        if type(given) is np.ndarray and given.shape == (s,) and given.dtype == np.float64
        else checks.weights(1.0 if given is None else given, s, f"sample_weight of sample {i}")
        for i, (given, s) in enumerate(zip(sample_weight, sizes, strict=True))
    ]


def _check_values(group: Group, kernel: Kernel) -> None:
    """Screen a chunk at once, and only if that fails check each sample, which names the fault."""
    values = np.concatenate([[0], *(X.data for X in group.samples)]) if group.sparse else np.asarray(group.samples)
    clean = float(values.min()) >= -checks.largest(kernel) and float(values.max()) <= checks.largest(kernel)
    if (weights := group.stacked_weights()) is not None:
        clean = clean and bool(weights.min() >= 0 and weights.max() <= checks.LARGEST and weights.any(axis=1).all())
    if not clean or has_tiny_values(values, kernel):
        for i in range(len(group)):
            group.sample(i, kernel)
