"""Git reads the same inside as outside in each layout, or the run names the grant that makes it so."""

import shutil

import pytest
from git_layouts import READ, TOKEN, assert_same_inside, make_source, suggested
from harness import IS_ROOT, SYSTEM_PATH, require

CLONE = "git clone -q $SRC ."
SUBMODULE = "git init -q $OUT/top; cd $OUT/top; git submodule -q add $SRC lib; git commit -qm lib"
OBJECTS = "src/.git/objects"
# The script, the folder to work in, and the grants that are needed.
LAYOUTS = {
    "shared": ("git clone -q --shared $SRC .", ".", [OBJECTS]),
    "reference": ("git clone -q --reference $SRC file://$SRC .", ".", [OBJECTS]),
    "a chain of alternates": ("git clone -q --shared --bare $SRC $OUT/mid; git clone -q --shared $OUT/mid .", ".", ["mid/objects", OBJECTS]),
    "relative alternates": ("git clone -q --shared $SRC .; echo ../../../outside/src/.git/objects > .git/objects/info/alternates", ".", [OBJECTS]),
    "alternates through a symlink": ("git clone -q --shared $SRC .; ln -s src $OUT/link; echo $OUT/link/.git/objects > .git/objects/info/alternates", ".", [OBJECTS]),
    "a worktree of a shared clone": ("git clone -q --shared $SRC $OUT/mid; git -C $OUT/mid worktree add -q $PWD", ".", [OBJECTS]),
    "a submodule with a reference": ("git init -q; git submodule -q add --reference $SRC file://$SRC lib; git commit -qm lib", ".", [OBJECTS]),
    "separate git folder": (f"git clone -q --separate-git-dir $OUT/data $SRC .; {TOKEN}", ".", ["data"]),
    "separate and shared": ("git clone -q --shared --separate-git-dir $OUT/data $SRC .", ".", ["data", OBJECTS]),
    "separate with core.worktree": (f"git clone -q --separate-git-dir $OUT/data $SRC .; git config core.worktree $PWD; {TOKEN}", ".", []),
    "a symlink for .git": (f"{CLONE}; {TOKEN}; mv .git $OUT/data; ln -s $OUT/data .git", ".", ["data"]),
    "a symlink for the objects": (f"{CLONE}; mv .git/objects $OUT/big; ln -s $OUT/big .git/objects", ".", ["big"]),
    "git-new-workdir": ("mkdir .git; for n in config refs objects info; do ln -s $SRC/.git/$n .git; done; cp $SRC/.git/HEAD .git; git checkout -qf", ".", ["src/.git"]),
    "Android's repo": (f"{CLONE}; {TOKEN}; mv .git $OUT/p.git; ln -s ../outside/p.git .git; rm -rf .git/objects; ln -s ../src/.git/objects .git/objects", ".", ["p.git", "src/.git"]),
    "a moved worktree": ("git -C $SRC worktree add -q $OUT/old; mv $OUT/old/.git $OUT/old/* .", ".", ["src/.git"]),
    "a tree elsewhere": (f"{CLONE}; mkdir $OUT/tree; mv dir other $OUT/tree; git config core.worktree $OUT/tree", ".", ["tree"]),
    "a worktree of a bare repository": ("git clone -q --bare $SRC $OUT/bare; git -C $OUT/bare worktree add -q $PWD main", ".", []),
    "worktrees beside .bare": ("git clone -q --bare $SRC .bare; echo gitdir: ./.bare > .git; git worktree add -q main", "main", []),
    "a submodule of a worktree": (f"P=$PWD; {SUBMODULE}; git worktree add -q $P; cd $P; git submodule -q update --init", ".", []),
    "in a submodule of a worktree": (f"P=$PWD; {SUBMODULE}; git worktree add -q $P; cd $P; git submodule -q update --init", "lib", []),
    "a worktree of a submodule": (f"P=$PWD; {SUBMODULE}; git -C lib worktree add -q $P", ".", []),
    "in a sparse submodule": ("git init -q; git submodule -q add $SRC lib; git -C lib sparse-checkout set dir", "lib", []),
    "shallow": ("git clone -q --depth 1 file://$SRC .", ".", []),
    "partial": ("git clone -q --filter=blob:limit=1k file://$SRC .", ".", []),
    "sparse": (f"{CLONE}; git sparse-checkout set dir", ".", []),
    "split index": (f"{CLONE}; git config core.splitindex true; git update-index --split-index --untracked-cache", ".", []),
    "maintained": (f"{CLONE}; git gc -q; git multi-pack-index write --bitmap; git commit-graph write --reachable --split", ".", []),
    "replaced and noted": (f"{CLONE}; git replace --graft HEAD; git notes add -m note", ".", []),
    "settings of one worktree": ("git -C $SRC worktree add -q $PWD; git config extensions.worktreeConfig true; git config --worktree diff.noprefix true", ".", []),
    "a monitor of the file system": (f"{CLONE}; printf '#!/bin/sh\\nprintf \"1\\\\0/\"' > .git/hooks/monitor; chmod +x .git/hooks/monitor; git config core.fsmonitor .git/hooks/monitor; git status", ".", []),
    "an include in the tree": (f"{CLONE}; git config -f shared diff.noprefix true; git config include.path ../shared", ".", []),
    "an include outside": (f"{CLONE}; git config -f $OUT/team diff.noprefix true; git config include.path $OUT/team", ".", ["team"]),
    "an include in the main tree": ("git -C $SRC worktree add -q $PWD; git config -f $SRC/shared diff.noprefix true; git config include.path ../shared", ".", ["src/shared"]),
    "an ignore file outside": (f"{CLONE}; touch junk; echo junk > $OUT/ignore; git config core.excludesfile $OUT/ignore", ".", ["ignore"]),
}


