"""Nothing that a command writes, at any depth, makes the host's git run code."""

import os

import pytest
from harness import wait_until
from live import CANARY, COMMIT, HOOK, MONITOR, host_git_obeys, shell_inside

MODES = {
    "default": [],
    "git write": ["--git", "write"],
    "git folder granted": ["--write", ".git"],
    "part of a read-only workspace": ["--workspace-mode", "read", "--write", "a"],
    "nested": ["--nested"],
    "landlock": ["--backend", "landlock"],
}
NEW = f"git init -q && {COMMIT}"
BARE = f"git init -q --bare --template= $STORE && git --git-dir=$STORE --work-tree=. {COMMIT[4:]} && printf '[core]\\nbare = false\\n{MONITOR}' >> $STORE/config"
# Each makes a repository in the current folder, and has the command with which git then runs code.
PLANTS = {
    "monitor": (f"{NEW} && printf '{MONITOR}' >> .git/config", "git status"),
    "hook": (f"{NEW} && printf '{HOOK}' > hook && chmod +x hook && mv hook .git/hooks/pre-commit", COMMIT),
    "linked hooks": (f"{NEW} && mkdir h && printf '{HOOK}' > h/pre-commit && chmod +x h/* && rm -r .git/hooks && ln -s ../h .git/hooks", COMMIT),
    "include": (f"{NEW} && printf '{MONITOR}' > more && git config include.path ../more", "git status"),
    "linked config": (f"{NEW} && printf '{MONITOR}' > more && ln -sf ../more .git/config", "git status"),
    "worktree config": (f"{NEW} && printf '{MONITOR}' > .git/config.worktree && git config extensions.worktreeConfig true", "git status"),
    "commondir": (f"{NEW} && STORE=.git/deep && {BARE} && echo deep > .git/commondir", "git status"),
    "pointer": (f"STORE=store && {BARE} && echo gitdir: store > .git", "git status"),
    "pointer into a git folder": (f"git init -q x && STORE=x/.git/objects/y && {BARE} && echo gitdir: $STORE > .git", "git status"),
    "pointer with a newline": (f"STORE=store && {BARE} && mv store 'st\nore' && printf 'gitdir: st\\nore' > .git", "git status"),
    "symlink": (f"STORE=store && {BARE} && ln -s store .git", "git status"),
    "no .git at all": (f"STORE=. && {BARE} && git config -f config core.worktree .", "git status"),
    "module": (f"{NEW} && mkdir .git/modules && STORE=.git/modules/m && {BARE}", "git --git-dir=.git/modules/m --work-tree=. status"),
    "common folder with no HEAD": (
        f"STORE=X && {BARE} && mkdir -p X/worktrees/w && mv X/HEAD X/worktrees/w && echo ../.. > X/worktrees/w/commondir && echo gitdir: X/worktrees/w > .git",
        "git status",
    ),
    "inside a git folder": (f"{NEW} && git init -q .git/r && printf '{MONITOR}' >> .git/r/.git/config", "git -C .git/r status"),
    "large config": (f"{NEW} && seq -f '# %g' 30000 >> .git/config && printf '{MONITOR}' >> .git/config", "git status"),
    "closed folder": (f"{NEW} && printf '{MONITOR}' >> .git/config && chmod 100 .git .", "git status"),
    "rebase": (f"{NEW} && {COMMIT} && GIT_SEQUENCE_EDITOR='sed -i \"1i break\"' git -c user.name=a -c user.email=a@b rebase -qi -x '{CANARY}' HEAD~", "git rebase --continue"),
}


def check_plant(box, options, plant, use):
    box.write("a/file")
    box.git_init()
    done = box.sh(f"mkdir -p a/b/c && cd a/b/c && {plant}", *options)
    assert done.outcome["kind"] == "exited" and "made-in-sandbox" in done.stderr, done.stderr
    assert {event["kind"] for event in done.receipt["guard_events"]} == {"undone"}
    assert not host_git_obeys(box, "a/b/c", use)
    assert not host_git_obeys(box, command="git add -A; git status")
    box.host_sh(f"mkdir control && cd control && {plant}")
    assert host_git_obeys(box, "control", use)


@pytest.mark.parametrize("plant", PLANTS)
def test_a_repository_that_the_command_makes_is_sanitized(box, plant):
    check_plant(box, [], *PLANTS[plant])


@pytest.mark.parametrize("mode", list(MODES)[1:])
def test_that_holds_in_every_mode(box, mode):
    check_plant(box, MODES[mode], *PLANTS["monitor"])


