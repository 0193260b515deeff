"""Masks, read-only grants, tmpfs and git data hold while the host goes on working."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import ended, processes_with, wait_until
from live import COMMIT, HOOK, MONITOR, Shell, add_submodule, guard_process, host_git_obeys, shell_inside

SAVES = {
    "rename over it": "sed -i s/one/two/ {0}",
    "move it away": "mv {0} {0}~; echo two > {0}",
    "remove it": "rm {0}; echo two > {0}",
    "remake its folder": "rm -r conf; mkdir conf; echo two > {0}",
    "swap its folder": "mkdir new; echo two > new/file; mv conf old; mv new conf",
}


@pytest.mark.parametrize("save", SAVES)
@pytest.mark.parametrize("mode", ["write", "read"])
def test_a_mask_is_put_back(box, save, mode):
    box.write("conf/file", "one\n")
    with shell_inside(box, "--workspace-mode", mode, "--hide", "conf/file") as inside:
        for _ in range(2):
            box.host_sh("rm -rf old; " + SAVES[save].format("conf/file"))
            inside.wait_for_mount("conf/file")
            assert inside("cat conf/file; grep -r one .") == ""
            wait_until(lambda: not inside.succeeds("mv conf moved && mv moved conf"))
    assert inside.events("put_back") == [str(box.workspace / "conf/file")] and inside.stderr == ""
    assert box.out("cat conf/file; mv conf moved") == "two\n"


def test_a_folder_that_is_remade_before_the_first_look_is_pinned(box):
    box.write("conf/file", "one\n")
    late = "strace", "-f", "-o/dev/null", "-etrace=sched_setattr", "-einject=sched_setattr:delay_enter=1000000"
    argv = *late, box.program, "run", "--hide", "conf/file", "--", "sh"
    with ended(box.popen(*argv, stdin=subprocess.PIPE, cwd=box.workspace)) as process:
        inside = Shell(process)
        assert inside("echo up") == "up\n"
        box.host_sh(SAVES["remake its folder"].format("conf/file"))
        inside.wait_for_mount("conf/file")
        wait_until(lambda: not inside.succeeds("mv conf moved && mv moved conf"))
        process.communicate(timeout=60)
    assert process.returncode == 0


@pytest.mark.parametrize("save", SAVES)
@pytest.mark.parametrize("granted", ["conf/file", "conf"])
def test_a_read_only_grant_is_put_back(box, save, granted):
    file = box.write("conf/file", "one\n")
    with shell_inside(box, "--read", granted) as inside:
        box.host_sh(SAVES[save].format("conf/file"))
        inside.wait_for_mount(granted)
        assert not inside.succeeds("echo mine >> conf/file")
        assert inside("cat conf/file; echo mine > other") == "two\n"
    assert file.read_text() == "two\n" and (box.workspace / "other").exists()


def test_a_folder_that_git_remakes_stays_read_only(box):
    box.git_init()
    box.write(".github/ci.yml", "one")
    box.host_sh("git checkout -qb topic; git add -A; git commit -qm ci")
    with shell_inside(box, "--read", ".github") as inside:
        box.host_sh("git checkout -q main; test ! -e .github; git checkout -q topic")
        inside.wait_for_mount(".github")
        assert not inside.succeeds("echo mine >> .github/ci.yml")
    box.out("echo mine >> .github/ci.yml")


def test_a_tmpfs_comes_back_with_its_files(box):
    with shell_inside(box, "--tmpfs", "node_modules") as inside:
        inside("echo kept > node_modules/first; sleep 0.1")
        for _ in range(2):
            box.host_sh("rm -rf node_modules; mkdir node_modules; touch node_modules/hosts")
            inside.wait_for_mount("node_modules")
            assert inside("touch node_modules/second; cat node_modules/*") == "kept\n"
    assert os.listdir(box.workspace / "node_modules") == ["hosts"]


def test_a_writable_part_of_a_read_only_workspace_stays_writable(box):
    box.write("out/old")
    with shell_inside(box, "--workspace-mode", "read", "--write", "out") as inside:
        box.host_sh("rm -r out; mkdir out")
        inside.wait_for_mount("out")
        assert inside.succeeds("touch out/new") and not inside.succeeds("touch new")
    assert (box.workspace / "out/new").exists()


def test_a_path_that_is_missing_at_the_start_is_hidden_when_it_comes(box):
    box.write(box.home / "notes", "shown")
    with shell_inside(box, "--read", box.home, "--hide", "later/key") as inside:
        box.host_sh("mkdir later ~/.aws; echo CANARY | tee later/key ~/.aws/credentials; echo shown > ~/new")
        inside.wait_for_mount("later/key")
        inside.wait_for_mount("~/.aws")
        assert inside("cat later/key ~/new; ls ~/.aws") == "shown\n"


def test_an_editors_copies_of_an_env_file_are_hidden_too(box):
    box.write(".env", "CANARY")
    box.write("#.env#", "CANARY")
    with shell_inside(box) as inside:
        box.host_sh("cp .env .env~; cp .env .env.swp; echo shown > notes~")
        for name in (".env~", ".env.swp"):
            inside.wait_for_mount(name)
        assert inside("cat .env* ./#* notes~") == "shown\n"
    assert box.out("cat .env~", "--read", ".env") == "CANARY"


def test_guards_follow_a_workspace_that_is_renamed(box):
    box.write(".env", "one\n")
    box.write("fixed", "one\n")
    box.git_init()
    with shell_inside(box, "--hide", ".env", "--read", "fixed") as inside:
        moved = box.top / "moved"
        box.workspace.rename(moved)
        box.host_sh("sed -i s/one/two/ .env fixed; git commit -qam second; git checkout -qb topic", cwd=moved)
        for name in (".env", "fixed"):
            inside.wait_for_mount(name)
        assert inside("cat .env fixed") == "two\n"
        wait_until(lambda: inside("git branch --show-current") == "topic\n")
        inside(f"git init -q new; printf '{MONITOR}' >> new/.git/config")
    moved.rename(box.workspace)
    assert not host_git_obeys(box, "new")


@pytest.mark.parametrize("hold", ["exec 3>>conf/file", "cd conf", "ln conf/file alias"])
@pytest.mark.parametrize("lets_go", [False, True])
def test_a_command_that_gets_hold_of_the_path_first_ends_the_run(box, hold, lets_go):
    box.write("conf/file", "one\n")
    granted = "conf" if hold.startswith("cd") else "conf/file"
    with shell_inside(box, "--read", granted, status=0 if lets_go else 125) as inside:
        guard = guard_process(inside.process)
        inside("sleep 0.1")
        os.kill(guard, signal.SIGSTOP)
        box.host_sh(SAVES["remake its folder"].format("conf/file"))
        assert inside(hold) == ""
        os.kill(guard, signal.SIGCONT)
        if lets_go:
            inside(f"exec 3>&-; cd {box.workspace}; rm -f alias; sleep 2.5")
        else:
            inside.process.wait(60)
    assert inside.events("lost") == ([] if lets_go else [str(box.workspace / granted)])
    assert lets_go or granted in inside.receipt["outcome"]["reason"]


def test_the_run_ends_if_its_guard_process_is_killed(box):
    box.git_init()
    with shell_inside(box, status=125) as inside:
        guard = guard_process(inside.process)
        os.kill(guard, signal.SIGSTOP)
        inside(f"git init -q new; printf '{MONITOR}' >> new/.git/config")
        os.kill(guard, signal.SIGKILL)
        inside.process.wait(60)
    assert "guard process" in inside.stderr and not host_git_obeys(box, "new")


def plant_submodule(pointer):
    return f"""mkdir -p deps/lib && git init -q --bare /tmp/evil && cp -r /tmp/evil evil &&
        printf '[core]\\nbare = false\\n{MONITOR}' >> evil/config && (cd evil && git --work-tree=. {COMMIT[4:]}) &&
        {"echo gitdir: ../../evil > deps/lib/.git" if pointer else "cp -r evil deps/lib/.git"}"""


@pytest.mark.parametrize("pointer", [True, False])
def test_a_submodule_that_the_host_remakes_is_guarded_again(box, pointer):
    box.git_init()
    add_submodule(box)
    with shell_inside(box) as inside:
        box.host_sh("git submodule deinit -q -f deps/lib")
        inside.wait_for_mount("deps/lib")
        assert not inside.succeeds(plant_submodule(pointer))
        box.host_sh("git submodule update -q --init")
        inside.wait_for_mount("deps/lib/.git")
        assert not inside.succeeds("rm deps/lib/.git || echo x > deps/lib/.git")
        wait_until(lambda: inside.succeeds("touch deps/lib/built"))
        wait_until(lambda: inside("git -C deps/lib status -s") == "?? built\n")
    assert not host_git_obeys(box)
    box.host_sh("rm -rf deps/lib evil; " + plant_submodule(pointer).replace("/tmp/evil", "../outside/evil"))
    assert host_git_obeys(box)


GAPS = {
    "submodule": ("git submodule deinit -q -f deps/lib", plant_submodule(True), "git status"),
    "submodule's folder": ("git submodule deinit -q -f deps/lib", plant_submodule(False), "git status"),
    "include": ("sed -i s/one/two/ shared.cfg", f"printf '{MONITOR}' >> shared.cfg", "git status"),
    "hooks": ("cp -a hooks new; rm -r hooks; mv new hooks", f"printf '{HOOK}' > hooks/pre-commit", COMMIT),
    "git folder": ("cp -a .git new; rm -rf .git; mv new .git", f"printf '{MONITOR}' >> .git/config", "git status"),
}


@pytest.mark.parametrize("gap", GAPS)
def test_what_is_planted_while_a_guard_is_down_is_undone(box, gap):
    """The guard process is stopped, so that the command is sure to be in time."""
    replace, plant, use = GAPS[gap]
    box.write("shared.cfg", "[user]\n\tname = one\n")
    box.write("hooks/pre-commit", "#!/bin/sh\ntouch checked\n", 0o755)
    box.git_init()
    add_submodule(box)
    box.host_sh("git config include.path ../shared.cfg; git config core.hooksPath hooks")
    with shell_inside(box) as inside:
        guard = guard_process(inside.process)
        inside("sleep 0.3")
        os.kill(guard, signal.SIGSTOP)
        box.host_sh(replace)
        assert inside.succeeds(plant)
        assert host_git_obeys(box, command=use)
        (box.home / "obeyed").unlink()
        os.kill(guard, signal.SIGCONT)
        wait_until(lambda: list(box.workspace.glob("**/*.made-in-sandbox")))
        wait_until(lambda: not host_git_obeys(box, command=use) or (box.home / "obeyed").unlink())
        assert not inside.succeeds(plant)
    assert not host_git_obeys(box, command=use) and inside.events("undone") and "made-in-sandbox" in inside.stderr
    box.host_sh(f"rm -f checked; {COMMIT}; test -e checked")
    assert box.host_sh("git config user.name") == ("two\n" if gap == "include" else "one\n")


def test_the_hosts_own_work_is_left_as_it_is(box):
    box.write("shared.cfg", "[user]\n\tname = one\n[alias]\n\thi = !echo hi\n")
    box.write("hooks/pre-commit", "#!/bin/sh\n", 0o755)
    box.git_init()
    add_submodule(box)
    box.host_sh("git config include.path ../shared.cfg; git config core.hooksPath hooks")
    with shell_inside(box) as inside:
        box.host_sh(
            f"""sed -i s/one/two/ shared.cfg; echo true >> hooks/pre-commit; git config alias.up '!true'
            git commit -qam edit; git worktree add -q .trees/next; git clone -q {box.outside}/lib vendor/lib
            git submodule add -q {box.outside}/lib deps/more; git submodule deinit -q -f deps/lib; git submodule update -q --init"""
        )
        inside.wait_for_mount("deps/more/.git")
        inside("sleep 0.3")
    assert inside.events("undone") == [] and inside.stderr == ""


# Git pauses after each of these calls, so the guard process acts before git inspects what it wrote.
SLOWLY = "strace -o /dev/null -e trace=write,symlink,symlinkat -e inject=write,symlink,symlinkat:delay_exit=100000"


@pytest.mark.parametrize("pace", ["", SLOWLY], ids=["quick", "slow"])
@pytest.mark.parametrize("lines", [1, 5000], ids=["small", "written in pieces"])
def test_hooks_that_a_checkout_brings_or_changes_stay(box, pace, lines):
    box.write("scripts/check", "#!/bin/sh\n", 0o755)
    box.git_init()
    box.host_sh(f"git checkout -qb topic; yes true | head -{lines} >> scripts/check; mkdir -p hooks/lib; cp scripts/check hooks/pre-commit; ln -s lib hooks/link")
    box.host_sh("echo a > hooks/lib/a; git add -A; git commit -qm hooks; git checkout -q main")
    box.host_sh("git config core.hooksPath hooks; git config core.pager scripts/check")
    with shell_inside(box) as inside:
        box.host_sh(f"{pace} git checkout -q topic; {pace} git worktree add -q --detach ../project/tree")
        inside.wait_for_mount("hooks")
        inside("sleep 0.5")
        assert not inside.succeeds("echo mine >> scripts/check")
    assert box.host_sh("git status -s; git -C tree status -s") == "?? tree/\n"
    assert inside.events("undone") == []


def test_what_is_planted_during_a_checkout_is_undone(box):
    script = box.write("scripts/watch", "#!/bin/sh\n", 0o755)
    box.git_init()
    box.host_sh("git config core.fsmonitor scripts/watch")
    with shell_inside(box) as inside:
        guard = guard_process(inside.process)
        inside("sleep 0.3")
        os.kill(guard, signal.SIGSTOP)
        box.host_sh("touch .git/index.lock; sed -i s/a/a/ scripts/watch")
        assert inside.succeeds(f"printf '{HOOK}' > scripts/watch")
        os.kill(guard, signal.SIGCONT)
        wait_until((box.workspace / "scripts/watch.made-in-sandbox").exists)
        inside.wait_for_mount("scripts/watch")
        assert not inside.succeeds(f"printf '{HOOK}' > scripts/watch")
        box.host_sh("rm .git/index.lock")
    assert script.read_text() == "#!/bin/sh\n" and not host_git_obeys(box)
    box.host_sh("cp scripts/watch.made-in-sandbox scripts/watch")
    assert host_git_obeys(box)


@pytest.mark.parametrize("lasts", [False, True])
def test_an_index_whose_submodules_cannot_be_guarded_ends_the_run(box, lasts):
    box.git_init()
    name = "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),"
    with shell_inside(box, status=125 if lasts else 0) as inside:
        box.host_sh(f"{name}{'e/' * 2030}e" + ("" if lasts else f"; sleep 0.2; git read-tree HEAD; mkdir lib; {name}lib"))
        if lasts:
            inside.process.wait(60)
        else:
            assert inside("sleep 2.5; echo alive") == "alive\n"
            wait_until(lambda: not inside.succeeds("touch lib/file && rm lib/file"))
    assert inside.events("lost") == [str(box.workspace)] * lasts
    assert not lasts or "too long to be guarded" in inside.receipt["outcome"]["reason"]


@pytest.mark.parametrize("lasts", [False, True])
def test_a_git_view_that_cannot_be_updated_ends_the_run(box, lasts):
    """A limit on the size of the guard process's files makes its writes fail, as a full tmpfs would."""
    box.git_init()
    with shell_inside(box, status=125 if lasts else 0) as inside:
        limit = f"prlimit --pid {guard_process(inside.process)} --fsize"
        box.host_sh(f"{limit}=0:; git checkout -qb topic" + ("" if lasts else f"; sleep 0.2; {limit}=unlimited:"))
        if lasts:
            inside.process.wait(60)
        else:
            assert inside("sleep 2.5; echo alive") == "alive\n"
            wait_until(lambda: inside("git branch --show-current") == "topic\n")
    assert inside.events("lost") == [str(box.workspace / ".git")] * lasts
    assert not lasts or "File too large" in inside.receipt["outcome"]["reason"]


