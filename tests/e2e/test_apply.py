"""`cordon apply` and `cordon diff` when they are killed, short of room, or given hostile changes."""

import hashlib
import itertools
import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import ended
from verifying import clone, keep, snapshot, with_mounts, write_all

once = pytest.mark.user_only
FILES = {"edited": "1", "gone/file": "2", "to-folder": "3", "to-file/in": "4"}
EDITS = """echo 5 >edited; rm -r gone to-folder to-file; mkdir -p to-folder/sub
echo 6 >to-folder/sub/in; echo 7 >to-file; ln -s edited link"""


def apply_with(box, changes, call, fault):
    """Applies them with a fault, as strace spells it, in the system calls that start with `call`."""
    return box.host("strace", "-fo", "/dev/null", "-e", f"inject=/^{call}:{fault}", box.program, "apply", changes)


def forge(box, *records):
    """Changes that add each (path, mode, content)."""
    folder, index = box.outside / "forged", f"cordon-changes 1\0{box.workspace}\0"
    for path, mode, content in records:
        digest = hashlib.sha256(content).hexdigest()
        box.write(folder / "contents" / digest, content)
        index += f"000000 - {mode} {digest} -\t{path}\0"
    return box.write(folder / "index", index + "end\0").parent


@once
@pytest.mark.parametrize("call", ["fchmod", "unlink", "mkdir", "rename"])
def test_an_apply_that_is_killed_loses_nothing_and_the_next_finishes_it(box, call):
    write_all(box, FILES)
    original, expected = clone(box, "original"), clone(box, "expected")
    box.host_sh(EDITS, cwd=expected)
    changes = keep(box, EDITS)
    old, new = snapshot(original), snapshot(expected)
    for count in itertools.count(1):
        if apply_with(box, changes, call, f"signal=KILL:when={count}").returncode == 0:
            break
        for path, state in snapshot(box.workspace).items():
            assert path.startswith(".cordon-") or state in (old.get(path), new.get(path))
        assert (box.workspace / "edited").exists()
        done = box.cordon("apply", changes)
        assert done.returncode == 0, done.stderr
        assert snapshot(box.workspace) == new
        box.host_sh(f"rm -r ./*; cp -a {original}/. .")
    assert count > 2 and snapshot(box.workspace) == new
    assert "has changed" in box.cordon("apply", changes).stderr


@once
def test_an_edit_after_a_killed_apply_is_not_overwritten(box):
    write_all(box, FILES)
    changes = keep(box, EDITS)
    apply_with(box, changes, "rename", "signal=KILL:when=2")
    box.write("edited", "mine")
    assert "'edited' has changed" in box.cordon("apply", changes).stderr
    assert (box.workspace / "edited").read_text() == "mine"


@once
@pytest.mark.parametrize(
    "call, fault, told",
    [("write", "error=ENOSPC:when=2", "No space"), ("fchmod", "signal=TERM", "cancelled"), ("rename", "error=EIO:when=2", "only a part")],
)
def test_a_fault_is_told_and_applying_again_works(box, call, fault, told):
    write_all(box, FILES)
    before, changes = snapshot(box.workspace), keep(box, EDITS)
    done = apply_with(box, changes, call, fault)
    assert done.returncode == 125 and told in done.stderr, done.stderr
    assert (snapshot(box.workspace) == before) == ("nothing was applied" in done.stderr) == (call != "rename")
    assert box.cordon("apply", changes).returncode == 0
    assert not list(box.workspace.glob(".cordon-*"))


@once
@pytest.mark.needs_root
def test_a_disk_without_room_for_the_folders_loses_nothing(box):
    box.write("old", "text")
    changes = keep(box, "mkdir -p a/b/c/d/e/f/g/h; mv old a/b/c/d/e/f/g/h/new")
    mount = f"mount -t tmpfs -o nr_inodes=$(cat {box.outside}/inodes),mode=755,uid={box.uid} none {box.workspace}"
    with_mounts(box, mount)
    script = f'printf text >old; "$CORDON" apply {changes} 2>&1 || true; find . -mindepth 1 ! -type d -o -empty'
    box.write(box.outside / "inodes", "7")
    told, *left = box.host_sh(script).splitlines()
    assert "nothing was applied" in told and "No space" in told
    assert [line for line in left if line.startswith("./")] == ["./old"]
    box.write(box.outside / "inodes", "20")
    assert box.host_sh(script) == "./a/b/c/d/e/f/g/h/new\n"