@pytest.fixture
def scene(box):
    make_source(box)
    return box


@pytest.fixture
def clone(scene):
    scene.host_sh(CLONE)
    return scene


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout(scene, layout):
    script, folder, needs = LAYOUTS[layout]
    scene.host_sh(f"({script}); cd {folder}; [ ! -e dir/file ] || echo edit >> dir/file")
    assert_same_inside(scene, needs, f"{READ} && git submodule -q foreach git log --oneline" if "submodule" in layout else READ, cwd=scene.workspace / folder)


def test_a_sparse_index(clone):
    clone.host_sh("git sparse-checkout set --sparse-index dir; echo edit >> dir/file")
    script = f"{READ} && git ls-files"
    done = clone.sh(f"{script}; false")
    assert done.stdout == clone.host_sh(script) and done.stderr.count("cordon:") == 1 and "sparse index" in done.stderr
    assert clone.sh(script, *suggested(done)).stderr == clone.sh("git status").stderr == ""


COMMIT = "git commit -q --allow-empty -m third"


def test_the_users_own_hooks_run(clone):
    clone.write(clone.home / ".hooks/pre-commit", "#!/bin/sh\necho stopped; exit 1", 0o755)
    clone.host_sh("git config --global core.hooksPath '~/.hooks'")
    done = clone.sh(COMMIT, "--git", "write")
    assert (done.returncode, done.stderr) == (1, "stopped\n")
    assert clone.fails("touch ~/.hooks/new", "--git", "write")


@pytest.mark.parametrize("setting", ["git config core.hooksPath $OUT/hooks", "git config --global core.hooksPath $OUT/hooks; git init -q $OUT/hooks"])
def test_hooks_that_cannot_be_trusted_are_named(clone, setting):
    hook = clone.write(clone.outside / "hooks/pre-commit", "#!/bin/sh\necho stopped; exit 1", 0o755)
    clone.host_sh(setting)
    assert clone.sh("git status", "--git", "write").stderr == ""
    done = clone.sh(COMMIT, "--git", "write")
    assert suggested(done) == ["--read", str(hook.parent)]
    assert clone.sh(COMMIT, "--git", "write", *suggested(done)).stderr == "stopped\n"
    clone.host_sh("git config core.hooksPath .husky")
    assert clone.sh(COMMIT, "--git", "write").stderr == ""


def test_a_checkout_of_an_editors_tracked_settings(clone):
    clone.host_sh("git switch -qc own; mkdir .vscode; echo {} > .vscode/settings.json; git add -A; git commit -qm own; git switch -q main")
    assert clone.out("git switch -q own && git status --short && cat .vscode/settings.json", "--git", "write") == "{}\n"


def test_a_workspace_that_holds_worktrees(scene):
    scene.host_sh("git -C $SRC worktree add -q $PWD/one")
    assert_same_inside(scene, ["src/.git"], f"cd one && {READ}")


@pytest.mark.parametrize("mode", [["--git", "write"], ["--workspace-mode", "copy"]])
def test_a_commit_in_a_shared_clone(scene, mode):
    scene.host_sh("git clone -q --shared $SRC .")
    script = "echo more >> dir/file && git commit -qam third && git log --format=%s"
    assert scene.out(script, *mode, *suggested(scene.sh("git log", *mode))) == "third\nsecond\nfirst\n"
    assert scene.host_sh("git log -1 --format=%s") == ("third\n" if "write" in mode else "second\n")


