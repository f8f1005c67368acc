"""Choose the reader for a file."""

from pathlib import Path
from typing import Any

import numpy as np

from .binary import NumpyTable, ParquetTable
from .tables import Table


def _binary_table(path: Path) -> Table | None:
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xls", ".ods", ".json", ".npz", ".gz", ".zip"):
        raise ValueError(f"{path}: {path.suffix} files are not read; save the table as CSV, TSV, Parquet or .npy")
    if suffix == ".npy":
        return NumpyTable(path)
    return ParquetTable(path) if suffix in (".parquet", ".pq") else None


def read_table(path: Path, **text_options: Any) -> Table:
    if table := _binary_table(path):
        return table
    from .delimited import TextTable

    return TextTable(path, **text_options)


def read_labels(path: Path, n: int, encoding: str) -> np.ndarray:
    """One label a row. A text file may begin with a header."""
    from .delimited import label_lines

    table = _binary_table(path)
    if table is not None and len(table.names) != 1:
        raise ValueError(f"{path} must have one column of labels, but has {len(table.names)}")
    labels = label_lines(path, n, encoding) if table is None else table.labels(0)
    if len(labels) != n:
        raise ValueError(f"{path} has {len(labels):,} labels, but the table has {n:,} rows")
    return labels
