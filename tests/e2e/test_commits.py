"""Under --git write, and from a --changes copy, only objects, refs and the index come back, and no commit is lost."""

import hashlib
import json
import os
import shutil
import signal
import subprocess
import zlib
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import ended, processes_with, require, wait_until

WRITE = ("--git", "write")
COMMIT = "echo two > file && git commit -qam inside"
OBEY = "touch ~/obeyed"


@pytest.fixture
def repo(box):
    box.write("file", "one\n")
    box.write("other", "one\n")
    box.git_init()
    return box


def git(box, line, **options):
    return box.host_sh(f"git {line}", **options).strip()


def subjects(box, revisions="", **options):
    return git(box, f"log --format=%s {revisions}", **options).split("\n")


def kept(box):
    """The subject of each ref under refs/cordon/RUN, by the rest of its name."""
    lines = git(box, "for-each-ref --format='%(refname:lstrip=3) %(subject)' refs/cordon").splitlines()
    return dict(line.split(" ", 1) for line in lines)


def assert_sound(box, **options):
    checked = box.host("git", "fsck", "--no-dangling", **options)
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")
    assert not list(box.top.glob("**/.git/**/*.lock")) and not list(box.top.glob("**/.git/cordon"))


def quietly(box, script, *options, **more):
    done = box.sh("set -e; " + script, *WRITE, *options, **more)
    assert done.returncode == 0 and "cordon:" not in done.stderr, done.stderr
    return done.stdout


@contextmanager
def paused(box, script, *options):
    """Yields the run once the script is done. It ends when its input does."""
    command = ["sh", "-ec", f"{script}; echo ready; cat"]
    with ended(box.popen(box.program, "run", *WRITE, *options, "--", *command, stdin=subprocess.PIPE)) as process:
        assert process.stdout.readline() == "ready\n", process.stderr.read()
        yield process


def beside(box, inside, on_host):
    """The host works after the command has, while its run lasts. Returns what Cordon said."""
    with paused(box, inside) as process:
        box.host_sh(on_host)
        said = process.communicate(timeout=60)[1]
        assert process.returncode == 0, said
        return said


def add_submodule(box):
    box.write(box.outside / "lib/code", "lib\n")
    box.git_init(box.outside / "lib")
    box.host_sh(f"git -c protocol.file.allow=always submodule add -q {box.outside}/lib deps/lib && git commit -qm lib")


STATE = """git for-each-ref; git symbolic-ref -q HEAD || git rev-parse HEAD; git ls-files -s; git status --short
git stash list; git diff-files --name-status"""
WORK = {
    "commit": COMMIT,
    "amend": "echo two > file; git commit -q --amend -am again",
    "branch": f"git checkout -qb a/topic; {COMMIT}; git tag -am note v1; git tag light; git notes add -m seen",
    "rename": "git branch -m main main/new; git branch -d merged",
    "rebase": f"git checkout -q side; {COMMIT}; git checkout -q main; git commit -q --allow-empty -m on; git rebase -q main side",
    "detach": f"git checkout -q --detach; {COMMIT}",
    "orphan": "git checkout -q --orphan fresh; git rm -q --cached other",
    "stage": "echo new > new; echo x > 'in tent'; git add new; git add -N 'in tent'; git mv other moved; chmod +x file; git add file",
    "stash": "for n in 2 3; do echo $n > file; git stash -q; done; git stash drop -q 'stash@{2}'",
    "pop": "git stash pop -q",
    "gc": f"{COMMIT}; git repack -qad; git gc -q --prune=now; git commit -q --allow-empty -m after",
}


@pytest.mark.parametrize("work, hashing", [*((name, "sha1") for name in WORK), ("branch", "sha256"), ("stage", "sha256")])
def test_work_ends_as_it_would_with_no_sandbox(box, work, hashing):
    box.write("file", "one\n")
    box.write("other", "one\n")
    box.host_sh(f"git init -q -b main --object-format={hashing}")
    box.git_init()
    box.host_sh("git branch merged; git branch side; echo old > other; git stash -q; cp -a . ../outside/twin")
    dates = "export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000'; "
    box.host_sh(dates + WORK[work], cwd=box.outside / "twin")
    quietly(box, dates + WORK[work])
    assert box.host_sh(STATE) == box.host_sh(STATE, cwd=box.outside / "twin")
    assert box.host("git", "fsck").returncode == 0 and not (box.workspace / ".git/cordon").exists()
    assert {path.lstat().st_uid for path in box.workspace.glob(".git/**/*")} == {box.uid}


def test_the_first_commit_of_a_repository(box):
    box.git_init(box.outside)
    box.host_sh("git init -q -b main; echo one > file")
    quietly(box, "git add -A; git commit -qm first")
    assert subjects(box) == ["first"] and git(box, "status --short") == ""


