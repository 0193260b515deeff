"""Workspace mode `copy`, --changes, diff, apply, --protect and fingerprint."""

import hashlib
import os
import random
import stat
import subprocess
from pathlib import Path

import pytest
from harness import ended, wait_until
from verifying import clone, keep, snapshot, with_mounts, write_all

COPY = ("--workspace-mode", "copy")
FILES = {"a.txt": "one\ntwo\n", "gone": "x", "d/e/f": "deep", "d/g": "g", "swap/in": "1", "file": "2", "tool": "#!/bin/sh\n"}
EDITS = r"""
echo three >>a.txt; rm gone; chmod +x tool; ln -s ../nowhere link
python3 -c 'import os; os.rename("d", "moved"); os.rename("moved/e", "e")'
rm -r swap; echo now-a-file >swap; rm file; mkdir file; echo inner >file/inner
printf '\0\1\377' >binary; printf 'no newline' >'odd "name"
é'; printf x >"$(printf 'not-utf8-\377')"; : >empty; ln a.txt hard
"""


@pytest.fixture(params=["overlay", "copy"])
def method(request, box):
    """Runs `box`'s commands with a mount beneath the workspace, if that has to rule out an overlay."""
    write_all(box, FILES)
    if request.param == "copy":
        if os.geteuid() != 0:
            pytest.skip("only root can mount")
        point = box.write("mounted/.keep").parent
        with_mounts(box, f"mount --bind {point} {point}")
    return request.param


def test_ordinary_operations_work_and_the_tree_stays(box, method):
    box.git_init()
    before = snapshot(box.workspace)
    done = box.sh(f"set -e; git mv d x; git mv x d; {EDITS} cat e/f moved/g; git status --short", *COPY)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("deepg") and " D gone" in done.stdout
    assert done.receipt["enforced"]["methods"]["copy"] in ([method] if method == "overlay" else ["copy", "reflink"])
    assert snapshot(box.workspace) == before


def test_a_new_mode_of_a_folder_is_kept(box, method):
    box.host_sh("mkdir -m 555 sealed; mkdir -m 755 shared; chmod 755 . d d/e swap")
    script = "echo new >d/e/new; chmod 500 d/e; chmod 700 d; chmod g+w shared; touch sealed; echo new >swap/new"
    changes = keep(box, script)
    (box.workspace / "shared").chmod(0o2750)
    done = box.cordon("apply", changes)
    assert done.returncode == 0, done.stderr
    wanted = {"d": 0o700, "d/e": 0o500, "shared": 0o2770, "sealed": 0o555, "swap": 0o755}
    assert {path: stat.S_IMODE((box.workspace / path).stat().st_mode) for path in wanted} == wanted
    assert (box.workspace / "d/e/new").exists() and box.cordon("diff", changes).stdout.count("diff --git") == 2
    assert "leaves out '.': only its mode" in box.sh("chmod 700 .", "--changes", box.outside / "top").stderr
    assert box.sh("touch new", "--changes", box.outside / "plain").stderr == ""


def test_a_folder_that_is_closed_during_the_run_is_not_opened_again(box, method):
    changes = box.outside / "changes"
    argv = (box.program, "run", "--changes", changes, "--", "sh", "-c", "touch d/new; echo ready; read line")
    with ended(box.popen(*argv, stdin=subprocess.PIPE)) as run:
        assert run.stdout.readline() == "ready\n"
        (box.workspace / "d").chmod(0o700)
        assert "leaves out 'd': only its mode" in run.communicate("\n", timeout=60)[1]
    assert box.cordon("apply", changes).returncode == 0
    assert (box.workspace / "d/new").exists() and stat.S_IMODE((box.workspace / "d").stat().st_mode) == 0o700


def test_git_mv_works_in_a_linked_worktree(box):
    write_all(box, FILES)
    box.git_init()
    box.host_sh("git worktree add -q ../linked")
    before = snapshot(box.workspace)
    assert "x/g" in box.out("git mv d x && git status --short", *COPY, cwd=box.top / "linked")
    assert snapshot(box.workspace) == before


def test_large_output_goes_to_disk_and_is_removed(limited_box):
    script = "head -c 150M /dev/zero >big && stat -c %s big"
    assert limited_box.out(script, *COPY, "--memory", "100M").strip() == str(150 << 20)
    assert not (limited_box.workspace / "big").exists()