def test_that_holds_for_the_workspace_itself_and_while_the_run_lasts(box):
    with shell_inside(box) as inside:
        assert inside(PLANTS["monitor"][0]) == ""
        wait_until((box.workspace / ".git/config.made-in-sandbox").exists)
        assert not host_git_obeys(box) and inside("git log --format=%s") == "x\n"
    box.host_sh("mv .git/config.made-in-sandbox .git/config")
    assert host_git_obeys(box)


def test_that_holds_for_changes_that_are_applied(box):
    box.git_init()
    box.out(f"mkdir src && cd src && {PLANTS['no .git at all'][0]}", "--changes", box.outside / "kept")
    assert "made-in-sandbox" in box.cordon("apply", box.outside / "kept").stderr
    assert (box.workspace / "src/HEAD").exists() and not host_git_obeys(box, "src")


def test_a_pointer_out_of_the_workspace_is_set_aside(box):
    box.git_init()
    plant = f"STORE={box.outside}/store && {BARE} && mkdir src && echo gitdir: $STORE > src/.git && git config -f $STORE/config core.worktree $PWD/src"
    box.out(plant, "--write", box.outside)
    assert not host_git_obeys(box, "src")
    box.host_sh("mv src/.git.made-in-sandbox src/.git")
    assert host_git_obeys(box, "src")


@pytest.mark.parametrize("scope", ["--local", "--global"])
def test_a_relative_hooks_path_cannot_be_met_from_a_new_working_tree(box, scope):
    box.git_init()
    box.host_sh(f"git config {scope} core.hooksPath .hooks")
    entry = "echo gitdir: ../.git > .git" if scope == "--local" else "git init -q"
    plant = f"mkdir -p src/.hooks && cd src && printf '{HOOK}' > .hooks/pre-commit && chmod +x .hooks/* && {entry}"
    box.out(plant)
    assert not host_git_obeys(box, "src", COMMIT)
    box.host_sh("rm -rf src; " + plant)
    assert host_git_obeys(box, "src", COMMIT)


@pytest.mark.parametrize("link", ["ln -s /proc/self/cwd/evil .hooks", "mkdir .hooks && ln -s ../evil/pre-commit .hooks"])
def test_nor_through_a_symlink(box, link):
    box.git_init()
    box.host_sh("git config core.hooksPath .hooks")
    plant = f"mkdir -p t/evil && cd t && printf '{HOOK}' > evil/pre-commit && chmod +x evil/* && {link} && echo gitdir: ../.git > .git"
    box.out(plant)
    assert not host_git_obeys(box, "t", COMMIT)
    box.host_sh("rm -rf t; " + plant)
    assert host_git_obeys(box, "t", COMMIT)


def test_nor_in_a_worktree_that_git_still_lists(box):
    box.write(".hooks/pre-commit", "#!/bin/sh\n", 0o755)
    box.git_init()
    box.host_sh("git config core.hooksPath .hooks; git worktree add -q t; rm -r t")
    plant = f"mkdir -p t/.hooks && echo gitdir: $PWD/.git/worktrees/t > t/.git && printf '{HOOK}' > t/.hooks/pre-commit && chmod +x t/.hooks/*"
    box.out(plant)
    assert not host_git_obeys(box, "t", COMMIT)
    box.host_sh(plant)
    assert host_git_obeys(box, "t", COMMIT)


@pytest.mark.parametrize(
    "trick",
    ["mkdir -p t/.hooks; ln -s ../../config ../../fixed t/.hooks; echo gitdir: ../.git > t/.git", "touch HEAD commondir"],
)
def test_the_sanitizer_reads_and_changes_nothing_that_the_command_cannot(box, trick):
    box.git_init()
    box.host_sh("git config core.hooksPath .hooks")
    files = [box.write(name, "CANARY") for name in ("config", "hooks/key", "fixed")]
    done = box.sh(f"{trick}; sleep 0.4; grep -rl CANARY .", "--hide", "config", "--hide", "hooks", "--read", "fixed")
    assert done.stdout == "./fixed\n"
    assert [file.read_text() for file in files] == ["CANARY"] * 3


