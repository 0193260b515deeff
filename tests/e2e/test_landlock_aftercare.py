"""What the landlock backend cannot guard during a run is refused, or undone after it."""

import json

import pytest

LANDLOCK = ["--backend", "landlock"]


@pytest.mark.parametrize("script", ["git config core.fsmonitor evil", "cp -a .git new; git -C new config core.fsmonitor evil; mv .git old; mv new .git"])
def test_changed_git_config_is_set_aside(box, script):
    box.git_init()
    box.out(script, *LANDLOCK)
    assert any("evil" in kept.read_text() for kept in box.workspace.glob("**/config.made-in-sandbox"))
    assert box.host("git", "config", "core.fsmonitor").stdout == ""


def test_a_planted_hook_is_set_aside_and_an_untouched_repository_is_left_alone(box):
    box.git_init()
    box.out("git status", *LANDLOCK)
    assert not list(box.workspace.glob("**/*.made-in-sandbox"))
    box.out("echo true > .git/hooks/pre-commit", *LANDLOCK)
    assert not (box.workspace / ".git/hooks/pre-commit").exists()
    box.host_sh("git status")


def test_git_read_by_name_is_refused(box):
    box.git_init()
    assert box.sh("true", *LANDLOCK, "--git", "read").outcome["kind"] == "refused"
    box.out("true", *LANDLOCK, "--git", "read", "--workspace-mode", "read")


def test_a_mask_in_a_kept_home_is_refused(box):
    box.out("touch ~/token", *LANDLOCK, "--state", "s")
    assert box.sh("true", *LANDLOCK, "--state", "s", "--hide", "~/token").outcome["kind"] == "refused"


def test_a_forged_receipt_does_not_stay(box):
    box.write("out/keep")
    forge = "mv out old; mkdir out; echo forged > out/r.json"
    assert box.cordon("run", *LANDLOCK, "--receipt", "out/r.json", "--", "sh", "-c", forge).returncode == 0
    assert json.loads((box.workspace / "out/r.json").read_text())["outcome"]["kind"] == "exited"
