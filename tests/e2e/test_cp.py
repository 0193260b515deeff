"""`cordon cp`, with a sandbox whose commands are hostile."""

import os

from lasting import start  # noqa: F401

LISTING = "find . -printf '%y %m %l %p\\n' -type f -exec cksum {} + | sort"


def cp(box, source, destination, status=0):
    done = box.cordon("cp", source, destination)
    assert done.returncode == status, done.stderr
    return done.stderr


def test_a_tree_goes_in_and_comes_out_the_same(box, start):
    sandbox, tree = start(), box.outside / "tree"
    box.write(tree / "deep/er/-a \n:b", os.urandom(300_000))
    box.write(tree / "run", "#!/bin/sh", 0o755)
    box.host_sh("mkdir empty; ln -s ../nowhere link; truncate -s 1G sparse; touch -d @1000 run; chmod 555 deep/er", cwd=tree)
    cp(box, tree, f"{sandbox.name}:/tmp")
    assert sandbox.out("cd /tmp/tree; stat -c '%u %Y' run; echo more >>run; truncate -s -5 run") == f"{box.uid} 1000\n"
    cp(box, f"{sandbox.name}:/tmp/tree", box.outside / "back")
    assert (box.outside / "back/sparse").stat().st_blocks == 0 and (box.outside / "back/run").stat().st_uid == box.uid
    box.host_sh("truncate -s 1 */sparse", cwd=box.outside)
    assert box.host_sh(LISTING, cwd=tree) == box.host_sh(LISTING, cwd=box.outside / "back")


def test_where_a_copy_goes(box, start):
    sandbox = start("--workspace-mode", "copy")
    box.write(box.outside / "folder/file", "one")
    inside = f"{sandbox.name}:"
    for source, destination in (("folder/file", "/tmp/renamed"), ("folder/file", "/tmp/"), ("folder", "/tmp/new"), ("folder", "/tmp/new"), ("folder/.", "~"), ("folder/file", "relative")):
        cp(box, f"{box.outside}/{source}", inside + destination)
    assert sandbox.out("cat /tmp/renamed /tmp/file /tmp/new/file /tmp/new/folder/file ~/file relative") == 6 * "one"
    assert not (box.workspace / "relative").exists()
    for source, destination in (("absent", inside + "/tmp"), (inside + "/absent", "."), (inside + "relative", "absent/"), ("a", "b"), (inside + "a", inside + "b"), ("unknown:a", ".")):
        assert "; " in cp(box, source, destination, 125)


def test_a_folder_is_not_copied_into_itself_without_end(box, start):
    box.write("folder/file")
    cp(box, "folder", f"{start().name}:folder/copy")
    assert sorted(path.name for path in box.workspace.glob("folder/**/*")) == ["copy", "file", "file"]


def test_it_has_only_the_rights_of_a_command(box, start):
    box.write(".env", "TOKEN=canary")
    box.git_init(box.write("repo/file").parent)
    canary = box.write(box.outside / "canary", "canary")
    sandbox = start()
    for path in ("/usr/new", "repo/.git/hooks/pre-commit", ".env", "/proc/sys/kernel/hostname"):
        cp(box, canary, f"{sandbox.name}:{path}", 125)
    for path in (canary, "/etc/shadow", f"/proc/1/root{canary}"):
        cp(box, f"{sandbox.name}:{path}", box.outside / "out", 125)
    cp(box, f"{sandbox.name}:.env", box.outside / "out")
    assert (box.outside / "out").read_text() == "" and (box.workspace / ".env").read_text() == "TOKEN=canary"


