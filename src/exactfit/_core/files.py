"""Write a file whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


def check_writable(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise ValueError(f"cannot write {path}: it is not an ordinary file")
    if not path.resolve().parent.is_dir() or not os.access(path.resolve().parent, os.W_OK):
        raise ValueError(f"cannot write {path}: its folder is missing or read-only")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the file's place only once it is complete."""
    path = path.resolve()
    with tempfile.TemporaryDirectory(prefix=".exactfit-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)


def write_or_rescue(path: Path, write: Callable[[Path], object]) -> None:
    """If `write(path)` fails, as on a full disk, write a copy in a private temporary folder, which the error names."""
    try:
        write(path)
    except OSError as error:
        message = f"cannot write {path}: {error.strerror or error}"
        try:
            message += f"; it was saved as {_rescued(path.name, write)} instead"
        except OSError:
            message += "; nor could it be saved in the temporary folder"
        raise (OSError(message) if error.errno is None else OSError(error.errno, message)) from error


def _rescued(name: str, write: Callable[[Path], object]) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="exactfit-"))
    try:
        write(folder / name)
    except BaseException:
        shutil.rmtree(folder)
        raise
    return folder / name