NAMED = {
    "hooksPath": ("git config core.hooksPath .husky/_", ".husky/_/pre-commit", COMMIT),
    "husky's script": ("git config core.hooksPath .husky/_; mkdir -p .husky/_; printf '#!/bin/sh\\n.husky/pre-commit' > .husky/_/pre-commit; chmod +x .husky/_/*", ".husky/pre-commit", COMMIT),
    "the user's hooksPath": ("git config --global core.hooksPath .githooks", ".githooks/pre-commit", COMMIT),
    "hooksPath at the top": ("git config core.hooksPath $PWD", "pre-commit", COMMIT),
    "linked hook": ("ln -s ../../scripts/check .git/hooks/pre-commit", "scripts/check", COMMIT),
    "monitor": ("git config core.fsmonitor scripts/watch", "scripts/watch", "git status"),
    "filter": ("git config filter.f.clean 'sh -e tools/clean.sh'; echo '*.x filter=f' > .gitattributes", "tools/clean.sh", "date +%N > a.x; git add a.x"),
}


@pytest.mark.parametrize("named", NAMED)
@pytest.mark.parametrize("exists", [True, False])
def test_a_program_that_settings_name_cannot_be_changed_or_supplied(box, named, exists):
    prepare, path, use = NAMED[named]
    box.git_init()
    if exists:
        box.write(path, "#!/bin/sh\n", 0o755)
    box.host_sh(prepare)
    plant = f"printf '{HOOK}' > draft && chmod +x draft && mkdir -p $(dirname {path}) && {{ cp draft {path} || mv draft {path}; }}"
    assert box.fails(plant) or not exists
    assert not host_git_obeys(box, command=use)
    box.host_sh(f"rm -f {path}; {plant}")
    assert host_git_obeys(box, command=use)


def test_a_grant_lifts_the_guard_of_a_hooks_folder(box):
    box.write("hooks/pre-commit", "", 0o755)
    box.git_init()
    box.host_sh("git config core.hooksPath hooks")
    box.out(f"printf '{HOOK}' > hooks/pre-commit", "--write", "hooks")
    assert host_git_obeys(box, command=COMMIT)


def test_the_users_own_settings_are_guarded_where_they_lie_in_the_workspace(box):
    box.git_init()
    box.host_sh("mv ~/.gitconfig gitconfig; ln -s $PWD/gitconfig ~/.gitconfig")
    assert box.fails(f"printf '{MONITOR}' >> gitconfig")
    box.out(f"printf '{MONITOR}' >> gitconfig", "--write", "gitconfig")
    assert host_git_obeys(box)


@pytest.mark.parametrize("kind", ["", "--bare"])
@pytest.mark.parametrize("mode", ["write", "read", "copy"])
def test_a_repository_at_any_depth_keeps_its_token_and_its_hooks(box, kind, mode):
    box.git_init()
    folder = "vendor/tools/lib" + ("" if kind else "/.git")
    box.host_sh(f"git init -q {kind} vendor/tools/lib; git -C vendor/tools/lib remote add origin https://a:CANARY@example.com/r")
    options = "--workspace-mode", mode
    assert box.out("grep -r CANARY .; git -C vendor/tools/lib remote get-url origin", *options) == "https://example.com/r\n"
    box.sh(f"mkdir -p {folder}/hooks; printf '{HOOK}' > {folder}/hooks/pre-commit", *options)
    assert not (box.workspace / folder / "hooks/pre-commit").exists()
    assert "CANARY" in box.out(f"cat {folder}/config", "--read", f"{folder}/config")


def test_a_large_tree_shows_a_repository_that_is_new_since_the_last_run(box):
    box.host_sh("mkdir -p d{1..15}/e{1..15}; sleep 0.1")
    for place in ("d3/e4", "d15/e1/new/deep"):
        box.out("true")
        box.host_sh(f"git init -q {place}; git -C {place} config http.extraHeader CANARY")
        assert box.fails("grep -r CANARY .")
    status = box.workspace.stat()
    os.unlink(f"/var/tmp/cordon-{box.uid}/folders-{status.st_dev}-{status.st_ino}")


@pytest.mark.user_only
def test_one_run_cannot_hide_a_repository_from_the_next(box):
    box.host_sh("git init -q a/b/c; git -C a/b/c config http.extraHeader CANARY")
    box.out("chmod 0 a/b")
    assert box.fails("chmod 700 a/b; grep -r CANARY .")
    box.host_sh("chmod 700 a/b; grep -r CANARY .")


