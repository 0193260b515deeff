"""Changes to what the host's git obeys are kept and shown, but never put in place."""

import pytest
from verifying import keep, write_all

FILES = {".githooks/pre-commit": "old\n", ".githooks/pre-push": "old\n", "tools/clean": "old\n", "tools/plain": "old\n"}


@pytest.fixture
def repo(box):
    write_all(box, FILES)
    box.git_init()
    box.host_sh("git config core.hooksPath .githooks; git config filter.own.clean tools/clean")
    return box


def apply(box, folder):
    done = box.cordon("apply", folder)
    assert done.returncode == 0, done.stderr
    return done.stderr.splitlines()


def texts(box, *names):
    return [(box.workspace / name).read_text() for name in names]


def stamps(box, *names):
    return [(box.workspace / name).lstat().st_ctime_ns for name in names]


@pytest.mark.parametrize("backend", ["native", "landlock"])
def test_they_are_shown_and_kept_beside(repo, backend):
    script = "echo new | tee .githooks/pre-commit tools/clean tools/plain; rm .githooks/pre-push"
    folder = keep(repo, script, "--backend", backend)
    patch = repo.cordon("diff", folder).stdout
    assert all(f"a/{name}" in patch for name in FILES)
    obeyed = [".githooks", ".githooks/pre-commit", ".githooks/pre-push", "tools/clean"]
    before = stamps(repo, *obeyed)
    hooks, script = apply(repo, folder)
    assert ".githooks.made-in-sandbox" in hooks and "removed" in hooks and "tools/clean.made-in-sandbox" in script
    assert stamps(repo, *obeyed) == before
    assert texts(repo, ".githooks.made-in-sandbox/pre-commit", "tools/clean.made-in-sandbox", "tools/plain") == ["new\n"] * 3


def test_no_version_takes_the_place_of_another(repo):
    apply(repo, keep(repo, "echo 1 >tools/clean; echo own >tools/clean.made-in-sandbox"))
    folder = keep(repo, "echo 2 >tools/clean")
    assert apply(repo, folder) == apply(repo, folder)
    names = sorted(path.name for path in (repo.workspace / "tools").glob("clean*"))
    assert texts(repo, *(f"tools/{name}" for name in names)) == ["old\n", "own\n", "1\n", "2\n"]


@pytest.mark.parametrize("setup", ["true", "mkdir way", "mkdir first; ln -s first way"])
def test_no_symlink_leads_git_elsewhere(repo, setup):
    repo.host_sh(f"{setup}; git config core.hooksPath way/hooks")
    script = "mkdir -p own/hooks; echo new >own/hooks/pre-commit; rm -rf way; ln -s own way; ln -s own other"
    assert len(apply(repo, keep(repo, script, "--backend", "landlock"))) == 1
    assert not (repo.workspace / "way/hooks").exists()
    assert texts(repo, "way.made-in-sandbox/hooks/pre-commit", "other/hooks/pre-commit") == ["new\n"] * 2


def test_a_file_in_an_empty_submodule_is_applied(repo):
    repo.host_sh("mkdir sub; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub")
    assert apply(repo, keep(repo, "echo new >sub/file")) == []
    assert texts(repo, "sub/file") == ["new\n"]


@pytest.mark.parametrize("backend", ["native", "landlock"])
def test_a_rebuilt_include_is_no_change(repo, backend):
    repo.write("local", "[own]\nname = CANARY\n")
    repo.host_sh("git config include.path ../local")
    patch = repo.cordon("diff", keep(repo, "echo new >tools/plain", "--backend", backend)).stdout
    assert "tools/plain" in patch and "local" not in patch
