"""What Cordon reads on the host stays inside the repository, and takes a bounded time."""

import pytest
from verifying import verify

pytestmark = pytest.mark.user_only
REF = "ln -s $other/refs/heads/main .git/refs/heads/main"
WAYS = {
    "alternates": "echo $other/objects >.git/objects/info/alternates",
    "nested alternates": "mkdir -p .git/hooks/o/info; echo ../hooks/o >.git/objects/info/alternates; echo $other/objects >.git/hooks/o/info/alternates",
    "linked objects": "rm -r .git/objects; ln -s $other/objects .git/objects",
    "linked loose objects": "ln -s $other/objects/?? .git/objects/",
}


def beside_another_repository(box, script):
    other = box.write(box.outside / "other/secret", "canary").parent
    box.git_init(other)
    box.host_sh(f"set -e; other={other}/.git; git init -q -b main .; mkdir -p .git/hooks; {script}")
    return other


@pytest.mark.parametrize("way", WAYS)
def test_another_repository_is_read_only_if_granted(box, way):
    other = beside_another_repository(box, WAYS[way] + "; cp $other/refs/heads/main .git/refs/heads/")
    read = ("--rev", "main", "--", "cat", "secret")
    assert verify(box, "--read", other, *read).expect("pass").out == "canary"
    for options in [(), ("--protect", other), ("--read", box.outside, "--protect", other)]:
        assert str(other) in verify(box, *options, *read).expect("not_run", "config_error")["detail"]
    verify(box, "--base", "main", "--", "true").expect("not_run", "config_error")
    verify(box, "--", "true").expect("pass")


def test_a_linked_ref_is_read_only_if_granted(box):
    other = beside_another_repository(box, "cp -r $other/objects .git/; " + REF)
    assert verify(box, "--read", other, "--", "true").expect("pass")["commits"]["head"]
    assert not verify(box, "--", "true").expect("pass")["commits"].get("head")
    verify(box, "--rev", "main", "--", "true").expect("not_run", "config_error")


@pytest.mark.parametrize("script", ["truncate -s 1T big", "truncate -s 1M big0; truncate -s 1G $(seq -f big%g 50)"])
def test_huge_holes_are_refused(box, script):
    box.host_sh("truncate -s 5M small")
    verify(box, "--", "true").expect("pass")
    box.host_sh(script)
    assert "'big" in verify(box, "--", "true", timeout=60).expect("not_run", "environment_unattestable")["detail"]
