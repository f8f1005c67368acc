"""Tables in .npy and Parquet files."""

from pathlib import Path

import numpy as np

from .._core import checks
from .tables import Table


class NumpyTable(Table):
    def __init__(self, path: Path) -> None:
        try:
            array = np.lib.format.open_memmap(path, "r")
        except ValueError as error:
            raise ValueError(f"{path} is not a .npy file of numbers: {error}") from None
        self._array = checks.table(array[:, None] if array.ndim == 1 else array, str(path))
        super().__init__(path, [str(j + 1) for j in range(self._array.shape[1])])

    def is_coordinate(self, column: int) -> bool:
        return True

    def numbers(self, column: int) -> np.ndarray:
        return self._array[:, column]

    def matrix(self, columns: list[int]) -> np.ndarray:
        return self._array if columns == list(range(len(self.names))) else self._array[:, columns]


class ParquetTable(Table):
    def __init__(self, path: Path) -> None:
        from pyarrow import ArrowInvalid, parquet

        try:
            self._table = parquet.ParquetFile(path).read()
        except ArrowInvalid as error:
            raise ValueError(f"{path} is not a Parquet file: {error}") from None
        if not self._table.num_rows:
            raise ValueError(f"{path} has no rows")
        self._index = (self._table.schema.pandas_metadata or {}).get("index_columns", [])
        super().__init__(path, self._table.column_names)

    def _is_numeric(self, column: int) -> bool:
        from pyarrow import types

        kind = self._table[column].type
        return types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind)

    def is_coordinate(self, column: int) -> bool:
        return self._is_numeric(column) and self.names[column] not in self._index

    def numbers(self, column: int) -> np.ndarray:
        if not self._is_numeric(column):
            self.refuse(0, column, f"it holds {self._table[column].type}, not numbers")
        return self._table[column].cast("float64", safe=False).to_numpy()

    def labels(self, column: int) -> np.ndarray:
        labels = self._table[column].to_pylist()
        if None in labels:
            self.refuse(labels.index(None), column, "the label is missing")
        return np.array(labels)
