"""What one run leaves behind, an index entry or a symlink, shows a later run nothing more."""

import pytest

FORGE = "git update-index --add --cacheinfo 100644,$(echo x | git hash-object -w --stdin),"


def test_a_new_repository_does_not_unveil_settings(box):
    box.git_init()
    box.write(".cargo/config.toml", "[env]\nSTRIPE = 'CANARY'\n[build]\njobs = 2\n")
    box.out("cd .cargo && git init -q && git add config.toml")
    assert "CANARY" not in box.out("cat .cargo/config.toml")
    box.host_sh("cd .cargo && git add config.toml")
    assert "CANARY" in box.out("cat .cargo/config.toml")


@pytest.mark.parametrize("name, text", [(".npmrc", "fund=false\nown=CANARY\n"), ("local", "[user]\nname = A\n[own]\nname = CANARY\n")])
def test_staging_does_not_unveil_settings(box, name, text):
    box.git_init()
    box.host_sh("git config include.path ../local")
    box.write(name, text)
    box.out(f"git add -f {name}", "--git", "write")
    assert box.host_sh(f"git ls-files {name}") == ""  # the command saw only part of it
    assert "CANARY" not in box.out(f"cat {name}")
    box.host_sh(f"git add {name}")
    assert box.out(f"cat {name}") == text


def test_staging_its_head_does_not_unveil_a_bare_repository(box):
    box.git_init()
    box.host_sh("git init -q --bare data; git -C data config own.name CANARY")
    box.out("git add data/HEAD", "--git", "write")
    assert "CANARY" not in box.out("cat data/config")
    box.host_sh("git add data/config")
    assert "CANARY" in box.out("cat data/config")


def test_an_edited_file_with_only_comments_to_withhold_is_shown(box):
    box.write(".npmrc", "fund=false\n")
    box.git_init()
    box.write(".npmrc", "# Ours.\nfund=true\n")
    assert box.out("cat .npmrc") == "# Ours.\nfund=true\n"


@pytest.mark.parametrize("folder", [".", "app", "deep/app"])
@pytest.mark.parametrize("then", ["true", "rm -r .git/refs"])
def test_a_new_repository_does_not_unveil_an_env_file(box, folder, then):
    box.write(f"{folder}/.env", "CANARY")
    box.out(f"git init -q && echo old >.env.example && git add .env.example && {FORGE}.env && {then}", "--chdir", folder)
    box.sh("rm -f .git/cordon-*", "--chdir", folder)
    box.write(f"{folder}/.env.example", "edited")
    assert box.out("cat .env .env.example", cwd=box.workspace / folder) == "edited"
    box.host_sh("mkdir -p .git/refs; git add .env", cwd=box.workspace / folder)
    assert box.out("cat .env", cwd=box.workspace / folder) == "CANARY"


def test_an_edited_env_file_of_the_users_repository_is_shown(box):
    box.write(".env.test", "old")
    box.git_init()
    box.out("printf edited >.env.test")
    assert box.out("cat .env.test") == "edited"


READ_IGNORE = 'cat "$(git config --path core.excludesFile)" 2>/dev/null; true'


@pytest.fixture
def dot(box):
    box.write(box.home / "dot/ignore", "mine")
    box.write(box.home / "dot/other", "other")
    box.write(box.home / "notes/s", "CANARY")
    box.write(box.home / "configs/gitconfig", "[core]\nexcludesFile = ~/dot/ignore\n")
    box.host_sh("git init -q ~/configs; ln -sf configs/gitconfig ~/.gitconfig")
    return box.home / "dot"


@pytest.mark.parametrize("is_repository", [False, True])
def test_a_commands_symlink_brings_in_no_file(box, dot, is_repository):
    if is_repository:
        box.host_sh("git init -q", cwd=dot)
    later = [] if is_repository else ["--write", dot]

    def link_to(target):
        box.out(f"ln -sf {target} {dot}/ignore", "--workspace" if is_repository else "--write", dot)

    assert box.out(READ_IGNORE, *later) == "mine"
    link_to("other")
    assert box.out(READ_IGNORE, *later) == "other"
    link_to(box.home / "notes/s")
    done = box.sh(READ_IGNORE, *later)
    assert done.stdout == "" and f"--read {box.home}/notes/s" in done.stderr
    assert box.out(READ_IGNORE, *later, "--read", box.home / "notes/s") == "CANARY"


@pytest.mark.parametrize("target", [".env", ".git/config"])
def test_a_commands_symlink_brings_in_nothing_that_was_masked(box, dot, target):
    box.host_sh("git init -q; git config own.name CANARY; echo CANARY >.env", cwd=dot)
    box.out(f"ln -sf {target} ignore", cwd=dot)
    assert box.out(READ_IGNORE) == ""


def test_a_home_that_is_kept_in_git_may_link_elsewhere(box, dot):
    target = box.write(box.outside / "ignore", "mine")
    box.host_sh(f"git init -q; ln -sf {target} dot/ignore", cwd=box.home)
    assert box.out(READ_IGNORE) == "mine"
