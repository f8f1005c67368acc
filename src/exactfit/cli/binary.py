"""Tables in .npy files, Parquet files and folders of Parquet files."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from .._core import checks
from . import spelling
from .tables import Table, names_rows

# These formats keep deleted and superseded rows in their Parquet files, and only a log says which rows count.
_LOGS = {
    "_delta_log": "Delta Lake",
    ".hoodie": "Hudi",
    "metadata/*.metadata.json": "Iceberg",
    "snapshot/snapshot-*": "Paimon",
    "_spark_metadata": "Spark streaming",
}


def read_npy(path: Path) -> "NumpyTable":
    try:
        array = np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise ValueError(f"{path} is not a .npy file of numbers: {error}") from None
    return NumpyTable(str(path), checks.table(array[:, None] if array.ndim == 1 else array, str(path)))


class NumpyTable(Table):
    may_hold_identifiers = False

    def __init__(self, source: str, array: np.ndarray) -> None:
        super().__init__(source, [str(j + 1) for j in range(array.shape[1])], len(array), is_named=False)
        self._array = array

    def epsilon(self, column: int) -> float:
        return float(np.finfo(np.float32 if self._array.dtype == np.float32 else float).eps)

    def is_coordinate(self, column: int) -> bool:
        return True

    def numbers(self, column: int) -> np.ndarray:
        return self._array[:, column]

    def matrix(self, columns: list[int]) -> np.ndarray:
        return self._array if columns == list(range(self.width)) else self._array[:, columns]


def read_parquet(path: Path) -> "ParquetTable":
    import pyarrow as pa
    from pyarrow import parquet

    parts, annotations = [], set()
    try:
        for file, keys in _files_in(path) if path.is_dir() else [(path, {})]:
            part = parquet.ParquetFile(file).read()
            for key, value in keys.items():
                if key not in part.column_names:  # polars keeps the keys in the files too
                    part = part.append_column(key, pa.repeat(pa.scalar(value, pa.string()), len(part)))
            parts.append(part)
            annotations |= keys.keys() | _annotations(part.schema)
        table = pa.concat_tables(parts, promote_options="permissive") if len(parts) > 1 else parts[0]
    except pa.ArrowException as error:
        raise ValueError(f"{path} is not a Parquet file, or a folder of matching ones: {error}") from None
    if not table.num_rows:
        raise ValueError(f"{path} has no rows")

    columns = [
        _Column(name, values, is_annotation=outer in annotations)
        for outer, nested in zip(table.column_names, table.columns, strict=True)
        for name, values in _flattened(outer, nested)
    ]
    vectors = {j: entries for j, column in enumerate(columns) if (entries := _entries(column.values)) is not None}
    return ParquetTable(str(path), columns, vectors)


def _files_in(folder: Path) -> list[tuple[Path, dict[str, str | None]]]:
    """In the order of their names, with part.2 before part.10, each with the keys of its folders named key=value."""
    import pyarrow as pa
    from pyarrow import dataset

    names = dataset.dataset(folder, schema=pa.schema([])).files
    files = [Path(name) for name in sorted(names, key=lambda name: re.sub(r"\d+", lambda run: run[0].zfill(20), name))]
    if not files:
        raise ValueError(f"{folder} is a folder with no Parquet files")
    for parent in sorted({parent for file in files for parent in file.resolve().parents}):
        for log, kind in _LOGS.items():
            if any(parent.glob(log)):
                raise ValueError(
                    f"{parent} is a table of {kind}, whose files may hold deleted rows; "
                    "export its present rows to plain Parquet first"
                )
    return [(file, _keys(file.relative_to(folder).parent)) for file in files]


def _keys(folder: Path) -> dict[str, str | None]:
    pairs = [map(unquote, name.split("=", 1)) for name in folder.parts if "=" in name]
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}


def _annotations(schema: Any) -> set[str]:
    """The columns that may be stored as numbers but are not quantities: indexes, categories, periods and the like.

    Arrow marks a type with a meaning of its own as an extension, and knows it only if its library has been imported.
    """
    pandas = schema.pandas_metadata or {}
    names = {name for name in pandas.get("index_columns", []) if isinstance(name, str)}
    for column in pandas.get("columns", []):
        if column["pandas_type"] == "categorical" or str(column["numpy_type"]).startswith("period"):
            names.add(column.get("field_name", column["name"]))
    for field in schema:
        storage = getattr(field.type, "storage_type", field.type)
        is_extension = storage != field.type or b"ARROW:extension:name" in (field.metadata or {})
        if names_rows(field.name) or (is_extension and not _holds_vectors(storage)):
            names.add(field.name)
    return names


def _flattened(name: str, values: Any) -> Iterator[tuple[str, Any]]:
    """A column as it is stored, or each field of a column of records."""
    import pyarrow as pa

    if isinstance(values.type, pa.BaseExtensionType):
        values = values.cast(values.type.storage_type)
    if not pa.types.is_struct(values.type):
        yield name, values
        return
    for field, inner in zip(values.type, values.flatten(), strict=True):
        yield from _flattened(f"{name}.{field.name}", inner)


def _lengths(vectors: Any) -> np.ndarray:
    import pyarrow.compute as pc

    return pc.list_value_length(vectors).fill_null(0).to_numpy()


def _entries(values: Any) -> np.ndarray | None:
    """Vectors of one length as a matrix, in which a null or empty one is missing. None for any other column."""
    import pyarrow.compute as pc

    if not (_holds_vectors(values.type) and _is_numeric(values.type.value_type)):
        return None
    lengths = _lengths(values)
    size = int(lengths.max())
    if not size or not np.isin(lengths, (0, size)).all():
        return None
    entries = np.full((len(values), size), np.nan)
    entries[lengths > 0] = pc.list_flatten(values).cast("float64", safe=False).to_numpy().reshape(-1, size)
    return entries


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


class _Column(NamedTuple):
    name: str
    values: Any
    is_annotation: bool  # which is used only if it is asked for


class ParquetTable(Table):
    """`vectors` has the entries of each column that holds vectors of one length."""

    def __init__(self, source: str, columns: list[_Column], vectors: dict[int, np.ndarray]) -> None:
        super().__init__(source, [column.name for column in columns], len(columns[0].values), is_named=True)
        self._columns = columns
        self._entries = [values for entries in vectors.values() for values in entries.T]
        self._owners = list(range(self.width))  # for each column or part, the file's column that holds it
        for j, entries in vectors.items():
            size = entries.shape[1]
            self.parts[j] = list(range(len(self.names), len(self.names) + size))
            self.names += [f"{self.names[j]}[{i + 1}]" for i in range(size)]
            self._owners += [j] * size

    def is_coordinate(self, column: int) -> bool:
        _, values, is_annotation = self._columns[column]
        if is_annotation:
            return False
        if _is_text(values.type):
            return spelling.mostly_numeric(values.cast("large_string").fill_null(""))
        return _is_numeric(values.type) or _holds_vectors(values.type)

    def epsilon(self, column: int) -> float:
        kind = self._columns[self._owners[column]].values.type
        return float(np.finfo(np.float32 if getattr(kind, "value_type", kind) == "float32" else float).eps)

    def numbers(self, column: int) -> np.ndarray:
        if column >= self.width:
            return self._entries[column - self.width]
        values = self._columns[column].values
        if not _is_numeric(values.type):
            row, what = 0, str(values.type)
            if _holds_vectors(values.type) and np.ptp(lengths := _lengths(values)):
                row, what = int(np.argmax(lengths != lengths[0])), "vectors of different lengths"
            self.refuse(row, column, f"it holds {what}, not numbers; convert it, or leave it out with --exclude")
        return values.cast("float64", safe=False).to_numpy()

    def labels(self, column: int) -> np.ndarray:
        values = self._columns[self._owners[column]].values
        if values.type.num_fields:
            self.refuse(0, column, "it holds vectors, not labels")
        return spelling.as_labels(["" if label is None else str(label) for label in values.to_pylist()])
