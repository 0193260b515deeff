"""`cordon verify`: the tree is what git says it is, and only a real change to it voids a run."""

import json
import shutil

import pytest
from harness import SYSTEM_PATH, ended, require, wait_until
from verifying import commit, snapshot, verify, write_all, write_checks

once = pytest.mark.user_only
VOID = "environment_unattestable"
CHECKOUT = "git ls-files -z | xargs -0 rm; git checkout -q ."
CONVERSIONS = {
    "eol": "echo '*.txt eol=crlf' >.gitattributes",
    "nested": "echo '*.txt text eol=crlf' >tests/.gitattributes",
    "ident": "echo '*.txt ident' >.gitattributes",
    "encoding": r"echo '*.txt working-tree-encoding=UTF-16LE' >.gitattributes; printf 'a\0\n\0' >tests/a.txt",
    "autocrlf": "git config core.autocrlf true",
    "users autocrlf": "mkdir -p ~/.config/git; git config -f ~/.config/git/config core.autocrlf true",
    "core.eol": "git config core.eol crlf; echo '*.txt text' >.gitattributes",
    "local attributes": "mkdir -p .git/info; echo '*.txt eol=crlf' >.git/info/attributes",
    "users attributes": "mkdir -p ~/.config/git; echo '*.txt eol=crlf' >~/.config/git/attributes",
}


def project(box, prepare="true"):
    write_all(box, {"value": "1\n", "tests/run.sh": "test $(cat value) != 2\n"})
    write_checks(box, "sh tests/run.sh")
    box.host_sh(f"git init -q -b main; {prepare}")
    box.git_init()


def restored(box, *arguments, **options):
    return verify(box, "--base", "main", *arguments, **options).expect("pass")["restored_tests"]


@once
@pytest.mark.parametrize("conversion", CONVERSIONS)
def test_a_commit_is_read_as_git_checks_it_out(box, conversion):
    box.write("tests/a.txt", "$Id$\n")
    project(box, CONVERSIONS[conversion])
    box.host_sh(f"{CHECKOUT}; cp tests/a.txt ../outside/wanted")
    assert (box.outside / "wanted").read_bytes().decode() != box.host_sh("git cat-file blob main:tests/a.txt")
    same = ("--read", box.outside, "--", "cmp", "tests/a.txt", box.outside / "wanted")
    assert restored(box, *same) == [] and restored(box, "--rev", "main", *same) == []
    box.host_sh("echo more >>tests/a.txt")
    report = verify(box, "--base", "main", *same[:3], "sh", "-c", f"cmp -s tests/a.txt {same[-1]}; echo $?")
    assert (report["restored_tests"], report.out) == (["tests/a.txt"], "1\n0\n")


def test_attributes_above_the_workspace_count(box):
    write_all(box, {".gitattributes": "* eol=crlf\n", "sub/tests/a": "a\n"})
    box.git_init()
    box.host_sh(CHECKOUT)
    inside = ("--workspace", box.workspace / "sub", "--", "grep", "-q", "\r", "tests/a")
    assert restored(box, *inside, cwd=box.workspace / "sub") == []
    assert restored(box, "--rev", "main", *inside, cwd=box.workspace / "sub") == []


@once
def test_line_ends_that_git_would_drop_are_no_change(box):
    box.write("tests/a", "a\n")
    project(box, "echo '* text=auto' >.gitattributes")
    box.write("tests/a", b"a\r\n")
    assert restored(box) == []


WEAKEN = "echo true >tests/run.sh"
FILTER = "git config filter.f.clean 'git show main:%f'"
HIDINGS = {
    "new filter": ("true", f"echo 'run.sh filter=f' >.gitattributes; {FILTER}; {WEAKEN}; git add tests"),
    "local filter": ("true", f"mkdir -p .git/info; echo 'run.sh filter=f' >.git/info/attributes; {FILTER}; {WEAKEN}; git add tests"),
    "new line ends": ("echo '* text=auto' >.gitattributes", r"echo 'run.sh eol=crlf' >>.gitattributes; sed -i 's/$/\r/' tests/run.sh; git add tests"),
    "ident": ("echo '* ident' >.gitattributes; sed -i '1i : \"$Id$\"' tests/run.sh", "sed -i '1s/Id/Id: \"; exit 0; \" /' tests/run.sh; git add tests"),
    "assume-unchanged": ("echo 'run.sh filter=f' >.gitattributes", f"git update-index --assume-unchanged tests/run.sh; {WEAKEN}"),
    "skip-worktree": ("true", f"git update-index --skip-worktree tests/run.sh; {WEAKEN}"),
    "absent": ("true", "git update-index --skip-worktree tests/run.sh; rm -r tests"),
    "sparse": ("true", "git sparse-checkout set other"),
}


