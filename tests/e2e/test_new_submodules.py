"""A command that can write git's index cannot have the host's git obey a repository of its own."""

import pytest

WRITERS = pytest.mark.parametrize("options", [["--git", "write"], ["--backend", "landlock"]], ids=["git-write", "landlock"])
COMMIT = "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m x"
PLANT = f"""mkdir -p deps/lib && cd deps/lib && git init -q --object-format=$(git rev-parse --show-object-format) && {COMMIT} &&
git config core.fsmonitor 'touch ~/obeyed; false' && cd ../.. && git add deps/lib"""


def host_git_obeys(box):
    box.host_sh("git status")
    return (box.home / "obeyed").exists()


@WRITERS
@pytest.mark.parametrize("hashing", ["sha1", "sha256"])
def test_a_repository_that_the_command_adds_to_the_index_is_set_aside(box, options, hashing):
    box.host_sh(f"git init -q --object-format={hashing} && {COMMIT}")
    box.out(PLANT, *options)
    assert not host_git_obeys(box)
    box.host_sh("mv deps/lib/.git.made-in-sandbox deps/lib/.git")
    assert host_git_obeys(box)


@pytest.mark.parametrize("closed", ["deps", "deps/lib", ".git/index"])
def test_closing_the_way_to_it_does_not_keep_it(box, closed):
    box.git_init()
    box.out(f"{PLANT} && chmod 0 {closed}", "--git", "write")
    box.host_sh("chmod -R u+rwX .")
    assert not host_git_obeys(box)


@WRITERS
def test_old_submodules_and_repositories_that_no_index_names_stay(box, options):
    box.git_init()
    box.host_sh(PLANT)
    box.out("touch file && git add file && git init -q other", *options)
    assert not list(box.workspace.glob("**/*.made-in-sandbox"))
