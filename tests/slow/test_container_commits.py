"""A private git folder is made of ordinary mounts, so an engine gives one too."""

from containers import engine, there  # noqa: F401


def test_only_the_ref_comes_back_from_a_container(box, there):
    box.git_init()
    script = """set -e; cp .git/refs/heads/main .git/refs/heads/topic; touch .git/index.lock .git/hooks/pre-commit
    objects=$(cat .git/objects/info/alternates); ls $objects/$(cut -c1-2 .git/refs/heads/main); ! touch $objects/new"""
    commit = box.host_sh("git rev-parse main").strip()
    assert commit[2:] in box.out(script, *there, "--git", "write")
    assert box.host_sh("git rev-parse topic").strip() == commit
    assert not (box.workspace / ".git/index.lock").exists() and not (box.workspace / ".git/hooks/pre-commit").exists()
