"""Models on disk: one JSON object, which holds only names and numbers. docs/command-line.md describes its fields.

Every release opens every earlier format. A change to the fields, or to what they mean, needs a new `FORMAT_VERSION`;
tests/cli/stored/ holds examples of each.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

import exactfit as ef

from .._core import checks
from .._core.files import replacing
from . import manifold_records
from .models import Model
from .report import plain
from .scaling import Scaling
from .tree_records import tree_of

FORMAT, FORMAT_VERSION = "exactfit model", 2
_POINTS = {"kmeans": "centers", "curve": "vertices"}


def write_model(path: Path, model: Model) -> None:
    record = plain(
        {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "version": ef.__version__,
            "kind": model.kind,
            "columns": model.columns,
            "nameless_width": model.nameless_width,
            "standardization": model.scaling.record(),
            "shape": _shape_record(model),
        }
    )
    with replacing(path) as draft:
        draft.write_text(json.dumps({**record, "sha256": _digest(record)}, allow_nan=False) + "\n", "utf-8", newline="")


def _shape_record(model: Model) -> dict[str, Any]:
    if model.kind == "manifold":
        return manifold_records.record_of(model.shape)
    return model.shape._asdict() if model.kind == "tree" else {_POINTS[model.kind]: model.shape}


def read_model(path: Path) -> Model:
    try:
        record = json.loads(path.read_text("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not an exactfit model, or is damaged: {error}") from None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise ValueError(f"{path} is not an exactfit model; --save-model writes one")
    if (version := record.get("format_version")) not in range(1, FORMAT_VERSION + 1):
        raise ValueError(
            f"{path} has model format {version!r}, but exactfit {ef.__version__} reads formats up to "
            f"{FORMAT_VERSION}; if a later release wrote it, upgrade"
        )
    if record.pop("sha256", None) != _digest(record):
        raise ValueError(f"{path} is damaged or was edited: its checksum does not match")
    try:
        return _model(record)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is damaged: {cause}") from None


def _digest(record: dict[str, Any]) -> str:
    """Of the values, so that indentation and line endings do not matter."""
    return hashlib.sha256(json.dumps(record, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _model(record: dict[str, Any]) -> Model:
    kind, columns, standard = record["kind"], record["columns"], record["standardization"]
    if not isinstance(columns, list) or not all(isinstance(name, str) for name in columns):
        raise ValueError("columns must be a list of names")
    if kind not in (*_POINTS, "tree", "manifold"):
        raise ValueError(f"there is no kind of model named {kind!r}")
    m, scaling = len(columns), Scaling()
    if standard is not None:
        mean, scale = (checks.point(standard[name], m, name) for name in ("mean", "scale"))
        checks.number(scale.min(), "scale", low=0, strict=True)
        scaling = Scaling(mean, scale)
    if kind == "manifold":
        shape = manifold_records.shape_of(record["shape"], record["format_version"], m)
    elif kind == "tree":
        shape = tree_of(record["shape"], m)
    else:
        shape = manifold_records.array(record["shape"], _POINTS[kind], None, m)
    return Model(kind, shape, columns, record["nameless_width"], scaling)
