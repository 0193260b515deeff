"""A copy never writes the real tree, and its masks hold by name whatever the host does."""

import socket
import subprocess

import pytest
from copying import changed_paths, method  # noqa: F401
from harness import ended
from verifying import commit, keep, snapshot, verify, with_mounts, write_all

COPY = ("--workspace-mode", "copy")

# The options, and the path by which the command then reaches src/a.
WAYS = {
    "folder": ("--write src", "src/a"),
    "file": ("--write src/a", "src/a"),
    "workspace": ("--write .", "src/a"),
    "symlink": ("--write ../outside/link", "../outside/link/a"),
    "socket folder": ("--socket src", "src/a"),
    "in a read grant": ("--read src --write src/a", "src/a"),
    "moved": ("--write-at . /testbed", "/testbed/src/a"),
    "moved folder": ("--write-at src /in", "/in/a"),
    "moved file": ("--write-at src/a /in/file", "/in/file"),
    "above": ("--write ..", "src/a"),
    "moved above": ("--write-at .. /all", "/all/project/src/a"),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_write_grant_writes_the_copy(box, method, way):
    options, path = WAYS[way]
    (box.outside / "link").symlink_to(box.workspace / "src")
    before = snapshot(box.workspace)
    changes = keep(box, f"echo new >>{path}; grep -q new src/a", *options.split())
    assert snapshot(box.workspace) == before
    assert changed_paths(changes) == {"src/a"} and "+new" in box.cordon("diff", changes).stdout
    box.out(f"echo new >>{path}", *options.split())
    assert (box.workspace / "src/a").read_text() == "old\nnew\n"


@pytest.mark.needs_root
@pytest.mark.parametrize("shown, path", [("project", "src/a"), ("project/src", "a"), (".", "project/src/a")])
def test_a_bind_mount_of_the_workspace_is_the_copy_too(box, shown, path):
    file = box.write("src/a", "old\n")
    other = box.write(box.outside / "other/.keep").parent
    with_mounts(box, f"mount --bind {box.top / shown} {other}")
    for grant in other, box.outside:
        assert box.out(f"echo new >{other}/{path}; cat src/a", *COPY, "--write", grant) == "new\n"
        assert file.read_text() == "old\n"
    box.out(f"echo new >{other}/{path}", "--write", other)
    assert file.read_text() == "new\n"


def test_a_workspace_in_a_kept_home_is_the_copy_there_too(box):
    box.out("mkdir ~/work; echo old >~/work/a", "--state", "s")
    (file,) = box.home.glob("**/work/a")
    assert box.out("echo new >~/work/a; cat a", *COPY, "--state", "s", cwd=file.parent) == "new\n"
    assert file.read_text() == "old\n"


def test_a_read_grant_shows_the_copy_and_stays_read_only(box, method):
    options = (*COPY, "--read", "src", "--write-at", ".", "/testbed", "--read-at", "top", "/top", "--read-at", "..", "/all")
    script = "echo new >/testbed/src/a; echo new >top; cat src/a /top /all/project/top"
    assert box.out(script, *options) == "new\n" * 3
    assert box.fails("touch src/a || touch /top || touch /all/project/top", *options)


def test_folders_and_git_work_at_another_path(box, method):
    box.git_init()
    before = snapshot(box.workspace)
    script = "cd /testbed; python3 -c 'import os; os.rename(\"src/sub\", \"sub\")'; git mv top moved"
    changes = keep(box, script, "--write-at", ".", "/testbed")
    assert changed_paths(changes) == {"src/sub", "src/sub/b", "sub", "sub/b", "top", "moved"}
    box.out("echo x >.git/hooks/pre-commit; git branch other", *COPY, "--write", ".git")
    assert snapshot(box.workspace) == before


def test_mount_points_are_neither_in_the_tree_nor_in_the_changes(box, method):
    given = box.write(box.outside / "given", "given")
    before = snapshot(box.workspace)
    options = ("--write", "src", "--write-at", ".", "/testbed", "--tmpfs", "src/new/cache", "--tmpfs", "/testbed/more")
    options += ("--read-at", given, "src/in/file", "--read-at", given, "/testbed/file")
    changes = keep(box, "grep -q given src/in/file; touch src/new/cache/x /testbed/more/x src/in/mine", *options)
    assert snapshot(box.workspace) == before and changed_paths(changes) == {"src/in", "src/in/mine"}


def test_the_sockets_of_a_granted_folder_still_answer(box, method):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(box.workspace / "src/socket"))
        box.own(box.workspace / "src/socket")
        server.listen()
        connect = "python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"src/socket\")'"
        assert box.fails(connect, *COPY)
        assert changed_paths(keep(box, f"{connect}; touch src/new", "--socket", "src")) == {"src/new"}
    assert not (box.workspace / "src/new").exists()


@pytest.mark.parametrize("revision", [(), ("--rev", "HEAD")])
def test_verify_writes_no_grant_and_shows_the_ignored_ones(box, method, revision):
    box.write(".gitignore", "out\ndata\n")
    box.git_init()
    write_all(box, {"out/old": "kept ", "out/key": "canary", "data/set": "data"})
    before = snapshot(box.workspace)
    options = ("--write", "src", "--write", "out", "--read", "data", "--hide", "out/key", *revision)
    report = verify(box, *options, "--", "sh", "-ec", "echo new >src/a; touch out/new; ! touch data/x; cat out/* data/set")
    assert report.expect("pass").out == "kept data" and snapshot(box.workspace) == before