@pytest.mark.parametrize("option", ["--shared", "--separate-git-dir $OUT/data"])
def test_a_backend_without_mounts(scene, option):
    scene.host_sh(f"git clone -q {option} $SRC .")
    done = scene.sh("git log", "--backend", "landlock")
    assert done.returncode != 0
    assert scene.out("git log --format=%s", "--backend", "landlock", *suggested(done)) == "second\nfirst\n"


def test_a_git_folder_granted_to_read_takes_a_commit_only_once_granted_to_write(scene):
    scene.host_sh(f"git clone -q --separate-git-dir $OUT/data $SRC .; {TOKEN}")
    data = scene.outside / "data"
    commit = "git commit -q --allow-empty -m third"
    done = scene.sh(commit, "--read", data, "--git", "write")
    assert done.returncode != 0 and suggested(done) == ["--write", str(data)]
    assert "canary" not in scene.out(f"{commit} && git config -l", "--read", data, *suggested(done))
    assert scene.fails(f"touch {data}/hooks/pre-commit", "--write", data)
    assert scene.host_sh("git log -1 --format=%s") == "third\n"


@pytest.mark.parametrize("target, is_named", [(".ssh", False), ("", False), ("notes", False), ("store", True)])
def test_a_hint_names_only_what_looks_like_git_data(clone, target, is_named):
    clone.host_sh(f"mkdir -p ~/pack ~/.ssh/pack ~/store/pack ~/notes; echo ~/{target} > .git/objects/info/alternates")
    assert suggested(clone.sh("git show absent")) == ["--read", str(clone.home / target)] * is_named


@pytest.fixture
def detached(scene):
    """A tree with no .git, which only the variables tie to its repository."""
    scene.host_sh(f"{CLONE}; {TOKEN}; mv .git $OUT/data")
    return {"GIT_DIR": str(scene.outside / "data"), "GIT_WORK_TREE": str(scene.workspace)}


@pytest.mark.parametrize("folder", [".", "dir"])
def test_git_dir_and_work_tree(scene, detached, folder):
    assert_same_inside(scene, env=detached, cwd=scene.workspace / folder)


def test_git_dir_alone_has_to_be_granted(scene, detached):
    assert_same_inside(scene, ["data"], env={"GIT_DIR": detached["GIT_DIR"]})


def test_git_dir_in_the_workspace(clone):
    clone.host_sh(f"{TOKEN}; mv .git .data; echo .data > .data/info/exclude")
    assert_same_inside(clone, env={"GIT_DIR": ".data"})


def test_git_dir_of_another_tree_shows_nothing(scene, detached):
    script = f"test -e {scene.outside}/data"
    assert scene.fails(script, env={**detached, "GIT_WORK_TREE": str(scene.home)})
    scene.out(script, env=detached)
    scene.host_sh("ln -s $OUT/data link")
    assert scene.fails(script, env={**detached, "GIT_DIR": "link"})


def test_git_dir_grants_nothing_under_a_ceiling(scene, detached):
    ceiling = scene.write(scene.outside / "ceiling.json", "{}")
    assert scene.fails("git log", "--ceiling", ceiling, env=detached)
    scene.out("git log", env=detached)


def test_alternates_in_a_variable(scene):
    scene.host_sh("git clone -q --shared $SRC .; rm .git/objects/info/alternates")
    assert_same_inside(scene, [OBJECTS], env={"GIT_ALTERNATE_OBJECT_DIRECTORIES": str(scene.outside / OBJECTS)})


def test_settings_in_variables(clone):
    env = {"GIT_CONFIG_KEY_0": "http.extraHeader", "GIT_CONFIG_VALUE_0": "canary", "GIT_CONFIG_KEY_1": "core.Abbrev", "GIT_CONFIG_VALUE_1": "20"}
    env.update(GIT_CONFIG_COUNT="3", GIT_CONFIG_KEY_2="url.https://me:canary@example.com/.insteadOf", GIT_CONFIG_VALUE_2="https://example.com/")
    assert_same_inside(clone, env=env)