def test_without_the_option_nothing_is_committed(repo):
    assert repo.fails(COMMIT) and subjects(repo) == ["first"]


def test_a_linked_worktree_and_a_submodule(repo):
    add_submodule(repo)
    quietly(repo, "cd deps/lib; echo new > code; git commit -qam inner; cd ../..; git commit -qam outer")
    assert subjects(repo, cwd=repo.workspace / "deps/lib") == ["inner", "first"] and git(repo, "status --short") == ""
    tree = repo.outside / "tree"
    git(repo, f"worktree add -q {tree}")
    quietly(repo, f"{COMMIT}; git --git-dir=$(git rev-parse --git-common-dir) read-tree --empty", cwd=tree)
    assert subjects(repo, "tree")[0] == "inside" and subjects(repo)[0] == "outer"
    assert git(repo, "status --short", cwd=tree) == git(repo, "status --short") == ""
    assert_sound(repo)


def test_commits_in_a_worktree_or_a_submodule_that_the_command_adds(repo):
    script = """set -e; git worktree add -q --detach /tmp/w; git -C /tmp/w commit -q --allow-empty -m aside
    mkdir .git/modules; git init -q --separate-git-dir .git/modules/m /tmp/m; git -C /tmp/m commit -q --allow-empty -m module"""
    said = repo.sh(script, *WRITE).stderr
    assert list(kept(repo).values()) == ["aside"] and not (repo.workspace / ".git/modules").exists()
    (module,) = repo.workspace.glob(".git/cordon-kept/*/modules/m")
    assert str(module) in said and git(repo, f"--git-dir {module} log --format=%s") == "module"


def test_a_shallow_clone_that_the_command_fetches_into(repo):
    repo.host_sh(f"{COMMIT}; git clone -q --depth 1 file://$PWD ../outside/clone; for n in 1 2; do git commit -q --allow-empty -m up$n; done")
    clone = repo.outside / "clone"
    quietly(repo, "git commit -q --allow-empty -m mine; git fetch -q --depth 1", "--read", repo.workspace, cwd=clone)
    assert subjects(repo, cwd=clone) == ["mine", "inside"] and subjects(repo, "origin/main", cwd=clone) == ["up2"]
    assert_sound(repo, cwd=clone)


def test_a_partial_clone_with_a_sparse_checkout(repo):
    repo.write("far/away", "far\n")
    repo.host_sh("git add -A; git commit -qm far; git config uploadpack.allowFilter true")
    repo.host_sh("git checkout -qb next; echo farther > far/away; git commit -qam farther; git checkout -q main")
    git(repo, "clone -q --sparse --filter=blob:none file://$PWD ../outside/clone")
    clone = repo.outside / "clone"
    quietly(repo, f"git checkout -q --no-track -b next origin/next; {COMMIT}", cwd=clone)
    assert subjects(repo, cwd=clone)[:2] == ["inside", "farther"] and git(repo, "status --short", cwd=clone) == ""
    assert git(repo, "rev-list --objects --missing=print HEAD", cwd=clone).count("?") == 2
    assert_sound(repo, cwd=clone)


def test_large_files_go_both_ways(repo):
    require(shutil.which("git-lfs", path=repo.env["PATH"]), "git-lfs")
    repo.host_sh("git lfs install --local; git lfs track '*.bin'; echo host > a.bin; git add -A; git commit -qm large")
    false = ".git/lfs/objects/00/00/" + "0" * 64
    script = f"rm a.bin; git checkout -q a.bin; cat a.bin; echo mine > b.bin; git add b.bin; git commit -qm b; mkdir -p {false[:-65]}; echo x > {false}"
    assert repo.out(script, *WRITE) == "host\n"
    assert repo.host_sh("rm b.bin; git checkout -q b.bin; cat b.bin") == "mine\n"
    assert git(repo, "cat-file -p HEAD:b.bin").startswith("version") and not (repo.workspace / false).exists()


def test_the_hosts_hooks_run_inside_and_none_runs_as_the_commits_come_back(repo):
    repo.write(".git/hooks/pre-commit", "#!/bin/sh\ntouch checked\n", 0o755)
    for hook in ("reference-transaction", "post-index-change"):
        repo.write(f".git/hooks/{hook}", f"#!/bin/sh\ntouch {repo.home}/obeyed\n", 0o755)
    repo.host_sh(f"git config core.fsmonitor 'touch {repo.home}/obeyed; false'")
    repo.out(COMMIT, *WRITE)
    assert (repo.workspace / "checked").exists() and not (repo.home / "obeyed").exists()
    git(repo, "branch control")
    assert (repo.home / "obeyed").exists()