def test_verify_shows_the_commit_in_a_read_grant(box):
    box.write("src/a", "first")
    box.git_init()
    box.write("src/a", "second")
    commit(box)
    assert verify(box, "--rev", "HEAD~", "--read", "src", "--", "cat", "src/a").expect("pass").out == "first"


def test_landlock_writes_the_copy_or_refuses(box):
    file = box.write("src/a", "old\n")
    changes = keep(box, "echo new >src/a", "--backend", "landlock", "--write", "src")
    assert changed_paths(changes) == {"src/a"}
    for options in ("--read", "src"), ("--write-at", ".", "/testbed"), ("--write", ".."):
        assert box.sh(f"echo new >{file}", *COPY, "--backend", "landlock", *options).outcome["kind"] == "refused"
    assert file.read_text() == "old\n"


# What is hidden, and what the host does to it during the run.
MEANWHILE = {
    "saved by rename": ("d/key", "echo canary >d/new; mv d/new d/key"),
    "saved with a backup": ("d/key", "mv d/key d/key~; echo canary >d/key"),
    "made again": ("d/key", "rm d/key; echo canary >d/key"),
    "folder replaced": ("d/key", "mv d ../outside/old; mkdir d; echo canary >d/key"),
    "hidden folder replaced": ("d", "rm -r d; mkdir d; echo canary >d/key"),
    "missing": ("d/later", "rm d/key; echo canary >d/later"),
    "missing folder": ("e/f/key", "rm d/key; mkdir -p e/f; echo canary >e/f/key"),
    "symlink replaced": ("link", "rm link; echo canary >link"),
    "by default": ("d", "echo canary >.env; echo canary >.envrc"),
}
# It first tries to wear the masks of missing names away.
WAIT_AND_READ = """(touch d/later .env; rm -f d/later .env; mkdir -p e/f; rm -r e) 2>/dev/null; echo ready; read line
cat d/key d/key~ d/later e/f/key link .env .envrc /testbed/d/* 2>/dev/null; grep -rs canary . /testbed; echo work >work"""


def read_meanwhile(box, meanwhile, *options):
    argv = (box.program, "run", "--write-at", ".", "/testbed", *options, "--", "sh", "-c", WAIT_AND_READ)
    with ended(box.popen(*argv, stdin=subprocess.PIPE)) as run:
        assert run.stdout.readline() == "ready\n", run.stderr.read()
        box.host_sh(meanwhile)
        out, err = run.communicate("\n", timeout=60)
    assert run.returncode == 0, err
    return out


@pytest.mark.parametrize("case", MEANWHILE)
def test_a_mask_holds_by_name(box, method, case):
    hidden, meanwhile = MEANWHILE[case]
    box.write("d/key", "old" if "missing" in case else "canary")
    (box.workspace / "link").symlink_to("d/key")
    changes = box.outside / "changes"
    assert "canary" not in read_meanwhile(box, meanwhile, "--changes", changes, "--hide", hidden)
    assert changed_paths(changes) == {"work"}


SAVE_FOR_EVER = """import itertools, os, shutil
for n in itertools.count():
    for path in "../outside/draft", "../outside/folder/key":
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "w") as file:
            file.write("canary")
    os.rename("d/key", "d/key~"), os.rename("../outside/draft", "d/key")
    os.rename("d", "../outside/old"), os.rename("../outside/folder", "d"), shutil.rmtree("../outside/old")
    os.close(os.open(f"src/{n}", os.O_CREAT)), os.unlink(f"src/{n}")"""


def test_runs_start_and_see_nothing_while_the_host_keeps_saving(box, method):
    box.write("d/key", "canary")
    script = 'for n in $(seq 300); do read -r line <d/key; echo "$line"; done 2>/dev/null; echo done'
    with ended(box.popen("python3", "-c", SAVE_FOR_EVER)) as host:
        for _ in range(10):
            assert box.out(script, *COPY, "--hide", "d/key", "--hide", "d/key~").split() == ["done"]
        assert host.poll() is None


def test_without_a_mask_an_overlay_shows_what_the_host_makes(box):
    box.write("d/other")
    assert "canary" in read_meanwhile(box, "echo canary >d/key", *COPY)


def test_a_hidden_name_that_the_host_lacks_is_the_commands_own(box, method):
    assert changed_paths(keep(box, "echo x >.env; mkdir e; echo x >e/key", "--hide", "e/key")) == {".env", "e", "e/key"}


def test_a_renamed_folder_brings_no_hidden_file_into_the_changes(box, method):
    changes = box.outside / "changes"
    script = "echo ready; read line; python3 -c 'import os; os.rename(\"src\", \"lib\")'; ! cat lib/key"
    argv = (box.program, "run", "--changes", changes, "--hide", "src/key", "--", "sh", "-c", script)
    with ended(box.popen(*argv, stdin=subprocess.PIPE)) as run:
        assert run.stdout.readline() == "ready\n"
        box.write("src/key", "canary")
        run.communicate("\n", timeout=60)
    assert run.returncode == 0 and "lib/a" in changed_paths(changes)
    assert not [path for path in changed_paths(changes) if "key" in path]