def test_a_mask_holds_in_a_copy(box, method):
    box.write("d/secret", "canary")
    hide = (*COPY, "--hide", "d/secret")
    script = "python3 -c 'import os; os.rename(\"d\", \"x\")'; cat d/secret x/secret; true"
    assert "canary" in box.out(script, *COPY)
    assert "canary" not in box.out(script, *hide)
    changes = keep(box, "echo new >d/g; (echo x >d/secret) 2>/dev/null || true", "--hide", "d/secret")
    assert b"secret" not in (changes / "index").read_bytes()
    assert "+new" in box.cordon("diff", changes).stdout


def test_diff_and_apply_give_what_the_command_would_have(box, method):
    expected, patched = clone(box, "expected"), clone(box, "patched")
    box.host_sh(EDITS, cwd=expected)
    changes = keep(box, EDITS)
    box.host_sh(f'"$CORDON" diff {changes} >../patch; cd {patched}; git apply ../patch')
    assert snapshot(patched) == snapshot(expected)
    done = box.cordon("apply", changes)
    assert done.returncode == 0, done.stderr
    assert snapshot(box.workspace) == snapshot(expected)
    assert (box.workspace / "file/inner").stat().st_uid == box.uid


@pytest.mark.parametrize("seed", range(3))
def test_random_edits_apply_exactly(box, seed):
    chance = random.Random(seed)
    path = lambda: "/".join(chance.choices("abc", k=chance.randint(1, 3)))  # noqa: E731
    forms = ["mkdir -p {0}", "echo {2} >{0}", "rm -rf {0}", "mv -T {0} {1}", "mv -T {0} {1}", "mkdir -p {0}; echo {2} >{0}/c"]
    script = lambda forms: "\n".join(  # noqa: E731
        "(" + chance.choice(forms).format(path(), path(), n) + ") 2>/dev/null || true" for n in range(40)
    )
    box.host_sh(script(forms[-1:] + forms[1:2]))
    edits = script(forms)
    expected = clone(box, "expected")
    box.host_sh(edits, cwd=expected)
    assert box.cordon("apply", keep(box, edits)).returncode == 0
    assert snapshot(box.workspace) == snapshot(expected)


@pytest.mark.parametrize(
    "meanwhile",
    ["echo mine >>a.txt", "echo mine >binary", "rm gone", "touch swap/new", "mv d ../outside/d; ln -s ../outside/d d"],
)
def test_apply_touches_nothing_if_the_tree_has_changed(box, meanwhile):
    write_all(box, FILES)
    changes = keep(box, EDITS)
    box.host_sh(meanwhile)
    before = snapshot(box.top)
    done = box.cordon("apply", changes)
    assert done.returncode == 125 and "nothing was applied" in done.stderr
    assert snapshot(box.top) == before


def test_apply_does_not_open_a_file_that_was_closed_meanwhile(box):
    file = box.write("private", "old")
    changes = keep(box, "echo new >private")
    file.chmod(0o600)
    assert box.cordon("apply", changes).returncode == 0
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("new\n", 0o600)


def test_renames_and_explain_share_the_listener(box):
    box.write("d/f")
    canary = box.write(box.outside / "canary")
    done = box.sh(f"python3 -c 'import os; os.rename(\"d\", \"e\")'; ls e; cat {canary}", *COPY, "--explain")
    assert done.stdout == "f\n" and any(str(box.outside) in denial["what"] for denial in done.receipt["denials"])


def test_an_edit_during_the_run_is_not_overwritten(box, method):
    changes = box.outside / "changes"
    argv = (box.program, "run", "--changes", changes, "--", "sh", "-c", "echo theirs >>a.txt; echo ready; read x")
    with ended(box.popen(*argv, stdin=subprocess.PIPE)) as run:
        assert run.stdout.readline() == "ready\n"
        box.write("a.txt", "mine")
        box.write("gone", "mine too")
        run.stdin.write("\n")
        run.stdin.flush()
        assert run.wait(60) == 0
    assert "gone" not in box.cordon("diff", changes).stdout
    assert "'a.txt' changed during the run" in box.cordon("apply", changes).stderr
    assert (box.workspace / "a.txt").read_text() == "mine"


