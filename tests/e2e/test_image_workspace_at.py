"""--workspace-at."""

import json
import subprocess

import pytest
from harness import ended
from images import Image, busybox_layer, entry, symlink, tar, try_import

AT = ["--workspace-at", "/testbed"]


@pytest.fixture
def project(box):
    box.write("src/code", "code")
    box.git_init()
    box.write(".env", "canary")
    box.write("private", "canary")


@pytest.mark.parametrize("mode", ["write", "read", "copy"])
def test_the_workspace_moves_with_all_that_protects_it(box, project, mode):
    options = [*AT, "--workspace-mode", mode, "--hide", box.workspace / "private"]
    seen = box.out(f"pwd; echo $PWD; cat code; cat ../.env ../private; git status -s .; ! ls {box.workspace}", *options, cwd=box.workspace / "src")
    assert seen == "/testbed/src\n/testbed/src\ncode"
    assert box.fails("mv src moved && touch moved/new", *options) == (mode == "read")
    assert (box.workspace / "moved/new").exists() == (mode == "write")
    box.sh("touch .git/hooks/planted; mv .git away", *options)
    assert (box.workspace / ".git/HEAD").exists() and not (box.workspace / ".git/hooks/planted").exists()


def test_paths_in_it_may_be_given_either_way(box, project):
    box.write(box.outside / "granted", "granted")
    options = [*AT, "--hide", "/testbed/private", "--chdir", "/testbed/src", "--read-at", box.outside, "/testbed/in", "--tmpfs", "build"]
    assert box.out("cat ../private ../in/granted; touch ../build/a; pwd", *options) == "granted/testbed/src\n"
    assert not (box.workspace / "build/a").exists()
    assert box.out("echo $V; pwd", *AT, "--chdir", "src", "--env", f"V=a::{box.workspace}/bin") == "a::/testbed/bin\n/testbed/src\n"


@pytest.mark.parametrize("mode", ["read", "copy"])
def test_a_grant_above_it_shows_it_at_its_own_path_no_less_protected(box, project, mode):
    box.sh(f"cat /testbed/.env {box.workspace}/.env {box.workspace}/src/code > {box.outside}/seen; touch {box.workspace}/new",
           *AT, "--write", box.top, "--workspace-mode", mode)
    assert (box.outside / "seen").read_text() == "code" and not (box.workspace / "new").exists()


def test_git_passes_over_a_folder_that_a_grant_covers(box, project):
    box.write(box.outside / "granted")
    box.out("git add -A; git reset -q private; git commit -q --allow-empty -m inside", *AT, "--git", "write", "--read-at", box.outside, "/testbed/src")
    assert box.host_sh("git ls-tree -r --name-only HEAD") == "src/code\n"


def test_changes_and_commits_come_back(box, project):
    box.out("echo new > src/code", *AT, "--changes", box.outside / "changes")
    assert "+new" in box.cordon("diff", box.outside / "changes").stdout
    box.out("git commit -q --allow-empty -m inside", *AT, "--git", "write")
    assert box.host_sh("git log -1 --format=%s") == "inside\n"


def test_a_mask_that_the_host_replaces_is_put_back(box, project):
    script = "echo; read _; until ! grep -q canary .env; do sleep 0.01; done; echo masked"
    with ended(box.popen(box.program, "run", *AT, "--timeout", "30", "sh", "-c", script, stdin=subprocess.PIPE)) as run:
        run.stdout.readline()
        box.write("draft", "canary again").rename(box.workspace / ".env")
        assert run.communicate("\n")[0] == "masked\n"


def test_it_covers_a_folder_of_an_image(box, project):
    try_import(box, Image(busybox_layer(), tar(entry("app/old"), symlink("testbed", "app")), name="base").saved())
    for more in ([], ["--writable-root"]):
        assert box.out("ls /app; cat .env", "--image", "base", *AT, *more).split() == ["private", "src"]


@pytest.mark.user_only
def test_a_place_that_cannot_hold_it_is_refused(box):
    for options in (*(["--workspace-at", place] for place in ("/", "/tmp", "/usr", "/var", "/proc/a", "relative")), [*AT, "--backend", "landlock"]):
        done = box.run(*options, "true")
        assert done.outcome["kind"] == "refused" and "--workspace-at" in done.stderr, options
    ceiling = ["--ceiling", box.write(box.outside / "ceiling.json", json.dumps({"workspace": {"at": "/src"}}))]
    assert box.out("pwd", *ceiling) == "/src\n" and "beyond the ceiling" in box.run(*ceiling, *AT, "true").stderr
