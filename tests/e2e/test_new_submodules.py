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


@pytest.mark.parametrize("version", [2, 4])
def test_a_split_index_does_not_hide_one(box, version):
    for number in range(300):
        box.write(f"a/{number}")
    box.write("deps/lib")
    box.git_init()
    split = f"git update-index --index-version {version} && git update-index --split-index && touch a/1* && git add a"
    plant = f"{split} && rm deps/lib && {PLANT.replace('git add deps/lib', 'git update-index --cacheinfo 160000,$(git -C deps/lib rev-parse HEAD),deps/lib')}"
    box.out(plant, "--git", "write")
    assert not host_git_obeys(box)
    box.host_sh("mv deps/lib/.git.made-in-sandbox deps/lib/.git")
    assert box.fails("echo >> deps/lib/.git/config") and host_git_obeys(box)


@pytest.mark.parametrize("version", [2, 4])
@pytest.mark.parametrize("extension", [None, b"EOIE", b"IEOT"])
def test_an_index_that_sends_the_threads_of_git_elsewhere_is_set_aside(box, version, extension):
    for number in range(300):
        box.write(f"a/{number}")
    box.git_init()
    box.host_sh(f"git -c index.threads=4 update-index --index-version {version} --force-write-index")
    index = bytearray((box.workspace / ".git/index").read_bytes())
    assert b"IEOT" in index
    if extension:
        index[index.rindex(extension) + (11 if extension == b"EOIE" else 23)] ^= 8
    box.write("crafted", bytes(index))
    box.out("cp crafted .git/index", "--git", "write")
    assert (box.workspace / ".git/index.made-in-sandbox").exists() == bool(extension)


def test_a_grant_of_the_git_folder_counts_as_writing_it(box):
    box.git_init()
    assert "made-in-sandbox" in box.sh(PLANT, "--write", ".git").stderr
    assert not host_git_obeys(box)


def test_a_path_too_long_to_guard(box):
    box.git_init()
    name = "git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),"
    box.out(name + "d/" * 1000 + "d", "--git", "write")
    assert (box.workspace / ".git/index").exists()
    box.out(name + "e/" * 2030 + "e", "--git", "write")
    box.host_sh("test ! -e .git/index; mv .git/index.made-in-sandbox .git/index")
    assert "too long" in box.sh("true").outcome["reason"]


def test_no_name_stops_the_others_from_being_set_aside(box):
    box.git_init()
    long = "a" * 250
    box.host_sh(f"for path in {long} deps/lib; do git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),$path; done")
    for _ in range(2):
        box.out(f"ln -s . {long}; " + PLANT.replace(" && git add deps/lib", ""))
        assert not host_git_obeys(box)
    assert len(list(box.workspace.glob("deps/lib/.git.made-in-sandbox*"))) == 2


def test_a_submodules_separate_git_folder_is_guarded(box):
    box.git_init()
    box.host_sh(f"mkdir deps; git init -q --separate-git-dir deps/store deps/lib; (cd deps/lib; {COMMIT}); git add deps/lib")
    assert box.fails("git -C deps/lib config a.b c")
    box.out("git -C deps/lib status; touch deps/lib/new")


@WRITERS
def test_a_grant_of_a_submodules_folder_lifts_its_guard(box, options):
    box.git_init()
    box.host_sh("mkdir -p deps/lib; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),deps/lib")
    box.out(PLANT, *options, "--write", "deps/lib")
    assert host_git_obeys(box)


def test_one_that_an_earlier_run_made_is_set_aside_when_it_is_added(box):
    box.git_init()
    box.out(PLANT.replace("deps/lib", "lib").replace(" && cd ../.. && git add lib", ""))
    box.out("git add lib", "--git", "write")
    assert not host_git_obeys(box)
    box.host_sh("mv lib/.git.made-in-sandbox lib/.git")
    assert host_git_obeys(box)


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


def test_a_pointer_to_an_ordinary_folder_only_keeps_it_from_becoming_git_data(box):
    box.git_init()
    box.write("one/.git", "gitdir: ../src\n")
    box.write("two/.git", "gitdir: ../out\n")
    box.write("src/code")
    box.out("touch src/new src/HEAD; mkdir out; touch out/built")
    left = {str(path.relative_to(box.workspace)) for folder in ("src", "out") for path in (box.workspace / folder).iterdir()}
    assert left == {"src/code", "src/new", "src/HEAD.made-in-sandbox", "out/built"}
