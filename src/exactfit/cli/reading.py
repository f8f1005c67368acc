"""Choose the reader for a file."""

from pathlib import Path
from typing import Any

from .binary import read_npy, read_parquet
from .tables import Table
from .text import COMPRESSED, STANDARD_STREAM

PARQUET = (".parquet", ".pq")
FOREIGN = (".xlsx", ".xls", ".ods", ".json", ".npz", ".zip", ".tar", ".tgz")


def binary_table(path: Path) -> Table | None:
    """None for text."""
    if path != STANDARD_STREAM and path.is_dir():
        return read_parquet(path)
    suffix = path.suffix.lower()
    inner = Path(path.stem).suffix.lower() if suffix in COMPRESSED else ""
    if suffix in FOREIGN or inner in (*FOREIGN, *PARQUET, ".npy"):
        raise ValueError(f"{path}: {inner}{suffix} files are not read; save the table as CSV, TSV, Parquet or .npy")
    if suffix == ".npy":
        return read_npy(path)
    return read_parquet(path) if suffix in PARQUET else None


def read_table(path: Path, **text_options: Any) -> Table:
    if table := binary_table(path):
        return table
    from .delimited import read_delimited

    return read_delimited(path, **text_options)
