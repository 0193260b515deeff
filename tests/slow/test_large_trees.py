"""Trees at the limit on entries, and copies on a file system that shares blocks."""

import pytest
from verifying import with_mounts

pytestmark = pytest.mark.needs_root
CAPPED = ("prlimit", "--as=2000000000", "--cpu=60")


@pytest.mark.root_only
def test_more_than_two_million_entries_are_refused(box):
    # Each level shows the one below it twice, so 2,000 files and 10 levels are enough.
    box.host_sh("mkdir -p ../outside/0; cd ../outside/0; touch $(seq 2000)")
    levels = f"""cd {box.outside}; for n in $(seq 10); do
      for side in a b; do mkdir -p $n/$side; mount --rbind $((n - 1)) $n/$side; done; done"""
    with_mounts(box, levels)
    assert box.host(*CAPPED, box.program, "fingerprint", box.outside / "2").returncode == 0
    done = box.host(*CAPPED, box.program, "fingerprint", box.outside / "10")
    assert done.returncode == 125 and "more than 2,000,000 entries" in done.stderr


@pytest.mark.user_only
def test_a_tiny_commit_that_lists_without_end_is_refused(limited_box):
    box = limited_box
    box.git_init()
    bomb = r"""entry="160000 commit $(git rev-parse HEAD)"
    for level in 1 2 3 4 5; do entry="040000 tree $(seq 100 | sed "s/^/$entry\t/" | git mktree)"; done
    git commit-tree -m bomb ${entry##* }"""
    done = box.host(*CAPPED, box.program, "verify", "--rev", box.host_sh(bomb).strip(), "--", "true")
    assert done.returncode == 2 and "more than 2,000,000 files" in done.stderr


def test_a_copy_shares_blocks_where_the_file_system_can(box):
    image, disk, scratch = box.outside / "image", box.outside / "disk", f"/var/tmp/cordon-{box.uid}"
    box.out("true", "--workspace-mode", "copy")  # makes the scratch folder
    box.host_sh(f"truncate -s 300M {image}; mkfs.xfs -q -m reflink=1 {image}; mkdir {disk}")
    # The mount beneath the workspace rules out an overlay.
    with_mounts(
        box,
        f"""mount -o loop {image} {disk}; cd {disk}; mkdir -p work/mounted; mkdir -p -m 700 scratch
        chown -R {box.uid}:{box.uid} .; mount --bind work {box.workspace}; mount --bind scratch {scratch}
        mount --bind work/mounted {box.workspace}/mounted""",
    )
    # Two of these do not fit on the disk. One shell does it all, so that the disk is mounted once.
    script = f"""fallocate -l 150M big; echo start | dd of=big conv=notrunc status=none
    "$CORDON" run --receipt ../receipt --changes {disk}/kept -- sh -c 'head -c 6 big; echo more >>big'
    stat -c %s big; "$CORDON" apply {disk}/kept; tail -c 5 big; grep -o reflink ../receipt"""
    assert box.host_sh(script).split() == ["start", str(150 << 20), "more", "reflink"]