PLANT = f"""mkdir -p .git/modules/m/hooks .git/rebase-merge .git/hooks .git/info
for hook in .git/modules/m/hooks/post-checkout .git/hooks/post-checkout; do printf '#!/bin/sh\\n{OBEY}\\n' > $hook; chmod +x $hook; done
echo 'exec {OBEY}' > .git/rebase-merge/git-rebase-todo; echo '* filter=x' > .git/info/attributes
git config core.fsmonitor '{OBEY}'; cp .git/config .git/config.worktree; echo /tmp >> .git/objects/info/alternates
touch .git/index.lock .git/HEAD.lock .git/refs/heads/main.lock; echo /tmp > .git/commondir"""


def waiter_of(box):
    marker = f"return-commits\0{box.workspace}\0"
    return wait_until(lambda: processes_with(marker))[0]


@pytest.mark.parametrize("end", ["exit", "timeout", "SIGTERM", "SIGKILL", "SIGKILL of both"])
def test_however_the_run_ends_the_commit_comes_back_and_nothing_else(repo, end):
    def beside_the_data():
        files = (path for path in repo.workspace.glob(".git/**/*") if path.is_file())
        return {path: path.read_bytes() for path in files if not {"objects", "logs", "index", "main"} & set(path.parts)}

    before = beside_the_data()
    with paused(repo, f"{COMMIT}; {PLANT}; chmod 0 .git/refs/heads .git/objects .git", *(["--timeout", "3s"] if end == "timeout" else [])) as process:
        assert subjects(repo) == ["first"]
        if end == "SIGKILL of both":
            os.kill(waiter_of(repo), signal.SIGKILL)
        elif end == "SIGKILL":
            waiter_of(repo)
        if end.startswith("SIG"):
            process.send_signal(getattr(signal, end.split()[0]))
        if end != "exit":
            process.wait(timeout=60)
        process.communicate(timeout=60)
    if end == "SIGKILL of both":
        assert subjects(repo) == ["first"]
        assert repo.out("git log -1 --format=%s") == "inside\n"
    assert subjects(repo) == ["inside", "first"] and git(repo, "status --short") == ""
    assert beside_the_data() == before and not (repo.workspace / ".git/objects/info/alternates").exists()
    assert_sound(repo)
    repo.host_sh("git checkout -qb next")
    assert not (repo.home / "obeyed").exists()


def test_a_kill_of_every_process_leaves_no_new_submodule_armed(repo):
    nest = "git init -q {0}; git -C {0} commit -q --allow-empty -m x; git -C {0} config core.fsmonitor 'touch ~/{0}; false'"
    repo.host_sh(nest.format("mine"))
    # Stopped first, so that none of them sees the repository being made, or another die.
    script = f"echo ready; until test -e go; do sleep 0.02; done; {nest.format('planted')}; git add mine planted 2>/dev/null"
    with paused(repo, script) as process:
        waiter_of(repo)
        ours = [process.pid, *map(int, Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split())]
        try:
            for pid in ours:
                os.kill(pid, signal.SIGSTOP)
            repo.write("go")
            wait_until(lambda: any(b"planted" in index.read_bytes() for index in repo.workspace.glob(".git/cordon/*/git/index")))
        finally:
            for pid in reversed(ours):
                os.kill(pid, signal.SIGKILL)
    assert "fsmonitor" in (repo.workspace / "planted/.git/config").read_text()
    wait_until(lambda: repo.out("git ls-files planted") == "planted\n")
    git(repo, "status")
    assert (repo.home / "mine").exists() and not (repo.home / "planted").exists()


def kill_unseen(box, script, *options):
    """Leaves a run's work for the next run, and returns its folder."""
    with paused(box, script, *options) as process:
        os.kill(waiter_of(box), signal.SIGKILL)
        process.kill()
    (work,) = box.workspace.glob(".git/cordon/*")
    return work


def watch_git(box, folder):
    """An environment whose first git lies in `folder`, and notes each of its calls in ~/calls."""
    box.write(folder / "git", f'#!/bin/sh\necho "$GIT_COMMON_DIR" >> {box.home}/calls\nexec {shutil.which("git")} "$@"\n', 0o755)
    return {"PATH": f"{folder}:{box.env['PATH']}"}


@pytest.mark.parametrize("name", ["the same", "another"])
def test_work_that_no_run_left_is_named_and_left_alone(repo, name):
    work = kill_unseen(repo, COMMIT)
    forged = repo.workspace / "sub/.git/cordon" / (work.name if name == "the same" else "cordon-" + "0" * 16)
    repo.host_sh(f"git clone -q . sub; mkdir {forged.parent}; cp -a {work} {forged}")
    before = sorted(forged.rglob("*"))
    for options in ([], WRITE):
        done = repo.sh("true", *options)
        assert done.returncode == 0 and f"'{forged}' is left alone" in done.stderr
    assert subjects(repo, "--all", cwd=repo.workspace / "sub") == ["first"] and sorted(forged.rglob("*")) == before
    assert subjects(repo) == ["inside", "first"]