@once
@pytest.mark.parametrize("call", ["mkdir", "rename"])
def test_no_room_for_any_one_new_name_leaves_all_as_it_was(box, call):
    write_all(box, FILES)
    before = snapshot(box.workspace)
    changes = keep(box, "rm -r gone; mkdir -p x/in y; mv edited x/in; echo z >z")
    for count in 1, 2, 3:
        assert "nothing was applied" in apply_with(box, changes, call, f"error=ENOSPC:when={count}").stderr
        assert snapshot(box.workspace) == before
    assert apply_with(box, changes, call, "error=ENOSPC:when=4").returncode == 0
    assert sorted(snapshot(box.workspace)) == ["to-file", "to-file/in", "to-folder", "x", "x/in", "x/in/edited", "y", "z"]


@once
def test_an_edit_while_the_new_files_are_written_is_not_overwritten(box):
    box.write("file", "old")
    changes = keep(box, "echo theirs >file")
    # It stops once it has written its draft.
    argv = ("strace", "-Df", "-e", "fchmod", "-e", "inject=fchmod:signal=STOP", box.program, "apply", changes)
    with ended(box.popen(*argv)) as run:
        next(line for line in run.stderr if "stopped by SIGSTOP" in line)
        assert "another cordon apply" in box.cordon("apply", changes).stderr
        box.write("file", "mine")
        run.send_signal(signal.SIGCONT)
        assert run.wait(60) == 125
    assert [file.read_text() for file in box.workspace.iterdir()] == ["mine"]


def test_a_lone_file_can_become_a_folder(box):
    box.write("name")
    assert box.cordon("apply", keep(box, "rm name; mkdir name; echo x >name/in")).returncode == 0
    assert (box.workspace / "name/in").read_text() == "x\n"


def test_apply_opens_nothing_that_was_meant_to_be_closed(box):
    tool = box.write("tool")
    changes = keep(box, "mkdir -m 700 keys; chmod u+x tool")
    tool.chmod(0o600)
    assert box.cordon("apply", changes).returncode == 0
    assert [(box.workspace / name).stat().st_mode & 0o777 for name in ("keys", "tool")] == [0o700, 0o700]


@pytest.mark.root_only
@pytest.mark.needs_root
def test_a_file_keeps_its_group(box):
    file = box.write("shared", "old", 0o660)
    changes = keep(box, "echo new >shared")
    os.chown(file, 0, 4321)
    assert box.cordon("apply", changes).returncode == 0
    assert (file.read_text(), file.stat().st_gid) == ("new\n", 4321)


@once
@pytest.mark.parametrize("command", ["diff", "apply"])
def test_forged_changes_are_refused_quickly(box, command):
    def refusal(folder):
        done = box.host("prlimit", "--as=1000000000", "--cpu=5", box.program, command, folder)
        assert done.returncode == 125 and not done.stdout and not snapshot(box.workspace)
        return done.stderr

    assert "symlink's target" in refusal(forge(box, ("link", "120777", b"/etc\0-harmless")))
    assert "too long" in refusal(forge(box, ("a/" * 500_000 + "b", "100644", b"")))
    assert ".git" in refusal(forge(box, (".g\u200cit", "100644", b"")))
    folder = forge(box, ("file", "100644", b"content"))
    content = folder / "contents" / hashlib.sha256(b"content").hexdigest()
    content.write_text("altered")
    assert "altered" in refusal(folder)
    os.truncate(content, 1 << 40)
    assert "sparse" in refusal(folder)
    content.unlink()
    os.mkfifo(content)
    assert "damaged" in refusal(folder)
    os.truncate(folder / "index", 1 << 40)
    assert "larger than" in refusal(folder)
    content.unlink()
    assert box.cordon(command, forge(box, ("file", "100644", b"content"))).returncode == 0


@once
def test_a_huge_hole_in_the_workspace_is_not_read(box):
    changes = keep(box, "echo x >file")
    os.truncate(box.write("file"), 1 << 40)
    assert "'file' has changed" in box.host("prlimit", "--cpu=5", box.program, "apply", changes).stderr


@once
@pytest.mark.needs_root
def test_hard_links_are_read_once_and_cannot_fill_the_disk(box):
    script = """head -c 20M /dev/zero >0; python3 -c 'import os\nfor n in range(1, 3000): os.link("0", str(n))'"""
    changes = box.outside / "changes"
    assert box.host("prlimit", "--cpu=10", box.program, "run", "--changes", changes, "--", "sh", "-c", script).returncode == 0
    with_mounts(box, f"mount -t tmpfs -o size=30M,mode=755,uid={box.uid} none {box.workspace}")
    assert "more than the disk has free" in box.cordon("apply", changes).stderr


