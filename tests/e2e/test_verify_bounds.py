"""What Cordon reads on the host stays inside the repository, and takes a bounded time."""

import json
import signal
from pathlib import Path

import pytest
from harness import ended, wait_until
from verifying import verify, with_mounts, write_all, write_checks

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


def test_a_signal_ends_the_hashing_with_a_verdict(limited_box):
    box = limited_box
    box.host_sh("truncate -s 1G big")
    trace = box.outside / "trace"
    inject = ("strace", "-fo", trace, "-P", box.workspace / "big", "-e", "read", "-e", "inject=read:signal=TERM:when=1")
    report = json.loads(box.host(*inject, box.program, "verify", "--json", "--", "true").stdout)
    assert (report["reason"], report["stages"]) == ("cancelled", [])
    assert trace.read_text().count("read(") < 1000  # of 16,384


def test_a_signal_ends_the_wait_for_a_git_that_hangs(limited_box):
    box = limited_box
    box.git_init()
    box.host_sh("rm .git/index; mkfifo .git/index")
    with ended(box.popen(box.program, "verify", "--json", "--", "true")) as run:
        (git,) = wait_until(Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text).split()
        run.send_signal(signal.SIGTERM)
        assert json.loads(run.communicate(timeout=60)[0])["reason"] == "cancelled"
    assert not Path("/proc", git).exists()


NEST = """python3 -c 'import os
for _ in range(10000):
    os.mkdir("n"); os.chdir("n")'"""


@pytest.mark.needs_root
def test_a_folder_nested_10000_deep_is_no_verdict_and_no_hang(box):
    # In memory, since a disk can take a minute to remove so many folders.
    scratch = f"/var/tmp/cordon-{box.uid}"
    with_mounts(box, f"mkdir -p -m 700 {scratch}; chown {box.uid}:{box.uid} {scratch}; for at in {scratch} {box.workspace}; do mount -t tmpfs -o mode=700,uid={box.uid},gid={box.uid} none $at; done")
    nest = box.write(box.outside / "nest", NEST)
    report = verify(box, "--", "sh", "-c", f"cd $CORDON_OUTPUT_DIR; echo x >out; {NEST}; false").expect("fail", "stage_failed")
    assert [file["path"] for file in report["artifacts"]["files"]] == ["out"] and report["artifacts"]["truncated"]
    told = box.host_sh(
        f"""ulimit -t 30; exec 2>&1
        "$CORDON" run --changes ../outside/kept -- sh <{nest}; "$CORDON" apply ../outside/kept; rm -r n
        sh {nest}; "$CORDON" fingerprint || echo $?; "$CORDON" verify -- true || echo $?"""
    ).splitlines()
    assert "week" in told.pop(1)
    assert all("too long" in line for line in (told[0], told[1], told[3])) and (told[2], told[4]) == ("125", "2")


def test_a_file_of_a_commit_that_takes_many_reads_is_whole(box):
    box.host_sh("seq 400000 >big; echo after >small")
    box.git_init()
    assert verify(box, "--rev", "main", "--", "cksum", "big", "small").expect("pass").out == box.host_sh("cksum big small")


# Python's handlers lack SA_RESTART, and os.rename() does not try again.
RENAME_IN_A_STORM = """
import os, signal
caught = []
signal.signal(signal.SIGALRM, lambda *_: caught.append(1))
signal.setitimer(signal.ITIMER_REAL, 0.0001, 0.0001)
for name in os.listdir("folders") * 50:
    os.rename(f"folders/{name}", "moved")
    os.rename("moved", f"folders/{name}")
signal.setitimer(signal.ITIMER_REAL, 0)
assert caught and all(os.listdir(f"folders/{name}") == ["file"] for name in os.listdir("folders"))
"""


def test_no_signal_makes_a_rename_fail(box):
    write_all(box, {f"folders/{number}/file": "" for number in range(50)})
    assert verify(box, "--", "python3", "-c", RENAME_IN_A_STORM).expect("pass").statuses == ["pass"]


def test_a_virtualenv_in_a_copy_at_another_path_is_used(box):
    write_all(box, {".gitignore": ".venv\n", "sub/pyproject.toml": "", "sub/test_a.py": "import only_here\ndef test_a(): pass\n"})
    box.host_sh("python3 -m venv --without-pip --system-site-packages .venv; touch $(echo .venv/lib/*/site-packages)/only_here.py")
    verify(box, "--backend", "landlock", "--env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1").expect("pass")


def test_a_worktree_inside_its_bare_repository_may_have_symlinks(box):
    box.git_init()
    box.host_sh("git clone -q --bare . ../bare; cd ../bare; git worktree add -q tree main; ln -s /bin/sh tree/link")
    verify(box, "--rev", "main", "--", "true", cwd=box.top / "bare/tree").expect("pass")


@pytest.mark.parametrize("word", ["{} ", "test/"])
def test_a_huge_command_costs_little(limited_box, word):
    box = limited_box
    word = word.format(box.workspace)
    write_checks(box, word * (12_000_000 // len(word)))
    box.git_init()
    done = box.host("prlimit", "--cpu=10", box.program, "verify", "--base", "main")
    assert done.returncode == 2 and "verdict: not_run" in done.stderr


def test_a_kill_leaves_no_draft_beside_a_report(limited_box):
    box = limited_box
    report = box.write(box.outside / "report.json", "stale")
    argv = (box.program, "verify", "--report", report, "--", "true")
    for call in "rename", "linkat":
        for count in 1, 2:
            box.host("strace", "-o", "/dev/null", "-P", box.outside, "-e", f"inject=/^{call}:signal=KILL:when={count}", *argv)
            assert [path.name for path in box.outside.iterdir()] in ([], ["report.json"])
    assert box.host(*argv).returncode == 0 and '"pass"' in report.read_text()
