"""Where ADMM starts: at a good clustering, with the multipliers that would prove it if its clusters were far apart."""

from typing import Any

import numpy as np

from exactfit._core.types import Floats

from ._admm import Admm

# The penalty over the norm of the residuals' Gram matrix, times k. Steps were fewest at about 3 on 100 real rows, and
# at about 6 on 400 or more.
_PENALTY_PER_ROOT_ROW, _PENALTIES = 0.3, (2.5, 6.0)
# Under limits on the sizes it is this over the root of the rows. A high one raises the iterates' rank, which many rows
# cannot afford, and carries the multipliers of far rows further. On balanced real data, 12 did best at 200 rows and 3.5
# at 2,300.
_LIMITED_PENALTY, _LEAST_TUNED = 170.0, 200
_SPARE_AXES = 8  # beyond as many as there are clusters, since the rank grows fastest in the first steps


def start_admm(
    gram: Floats,
    weights: Floats,
    members: Floats,
    cost: float,
    k: int,
    box: tuple[float, float],
    dtype: Any,
    rng: np.random.Generator,
) -> Admm:
    """Start from the clustering that has these `members` and this `cost`, with no cuts."""
    direction = np.sqrt(weights / weights.sum())
    axes, spread = _residual_axes(gram, members, rng)
    factor = float(np.clip(_PENALTY_PER_ROOT_ROW * len(gram) ** 0.5, *_PENALTIES))
    if box[0]:
        factor = _LIMITED_PENALTY / max(len(gram), _LEAST_TUNED) ** 0.5
    penalty = factor * max(spread, cost / len(gram)) / k
    state = members @ members.T - _first_multipliers(gram, direction, members) / penalty
    vectors = np.linalg.qr(np.hstack([direction[:, None], members[:, 1:], axes]))[0]
    return Admm(gram, weights, k, penalty, box, state, vectors.astype(dtype))


def _residual_axes(gram: Floats, members: Floats, rng: np.random.Generator) -> tuple[Floats, float]:
    """Roughly the leading eigenvectors of the residuals' Gram matrix, and its norm, which sets the scale of N."""
    axes = rng.standard_normal((len(gram), members.shape[1] + _SPARE_AXES))
    for _ in range(3):
        axes = gram @ (axes - members @ (members.T @ axes))
        axes, triangle = np.linalg.qr(axes - members @ (members.T @ axes))
    return axes, float(np.linalg.norm(triangle, 2))


def _first_multipliers(gram: Floats, direction: Floats, members: Floats) -> Floats:
    """The N that proves well separated clusters optimal (see `separation`), clipped at zero where they overlap."""
    labels = members.argmax(axis=1)
    averaging = members / (direction @ members)
    products = gram @ averaging  # [i, b] is e_i x_i . c_b
    between = averaging.T @ products
    norms = between.diagonal()
    scores = direction[:, None] * norms - 2 * products
    margins = np.maximum(scores - scores[np.arange(len(labels)), labels, None], 0)
    separations = np.maximum(norms + norms[:, None] - 2 * between, 1e-12 * np.trace(gram))
    halves = (margins / np.sqrt(2 * separations[labels]))[:, labels]
    return np.minimum(halves * halves.T, 4 * np.trace(gram))
