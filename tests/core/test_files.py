import os
import stat
import sys
from pathlib import Path

import pytest

from exactfit._core.files import check_writable, replacing


def write(path, text):
    with replacing(path) as draft:
        draft.write_text(text)
        assert path.read_text() == "old"


@pytest.fixture
def old(tmp_path):
    (tmp_path / "größe 高度.txt").write_text("old")
    return tmp_path / "größe 高度.txt"


def test_a_file_is_replaced_at_the_end_and_keeps_its_mode(old):
    old.chmod(0o640)
    mode = old.stat().st_mode
    check_writable(old)
    write(old, "new")
    assert (old.read_text(), old.stat().st_mode, os.listdir(old.parent)) == ("new", mode, [old.name])


def test_a_refused_replacement_keeps_the_old_file_and_leaves_no_draft(old, monkeypatch):
    def refuse(draft, path):
        raise PermissionError("in use")

    old.chmod(stat.S_IREAD)
    monkeypatch.setattr(Path, "replace", refuse)
    with pytest.raises(PermissionError, match="in use"):
        write(old, "new")
    assert (old.read_text(), os.listdir(old.parent)) == ("old", [old.name])


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows locks an open file")
def test_a_file_that_is_open_elsewhere_is_kept(old):
    with old.open(), pytest.raises(PermissionError):
        write(old, "new")
    assert (old.read_text(), os.listdir(old.parent)) == ("old", [old.name])


def test_a_folder_that_refuses_is_asked_once(old, monkeypatch):
    def refuse(path, mode):
        asked.append(path)
        raise PermissionError

    asked = []
    monkeypatch.setattr(os, "mkdir", refuse)
    with pytest.raises(ValueError, match="missing or read-only"):
        check_writable(old)
    assert len(asked) == 1