def test_the_work_of_a_killed_run_moves_with_its_repository(repo):
    kill_unseen(repo, COMMIT)
    repo.host_sh("mkdir ../outside/moved; mv .git file other ../outside/moved")
    assert repo.out("git log -1 --format=%s", cwd=repo.outside / "moved") == "inside\n"


def test_a_record_in_the_repository_is_not_believed(repo):
    work = kill_unseen(repo, COMMIT)
    repo.write(work / "record", "cordon-git 1\0/nowhere\0")
    repo.out("true", env=watch_git(repo, repo.workspace / ".venv/bin"))
    assert git(repo, "diff --cached") == "" and subjects(repo) == ["inside", "first"] and not (repo.home / "calls").exists()


def test_the_hosts_git_starts_only_for_work_and_has_its_config_out_of_reach(repo):
    env = watch_git(repo, repo.outside / "bin")
    repo.write(".env", "KEY=canary\n")
    repo.out("echo two > other", *WRITE, env=env)
    assert not (repo.home / "calls").exists()
    repo.out("echo three > other", "--changes", repo.outside / "changes", env=env)
    assert len((repo.home / "calls").read_text().split()) == 1, "to ask which changes are ignored"
    repo.out(COMMIT, *WRITE, "--hide", "other", env=env)
    folders = (repo.home / "calls").read_text().split()
    assert folders and all(folder.startswith(f"/var/tmp/cordon-{repo.uid}/") for folder in folders)


@pytest.mark.parametrize("inside", [True, False])
def test_diff_takes_no_git_from_the_workspace(repo, inside):
    changes = repo.outside / "changes"
    repo.out(COMMIT, "--changes", changes)
    repo.write(changes / "commits/0/record", "cordon-git 1\0/nowhere\0")
    shown = repo.cordon("diff", changes, env=watch_git(repo, (repo.workspace if inside else repo.outside) / "bin"))
    assert "+two" in shown.stdout and "refs/heads/" in shown.stderr and (repo.home / "calls").exists() != inside


@pytest.mark.parametrize("kind, arrives", [("cp", True), ("ln -s", False)])
def test_a_held_object_is_not_read_through_a_symlink(repo, kind, arrives):
    blob, _ = loose_object(repo, b"blob", b"canary\n")
    script = f"git tag far $(git commit-tree -m far $(printf '100644 blob {blob}\\tfar' | git mktree --missing))"
    beside(repo, script, f"cd .git/cordon/*/held/objects; {kind} {repo.outside / blob} {blob[:2]}_{blob[2:]}")
    assert (repo.host("git", "cat-file", "-e", blob).returncode == 0) == arrives
    assert not list(repo.workspace.glob(f".git/cordon-kept/*/objects/*/{blob[2:]}"))


def test_an_empty_file_is_staged(repo):
    quietly(repo, ": > __init__.py; git add .")
    assert git(repo, "status --short") == "A  __init__.py" and not (repo.workspace / ".git/cordon-kept").exists()


@pytest.mark.parametrize("inside, on_host", [("n", "n/b"), ("n/b", "n")])
def test_a_file_and_a_folder_of_one_name_cost_the_host_nothing(repo, inside, on_host):
    stage = "git update-index --add --cacheinfo 100644,$(git rev-parse :other),"
    said = beside(repo, f"{stage}{inside}; git rm -q --cached file; {stage}file/in", stage + on_host)
    assert git(repo, "ls-files").split() == ["file/in", on_host, "other"] and f"'{inside}'" in said


@pytest.mark.parametrize("in_copy", [False, True])
@pytest.mark.parametrize("end", ["true", "git commit -qm inside"])
def test_a_masked_file_does_not_become_tracked(repo, in_copy, end):
    repo.write(".env", "KEY=canary\n")
    changes = repo.outside / "changes"
    script = f"for name in .env plain; do git update-index --add --cacheinfo 100644,$(git rev-parse :file),$name; done; {end}"
    said = repo.sh(script, *(["--changes", changes] if in_copy else WRITE)).stderr
    if in_copy:
        said = repo.cordon("apply", changes).stderr
    assert "'.env'" in said and git(repo, "ls-files .env") == ""
    assert git(repo, "ls-files plain") == "plain" if end == "true" else kept(repo) == {"heads/main": "inside"}
    git(repo, "reset -q")
    assert "canary" not in repo.sh("cat .env").stdout


def test_a_copy_keeps_a_change_to_the_index_alone(repo):
    changes = repo.outside / "changes"
    repo.out("git rm -q --cached file", "--changes", changes)
    assert git(repo, "ls-files file") == "file" and repo.cordon("apply", changes).returncode == 0
    assert git(repo, "ls-files") == "other"


