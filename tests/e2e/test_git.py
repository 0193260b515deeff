"""Git works inside, and nothing that the command does makes the host's git run code."""

import pytest
from harness import wait_until
from live import add_submodule, shell_inside

READ = "git status --short && git log --format=%s && git diff"


@pytest.fixture
def repo(box):
    box.write("src/file", "one\n")
    box.git_init()
    return box


def test_the_workspace_is_the_whole_repository(repo):
    assert repo.out(f"pwd && touch ../new && {READ}", cwd=repo.workspace / "src").split("\n")[:3] == [f"{repo.workspace}/src", "?? ../new", "first"]


def test_a_repository_in_the_home_folder_does_not_widen_the_workspace(box):
    box.write(box.home / "notes", "mine")
    box.write(box.home / "work/file")
    box.git_init(box.home)
    assert box.out("ls ~", cwd=box.home / "work") == "work\n"


@pytest.mark.parametrize("script", ["echo x >> .git/config", "echo /tmp > .git/commondir", "touch .git/hooks/pre-commit", "mv .git old", "git commit --allow-empty -m x"])
def test_git_data_is_read_only(repo, script):
    script = "export GIT_AUTHOR_EMAIL=a@example.com GIT_COMMITTER_EMAIL=a@example.com; " + script
    assert repo.fails(script)
    repo.host_sh(script)


def test_a_linked_worktree(repo):
    repo.host_sh(f"git worktree add -q {repo.outside}/tree")
    tree = repo.outside / "tree"
    assert repo.out(f"echo two > src/file; {READ}", cwd=tree).startswith(" M src/file\nfirst\ndiff")
    assert repo.fails(f"echo x > .git || rm .git || cat {repo.workspace}/src/file", cwd=tree)
    repo.out("git commit -qam second", "--git", "write", cwd=tree)
    assert repo.host_sh("git log -1 --format='%s %an %ae' tree") == "second Tester t@example.com\n"


def test_submodules(repo):
    add_submodule(repo)
    assert "first" in repo.out(f"{READ} && cd deps/lib && touch new && {READ}")
    for options in ([], ["--git", "write"]):
        for script in ("echo x > deps/lib/.git", "mv deps/lib deps/old", "mv deps old"):
            assert repo.fails(script, *options), script
    assert repo.fails("echo x >> .git/modules/deps/lib/config")
    repo.out("git -C deps/lib config a.b inside", "--git", "write")
    assert "inside" not in (repo.workspace / ".git/modules/deps/lib/config").read_text()
    assert "first" in repo.out(READ, cwd=repo.workspace / "deps/lib")


def test_a_submodule_with_its_own_git_folder(repo):
    repo.write("vendor/code")
    repo.git_init(repo.workspace / "vendor")
    repo.write(".gitmodules", '[submodule "v"]\n\tpath = vendor\n')
    assert repo.fails("echo x >> vendor/.git/config")
    repo.out("touch vendor/code")


def test_git_write_allows_commits_but_not_hooks_or_config(repo):
    repo.out("echo two > src/file && git commit -qam second && git checkout -qb topic", "--git", "write")
    assert repo.host_sh("git log -1 --format='%s %an'") == "second Tester\n"
    assert repo.fails("mv .git old", "--git", "write")
    assert "config does not come back" in repo.sh("git config core.fsmonitor evil && touch .git/hooks/pre-commit", "--git", "write").stderr
    assert "evil" not in (repo.workspace / ".git/config").read_text()
    assert not (repo.workspace / ".git/hooks/pre-commit").exists()
    repo.out("echo /tmp > .git/commondir; touch .git/config.worktree", "--git", "write")
    assert not (repo.workspace / ".git/commondir").exists()
    assert not (repo.workspace / ".git/config.worktree").exists()


