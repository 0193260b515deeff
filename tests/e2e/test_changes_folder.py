"""A --changes folder belongs to one run, and work that was done is never thrown away."""

import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from copying import changed_paths, method  # noqa: F401
from harness import ended
from verifying import with_mounts

WORK = "echo new >>src/a; rm top; echo work >made"


@contextmanager
def working(box, changes, *options):
    """A run that has done its work and waits for a line."""
    script = f"{WORK}; echo ready; read line; eval \"$line\""
    argv = (box.program, "run", "--changes", changes, *options, "--", "sh", "-c", script)
    with ended(box.popen(*argv, stdin=subprocess.PIPE)) as run:
        assert run.stdout.readline() == "ready\n", run.stderr.read()
        yield run


def finish(run, status=0, last=""):
    err = run.communicate(last + "\n", timeout=60)[1]
    assert run.returncode == status, err
    return err


def expect_the_work(box, changes, workspace=None):
    workspace = workspace or box.workspace
    shown = box.cordon("diff", changes, cwd=workspace)
    assert "+work" in shown.stdout and " old\n+new" in shown.stdout, shown.stderr
    applied = box.cordon("apply", changes, cwd=workspace)
    assert applied.returncode == 0, applied.stderr
    assert (workspace / "src/a").read_text() == "old\nnew\n" and not (workspace / "top").exists()


def scratch_of(changes):
    return Path((changes / "unfinished").read_text().strip())


def test_a_second_run_is_refused_the_folder(box, method):
    changes = box.outside / "changes"
    with working(box, changes) as run:
        scratch = scratch_of(changes)
        second = box.sh("echo other >made", "--changes", changes)
        assert second.outcome["kind"] == "refused" and "another run is using" in second.stderr
        assert box.sh("true", "--changes", box.outside / "other").returncode == 0
        finish(run)
    assert sorted(path.name for path in changes.iterdir()) == ["contents", "index"] and not scratch.exists()
    expect_the_work(box, changes)


def test_a_refused_run_leaves_the_folder_free(box):
    changes = box.outside / "changes"
    for options in ("--deny-syscall", "nonsense"), ("--receipt", "/nowhere/receipt"):
        assert box.cordon("run", "--changes", changes, *options, "true").returncode == 125
        assert not list(changes.iterdir())
    assert box.sh("true", "--changes", changes).returncode == 0


def test_diff_does_not_take_the_work_of_a_run_that_goes_on(box):
    box.write("src/a", "old\n"), box.write("top")
    with working(box, box.outside / "changes") as run:
        assert "has not ended" in box.cordon("diff", box.outside / "changes").stderr
        finish(run)
    expect_the_work(box, box.outside / "changes")


@pytest.mark.parametrize("killed", [False, True])
def test_the_workspace_may_be_renamed(box, method, killed):
    changes, moved = box.outside / "changes", box.outside / "moved"
    with working(box, changes) as run:
        box.workspace.rename(moved)
        box.write("mounted/other", "another project")
        if not killed:
            assert str(moved) in finish(run, last="python3 -c 'import os; os.rename(\"src/sub\", \"sub\")'")
    expect_the_work(box, changes, moved)


def test_the_workspace_may_be_removed(box):
    box.write("src/a", "old\n"), box.write("top")
    with working(box, box.outside / "changes") as run:
        shutil.rmtree(box.workspace)
        assert "was removed" in finish(run)
    box.write("other")
    assert box.cordon("apply", box.outside / "changes").returncode == 0
    assert (box.workspace / "src/a").read_text() == "old\nnew\n"


@pytest.mark.parametrize("meanwhile, place", [("rm -r changes", "changes"), ("rm changes/*", "changes"), ("mv changes new", "new")])
def test_the_folder_may_be_removed_or_renamed(box, method, meanwhile, place):
    with working(box, box.outside / "changes") as run:
        box.host_sh(meanwhile, cwd=box.outside)
        assert (str(box.outside / place) in finish(run)) == ("*" not in meanwhile)
    expect_the_work(box, box.outside / place)


def spare_named_in(message):
    spare = Path(message.split("cordon diff ")[1].split()[0])
    assert spare.name.startswith("changes-"), message
    return spare


def test_a_folder_that_was_taken_meanwhile_is_left_to_its_new_run(box, method):
    changes = box.outside / "changes"
    with working(box, changes) as run:
        shutil.rmtree(changes)
        box.out("touch other", "--changes", changes)
        spare = spare_named_in(finish(run, 125))
    assert changed_paths(changes) == {"other"}
    expect_the_work(box, spare)
    shutil.rmtree(spare)


@pytest.mark.needs_root
def test_a_full_folder_loses_nothing(box, method):
    with_mounts(box, f"mount -t tmpfs -o size=64k,mode=777 small {box.outside}")
    script = f'"$CORDON" run --changes ../outside/c -- sh -c "{WORK}; seq 99999 >large" 2>&1 || echo $?; "$CORDON" diff ../outside/c'
    out = box.host_sh(script)
    assert "No space left" in out and "\n125\n" in out and "+99999\n" in out
    expect_the_work(box, spare_named_in(out))
    shutil.rmtree(spare_named_in(out))


@pytest.mark.parametrize("backend", ["native", "landlock"])
def test_the_work_of_a_killed_run_waits_for_diff(box, method, backend):
    changes = box.outside / "changes"
    box.write("src/key", "canary")
    with working(box, changes, "--hide", "src/key", "--backend", backend):
        scratch = scratch_of(changes)
    box.run("true")  # which sweeps
    again = box.sh("true", "--changes", changes)
    assert again.outcome["kind"] == "refused", again.stderr
    expect_the_work(box, changes)
    assert changed_paths(changes) == {"src/a", "top", "made"} and not scratch.exists()


def test_a_killed_runs_work_goes_a_week_after_its_folder(box):
    box.write("src/a"), box.write("top")
    changes = box.outside / "changes"
    with working(box, changes):
        scratch = scratch_of(changes)
    box.host_sh(f"flock {scratch} touch -h -d '8 days ago' {scratch}/wanted-by")
    assert box.run("true").returncode == 0 and scratch.exists()
    shutil.rmtree(changes)
    assert box.run("true").returncode == 0 and not scratch.exists()


def test_what_the_changes_cannot_hold_stays_where_the_run_says(box, method):
    box.git_init()
    box.out("git init -q x/new")
    commit = "git -C x/new -c user.name=a -c user.email=a@b commit -q --allow-empty -m one"
    done = box.sh(f"{commit}; echo x >x/new/file", "--changes", box.outside / "changes")
    assert done.returncode == 0 and "leaves out 'x/new/.git'" in done.stderr
    box.run("true")  # which sweeps
    assert list(Path(done.stderr.split("stays in ")[1].split()[0]).glob("x/new/.git/refs/heads/*"))
    assert changed_paths(box.outside / "changes") == {"x/new/file"}


@pytest.mark.parametrize("note", ["/etc", "../../cordon-0123456789abcdef", ""])
def test_a_note_from_elsewhere_leads_nowhere(box, note):
    changes = box.write(box.outside / "changes/unfinished", note).parent
    assert box.cordon("diff", changes).returncode == 125
    assert [path.name for path in changes.iterdir()] == ["unfinished"]
