import math
import sys

import pytest

from exactfit._core import parallel
from exactfit._core.cgroups import cpu_quota


def mock_process(folder, version, group, quotas, top="/"):
    """`quotas` gives the cores, or None for no limit, of folders below the mount."""
    mount = folder / "mounted groups"
    for path, cores in quotas.items():
        (mount / path).mkdir(parents=True, exist_ok=True)
        if version == 2:
            (mount / path / "cpu.max").write_text(f"{int(cores * 50_000) if cores else 'max'} 50000\n")
        else:
            (mount / path / "cpu.cfs_quota_us").write_text(f"{int(cores * 50_000) if cores else -1}\n")
            (mount / path / "cpu.cfs_period_us").write_text("50000\n")
    filesystem = "cgroup2 cgroup2 rw" if version == 2 else "cgroup cgroup rw,cpu,cpuacct"
    escaped = str(mount).replace(" ", r"\040")
    (folder / "mountinfo").write_text(
        f"20 1 8:1 / {folder} rw - ext4 /dev/sda1 rw\n"
        f"32 20 0:29 / {escaped} rw - cgroup cgroup rw,cpuset\n"
        f"33 20 0:30 {top} {escaped} rw,relatime shared:9 - {filesystem}\n"
    )
    own = f"0::{group}" if version == 2 else f"2:cpu,cpuacct:{group}\n0::/"
    (folder / "cgroup").write_text(f"3:cpuset:/other\n{own}\n")
    return folder


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no cgroups, nor colons in its names")
@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("group", "quotas", "top", "cores"),
    [
        ("/a/b:c", {"": None, "a": 8, "a/b:c": 1.5, "other": 1}, "/", 1.5),
        ("/a/b/c", {"": 6, "a": 3, "a/b": None, "a/b/c": 4, "a/b/c/d": 1}, "/", 3),
        ("/a/b", {"": 2, "a": 5}, "/", 2),
        ("/", {"": 2, "a": 1}, "/", 2),
        ("/pod/box/job", {"": 4, "job": 3, "pod": 1}, "/pod/box", 3),
        ("/a", {"": None, "a": None}, "/", math.inf),
        ("/elsewhere", {"": 4}, "/pod", math.inf),
        ("/../sibling", {"": 4}, "/", math.inf),
    ],
)
def test_the_least_quota_on_the_way_to_the_root_binds(tmp_path, version, group, quotas, top, cores):
    assert cpu_quota(mock_process(tmp_path, version, group, quotas, top)) == cores


def test_other_systems_have_no_quota(tmp_path):
    assert cpu_quota(tmp_path) == math.inf


@pytest.mark.parametrize(("quota", "threads"), [(0.2, 1), (2.5, 3), (math.inf, 16)])
def test_the_quota_caps_the_threads(monkeypatch, quota, threads):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("joblib.cpu_count", lambda: 16)
    monkeypatch.setattr("exactfit._core.cgroups.cpu_quota", lambda: quota)
    monkeypatch.setattr(parallel, "_allowed_cores", parallel._allowed_cores.__wrapped__)
    assert parallel.default_threads() == threads