def test_a_commit_that_a_copy_cannot_keep_is_named(repo):
    repo.out("git init -q x/y; git -C x/y commit -q --allow-empty -m one")
    assert repo.sh("git -C x/y log; touch x/y/new", "--changes", repo.outside / "control").stderr == ""
    said = repo.sh("git -C x/y commit -q --allow-empty -m two", "--changes", repo.outside / "changes").stderr
    assert "leaves out 'x/y/.git'" in said
    copy = Path(said.split(" stays in ")[1].split(" for a week")[0])
    assert list(copy.glob("x/y/.git/refs/heads/*"))
    shutil.rmtree(Path(*copy.parts[:5]))


def test_what_the_command_plants_does_work_inside(repo):
    repo.out(f"{PLANT}; rm .git/commondir .git/*.lock; git checkout -qb next; test -e ~/obeyed", *WRITE)


def test_a_branch_that_the_host_has_moved_too(repo):
    said = beside(repo, f"git branch free; {COMMIT}", "echo host > other; git commit -qm host other")
    assert subjects(repo) == ["host", "first"] and subjects(repo, "free") == ["first"]
    assert kept(repo) == {"heads/main": "inside"} and git(repo, "diff --cached") == ""
    assert said.count("\n") == 1 and git(repo, "for-each-ref --format='%(refname)' refs/cordon") in said
    assert_sound(repo)


@pytest.mark.parametrize("switch", ["-b topic", "--detach"])
def test_a_head_that_the_host_has_moved_too(repo, switch):
    said = beside(repo, f"git checkout -q {switch}; {COMMIT}", "git checkout -qb mine")
    assert git(repo, "branch --show-current") == "mine" and git(repo, "diff --cached") == ""
    assert "inside" in subjects(repo, "--branches --glob=refs/cordon") and said.count("\n") == 1


def test_the_host_stages_stashes_and_looks_meanwhile(repo):
    inside = "echo s > other; git stash -qm inner; echo a > both; git add both; " + COMMIT.replace("-qam", "-q file -m")
    said = beside(repo, inside, "git status; echo t > other; git stash push -qm outer other; echo b > both; echo x > mine; git add both mine")
    assert git(repo, "status --short").split("\n") == ["A  both", "A  mine"] and git(repo, "show :both") == "b"
    assert git(repo, "stash list --format=%gs").split("\n") == ["On main: inner", "On main: outer"]
    assert "'both'" in said and subjects(repo) == ["inside", "first"]


def test_a_lock_of_the_hosts_is_respected(repo):
    said = beside(repo, COMMIT, "touch .git/index.lock")
    assert (repo.workspace / ".git/index.lock").exists() and kept(repo) == {"heads/main": "inside"} and "in use" in said


def test_the_host_prunes_what_the_command_built_on(repo):
    repo.host_sh("git checkout -qb old; echo old > other; git commit -qam old; git checkout -q main")
    prune = "git branch -qD old; git reflog expire --expire=now --all; git gc -q --prune=now"
    beside(repo, "git branch mine $(git commit-tree -p old -m mine old^{tree})", prune)
    assert subjects(repo, "mine") == ["mine", "old", "first"]
    assert_sound(repo)


def test_runs_side_by_side_lose_nothing(repo):
    command = [repo.program, "run", *WRITE, "--", "sh", "-c"]
    runs = [repo.popen(*command, f"git commit -q --allow-empty -m run{n}") for n in range(4)]
    for run in runs:
        said = run.communicate(timeout=120)[1]
        assert run.returncode == 0, said
    assert set(subjects(repo, "--all")) == {"first", "run0", "run1", "run2", "run3"}
    assert_sound(repo)


def test_each_request_of_a_batch_sees_the_commits_before_it(repo):
    requests = "".join(json.dumps({"command": ["git", "commit", "-q", "--allow-empty", "-m", name]}) + "\n" for name in "ab")
    done = repo.cordon("batch", "--jobs", 1, *WRITE, input=requests)
    assert subjects(repo) == ["b", "a", "first"], done.stdout + done.stderr


def test_a_full_disk_only_delays_the_commits_of_a_nested_repository(repo):
    script = """mkdir disk; mount -t tmpfs -o size=5m,mode=755 none disk; head -c 2M /dev/zero > disk/filler; git init -q disk; git -C disk commit -q --allow-empty -m first
    $CORDON run --git write -- sh -c 'cd disk; head -c 1100000 /dev/urandom > big; git add big; git commit -qm big' || echo $?
    $CORDON run -- true; git -C disk log -1 --format=%s
    rm disk/filler; $CORDON run -- true; git -C disk log -1 --format=%s; ls disk/.git | grep -c cordon"""
    done = repo.host("unshare", "-m" if repo.is_root else "-Urm", "sh", "-c", script, env={"CORDON": repo.program})
    assert done.stdout.split() == ["125", "first", "big", "0"] and "No space left" in done.stderr, done.stderr