@pytest.mark.parametrize(
    "meanwhile, status",
    [("mv d ../outside/old; mv ../outside/mine d", 125), ("mv d ../outside/old; mv ../outside/mine d; touch d/new", 125),
     ("mv ../outside/mine swap/", 125), ("touch new d/new", 0)],
)
def test_a_folder_that_is_moved_in_during_the_run_is_not_overwritten(box, method, meanwhile, status):
    box.write(box.outside / "mine/g", "mine")
    changes = box.outside / "changes"
    script = "echo theirs >d/g; rm -r swap; echo ready; read x"
    with ended(box.popen(box.program, "run", "--changes", changes, "--", "sh", "-c", script, stdin=subprocess.PIPE)) as run:
        assert run.stdout.readline() == "ready\n"
        box.host_sh(f"sleep 0.02; {meanwhile}")  # past a tick of the files' clock
        run.communicate("\n", timeout=60)
    done = box.cordon("apply", changes)
    status = 0 if method == "copy" and "swap" in meanwhile else status  # a real copy knows what it held
    assert done.returncode == status and ("changed during the run" in done.stderr) == (status != 0), done.stderr
    assert [file.read_text() for file in box.top.glob("**/g")].count("mine") == 1


def test_git_data_and_special_files_are_never_kept(box):
    box.git_init()
    before = snapshot(box.workspace)
    changes = keep(box, "echo x >.git/hooks/pre-commit; mkdir -p sub/.GIT; echo x >sub/.GIT/config; mkfifo pipe; echo x >closed; chmod 0 closed")
    assert box.cordon("apply", changes).returncode == 0
    assert set(snapshot(box.workspace)) - set(before) == {"sub", "closed"}


@pytest.mark.parametrize("path", ["../outside/new", ".git/hooks/new", "/var/tmp/new", "link/new"])
def test_apply_refuses_an_index_that_leaves_the_tree(box, path):
    box.git_init()
    (box.workspace / "link").symlink_to(box.outside)
    index = keep(box, "echo x >new") / "index"
    honest = index.read_bytes()
    index.write_bytes(honest.replace(b"\tnew", b"\t" + path.encode()))
    before = snapshot(box.top)
    assert box.cordon("apply", index.parent).returncode == 125
    assert snapshot(box.top) == before
    index.write_bytes(honest)
    assert box.cordon("apply", index.parent).returncode == 0


def test_apply_goes_elsewhere_only_when_told(box):
    other = clone(box, "other")
    changes = keep(box, "echo x >new")
    assert "--workspace" in box.cordon("apply", changes, cwd=other).stderr
    assert box.cordon("apply", changes, "--workspace", other).returncode == 0
    assert (other / "new").exists() and not (box.workspace / "new").exists()


def test_changes_inside_the_workspace_are_hidden_and_never_overwritten(box):
    assert box.out("ls -A kept; echo x >new; (echo forged >kept/index) 2>/dev/null; true", "--changes", "kept") == ""
    assert box.sh("true", "--changes", "kept").outcome["kind"] == "refused"
    assert box.cordon("diff", "kept").stdout.count("diff --git") == 1


def test_another_runs_copy_is_hidden_and_a_killed_runs_is_swept(box):
    marker = f"mark-{box.top.name}"
    copies = lambda: list(Path(f"/var/tmp/cordon-{box.uid}").glob(f"*/layers/*/upper/{marker}"))  # noqa: E731
    argv = (box.program, "run", *COPY, "--", "sh", "-c", f"touch {marker}; echo ready; sleep 100")
    with ended(box.popen(*argv)) as run:
        assert run.stdout.readline() == "ready\n"
        (found,) = copies()
        assert box.fails(f"test -e {found}", "--read", "/var/tmp")
    wait_until(lambda: box.run("true") and not copies())


def test_protect_hides_the_repository_and_its_worktrees(box):
    main = box.write(box.outside / "main/answers/key", "canary").parents[1]
    box.git_init(main)
    box.host_sh("git worktree add -q ../second; git worktree add -q ../third", cwd=main)
    look = f"cat {box.outside}/*/answers/key; git -C {main} show HEAD:answers/key; true"
    assert box.out(look, "--read", box.outside).count("canary") == 4
    assert "canary" not in box.out(look, "--read", box.outside, "--protect", main / "answers")

    inside = {"cwd": box.outside / "second"}
    assert box.out("cat answers/key", "--protect", main, **inside) == "canary"
    assert not box.fails("git log", **inside)
    assert box.fails("git log", "--protect", main, **inside)
    refused = box.sh("true", "--protect", box.outside, **inside).outcome
    assert refused["kind"] == "refused" and "contains the workspace" in refused["reason"]