def test_credentials_in_the_config_are_not_visible(repo):
    add_submodule(repo)
    repo.write(".git/extra", "[http]\n\textraHeader = Authorization: CANARY\n")
    repo.host_sh(
        """git remote add origin https://x-access-token:CANARY@example.com/a.git
        git config http.https://example.com/.extraheader 'AUTHORIZATION: basic CANARY'
        git config url.https://CANARY@example.com/.insteadOf ssh://git@example.com/
        git config credential.helper '!echo password=CANARY'
        git config include.path extra
        git -C deps/lib config http.extraheader 'Authorization: CANARY'"""
    )
    script = "git config -l; git -C deps/lib config -l; grep -r CANARY .git; git remote get-url origin"
    assert repo.host_sh(script).count("CANARY") >= 12
    for options in ([], ["--git", "write"]):
        shown = repo.out(script, *options)
        assert "CANARY" not in shown and shown.endswith("https://example.com/a.git\n")


@pytest.mark.parametrize("place", ["top", "submodule", "worktree"])
@pytest.mark.parametrize("mode", ["write", "read", "copy"])
def test_credentials_stay_out_while_the_host_rewrites_the_config(repo, place, mode):
    add_submodule(repo)
    repo.host_sh("git worktree add -q ../outside/linked")
    tree = repo.workspace / "deps/lib" if place == "submodule" else repo.workspace
    repo.host_sh("git config http.extraheader CANARY", cwd=tree)
    config = repo.host_sh("realpath $(git rev-parse --git-path config)", cwd=tree).strip()
    cwd = repo.outside / "linked" if place == "worktree" else None
    with shell_inside(repo, "--workspace-mode", mode, cwd=cwd) as ask:
        repo.host_sh(f"cp {config} {config}.lock")
        assert "CANARY" not in ask(f"cat {config}.lock")
        repo.host_sh(f"mv {config}.lock {config}; git config a.b c", cwd=tree)
        shown = ask(f"cat {config}")
        assert "[core]" in shown and "CANARY" not in shown
    assert "CANARY" in repo.out(f"cat {config}", "--read", config, cwd=cwd or repo.workspace)


@pytest.mark.parametrize("how", ["--read-at . /mnt/tree", "--write-at . /mnt/tree", "--hide .git/config", "--nested", "--device /dev/null"])
def test_credentials_stay_out_however_the_config_is_shown(repo, how):
    repo.host_sh("git config http.extraheader CANARY")
    tree = "/mnt/tree" if "/mnt/tree" in how else "."
    with shell_inside(repo, *how.split()) as ask:
        repo.host_sh("cp .git/config .git/config.lock")
        assert ask(f"grep -r CANARY {tree}/.git") == ""
        repo.host_sh("mv .git/config.lock .git/config")
        assert ask(f"grep -r CANARY {tree}/.git; git -C {tree} log --format=%s") == "first\n"


def with_mounts(box, script, *arguments):
    """Runs cordon in a mount namespace that the script has set up."""
    unshare = ["unshare", "-m" if box.is_root else "-Urm"]
    return box.host(*unshare, "sh", "-ec", script + '; exec "$@"', "sh", box.program, "run", *arguments)


def test_credentials_in_a_workspace_on_an_overlay(repo):
    repo.write(".git/more/extra", "[http]\n\textraHeader = CANARY\n")
    repo.host_sh("git config http.extraheader CANARY; git config include.path more/extra")
    mount = "cd ../outside; mkdir empty both; mount -t overlay none -o lowerdir=empty:../project both; cd both"
    done = with_mounts(repo, mount, "--", "sh", "-c", "grep -r CANARY .git; git log --format=%s")
    assert done.stdout == "first\n", done.stderr


def test_the_view_of_a_git_folder_does_not_show_what_a_mount_covers(repo):
    repo.write(".git/info/covered", "CANARY")
    repo.write(".git/shallow", "CANARY")
    repo.host_sh("git config http.extraheader CANARY")
    mount = "mount -t tmpfs none .git/info; echo new >.git/info/new; mount --bind .git/info/new .git/shallow"
    done = with_mounts(repo, mount, "--", "sh", "-c", "grep -r CANARY .git; cat .git/info/* .git/shallow; touch .git/info/x")
    assert (done.returncode, done.stdout) == (1, "new\nnew\n"), done.stderr


