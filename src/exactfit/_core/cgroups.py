"""The CPU quota that Linux's control groups put on this process.

A group's quota binds every group below it, as a systemd slice binds its services. joblib reads only the group at the
top of the mount. The files' formats are in cgroups(7) and proc_pid_mountinfo(5).
"""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_UNIFIED = ""  # version 2 has one hierarchy, for which /proc lists no controller


def cpu_quota(process: Path = Path("/proc/self")) -> float:
    """The least quota, in cores, from the process's own group up to the root. Infinite if there is none."""
    return min(map(_quota_of, _enclosing_groups(process)), default=math.inf)


def _enclosing_groups(process: Path) -> Iterator[Path]:
    """The folders of the process's group and of its ancestors, as far up as they are mounted."""
    own_groups = {}
    for line in _read(process / "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        own_groups.update(dict.fromkeys(controllers.split(","), PurePosixPath(path)))

    for controller, top_group, mount_point in _cpu_mounts(process):
        group = own_groups.get(controller)
        if group is None or not group.is_relative_to(top_group) or ".." in group.parts:
            continue  # this mount shows another part of the hierarchy
        below_top = group.relative_to(top_group)
        yield from (Path(mount_point, level) for level in (below_top, *below_top.parents))


def _cpu_mounts(process: Path) -> Iterator[tuple[str, str, str]]:
    """For each mount that can hold CPU quotas: its controller, the group at its top, and where it is mounted."""
    for line in _read(process / "mountinfo").split("\n"):
        mount, _, filesystem = line.partition(" - ")
        kind, *details = filesystem.split(" ")
        if kind == "cgroup2" or (kind == "cgroup" and "cpu" in details[-1].split(",")):
            top_group, mount_point = map(_unescaped, mount.split(" ")[3:5])
            yield _UNIFIED if kind == "cgroup2" else "cpu", top_group, mount_point


def _quota_of(group: Path) -> float:
    """No limit is written "max" in version 2, and -1 in version 1."""
    version_1 = group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us"
    match (_read(group / "cpu.max") or " ".join(map(_read, version_1))).split():
        case [quota, period] if quota.isdecimal():
            return int(quota) / int(period)
    return math.inf


def _unescaped(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), path)


def _read(file: Path) -> str:
    """A group has these files only if it has the controller, and other systems have none."""
    try:
        return os.fsdecode(file.read_bytes())
    except OSError:
        return ""
