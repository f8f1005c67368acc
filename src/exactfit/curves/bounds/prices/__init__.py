"""The price bound for curves and trees.

Give each point a profile a(s) between 0 and 1, and let F(t) be its integral from t on. Then d^2 >= F(0) - F(d^2) for
any distance d. Along a curve, the greatest value of F(|x - y|^2) is at most half the sum of its values at the two ends
and of its total variation. So, summing over the points with their weights, every curve of length L has

    loss >= sum F(0) - max_y sum F(|x - y|^2) - L max_(y, u) sum a(|x - y|^2) |(x - y).u|,

over places y and unit directions u. That is concave in the profiles, and nearly tight if the curve passes each point
once. A pinned end contributes half the first sum at its pin. A closed curve has no ends, unless it may lie wholly where
F > 0.

On a tree, each piece on which F is above a level has two ends or more, and an end is a crossing of that level or a
leaf. So the values at the leaves take the place of those at the two ends: with at most m leaves, the first maximum
counts m / 2 times.

`_ascent` chooses the profiles, on the knots of `_knots` and by the steps of `_programme`. `_peaks` bounds both maxima
from above, and `_views` brings any points down to the few dimensions and the modest number that those can handle.
"""

from ._engine import CurvePrices

__all__ = ["CurvePrices"]