@pytest.mark.parametrize("commit", ["-a", "dir/file"])
@pytest.mark.parametrize("make", [CLONE, "git -C $SRC worktree add -q $PWD"])
def test_a_hook_sees_what_is_being_committed(scene, make, commit):
    hook = scene.write(scene.outside / "hooks/pre-commit", f"#!/bin/sh\n{scene.program} run -- git diff --cached --name-only > $OUT/seen\n", 0o755)
    scene.host_sh(f"{make}; echo more >> dir/file; git -c core.hooksPath={hook.parent} commit -qm third {commit}")
    assert (scene.outside / "seen").read_text() == "dir/file\n"


def test_a_repository_of_another_user(clone):
    require(IS_ROOT, "root")
    shutil.chown(clone.workspace / ".git", 54399)
    assert clone.host("git", "status").returncode != 0
    clone.host_sh("git config --global safe.directory $PWD")
    assert_same_inside(clone)


def test_a_workspace_that_is_part_of_a_repository(clone):
    done = clone.sh("git log", "--workspace", ".", cwd=clone.workspace / "dir")
    assert done.returncode != 0 and suggested(done) == ["--workspace", str(clone.workspace)]
    clone.out("git log", *suggested(done), cwd=clone.workspace / "dir")


def test_a_partial_clone_that_lacks_an_object(scene):
    scene.host_sh("git clone -q --filter=blob:none file://$SRC .")
    assert "once outside the sandbox" in scene.sh("git log -p").stderr
    expected = scene.host_sh("git log -p")
    assert scene.out("git log -p") == expected


def test_lfs(clone):
    require(shutil.which("git-lfs", path=SYSTEM_PATH), "git-lfs")
    clone.host_sh("git lfs install; git lfs track '*.bin'; echo large > a.bin; git add -A; git commit -qm lfs; touch -d tomorrow a.bin")
    assert_same_inside(clone, script=f"git cat-file --filters HEAD:a.bin && {READ} && git lfs ls-files")


@pytest.mark.parametrize("setting, store", [("lfs.storage $OUT/store", "outside/store"), ("--global lfs.storage $HOME/store", "home/store"), ("lfs.storage big", "project/.git/big")])
def test_lfs_with_a_store_of_its_own(clone, setting, store):
    require(shutil.which("git-lfs", path=SYSTEM_PATH), "git-lfs")
    store = clone.top / store
    clone.host_sh(f"git remote remove origin; git config {setting}; git lfs install; git lfs track '*.bin'; echo large > a.bin; git add -A; git commit -qm lfs; touch -d tomorrow a.bin")
    assert_same_inside(clone, script="git status --short && git diff && git lfs ls-files -n")
    show = "git cat-file --filters HEAD:a.bin"
    done = clone.sh(show)
    assert done.returncode != 0 and suggested(done) == ["--read", str(store)]
    assert clone.out(show, *suggested(done)) == "large\n"
    add = "echo new > b.bin && git add b.bin && git commit -qm new"
    done = clone.sh(add, "--git", "write")
    assert done.returncode != 0 and suggested(done) == ["--write", str(store).removesuffix("/big")]
    clone.out(add, "--git", "write", *suggested(done))
    assert clone.host_sh("rm b.bin; git cat-file --filters HEAD:b.bin") == "new\n"


@pytest.mark.parametrize("script", ["git commit -qam third", "git add -A", "git tag v1", "git switch -qc a/b", "git commit -qam third 2>/dev/null || true"])
def test_a_refused_write_names_git_write(clone, script):
    clone.write("dir/file", "edit\n")
    done = clone.sh(script)
    assert suggested(done) == ["--git", "write"]
    done = clone.sh(script, *suggested(done))
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("script", ["git status; false", "git show absent", "git init -q /tmp/r; cd /tmp/r; touch .git/index.lock; git add .", "mkfifo $GIT_TRACE2; false", "ln -s /dev/zero $GIT_TRACE2; false"])
def test_other_failures_get_no_hint(clone, script):
    done = clone.sh(script)
    assert done.outcome["kind"] == "exited" and done.returncode != 0 and "cordon:" not in done.stderr


@pytest.mark.parametrize("options, hint", [([], "that setting was not saved"), (["--git", "write"], "such changes do not come back")])
def test_push_says_that_the_upstream_was_not_saved(clone, options, hint):
    clone.host_sh("git init -q --bare $OUT/up; git remote add up $OUT/up")
    options = [*options, "--write", clone.outside / "up"]
    assert hint not in clone.sh("git push -q up main", *options).stderr
    done = clone.sh("git push -qu up main", *options)
    assert done.returncode == 0 and hint in done.stderr
    assert clone.host_sh("git config branch.main.remote") == "origin\n"
