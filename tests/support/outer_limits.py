"""Puts a box under limits of the host's, as a container or a service would be."""

import pytest
from harness import IS_ROOT, require


@pytest.fixture
def cap(limited_box):
    """A function that sets limits on the box's own cgroups. With `above`, its processes go one
    level down, where the limits bind them but do not show."""
    folders = {name: folder for folder in limited_box.cgroups for name in ("memory", "cpu") if list(folder.glob(f"{name}.stat"))}
    require(IS_ROOT and len(folders) == 2, "root and cgroup v1; tests/slow/test_vm.py has these for v2")

    def apply(megabytes=None, cpus=None, above=False):
        if megabytes:
            for file in ("memory.limit_in_bytes", "memory.memsw.limit_in_bytes"):
                if (folders["memory"] / file).exists():
                    (folders["memory"] / file).write_text(f"{megabytes}M")
        if cpus:
            (folders["cpu"] / "cpu.cfs_quota_us").write_text(str(int(cpus * 100_000)))
        if above:
            leaves = [folder / "leaf" for folder in folders.values()]
            for leaf in leaves:
                leaf.mkdir()
                limited_box.own(leaf)
            limited_box.cgroups.extend(leaves)

    yield apply
    limited_box.cgroups[:] = [folder for folder in limited_box.cgroups if folder.name != "leaf"]