def test_a_file_name_is_not_taken_for_an_extension_of_the_index(box):
    box.write("a-EOIE-is-only-a-word-in-this.md")
    box.host_sh("git init -q; git add -A")
    assert (box.workspace / ".git/index").read_bytes()[-52:].startswith(b"EOIE")
    box.out("git status")


def test_credentials_that_come_during_the_run_or_lie_in_other_files_stay_out(repo):
    repo.host_sh(f"git clone -q . {repo.outside}/remote; git checkout -qb topic")
    url = "https://bob:CANARY@example.com/r.git?private_token=CANARY"
    leave_traces = f"""git update-ref -m 'pull {url}: Fast-forward' HEAD $(git commit-tree -p HEAD -m x HEAD^{{tree}})
        git update-ref --create-reflog -m 'fetch {url}' refs/remotes/origin/$RANDOM HEAD
        echo "$(git rev-parse HEAD)\t\tbranch of {url}" > .git/FETCH_HEAD
        git config http.extraHeader CANARY; git config tool.unknown CANARY; echo CANARY > .git/credentials"""
    look = "grep -r CANARY .git; git reflog -1 --format=%gs; git log -1 --format=%s FETCH_HEAD"
    clean = "pull https://example.com/r.git"
    with shell_inside(repo) as ask:
        repo.host_sh(leave_traces)
        wait_until(lambda: ask(look).endswith("\nx\n"))
        assert ask(look).startswith(clean) and "CANARY" not in ask(look)
    for options in ([], ["--git", "write"], ["--workspace-mode", "copy"]):
        assert repo.out(look, *options).startswith(clean) and "CANARY" not in repo.out(look, *options)
    assert "CANARY" in repo.out(look, "--read", ".git/logs")


def test_an_include_that_starts_at_the_home_is_guarded(repo):
    repo.write("shared.cfg")
    repo.host_sh("git config include.path '~/../project/shared.cfg'")
    assert repo.fails("echo '[a]' >> shared.cfg")
    repo.out("echo '[a]' >> shared.cfg", "--write", "shared.cfg")


def test_a_worktree_that_was_moved_keeps_its_submodule_guard(repo):
    add_submodule(repo)
    repo.host_sh("git worktree add -q ../outside/linked; mv ../outside/linked ../outside/moved")
    assert repo.fails("git init -q deps/lib", cwd=repo.outside / "moved")
    assert repo.fails(f"ls {repo.workspace}/.git", cwd=repo.outside / "moved")
    repo.out("touch deps/other", cwd=repo.outside / "moved")


def test_git_inside_follows_the_host(repo):
    look = "git status -sb; git log --format=%s; git for-each-ref; git stash list; git reflog; git config --default no pull.ff"
    with shell_inside(repo) as ask:
        for change in (
            "echo 1 >new; git add new",
            "git commit -qm second",
            "git checkout -qb other; git pack-refs --all",
            "echo 2 >new; git stash -q",
            "git gc -q; git tag v1",
            "git config pull.ff only",
            "git stash drop -q",
        ):
            before = ask(look)
            repo.host_sh(change)
            assert before != repo.host_sh(look)
            wait_until(lambda: ask(look) == repo.host_sh(look))
        ask("exec 3<.git/HEAD")
        repo.host_sh("git checkout -q main")
        ask("exec 3<&-")
        wait_until(lambda: ask("git branch --show-current") == "main\n")
        assert "Read-only" in ask("touch .git/refs/x .git/x")