@pytest.mark.parametrize(
    "script",
    ["git init -q --separate-git-dir ../data; mv ../main ../tree", "git worktree add -q ../old; mv ../old ../tree"],
    ids=["set apart", "moved"],
)
def test_protect_hides_git_data_that_does_not_point_back(box, script):
    main = box.write(box.outside / "main/key", "canary").parent
    box.git_init(main)
    box.host_sh(script, cwd=main)
    look = f"for git in {box.outside}/data {main}/.git; do git --git-dir $git show HEAD:key; done; true"
    assert box.out(look, "--read", box.outside) == "canary"
    assert box.out(look, "--read", box.outside, "--protect", box.outside / "tree") == ""


def fingerprint(box, *folder):
    done = box.cordon("fingerprint", *folder)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_the_fingerprint_is_as_the_manual_says(box):
    write_all(box, {**FILES, "d.txt": "", "sub/.git": "x", ".git/HEAD": "x", **{f"many/{n}": str(n) for n in range(300)}})
    box.host_sh("chmod +x tool; ln -s a.txt link; mkfifo pipe; head -c 200000 /dev/urandom >large")
    whole = hashlib.sha256(b"cordon-tree-1\0")
    entries = {p: e for p, e in snapshot(box.workspace).items() if p.split("/")[0] != ".git"}
    for path in sorted(entries, key=lambda path: path.encode().split(b"/")):
        mode, content = entries[path]
        kind, digest = "d" if stat.S_ISDIR(mode) else "o", bytes(32)
        if stat.S_ISREG(mode):
            kind, digest = "x" if mode & 0o100 else "f", bytes.fromhex(content)
        elif stat.S_ISLNK(mode):
            kind, digest = "l", hashlib.sha256(content.encode()).digest()
        whole.update(f"{kind}{path}\0".encode() + digest)
    assert fingerprint(box) == "sha256:" + whole.hexdigest()
    box.host_sh("cp -r . ../elsewhere; chmod go-r ../elsewhere/a.txt")
    assert fingerprint(box, "../elsewhere") == fingerprint(box)
    assert box.cordon("fingerprint", "missing").returncode == 125


DEEP = """python3 -c 'import os
for _ in range(30):
    os.mkdir("n" * 200); os.chdir("n" * 200); open("f", "w")'"""


@pytest.mark.parametrize("script, named", [("truncate -s 1T big", "'big'"), (DEEP, "too long")], ids=["holes", "depth"])
def test_what_cannot_be_kept_is_named_and_the_rest_is_kept(box, method, script, named):
    changes = box.outside / "changes"
    done = box.sh(f"set -e; echo new >z; truncate -s 5M small; {script}", "--changes", changes, timeout=60)
    assert done.returncode == 0 and named in done.stderr and "small" not in done.stderr, done.stderr
    applied = box.cordon("apply", changes)
    assert applied.returncode == 0, applied.stderr
    assert (box.workspace / "z").read_text() == "new\n" and (box.workspace / "small").stat().st_size == 5 << 20
    assert not (box.workspace / "big").exists()


@pytest.mark.user_only
def test_what_cannot_be_read_does_not_cost_the_other_changes(box, method):
    box.write("closed", mode=0)
    box.write("shut/in").parent.chmod(0)
    script = "chmod 700 shut; rm -rf closed shut; echo x >closed; echo new >z"
    done = box.sh(script, "--changes", box.outside / "kept")
    assert done.returncode == 0 and "'closed': it cannot be read" in done.stderr, done.stderr
    assert box.cordon("apply", box.outside / "kept").returncode == 0
    assert (box.workspace / "z").exists() and (box.workspace / "closed").stat().st_size == 0


@pytest.mark.user_only
@pytest.mark.parametrize("files, status", [(1, 0), (30, 143)])
def test_a_signal_ends_the_keeping_after_a_grace_time(box, files, status):
    # Each content that is stored takes half a second, and brings a SIGTERM.
    kept = box.outside / "kept"
    slowly = ("strace", "-o", "/dev/null", "-P", kept / "contents", "-e", "inject=openat,linkat:signal=TERM:delay_exit=500000")
    script = f"for n in $(seq {files}); do echo $n >$n; truncate -s 5M $n; done"
    done = box.host(*slowly, box.program, "run", "--changes", kept, "--", "sh", "-c", script)
    assert done.returncode == status and ("the work is not lost" in done.stderr) == (status != 0), done.stderr
    assert sorted(path.name for path in kept.iterdir()) == (["unfinished"] if status else ["contents", "index"])
    assert box.cordon("apply", kept).returncode == 0 and len(list(box.workspace.iterdir())) == files
