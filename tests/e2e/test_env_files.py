"""Untracked .env files are credentials by default."""

import json
import os

import pytest
from live import shell_inside
from verifying import keep, verify, write_all, write_checks

SECRETS = {".env": "canary1 ", ".env.local": "canary2 ", ".envrc": "canary3 "}
READ_ALL = "cat .env* 2>/dev/null; true"


@pytest.mark.parametrize("mode", ["write", "read", "copy"])
@pytest.mark.parametrize("in_repository", [True, False])
def test_they_are_hidden_unless_granted(box, mode, in_repository):
    if in_repository:
        box.git_init()
    write_all(box, {**SECRETS, ".environment": "plain"})
    assert box.out(READ_ALL, "--workspace-mode", mode) == "plain"
    assert box.out(READ_ALL, "--workspace-mode", mode, "--read", ".") == "plain"
    assert box.out(READ_ALL, "--workspace-mode", mode, "--read", ".env") == "canary1 plain"
    assert box.out(READ_ALL, "--workspace-mode", mode, "--write", ".envrc") == "plaincanary3 "


@pytest.mark.parametrize(
    "setting", ["true", "git update-index --index-version 4", "git config splitIndex.maxPercentChange 100; git update-index --split-index"]
)
@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
def test_tracked_ones_are_shown(box, setting, hashes):
    write_all(box, {".env.example": "shown ", ".env.was": "canary", **{f".a/{n}": "" for n in range(70)}})
    box.host_sh(f"git init -q --object-format={hashes}; git add -A; {setting}; git rm -q --cached .env.was")
    write_all(box, {".env": "canary", ".envrc": "added"})
    box.host_sh("git add .envrc")
    assert box.out(READ_ALL) == "shown added"


def test_they_are_hidden_in_the_current_folder(box):
    box.write("app/.env.example", "shown")
    box.git_init()
    write_all(box, {"app/.env": "canary", "other/.env": " other", ".env": "canary"})
    read = "cat .env* ../.env ../other/.env"
    assert box.out(read, cwd=box.workspace / "app") == box.out(read, "--chdir", "app") == "shown other"
    assert box.out("cat .env*", "--workspace", "app") == "shown"


@pytest.mark.parametrize("name", SECRETS)
def test_one_that_the_host_makes_in_a_read_only_workspace_is_hidden(box, name):
    with shell_inside(box, "--workspace-mode", "read") as inside:
        box.host_sh(f"echo canary > {name}; echo shown > .environment")
        inside.wait_for_mount(name)
        assert inside(READ_ALL) == "shown\n"


@pytest.mark.parametrize("options", [[], ["--workspace-mode", "read", "--write", "app"]])
def test_one_that_the_command_makes_stays_usable(box, options):
    box.write("app/defaults", "mine")
    assert box.out("cp defaults .env; sleep 0.3; echo >> .env; cat .env", "--chdir", "app", *options) == "mine\n"


def test_a_linked_worktree_has_its_own_index(box):
    box.write(".env.example", "shown")
    box.git_init()
    box.host_sh("git worktree add -q ../linked; echo canary >../linked/.env; echo x >.env; git add .env")
    assert box.out("cat .env*", cwd=box.top / "linked") == "shown"


def test_adding_the_mask_to_the_index_does_not_lift_it(box):
    box.git_init()
    box.write(".env", "canary")
    box.out("git add -f .env", "--git", "write")
    assert box.out("cat .env") == ""


def test_folders_symlinks_and_fifos(box):
    write_all(box, {".env/pyvenv.cfg": "venv ", "defaults": "tracked "})
    box.git_init()
    box.write("private/values", "canary")
    for name, target in {".envrc": "private/values", ".env.a": "defaults", ".env.b": "/dev/null", ".env.c": "/etc/passwd"}.items():
        (box.workspace / name).symlink_to(target)
    os.mkfifo(box.workspace / ".env.served")
    script = "cat .env/pyvenv.cfg .envrc .env.a private/values; test -f .env.served && test -c .env.b && grep -q root .env.c"
    assert box.out(script) == "venv tracked "
    assert f"--read {box.workspace}/private/values" in box.sh("test -s .envrc").stderr
    assert box.out("cat .envrc", "--read", "private/values") == "canary"