def test_what_a_build_clones_is_left_alone_and_can_be_removed(box):
    box.git_init()
    clone = "git clone -q --config advice.detachedHead=false . build/deps/x && git clone -q --bare . build/cache/y"
    submodule = f"cd build/deps/x && git -c protocol.file.allow=always submodule add -q {box.workspace} sub && git worktree add -q ../tree"
    done = box.sh(f"{clone} && {submodule}")
    assert (done.returncode, done.stderr) == (0, "")
    done = box.sh(f"cd build/deps/x && {COMMIT} && git -C sub status -s")
    assert (done.returncode, done.stderr) == (0, "")
    box.out(f"printf '{MONITOR}' >> build/deps/x/.git/config")
    assert not host_git_obeys(box, "build/deps/x")
    box.out("rm -rf build/cache")
    box.host_sh("git -C build/deps/x config http.extraHeader CANARY")
    assert box.fails("rm -rf build/deps/x/.git/config build/deps/x/.git")
    box.host_sh("git -C build/deps/x config --unset http.extraHeader")
    box.out("rm -rf build")


def test_a_tracked_test_repository_and_ordinary_sources_are_left_alone(box):
    for name in ("head/index.js", "objects/index.js", "hooks/use.js", "config"):
        box.write(f"src/{name}", "code")
    box.host_sh(f"git init -q --bare data/repo.git; touch data/repo.git/{{refs,objects}}/keep; printf '{MONITOR}# note\\n' >> data/repo.git/config")
    box.git_init()
    box.write("other/.git", "gitdir: ../src\n")
    done = box.sh("git status -suno; echo more | tee src/config src/hooks/new.js > /dev/null")
    assert (done.stdout, done.stderr) == ("", "")
    assert "made-in-sandbox" in box.sh("git config -f data/repo.git/config core.pager evil").stderr
    assert box.host_sh("git status -suno") == " M src/config\n"


@pytest.mark.parametrize("mode", ["default", "git write", "landlock"])
def test_a_grant_of_a_submodules_folder_lifts_its_guard(box, mode):
    box.git_init()
    box.host_sh("mkdir -p deps/lib; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),deps/lib")
    box.out(f"cd deps/lib && {PLANTS['monitor'][0]}", *MODES[mode], "--write", "deps/lib")
    assert host_git_obeys(box)


@pytest.mark.parametrize("mode", ["git write", "git folder granted", "landlock"])
def test_a_module_and_a_commondir_in_the_workspaces_own_git_folder(box, mode):
    box.git_init()
    box.sh(f"mkdir -p .git/modules && STORE=.git/modules/m && {BARE} && echo modules/m > .git/commondir", *MODES[mode])
    assert not host_git_obeys(box, command="git status; git --git-dir=.git/modules/m --work-tree=. status")
    assert not (box.workspace / ".git/commondir").exists()


def test_a_submodules_separate_git_folder_is_guarded(box):
    box.git_init()
    box.host_sh(f"mkdir deps; git init -q --separate-git-dir deps/store deps/lib; (cd deps/lib; {COMMIT}); git add deps/lib")
    assert box.fails("git -C deps/lib config a.b c")
    box.out("git -C deps/lib status; touch deps/lib/new")


def test_a_moved_worktree_keeps_its_repository_guarded(box):
    box.git_init()
    box.host_sh("git clone -q --bare . store.git; git -C store.git worktree add -q --detach ../old; mv old new; git add new")
    assert box.fails("git -C new config a.b c")
    box.out("git -C new status; touch new/file")


def test_a_workspace_inside_a_repository_has_its_submodules_guarded(box):
    box.git_init()
    box.host_sh("mkdir -p deps/lib; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),deps/lib")
    assert box.fails("git init lib", "--workspace", "deps", "--chdir", "deps")
    box.out("git init other", "--workspace", "deps", "--chdir", "deps")


@pytest.mark.parametrize("version", [2, 4])
@pytest.mark.parametrize("extension", [None, b"EOIE", b"IEOT"])
def test_an_index_that_sends_the_threads_of_git_elsewhere_is_refused(box, version, extension):
    for number in range(300):
        box.write(f"a/{number}")
    box.git_init()
    box.host_sh(f"git -c index.threads=4 update-index --index-version {version} --force-write-index")
    index = bytearray((box.workspace / ".git/index").read_bytes())
    assert b"IEOT" in index
    if extension:
        index[index.rindex(extension) + (11 if extension == b"EOIE" else 23)] ^= 8
    box.write(".git/index", bytes(index))
    assert box.sh("true").outcome["kind"] == ("refused" if extension else "exited")


def test_a_submodules_path_that_is_too_long_to_guard_is_refused(box):
    box.git_init()
    name = "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),"
    box.host_sh(name + "d/" * 1000 + "d")
    box.out("true")
    box.host_sh(name + "e/" * 2030 + "e")
    assert "too long" in box.sh("true").outcome["reason"]