@once
@pytest.mark.needs_root
def test_changes_that_do_not_fit_leave_no_part_in_their_folder(box):
    with_mounts(box, f"mount -t tmpfs -o size=1M,uid={box.uid} none {box.outside}")
    script = '"$CORDON" run --changes ../outside/kept -- sh -c "head -c 2M /dev/zero >big" 2>&1 || echo $?; ls -A ../outside/kept'
    out = box.host_sh(script)
    assert "No space left on device" in out and out.endswith("\n125\nunfinished\n")
    box.host_sh("rm -r " + out.split("cordon diff ")[1].split()[0])


@once
def test_a_large_patch_keeps_its_renames_and_applies(box):
    box.host_sh("mkdir a; for n in $(seq 700); do echo $n >a/$n; echo $n >m$n; done")
    patched = clone(box, "patched")
    changes = keep(box, "mv a z; for n in $(seq 700); do echo more >>m$n; done; echo x >a")
    patch = box.cordon("diff", changes).stdout
    assert patch.count("\nrename to z/") == 700
    assert box.host("git", "apply", input=patch, cwd=patched).returncode == 0
    assert box.cordon("apply", changes).returncode == 0
    assert snapshot(patched) == snapshot(box.workspace)


@once
def test_a_reader_that_stops_ends_the_diff_quietly(box):
    changes = keep(box, "seq 200000 >long")
    with ended(box.popen(box.program, "diff", changes)) as run:
        run.stdout.readline()
        opened = Path(f"/proc/{run.pid}/fd").iterdir()
        (scratch,) = [path for path in map(Path.resolve, opened) if path.parent.name == f"cordon-{box.uid}"]
        run.stdout.close()
        assert (run.wait(60), run.stderr.read()) == (128 + signal.SIGPIPE, "")
        run.stdout = None
    assert not scratch.exists()
    with open("/dev/full", "w") as full:
        assert "No space" in box.cordon("diff", changes, stdout=full).stderr
    assert box.cordon("diff", changes, stdout=subprocess.DEVNULL).returncode == 0


CLOSED = "mkdir -p a/edited a/gone a/opened; for d in a/*; do echo old >$d/f; done; chmod 555 a a/*"
IN_CLOSED = """echo new >a/edited/f; chmod u+w a a/gone a/opened; rm -r a/gone; touch a/opened/new
mkdir a/made; touch a/made/f; chmod u-w a a/made"""


@once
@pytest.mark.parametrize("calls, fault", [("f?chmod unlink rename", "signal=KILL"), ("write", "error=ENOSPC")])
def test_closed_folders_are_opened_only_while_it_works(box, calls, fault):
    box.host_sh(CLOSED)
    original, expected = clone(box, "original"), clone(box, "expected")
    box.host_sh(IN_CLOSED, cwd=expected)
    changes = keep(box, IN_CLOSED)
    for one in calls.split():
        for count in itertools.count(1):
            box.host_sh(f"chmod -R u+w .; rm -r a; cp -a {original}/a .")
            done = apply_with(box, changes, one, f"{fault}:when={count}")
            if "nothing was applied" in done.stderr:
                assert snapshot(box.workspace) == snapshot(original)
            assert done.returncode == 0 or box.cordon("apply", changes).returncode == 0
            assert snapshot(box.workspace) == snapshot(expected)
            if done.returncode == 0:
                break
        assert count > 2


@once
def test_a_folder_that_the_changes_close_keeps_no_marker(box):
    box.write("d/old")
    assert box.cordon("apply", keep(box, "touch d/new; chmod 555 d")).returncode == 0
    assert sorted(snapshot(box.workspace)) == ["d", "d/new", "d/old"]


@once
def test_a_closed_workspace_stays_closed(box):
    box.write("d/old")
    box.out("touch new", "--changes", box.outside / "top")
    changes = keep(box, "touch d/new; chmod 555 d")
    box.workspace.chmod(0o555)
    assert "that you cannot write" in box.cordon("apply", box.outside / "top").stderr
    assert box.cordon("apply", changes).returncode == 0
    assert sorted(snapshot(box.workspace)) == ["d", "d/new", "d/old"]