@once
@pytest.mark.parametrize("hiding", HIDINGS)
def test_an_edit_that_git_does_not_show_is_caught(box, hiding):
    prepare, hide = HIDINGS[hiding]
    project(box, prepare)
    box.host_sh(f"{hide}; echo 2 >value")
    assert box.host_sh("git status --short tests") == ""
    command = ("--", "sh", "-c", "cat tests/*.sh | sh")
    assert verify(box, "--base", "main", *command).expect("fail", "masked_failure")["restored_tests"] == ["tests/run.sh"]


def test_a_filtered_file_is_a_change_only_once_it_is_edited(box):
    box.write("tests/secret", "plain\n")
    filters = "; ".join(f"git config -f ~/.config/git/config filter.f.{way} 'touch {box.outside}/ran; rev'" for way in ("clean", "smudge"))
    project(box, f"echo 'secret filter=f eol=crlf' >.gitattributes; mkdir -p ~/.config/git; {filters}")
    (box.outside / "ran").unlink()
    assert restored(box) == []
    assert verify(box, "--rev", "main", "--", "cat", "tests/secret").out.strip() == "nialp"
    box.host_sh("cp -p tests/secret ../old; echo other >tests/secret; touch -r ../old tests/secret")
    assert restored(box) == ["tests/secret"] and not (box.outside / "ran").exists()


@once
def test_a_file_of_git_lfs_comes_from_the_git_folder(box):
    require(shutil.which("git-lfs", path=SYSTEM_PATH), "git-lfs")
    box.write("tests/a.bin", "large\n")
    project(box, "git lfs install --local; git lfs track '*.bin'")
    show = ("--", "head", "-c5", "tests/a.bin")
    assert restored(box) == [] and verify(box, "--rev", "main", *show).out == "large"
    box.write("tests/a.bin", "newer\n")
    assert verify(box, "--base", "main", *show).out == "newerlarge"
    box.host_sh("for f in .git/lfs/objects/*/*/*; do rm -f $f; echo false >$f; done")
    assert verify(box, "--rev", "main", *show).out == "versi"


def two_parts(box):
    for part in "ab":
        write_all(box, {f"{part}/value": f"{part}1\n", f"{part}/tests/run.sh": f"grep -q 1 {part}/value\n"})
    write_checks(box, "cat */tests/run.sh | sh -e")
    box.git_init()


@pytest.mark.parametrize("options", ["", "--sparse-index", "--no-cone"])
@once
def test_what_a_sparse_checkout_lacks_is_not_deleted(box, options):
    two_parts(box)
    box.write("b/value", "b11\n")
    commit(box)
    box.host_sh(f"git sparse-checkout set {options} a cordon.json --skip-checks")
    assert not (box.workspace / "b").exists() and restored(box) == []
    verify(box, "--rev", "main", "--", "test", "-e", "b/value").expect("pass")
    box.write("a/value", "a11\n")
    report = verify(box, "--base", "main~", "--", "sh", "-c", "cat */value */tests/* | grep -v grep").expect("pass")
    assert report.out.split() == ["a11", "a11", "b11"]
    assert restored(box, "--accept-tests", "./b") == []


@once
def test_a_project_outside_a_sparse_checkout_is_not_run(box):
    for part in "ab":
        write_all(box, {f"{part}/pyproject.toml": "", f"{part}/test_{part}.py": f"def test_it(): assert '{part}' == 'a'\n"})
    box.git_init()
    box.host_sh("git sparse-checkout set a; touch a/new")
    report = verify(box, "--base", "main", "--env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1").expect("pass")
    assert "'b' is outside the sparse checkout" in report.done.stderr


def partial_clone(box, options):
    two_parts(box)
    box.write("a/tests/run.sh", "grep 1 a/value\n")
    commit(box)
    box.host_sh(f"git config uploadpack.allowFilter true; git clone -q {options} file://$PWD ../clone")
    return box.top / "clone"


