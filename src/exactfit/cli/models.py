"""A fitted shape with the columns and the scaling that it was fitted under, and what it says of new rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import exactfit as ef

from .._core.types import Floats
from .scaling import Scaling
from .tables import Table, listed

_SELF_PLACING = "tree", "manifold"  # the kinds whose shape has methods, and is not just an array


@dataclass(frozen=True)
class Model:
    kind: str  # the command that fitted it
    shape: Any  # centres, vertices, a SavedTree, a SmoothManifold or a SmoothUnion, in the units that `scaling` gives
    columns: list[str]
    nameless_width: int | None  # the columns of the fitted table, if they had no names
    scaling: Scaling

    @property
    def _is_union(self) -> bool:
        return self.kind == "manifold" and self.shape.topology == "union"

    def titles(self, project: bool = False) -> list[str]:
        """Of the values that `place` gives."""
        if project:
            return self.columns
        if self.kind == "manifold":
            return ["piece"] * self._is_union + [f"coordinate_{j + 1}" for j in range(self.shape.dim)]
        return {"kmeans": ["label"], "curve": ["position"], "tree": ["position", "branch"]}[self.kind]

    def place(self, X: np.ndarray, project: bool, n_jobs: int | None) -> np.ndarray:
        """Each row's values, which `titles` names. With `project`, its nearest point, unscaled."""
        X = self.scaling.apply(X)
        if self.kind in _SELF_PLACING:
            values = (self.shape.project if project else self.shape.transform)(X, n_jobs=n_jobs)
            if self._is_union and not project:
                values = np.column_stack([self.shape.predict(X, n_jobs=n_jobs), values])
        else:
            values = self._search(X, n_jobs)[0]
            if project:
                values = self.shape[values] if self.kind == "kmeans" else ef.curves.points_at(self.shape, values)
        return self.scaling.undo(values) if project else values

    def squared_distance(self, X: np.ndarray, n_jobs: int | None) -> Floats:
        X = self.scaling.apply(X)
        return (
            self.shape.squared_distance(X, n_jobs=n_jobs) if self.kind in _SELF_PLACING else self._search(X, n_jobs)[1]
        )

    def _search(self, X: np.ndarray, n_jobs: int | None) -> tuple[np.ndarray, Floats]:
        return (ef.nearest_center if self.kind == "kmeans" else ef.project_to_curve)(X, self.shape, n_jobs=n_jobs)

    def columns_in(self, table: Table, given: list[int] | None) -> list[int]:
        """Unless given, by name. Columns without names are matched by number, and only between tables of one width."""
        remedy = f"give --columns, with the columns that stand for {listed(self.columns)} in that order"
        if given is not None:
            if len(given) != len(self.columns):
                raise ValueError(f"the model has {len(self.columns)} columns, but --columns names {len(given)}")
            return given
        if self.nameless_width is not None and (table.is_named or table.width != self.nameless_width):
            raise ValueError(
                f"the model was fitted to a table of {self.nameless_width} columns without names, which "
                f"{table.source} is not; {remedy}"
            )
        if self.nameless_width is None and not table.is_named:
            raise ValueError(f"the columns of {table.source} have no names to match with the model's; {remedy}")
        found = {name: table.named(name) for name in self.columns}
        if absent := [name for name, column in found.items() if column is None]:
            raise ValueError(
                f"{table.source} lacks the model's columns {listed(absent)}; if they have other names, {remedy}"
            )
        columns = [column for column in found.values() if column is not None]
        if len(set(columns)) < len(self.columns):
            raise ValueError(f"one column of {table.source} matches two of the model's; {remedy}")
        if longer := [
            table.names[j] for j, parts in table.parts.items() if parts[0] in columns and parts[-1] not in columns
        ]:
            raise ValueError(f"the vectors in {listed(longer)} are longer than the model's; {remedy}")
        return columns