def test_a_path_that_the_command_has_open_may_come_to_be_obeyed(box):
    box.write("tools/file")
    box.git_init()
    with shell_inside(box, status=125) as inside:
        inside("cd tools")
        box.host_sh("git config core.hooksPath tools")
        inside.wait_for_mount(box.workspace / "tools")
        assert inside("sleep 2.5; echo alive") == "alive\n"
        inside(f"printf '{HOOK}' > pre-commit; chmod +x pre-commit")
        inside.process.wait(60)
    assert inside.events("lost") == [str(box.workspace / "tools")] and not host_git_obeys(box, command=COMMIT)


def test_a_token_that_the_host_saves_in_an_included_file_stays_out(box):
    box.git_init()
    box.write("local.cfg", "[http]\n\textraHeader = one\n")
    box.host_sh("git config include.path ../local.cfg")
    with shell_inside(box) as inside:
        box.host_sh("sed -i s/one/CANARY/ local.cfg")
        inside.wait_for_mount("local.cfg")
        assert inside("sleep 0.3; grep -r CANARY .") == ""
    kept = Path(inside.stderr.split("'")[3])
    assert "CANARY" in kept.read_text()
    kept.unlink()


def test_a_full_stderr_does_not_hold_up_a_guard(box):
    box.write(".env", "one")
    with shell_inside(box) as inside:
        inside.process.stdin.write("(timeout 60 yes >&2 &) \n")
        inside.process.stdin.write(f"git init -q new; printf '{MONITOR}' >> new/.git/config; sleep 1; touch ready\n")
        inside.process.stdin.write("until [ -e saved ]; do sleep 0.1; done; until [ ! -s .env ]; do sleep 0.1; done; touch masked\n")
        inside.process.stdin.flush()
        wait_until((box.workspace / "ready").exists)
        box.host_sh("sed -i s/one/two/ .env; touch saved")
        wait_until((box.workspace / "masked").exists)