@pytest.mark.parametrize("pointer", ["file", "symlink", "commondir"])
def test_a_pointer_to_another_repository_is_not_followed(box, pointer):
    box.write(box.outside / "secret", "canary")
    box.git_init(box.outside)
    other = box.outside / ".git"
    if pointer == "file":
        box.write(".git", f"gitdir: {other}\n")
    elif pointer == "symlink":
        (box.workspace / ".git").symlink_to(other)
    else:
        box.write(".git/HEAD", "ref: refs/heads/main\n")
        box.write(".git/commondir", f"{other}\n")
    assert box.fails(f"ls {other}/objects")
    assert box.out("git show HEAD:secret", "--read", other, "--env", f"GIT_DIR={other}") == "canary"


@pytest.mark.parametrize("is_repository", [False, True])
def test_checkouts_at_the_top_of_the_workspace(box, is_repository):
    if is_repository:
        box.git_init()
    box.write("one/file")
    box.git_init(box.workspace / "one")
    assert box.fails("echo x >> one/.git/config") and box.fails("mv one two")
    box.out("echo x > one/file; git -C one status")


@pytest.mark.parametrize("options", [[], ["--nested"]])
def test_a_symlink_to_git_data_cannot_be_pointed_elsewhere(repo, options):
    repo.host_sh("mv .git data; ln -s data .git; mv data/hooks hooks; ln -s ../hooks data/hooks; ln -s src other")
    options = [*options, "--git", "write"]
    for script in ("rm .git", "touch hooks/pre-commit"):
        assert repo.fails(script, *options), script
    repo.sh("ln -sfn /tmp data/hooks", *options)
    assert str((repo.workspace / "data/hooks").readlink()) == "../hooks"
    repo.out("git status && rm other", *options)


PLANT = """mkdir -p deps/lib && cd deps/lib && git init -q --object-format=$1 &&
git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m x && git config core.fsmonitor 'touch ~/obeyed; false'"""
INDEX_KINDS = {
    "plain": "true",
    "extended flags": "touch added; git add -N added",
    "version 4": "git update-index --index-version 4",
    "split": "git update-index --split-index",
    "sha256": "true",
}


def name_a_submodule_in_the_index_only(box, kind="plain"):
    """As the checkout of a hostile commit leaves it. Returns a script that makes a repository there."""
    hashing = "sha256" if kind == "sha256" else "sha1"
    for name in ("a", "deps/a-longer-name", "deps/" + "b" * 200, "z"):
        box.write(name)
    box.host_sh(
        f"""git init -q --object-format={hashing} && git add -A && mkdir deps/lib
        git update-index --add --cacheinfo 160000,$(git write-tree),deps/lib
        {INDEX_KINDS[kind]}"""
    )
    return PLANT.replace("$1", hashing)


def host_git_obeys(box):
    box.host_sh("git status")
    return (box.home / "obeyed").exists()


@pytest.mark.parametrize("kind", INDEX_KINDS)
def test_a_submodule_that_is_not_checked_out_cannot_be_planted(box, kind):
    plant = name_a_submodule_in_the_index_only(box, kind)
    assert box.fails(plant) and box.fails("rmdir deps/lib") and box.fails("mv deps old")
    assert not host_git_obeys(box)
    box.out(plant, "--write", "deps/lib")
    assert host_git_obeys(box)


@pytest.mark.parametrize("state", ["rmdir deps/lib", "rm -r deps", "touch deps/lib/code", "rmdir deps/lib; touch deps/lib"])
def test_a_repository_made_at_a_submodules_path_is_sanitized(box, state):
    plant = name_a_submodule_in_the_index_only(box)
    box.host_sh(state)
    box.sh(f"rm -rf deps/lib; ({plant.replace('deps/lib', 'draft')}) && mkdir -p deps && mv draft deps/lib")
    assert (box.workspace / "deps/lib/.git/HEAD").exists() and not host_git_obeys(box)
    box.host_sh("cp deps/lib/.git/config.made-in-sandbox deps/lib/.git/config")
    assert host_git_obeys(box)


def test_a_repository_that_only_the_index_names_is_read_only(box):
    box.host_sh(name_a_submodule_in_the_index_only(box))
    assert box.fails("echo x >> deps/lib/.git/config")
    box.out("touch deps/lib/code")
