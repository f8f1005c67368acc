"""Optional dependencies."""

from importlib import import_module
from typing import Any


def require(module: str, extra: str, purpose: str) -> Any:
    """Import a module that one of the package's extras installs."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        raise ModuleNotFoundError(
            f'{purpose} needs {package}: run pip install {package}, or pip install ".[{extra}]" '
            "in exactfit's source folder",
            name=package,
        ) from error
