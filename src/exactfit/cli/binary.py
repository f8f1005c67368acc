"""Tables in .npy files, Parquet files and folders of Parquet files."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from .._core import checks
from . import spelling
from .tables import Table


class NumpyTable(Table):
    may_hold_identifiers = False

    def __init__(self, path: Path) -> None:
        try:
            array = np.lib.format.open_memmap(path, "r")
        except ValueError as error:
            raise ValueError(f"{path} is not a .npy file of numbers: {error}") from None
        self._array = checks.table(array[:, None] if array.ndim == 1 else array, str(path))
        super().__init__(str(path), [str(j + 1) for j in range(self._array.shape[1])], len(array), is_named=False)

    def is_coordinate(self, column: int) -> bool:
        return True

    def numbers(self, column: int) -> np.ndarray:
        return self._array[:, column]

    def matrix(self, columns: list[int]) -> np.ndarray:
        return self._array if columns == list(range(self.width)) else self._array[:, columns]


def _read_folder(path: Path) -> Any:
    """The files in the order of their names, with part.2 before part.10. Keys in folders' names become categories."""
    import pyarrow as pa
    from pyarrow import dataset

    files = sorted(
        dataset.dataset(path, schema=pa.schema([])).files,
        key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name),
    )
    if not files:
        raise ValueError(f"{path} is a folder with no Parquet files")
    found = dataset.dataset(
        files, partitioning=dataset.HivePartitioning.discover(infer_dictionary=True), partition_base_dir=str(path)
    )
    parts = list(found.get_fragments())
    schemas = [found.schema, *(part.physical_schema for part in parts)]
    return dataset.FileSystemDataset(
        parts, pa.unify_schemas(schemas, promote_options="permissive"), found.format
    ).to_table()


def _is_numeric(kind: Any) -> bool:
    from pyarrow import types

    return types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind)


def _is_text(kind: Any) -> bool:
    return str(kind) in ("string", "large_string", "string_view")


def _holds_vectors(kind: Any) -> bool:
    """Lists of numbers, at any depth."""
    from pyarrow import types

    return (
        types.is_nested(kind)
        and hasattr(kind, "value_type")
        and (_is_numeric(kind.value_type) or _holds_vectors(kind.value_type))
    )


class ParquetTable(Table):
    def __init__(self, path: Path) -> None:
        import pyarrow as pa
        from pyarrow import parquet

        try:
            table = _read_folder(path) if path.is_dir() else parquet.ParquetFile(path).read()
        except pa.ArrowException as error:
            raise ValueError(f"{path} is not a Parquet file, or a folder of matching ones: {error}") from None
        if not table.num_rows:
            raise ValueError(f"{path} has no rows")
        self._index = (table.schema.pandas_metadata or {}).get("index_columns", [])
        while any(map(pa.types.is_struct, table.schema.types)):
            table = table.flatten()
        self._columns = [
            column.cast(column.type.storage_type) if isinstance(column.type, pa.BaseExtensionType) else column
            for column in table.columns
        ]
        super().__init__(str(path), table.column_names, table.num_rows, is_named=True)
        self._entries: list[np.ndarray] = []
        for j, column in enumerate(self._columns):
            if _holds_vectors(column.type) and _is_numeric(column.type.value_type):
                self._split(j)

    def _lengths(self, column: int) -> np.ndarray:
        import pyarrow.compute as pc

        return pc.list_value_length(self._columns[column]).fill_null(0).to_numpy()

    def _split(self, column: int) -> None:
        """Vectors of one length become that many columns. A null or empty one is missing."""
        import pyarrow.compute as pc

        lengths = self._lengths(column)
        if (size := int(lengths.max())) and np.isin(lengths, (0, size)).all():
            values = np.full((self.n_rows, size), np.nan)
            entries = pc.list_flatten(self._columns[column]).cast("float64", safe=False)
            values[lengths > 0] = entries.to_numpy().reshape(-1, size)
            self.parts[column] = list(range(len(self.names), len(self.names) + size))
            self.names += [f"{self.names[column]}[{j + 1}]" for j in range(size)]
            self._entries += list(values.T)

    def is_coordinate(self, column: int) -> bool:
        values = self._columns[column]
        return self.names[column] not in self._index and (
            _is_numeric(values.type)
            or _holds_vectors(values.type)
            or (_is_text(values.type) and spelling.mostly_numeric(values.cast("large_string").fill_null("")))
        )

    def numbers(self, column: int) -> np.ndarray:
        if column >= self.width:
            return self._entries[column - self.width]
        values = self._columns[column]
        if not _is_numeric(values.type):
            row, what = 0, str(values.type)
            if _holds_vectors(values.type) and (uneven := (lengths := self._lengths(column)) != lengths[0]).any():
                row, what = int(uneven.argmax()), "vectors of different lengths"
            self.refuse(row, column, f"it holds {what}, not numbers; convert it, or leave it out with --exclude")
        return values.cast("float64", safe=False).to_numpy()

    def labels(self, column: int) -> np.ndarray:
        if column >= self.width or self._columns[column].type.num_fields:
            self.refuse(0, column, "it holds vectors, not labels")
        return spelling.as_labels(["" if label is None else str(label) for label in self._columns[column].to_pylist()])