def test_commits_that_lose_their_ref_can_be_found(repo):
    repo.host_sh("for b in gone rewound; do git branch $b $(git commit-tree -p @ -m $b @^{tree}); done; rm -r .git/logs")
    script = f"git branch -qD gone; git branch -f rewound; {COMMIT}; git reset -q --hard @^; git commit-tree -m loose @^{{tree}}"
    said = repo.sh(script, *WRITE).stderr
    assert kept(repo) == {"deleted/heads/gone": "gone"} and "refs/cordon" in said
    git(repo, "gc -q --prune=now")
    assert set(subjects(repo, "-g HEAD")) == {"first", "gone", "rewound", "inside", "loose"}


def test_an_emptied_git_folder_deletes_nothing(repo):
    git(repo, "branch side")
    before = repo.host_sh(STATE)
    repo.out("rm -rf .git/*", *WRITE)
    assert repo.host_sh(STATE) == before


def test_an_unfinished_rebase_is_named_and_a_finished_merge_is_finished(repo):
    repo.host_sh("git checkout -qb side; echo side > file; git commit -qam side; git checkout -q main; " + COMMIT)
    assert "rebase unfinished" in repo.sh("git rebase side", *WRITE).stderr
    assert not (repo.workspace / ".git/rebase-merge").exists() and git(repo, "status --short") == "UU file"
    repo.host_sh("git checkout -qf main; ! git merge side")
    quietly(repo, "echo both > file; git commit -qam merged")
    assert len(git(repo, "log -1 --format=%p").split()) == 2 and not (repo.workspace / ".git/MERGE_HEAD").exists()


def test_a_replacement_does_not_change_what_the_host_shows(repo):
    script = "git replace @ $(git commit-tree -m false @^{tree}); git log --format=%s"
    assert repo.out(script, *WRITE) == "false\n"
    assert subjects(repo) == ["first"] and list(kept(repo).values()) == ["false"]


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
def test_no_mark_in_the_index_hides_an_edit(repo, mark):
    script = f"echo two > file; git add file; git update-index {mark} file other; echo bad | tee file > other; git status --short"
    assert repo.out(script, *WRITE) == "M  file\n"
    assert repo.host_sh("git status --short") == "MM file\n M other\n"


@pytest.mark.parametrize("options", [[], ["--hide", "file"]])
def test_an_edit_in_the_second_in_which_the_index_was_written_still_shows(repo, options):
    stamp = "touch -d @1700000000"
    repo.host_sh(f"git config core.trustctime false; {stamp} other; git add other; sleep 1; echo two > other; {stamp} other .git/index")
    script = "git diff-files --name-only other; git update-index --add --cacheinfo 100644,$(git rev-parse :file),new"
    assert repo.out(script, *WRITE, *options) == "other\n"
    assert git(repo, "diff --name-only other") == "other"


def loose_object(box, kind, content, name=None):
    """Returns the object's name, and a script that puts it in the git folder."""
    whole = b"%s %d\0%s" % (kind, len(content), content)
    name = name or hashlib.sha1(whole).hexdigest()
    file = box.write(box.outside / name, zlib.compress(whole))
    return name, f"mkdir -p .git/objects/{name[:2]}; cp {file} .git/objects/{name[:2]}/{name[2:]}"


def test_an_object_with_a_false_name_shadows_nothing(repo):
    future = hashlib.sha1(b"blob 7\0future\n").hexdigest()
    names = [*git(repo, "rev-parse @ @:other").split(), future]
    plants = [loose_object(repo, b"blob", b"false\n", name)[1] for name in names]
    junk = "echo junk > .git/objects/pack/pack-1.pack; mkfifo .git/objects/pack/pack-2.pack .git/refs/heads/fifo; ln -s /etc/passwd .git/refs/tags/link"
    assert repo.out("; ".join([COMMIT, *plants, f"git cat-file blob {future}", junk]), *WRITE, "--read", repo.outside) == "false\n"
    assert subjects(repo) == ["inside", "first"] and git(repo, "show @:other") == "one"
    assert repo.host_sh("echo future > new; git add new; git show :new") == "future\n"
    assert_sound(repo)


@pytest.mark.parametrize("flaw", ["missing parent", "tree with .git"])
def test_an_unsound_commit_stays_out_and_costs_no_other(repo, flaw):
    tree, plant = git(repo, "rev-parse @^{tree}"), "true"
    if flaw == "tree with .git":
        tree, plant = loose_object(repo, b"tree", b"40000 .git\0" + bytes.fromhex(tree))
    parent = f"parent {'1' * 40}\n" if flaw == "missing parent" else ""
    bad, write = loose_object(repo, b"commit", f"tree {tree}\n{parent}author a <a@example.com> 1 +0000\ncommitter a <a@example.com> 1 +0000\n\nbad\n".encode())
    said = repo.sh(f"{COMMIT}; {plant}; {write}; echo {bad} > .git/refs/heads/bad", *WRITE, "--read", repo.outside).stderr
    assert subjects(repo, "--all") == ["inside", "first"]
    (aside,) = repo.workspace.glob(".git/cordon-kept/*")
    assert str(aside) in said and git(repo, f"--git-dir {aside} rev-parse bad") == bad
    assert_sound(repo)


