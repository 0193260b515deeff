"""What the tests of copies share."""

import pytest
from harness import IS_ROOT, require
from verifying import with_mounts, write_all


@pytest.fixture(params=["overlay", "copy"])
def method(request, box):
    """A mount beneath the workspace rules out an overlay."""
    write_all(box, {"src/a": "old\n", "src/sub/b": "old\n", "top": "old\n", "mounted/.keep": ""})
    if request.param == "copy":
        require(IS_ROOT, "root, to mount")
        with_mounts(box, f"mount --bind {box.workspace}/mounted {box.workspace}/mounted")
    return request.param


def changed_paths(changes):
    return {record.split(b"\t")[1].decode() for record in (changes / "index").read_bytes().split(b"\0") if b"\t" in record}