def test_no_symlink_is_followed(box, start):
    canary = box.write(box.outside / "private/file", "canary")
    sandbox, source = start(), box.write(box.outside / "file", "new")
    inside = f"{sandbox.name}:"
    sandbox.out(f"for at in . /tmp; do ln -s {canary} $at/link; ln -s {canary.parent} $at/folder; done; ln -s $PWD /tmp/work; echo new >/tmp/file")
    for pair in ((source, inside + "/tmp/work/file"), (inside + "/tmp/folder/file", "out"), (inside + "/tmp/file", "link"), (inside + "/tmp/file", "folder"), ("folder/file", inside + "/tmp/out")):
        assert "symlink" in cp(box, *pair, 125)
    cp(box, "link", inside + "/tmp/copied")
    assert sandbox.fails("cat /tmp/copied")
    # Nor is one that lies in the tree which is copied over.
    sandbox.out("mkdir -p /tmp/tree/folder /tmp/flat; echo new | tee /tmp/tree/folder/file >/tmp/flat/link")
    cp(box, inside + "/tmp/tree/.", ".", 125)
    cp(box, inside + "/tmp/flat/.", ".")
    assert (canary.read_text(), (box.workspace / "link").read_text()) == ("canary", "new\n")
    cp(box, inside + "/tmp/folder", box.outside / "copied-out")
    assert "symlink" in cp(box, inside + "/tmp/flat/.", box.outside / "copied-out", 125)
    (box.outside / "own").symlink_to("private")
    cp(box, inside + "/tmp/file", box.outside / "own/other")
    assert (canary.parent / "other").exists()


def test_a_command_that_swaps_folders_for_symlinks_gains_nothing(box, start):
    canary = box.write(box.outside / "private/file", "canary")
    sandbox = start()
    box.write(box.outside / "tree/sub/file", "new")
    box.write("swap.py", f"""
import ctypes, os
os.makedirs("tree/sub"); open("tree/sub/file", "w").close(); os.symlink("{canary.parent}", "link")
print(flush=True)
while True: ctypes.CDLL(None).renameat2(-100, b"tree/sub", -100, b"link", 2)
""")
    sandbox.out("python3 swap.py >/tmp/up & until [ -s /tmp/up ]; do sleep 0.01; done; mkdir /tmp/tree /tmp/tree/sub; echo new >/tmp/tree/sub/file")
    box.host_sh(f"""for i in $(seq 30); do
        $CORDON cp {sandbox.name}:/tmp/tree . || :; $CORDON cp tree {sandbox.name}:/tmp/in$i; $CORDON cp {sandbox.name}:tree {box.outside}/out$i
    done""")
    assert canary.read_text() == "canary" and os.listdir(canary.parent) == ["file"]
    assert sandbox.fails("grep -r canary /tmp/in*") and box.host("sh", "-c", f"grep -r canary {box.outside}/out*").returncode == 1


def test_nothing_dangerous_comes_out(box, start):
    sandbox, out = start(), box.outside / "out"
    sandbox.out("mkdir /tmp/made; cd /tmp/made; git init -q; mkfifo pipe; touch open; chmod 777 open; chmod 4755 open || :; mkdir -p /tmp/deep/$(printf 'd/%.0s' $(seq 300))")
    told = cp(box, f"{sandbox.name}:/tmp/made", out)
    assert os.listdir(out) == ["open"] and (out / "open").stat().st_mode & 0o7777 == 0o755
    assert "/.git'" in told and "/pipe'" in told
    assert "folders deep" in cp(box, f"{sandbox.name}:/tmp/deep", out, 125)


def test_a_folder_that_comes_out_leaves_hooks_and_hidden_files_alone(box, start):
    box.git_init()
    box.host_sh("git config core.hooksPath hooks; mkdir hooks; echo old | tee hooks/pre-commit .env notes")
    sandbox = start("--workspace-mode", "copy")
    sandbox.out("mkdir -p /tmp/made/hooks; cd /tmp/made; echo new | tee hooks/pre-commit .env notes")
    for source in ("/tmp/made/.", "/tmp/made/hooks"):
        assert "guarded" in cp(box, f"{sandbox.name}:{source}", ".")
    assert box.host_sh("cat hooks/pre-commit .env notes") == "old\nold\nnew\n"
    cp(box, f"{sandbox.name}:/tmp/made/hooks/pre-commit", "hooks/pre-commit")
    assert box.host_sh("cat hooks/pre-commit") == "new\n"