@pytest.mark.parametrize("pointer", ["ln -sf ../../../outside/file .git/logs/HEAD", "rmdir .git/refs/tags; ln -s ../../../outside/.git/refs/tags .git/refs/tags"])
def test_a_git_folder_that_leads_elsewhere_is_not_written_through(repo, pointer):
    repo.write(repo.outside / "file", "mine\n")
    repo.git_init(repo.outside)
    with paused(repo, f"{COMMIT}; git tag v1") as process:
        repo.host_sh(pointer)
        assert "leads elsewhere" in process.communicate(timeout=60)[1] and process.returncode == 125
    assert (repo.outside / "file").read_text() == "mine\n" and git(repo, "tag", cwd=repo.outside) == ""
    repo.host_sh("find .git/refs .git/logs -type l -delete")
    assert repo.out("git log -1 --format=%s v1") == "inside\n"


@pytest.mark.parametrize("commit", ["git commit -qam inside", "git add -A; git commit -qm inside", "git stash -q; git stash pop -q; git commit -qam inside"])
def test_a_hidden_file_is_not_committed(repo, commit):
    repo.write("folder/key", "key\n")
    repo.host_sh("git add -A; git commit -qm key; echo local > 'un tracked*'")
    quietly(repo, f"echo two > file; {commit}", "--hide", "other", "--hide", "folder", "--hide", "un tracked*")
    assert git(repo, "show --format= --name-only") == "file"
    assert git(repo, "ls-files -v").split("\n") == ["H file", "H folder/key", "H other"]


@pytest.mark.needs_root
@pytest.mark.user_only
def test_root_leaves_another_users_repository_theirs(repo):
    identity = "git -c safe.directory='*' -c user.name=a -c user.email=a@example.com"
    command = [repo.program, "run", *WRITE, "--", "sh", "-c", f"echo two > file; {identity} commit -qam inside"]
    subprocess.run(command, cwd=repo.workspace, env={**repo.env, "HOME": "/root"}, stdin=subprocess.DEVNULL, check=True)
    assert subjects(repo) == ["inside", "first"]
    assert {path.lstat().st_uid for path in repo.workspace.glob(".git/**/*")} == {repo.uid}


def test_a_copy_keeps_its_commits_from_the_host(repo):
    before = repo.host_sh(STATE)
    assert repo.out(f"{COMMIT}; git log --format=%s", "--workspace-mode", "copy", *WRITE) == "inside\nfirst\n"
    assert repo.host_sh(STATE) == before


@pytest.mark.parametrize("place", ["here", "worktree", "clone"])
def test_commits_are_kept_with_the_changes(repo, place):
    changes, tree, target = repo.outside / "changes", repo.workspace, []
    if place != "here":
        git(repo, "worktree add -q ../outside/tree" if place == "worktree" else "clone -q . ../outside/tree")
        tree = repo.outside / "tree"
        target = ["--workspace", tree]
    script = f"{COMMIT}; git tag v1; echo loose > other; git config core.fsmonitor '{OBEY}'"
    repo.out(script, "--changes", changes, *WRITE, cwd=tree if place == "worktree" else repo.workspace)
    assert subjects(repo, "--all") == ["first"]
    shown = repo.cordon("diff", changes)
    assert shown.stdout.count("diff --git") == 2 and "refs/tags/v1" in shown.stderr and "refs/heads/" in shown.stderr
    applied = repo.cordon("apply", *target, changes)
    assert applied.returncode == 0, applied.stderr
    assert subjects(repo, cwd=tree) == subjects(repo, "v1", cwd=tree) == ["inside", "first"]
    assert repo.host_sh("git status --short", cwd=tree) == " M other\n" and not (repo.home / "obeyed").exists()
    assert_sound(repo, cwd=tree)


@pytest.mark.parametrize("backend", ["native", "landlock"])
def test_a_copy_keeps_only_new_objects_and_commits_no_hidden_file(repo, backend):
    changes = repo.outside / "changes"
    repo.out(COMMIT, "--changes", changes, "--backend", backend, "--hide", "other", *WRITE)
    assert len(list(changes.glob("commits/0/*/objects/??/*"))) == 3
    assert repo.cordon("apply", changes).returncode == 0
    assert git(repo, "show --format=%s --name-only") == "inside\n\nfile" and git(repo, "status --short") == ""


