"""Slow, independent ways to count shattering patterns."""

import functools
import itertools
import math

import numpy as np


def orthonormal_count(u, k, gamma):
    """A vector spends gamma^2 of its squared length on each high point, and on its share of the low ones."""
    return sum(math.comb(u, low) for low in range(u + 1) if (u - low + math.ceil(low / k)) * gamma**2 < 1)


def polygon(u):
    angle = 2 * np.pi * np.arange(u) / u
    return np.column_stack([np.cos(angle), np.sin(angle)])


def cvxpy_margin(X, thresholds):
    """A function from (high, low) to the best margin that one vector of the unit ball gives those points."""
    import cvxpy as cp

    v, margin = cp.Variable(X.shape[1]), cp.Variable()
    signs, unused = cp.Parameter(len(X)), cp.Parameter(len(X))
    constraints = [cp.multiply(signs, X @ v - thresholds) + unused >= margin, cp.norm(v) <= 1]
    problem = cp.Problem(cp.Maximize(margin), constraints)

    def best(high, low):
        signs.value = np.array([(i in high) - (i in low) for i in range(len(X))], float)
        unused.value = 10.0 * (signs.value == 0)
        return problem.solve(solver=cp.CLARABEL)

    return best


def least_distance_serves(X, thresholds, gamma):
    """A function that tells whether one vector serves (high, low), by least-distance programming in SciPy."""
    from scipy.optimize import lsq_linear  # the nnls of SciPy 1.15.0 can stop short of the optimum

    def serves(high, low):
        rows, signs = [*high, *low], np.repeat([1.0, -1.0], [len(high), len(low)])
        A, b = signs[:, None] * X[rows], signs * thresholds[rows] + gamma
        a = lsq_linear(np.vstack([A.T, b]), np.append(np.zeros(X.shape[1]), 1.0), (0, np.inf), method="bvls").x
        return b @ a <= np.linalg.norm(A.T @ a)

    return serves


def brute_force_patterns(u, k, serves):
    """Every realisable pattern, as its set of high points, by trying every way to group its low points."""
    serves = functools.cache(serves)

    def groupable(high, low, groups):
        if serves(high, low):
            return True
        rests = (rest for size in range(1, len(low)) for rest in itertools.combinations(low[1:], size))
        return groups > 1 and any(
            serves(high, tuple(i for i in low if i not in rest)) and groupable(high, rest, groups - 1) for rest in rests
        )

    highs = (high for size in range(u + 1) for high in itertools.combinations(range(u), size))
    return {high for high in highs if groupable(high, tuple(i for i in range(u) if i not in high), k)}