def test_only_a_failing_run_names_the_option(box):
    box.write(".env", "canary")
    assert "add --read .env\n" in box.sh("grep -q canary .env").stderr
    assert box.sh("cat .env").stderr == ""
    for option in ("--read", "--hide"):
        assert box.sh("cat .env >/dev/null; false", option, ".env").stderr == ""


@pytest.mark.parametrize("command, file, text", [
    ("sh check", "unused", ""),
    ("make -s", "Makefile", "all: ; sh check"),
    ("node check.js", "check.js", "process.exit(process.env.A ? 0 : 1) // {}"),
])  # fmt: skip
def test_a_failing_run_names_only_one_that_its_scripts_mention(box, command, file, text):
    for wanted in ("settings", ".env.local"):
        write_all(box, {**SECRETS, "settings": "", "check": f". ./{wanted}; false", file: text.format(wanted) + "\n"})
        done = box.sh(command)
        named = [line.split()[-1] for line in done.stderr.splitlines() if "was hidden" in line]
        assert done.returncode != 0 and named == [wanted] * (wanted in SECRETS)


def test_a_project_that_loads_it_with_dotenv_is_told(box):
    write_all(box, {**SECRETS, "package.json": '{"scripts": {"test": "false"}}'})
    assert "cordon:" not in box.sh("npm test").stderr
    box.write("package.json", '{"scripts": {"test": "false"}, "dependencies": {"dotenv": "16"}}')
    assert box.sh("npm test").stderr.endswith("add --read .env\n")


def test_a_ceiling_has_to_allow_the_grant(box):
    box.write(".env", "canary")
    ceiling = box.write(box.outside / "ceiling.json", "{}")
    assert box.sh("cat .env", "--ceiling", ceiling, "--read", ".env").outcome["kind"] == "refused"
    ceiling.write_text(json.dumps({"filesystem": {"read": [".env"]}}))
    assert box.out("cat .env", "--ceiling", ceiling, "--read", ".env") == "canary"


def test_landlock_names_two_ways_on(box):
    box.write(".env", "canary")
    landlock = ("--backend", "landlock")
    fix = box.sh("true", *landlock).outcome["fix"]
    assert f"--write {box.workspace}/.env" in fix and "--changes" in fix
    assert box.out(READ_ALL, *landlock, "--write", ".env") == "canary"
    assert box.out(READ_ALL, *landlock, "--workspace-mode", "copy", "--write", ".env") == "canary"
    assert box.out(READ_ALL, *landlock, "--workspace-mode", "copy") == box.out(READ_ALL, *landlock, "--workspace-mode", "read") == ""


def test_changes_hold_one_only_if_it_was_granted(box):
    box.write(".env", "canary\n")
    assert box.cordon("diff", keep(box, "(echo x >.env || rm .env) 2>/dev/null || true")).stdout == ""
    assert "+more" in box.cordon("diff", keep(box, "echo more >>.env", "--write", ".env")).stdout


def test_verify_does_without_them(box):
    write_checks(box, "! test -e .env && echo own >.env", "cat .env")
    first = verify(box).expect("pass")
    box.write(".env", "canary")
    second = verify(box).expect("pass")
    assert second.out == "own\n" and second["identity"]["digest"] == first["identity"]["digest"]
    assert "--read .env" in verify(box, "--", "cat", ".env").expect("fail", "stage_failed").done.stderr
    assert ".env" not in verify(box, "--", "false").expect("fail", "stage_failed").done.stderr
    assert verify(box, "--read", ".env", "--", "cat", ".env").out == "canary"