def test_kept_commits_that_the_host_has_overtaken(repo):
    changes = repo.outside / "changes"
    repo.out(COMMIT, "--changes", changes, *WRITE)
    repo.host_sh("echo host > other; git commit -qam host")
    assert "refs/cordon" in repo.cordon("apply", changes).stderr
    assert subjects(repo) == ["host", "first"] and kept(repo) == {"heads/main": "inside"}
    assert repo.host_sh("git status --short") == " M file\n"


def test_commits_in_a_copy_outlast_a_kill(repo):
    changes = repo.outside / "changes"
    with paused(repo, COMMIT, "--changes", changes) as process:
        process.kill()
    assert repo.cordon("apply", changes).returncode == 0
    assert subjects(repo) == ["inside", "first"] and git(repo, "status --short") == ""


NEW_REPOSITORIES = {
    "init": "git init -q -b trunk x/y",
    "sha256": "git init -q -b trunk --object-format=sha256 x/y",
    "clone": "git clone -q file://$PWD x/y",
    "shallow clone": "git commit -q --allow-empty -m second; git clone -q --depth=1 file://$PWD x/y",
    "borrowing clone": "git commit -q --allow-empty -m second; git clone -q . x/y",
}
NEW_WORK = "echo 1 >a; git add a; git commit -qm one; git tag v1; git checkout -qb next; echo 2 >b; git add b; echo 3 >a"
HISTORY = "git log --format='%H %s'; git for-each-ref refs/heads refs/tags; git status --short --branch"


@pytest.mark.parametrize("made, backend", [(made, "native") for made in NEW_REPOSITORIES] + [("init", "landlock")])
def test_a_repository_made_in_a_copy_comes_back(repo, made, backend):
    changes, tree = repo.outside / "changes", repo.workspace / "x/y"
    done = repo.sh(f"set -e; {NEW_REPOSITORIES[made]}; cd x/y; {NEW_WORK}; {HISTORY}", "--changes", changes, "--backend", backend)
    assert done.returncode == 0 and "leaves out" not in done.stderr and not tree.exists(), done.stderr
    assert "'x/y/.git'" in repo.cordon("diff", changes).stderr
    applied = repo.cordon("apply", changes)
    assert applied.returncode == 0, applied.stderr
    assert repo.host_sh(HISTORY, cwd=tree) == done.stdout and " M a\nA  b\n" in done.stdout
    assert_sound(repo, cwd=tree)
    assert not (tree / ".git/objects/info/alternates").exists() and (tree / ".git/cordon-made").exists()


def test_a_repository_made_in_a_copy_runs_no_code(repo):
    changes, tree = repo.outside / "changes", repo.workspace / "x"
    use = "git status; git commit -q --allow-empty -m more"
    plant = f"git config core.fsmonitor '{OBEY}'; mkdir -p .git/hooks; echo '{OBEY}' >.git/hooks/pre-commit; chmod +x .git/hooks/*"
    repo.out(f"set -e; git init -q x; cd x; {plant}; {use}; test -e ~/obeyed", "--changes", changes)
    assert "config does not come back" in repo.cordon("apply", changes).stderr
    repo.host_sh(use, cwd=tree)
    assert subjects(repo, cwd=tree) == ["more", "more"] and not (repo.home / "obeyed").exists()


def test_a_repository_made_at_the_top_of_a_copy_tracks_no_hidden_file(box):
    box.write(".env", "KEY=canary\n")
    box.write("file")
    changes = box.outside / "changes"
    commit = "git -c user.name=a -c user.email=a@b commit -qm one"
    box.out(f"git init -q; git add file; {commit}; git update-index --add --cacheinfo 100644,$(git rev-parse :file),.env", "--changes", changes)
    assert box.cordon("apply", changes).returncode == 0
    assert subjects(box) == ["one"] and git(box, "ls-files") == "file" and "canary" not in box.sh("cat .env").stdout


def test_a_repository_that_the_host_has_made_too_keeps_both_histories(repo):
    changes, tree = repo.outside / "changes", repo.workspace / "x"
    make = "git init -q -b main x; git -C x commit -q --allow-empty -m "
    with paused(repo, make + "inside", "--changes", changes) as process:
        process.kill()
    assert "'x/.git'" in repo.cordon("diff", changes).stderr
    repo.host_sh(make + "host")
    assert "refs/cordon" in repo.cordon("apply", changes).stderr
    assert subjects(repo, cwd=tree) == ["host"] and sorted(subjects(repo, "--all", cwd=tree)) == ["host", "inside"]


def test_changes_without_commits_have_none(repo):
    changes = repo.outside / "changes"
    repo.out("echo two > file; git status", "--changes", changes)
    assert not (changes / "commits").exists() and repo.cordon("diff", changes).stderr == ""