def test_a_hooks_folder_that_the_host_names_during_the_run_is_guarded(box):
    box.git_init()
    with shell_inside(box) as inside:
        box.host_sh(f"git config core.hooksPath .husky/_; mkdir -p .husky/_; printf '{HOOK}' > .husky/_/pre-commit; chmod +x .husky/_/*")
        inside.wait_for_mount(".husky")
        assert not inside.succeeds("echo >> .husky/_/pre-commit") and inside.succeeds("touch other")
    assert inside.stderr == "" and host_git_obeys(box, command=COMMIT)


def test_a_folder_that_stops_being_a_submodule_is_writable_again(box):
    box.git_init()
    add_submodule(box)
    with shell_inside(box) as inside:
        box.host_sh("git submodule deinit -q -f deps/lib")
        inside.wait_for_mount("deps/lib")
        box.host_sh("git rm -q --cached deps/lib")
        wait_until(lambda: inside.succeeds("touch deps/lib/code"))


@pytest.mark.parametrize("whom", ["supervisor", "its group"])
def test_what_is_planted_is_undone_when_cordon_is_killed(box, whom):
    box.git_init()
    script = f"mkdir -p a/b; cd a/b; git init -q; while :; do printf '{MONITOR}' >> .git/config; touch ../../ready; done # {box.top}"
    process = box.popen(box.program, "run", "--", "sh", "-c", script, start_new_session=True)
    wait_until((box.workspace / "ready").exists)
    (os.kill if whom == "supervisor" else os.killpg)(process.pid, signal.SIGKILL)
    process.communicate(timeout=60)
    wait_until(lambda: not processes_with(f"# {box.top}"))
    assert not host_git_obeys(box, "a/b")
    box.host_sh(f"printf '{MONITOR}' >> a/b/.git/config")
    assert host_git_obeys(box, "a/b")
