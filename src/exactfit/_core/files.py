"""Write a file whole or not at all."""

import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

# A draft's folder is private, as the file that it replaces may be. But on Windows a draft would keep that privacy when
# it is moved, where a new file should get the permissions of the folder that it is in.
_DRAFT_FOLDER_MODE = 0o777 if sys.platform == "win32" else 0o700


def check_writable(path: Path) -> None:
    """By trying, since on Windows `os.access` calls every folder writable."""
    if path.exists() and not path.is_file():
        raise ValueError(f"cannot write {path}: it is not an ordinary file")
    try:
        _new_draft_folder(path.resolve()).rmdir()
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        raise ValueError(f"cannot write {path}: its folder is missing or read-only") from None
    except OSError as error:
        raise ValueError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the file's place only once it is complete."""
    path = path.resolve()
    draft = _new_draft_folder(path) / path.name
    try:
        yield draft
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        if draft.exists():
            draft.chmod(stat.S_IWRITE)  # Windows deletes no read-only file
        shutil.rmtree(draft.parent)


def _new_draft_folder(path: Path) -> Path:
    """Not by `tempfile`, which on Windows answers a refusal by trying other names, for hours."""
    folder = path.parent / f".exactfit-{os.urandom(6).hex()}"
    folder.mkdir(_DRAFT_FOLDER_MODE)
    return folder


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