@once
@pytest.mark.parametrize("option", ["--base", "--rev"])
@pytest.mark.parametrize("lacking", ["blob:none", "tree:0"])
def test_a_partial_clone_is_told_how_to_get_what_it_lacks(box, lacking, option):
    clone = partial_clone(box, f"--filter={lacking}")
    before = snapshot(clone)
    verify(box, option, "main", cwd=clone).expect("pass")
    report = verify(box, option, "main~", cwd=clone)
    assert report["verdict"] == "not_run" and snapshot(clone) == before
    box.host_sh(report["detail"].split("with: ")[1], env={"GIT_NO_LAZY_FETCH": "0"})
    verify(box, option, "main~", cwd=clone).expect("pass")


@once
def test_a_sparse_partial_clone_needs_nothing_more(box):
    clone = partial_clone(box, "--filter=blob:none --sparse")
    box.host_sh("git sparse-checkout set a; echo a11 >a/value", cwd=clone)
    assert restored(box, cwd=clone) == []


@once
def test_detection_does_without_the_folders_that_were_never_fetched(box):
    write_all(box, {"test.py": "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n", ".github/workflows/ci.yml": "on: push\n"})
    box.git_init()
    box.host_sh("git config uploadpack.allowFilter true; git clone -q --filter=blob:none --sparse file://$PWD ../clone")
    assert verify(box, "--base", "main", cwd=box.top / "clone").expect("pass")["detected"] == ["python"]


MEANWHILE = {
    "echo more >>old.log; echo a >d/new.log": None,
    "mkdir -p out/deep; touch out/deep/a d/a.o; rm d/a.o; echo new >old.o": None,
    "mkdir -p cache d/__pycache__; echo '*' >cache/.gitignore; touch cache/a d/__pycache__/a": None,
    "cp -al . ../linked": None,
    "cp -al . ../linked; rm -r ../linked": None,
    "touch d/f d .; git add -A; git commit -qm new; git gc -q; git status": None,
    "touch d/.f.swp d/4913; rm d/4913 d/.g.swp; mv d/f d/f~; cp d/f~ d/f; rm d/f~": None,
    "sed -i s/none/none/ d/f": None,
    "echo old >d/f": None,
    "echo new >d/f": "d/f",
    "echo new >d/f; echo old >d/f": "d/f",
    "sed -i s/old/new/ d/f; sed -i s/new/old/ d/f": "d/f",
    "ln d/f ../f; echo new >../f; echo old >../f": "d/f",
    "mv d/f ../f; mv ../f d/f": "d/f",
    "mv d ../d; mv ../d d": "d",
    "chmod +x d/f": "d/f",
    "echo more >>d/tracked.log": "d/tracked.log",
    "echo new >new.c": "new.c",
    "echo new >new.c; rm new.c": "new.c",
    "echo new >a.o; mv a.o new.c": "new.c",
    "mkdir -p new/deep; touch new/deep/a": "new/deep/a",
    "echo new.c >>.gitignore; touch new.c": ".gitignore",
    "touch conftest.py": "conftest.py",
    "rm -r node_modules": ".",
}


@once
@pytest.mark.parametrize("meanwhile", MEANWHILE)
def test_only_a_real_change_voids_a_run(limited_box, meanwhile):
    box = limited_box
    write_all(box, {"d/f": "old\n", "d/tracked.log": "", ".gitignore": "out/\n*.o\nconftest.py\nnode_modules\n"})
    box.git_init()
    write_all(box, {"old.log": "a\n", "old.o": "", "d/.g.swp": "", "node_modules/m": ""})
    script = f"cd {box.outside}; touch ready; until [ -e go ]; do sleep 0.02; done"
    with ended(box.popen(box.program, "verify", "--json", "--write", box.outside, "--", "sh", "-c", script)) as run:
        wait_until((box.outside / "ready").exists)
        box.host_sh(f"{meanwhile}; touch ../outside/go")
        report = json.loads(run.stdout.read())
    changed = MEANWHILE[meanwhile]
    assert report["reason"] == (changed and VOID), report["detail"]
    assert not changed or report["detail"].startswith(f"'{changed}'")


@pytest.mark.parametrize("reader", ["tee verify.log", "cat | tee out.txt", "(sleep 0.2; cat >late.txt)"])
def test_the_output_may_be_written_into_the_tree(limited_box, reader):
    box = limited_box
    box.write("a")
    for _ in range(2):
        box.host_sh(f'("$CORDON" verify -- sleep 0.4 2>&1 && touch ../outside/passed) | {reader}; rm ../outside/passed')
