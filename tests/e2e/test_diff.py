"""`cordon diff` and `cordon apply` for a reviewer: counts, paths, and files that git ignores."""

import pytest
from verifying import clone, keep, snapshot, write_all

once = pytest.mark.user_only
FILES = {".gitignore": "node_modules/\n*.o\nout/*\n!out/keep\n", "src/a.c": "one\ntwo\n", "src/b.c": "b\n", "out/keep": ""}
INSTALL = "mkdir -p node_modules/m; for n in 1 2 3; do echo $n >node_modules/m/$n.js; done"


def run(box, *arguments, **options):
    done = box.cordon(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done


def shown(box, *arguments, **options):
    lines = run(box, "diff", *arguments, **options).stdout.splitlines()
    return [line.split(" b/")[1] for line in lines if line.startswith("diff --git")]


@pytest.fixture
def repo(box):
    write_all(box, FILES)
    box.git_init()
    return box


def test_ignored_files_are_summed_up_and_still_applied(repo):
    repo.write("src/old.o", "old")
    script = f"echo three >>src/a.c; {INSTALL}; echo new >src/old.o"
    expected = clone(repo, "expected")
    repo.host_sh(script, cwd=expected)
    changes = keep(repo, script)
    summary = "4 files that git ignores (3 new, 1 changed, 0 deleted): 'src/old.o', 'node_modules' (3)"
    assert run(repo, "diff", changes).stderr == f"cordon: not shown: {summary}; --ignored shows them\n"
    assert shown(repo, changes) == shown(repo, changes, "src") == shown(repo, changes, ".") == ["src/a.c"]
    assert len(shown(repo, "--ignored", changes)) == 5 and len(shown(repo, changes, "node_modules")) == 3
    assert shown(repo, changes, "node_modules/m/2.js", "src/old.o") == ["node_modules/m/2.js", "src/old.o"]
    assert summary in run(repo, "apply", changes).stderr
    files = lambda top: {path: state for path, state in snapshot(top).items() if not path.startswith(".git/")}  # noqa: E731
    assert files(repo.workspace) == files(expected)


def test_a_command_cannot_have_its_change_ignored(repo):
    write_all(repo, {"node_modules/tracked.js": "", "inner/tracked.o": "", "inner/.gitignore": "*.tmp\n"})
    repo.git_init(repo.workspace / "inner")
    repo.host_sh("git add -f node_modules; git commit -qm more")
    script = f"""echo new.c >>.gitignore; echo '*' >src/.gitignore; git rm -q --cached node_modules/tracked.js; {INSTALL}
    for f in new.c src/new.c src/a.c out/keep out/junk node_modules/tracked.js inner/tracked.o inner/a.tmp; do echo x >>$f; done"""
    wanted = ".gitignore inner/tracked.o new.c node_modules/tracked.js out/keep src/.gitignore src/a.c src/new.c".split()
    changes = keep(repo, script)
    assert shown(repo, changes) == wanted
    run(repo, "apply", changes)
    assert shown(repo, changes) == wanted


@once
def test_changes_with_no_list_of_ignored_files_are_shown_whole(repo):
    changes = keep(repo, INSTALL)
    (changes / "ignored").unlink()
    assert len(shown(repo, changes)) == 3 and run(repo, "apply", changes).stderr == ""


@once
def test_stat_counts_lines(repo):
    script = rf"printf 'one\n2\n3\n' >src/a.c; mv src/b.c src/c.c; printf '\0' >bin; echo >'a	b'; yes + | head -300000 >long; {INSTALL}"
    done = run(repo, "diff", keep(repo, script), "--stat")
    assert [" ".join(line.split()) for line in done.stdout.splitlines()] == [
        r"a\x09b | 1 +",
        "bin | Bin",
        "src/a.c | 3 +-",
        "src/b.c => src/c.c | 0",
        "long | 300000 " + "+" * 30,
        "5 files changed, 300003 insertions(+), 1 deletion(-)",
    ]
    assert "3 files that git ignores" in done.stderr


@once
def test_what_a_patch_cannot_show_is_named(repo):
    told = run(repo, "diff", keep(repo, "mkdir -p new/empty; chmod 666 src/a.c; chmod +x src/b.c; chmod 700 out")).stderr
    assert told == "cordon: not shown in a patch: the empty folder 'new/empty' is made, 'out' gets mode 700, 'src/a.c' gets mode 666\n"


@once
def test_paths_start_at_the_current_folder(repo):
    changes = keep(repo, "echo x | tee -a src/a.c src/b.c src/a.cc")
    assert shown(repo, changes, "a.c", cwd=repo.workspace / "src") == ["src/a.c"]
    assert shown(repo, changes, "--", "./src/a.c", repo.workspace / "src/b.c", cwd=repo.outside) == ["src/a.c", "src/b.c"]
    before = snapshot(repo.workspace)
    for command in "diff", "apply":
        for path, told in ("src/a", "nothing has changed at 'src/a'"), ("../x", "not in the workspace"), ("", "not in the workspace"):
            done = repo.cordon(command, changes, "src/b.c", path)
            assert done.returncode == 125 and told in done.stderr and not done.stdout
    assert snapshot(repo.workspace) == before


def test_some_paths_now_and_the_rest_later(repo):
    script = "echo x >>src/a.c; rm -r src/b.c out; mkdir -p src/b.c/deep; touch src/b.c/deep/1 src/b.c/2; git add -A; git commit -qm work"
    changes = keep(repo, script)
    assert "brings back the commits" in run(repo, "apply", changes, "src/b.c/deep/1", "out/keep", "src/a.c").stderr
    assert repo.host_sh("find out src | sort; git log --format=%s").split() == "out src src/a.c src/b.c src/b.c/deep src/b.c/deep/1 first".split()
    repo.host_sh("echo mine >>src/a.c")
    run(repo, "apply", changes)
    assert repo.host_sh("git status --short; git log -1 --format=%s; tail -2 src/a.c") == " M src/a.c\nwork\nx\nmine\n"
    assert not (repo.workspace / "out").exists()


@once
def test_a_conflict_elsewhere_does_not_stop_a_path(repo):
    changes = keep(repo, "echo x | tee -a src/a.c src/b.c")
    repo.write("src/b.c", "mine")
    run(repo, "apply", changes, "src/a.c")
    assert "'src/b.c' has changed" in repo.cordon("apply", changes).stderr
    repo.host_sh("git checkout -q src")
    run(repo, "apply", changes)
    assert repo.host_sh("tail -qn1 src/*") == "x\nx\n"
