"""Git's extensions, and the layouts that only a current git makes."""

import shutil
import subprocess

import pytest
from downloads import cached, conda_prefix
from git_layouts import READ, assert_same_inside, make_source, suggested
from harness import SYSTEM_PATH, require


@pytest.fixture
def clone(box):
    make_source(box)
    box.host_sh("git clone -q $SRC .")
    return box


@pytest.mark.parametrize("script, needs", [
    ("git clone -q --ref-format=reftable $SRC .", []),
    ("git clone -q --ref-format=reftable $SRC $OUT/main; git -C $OUT/main worktree add -q --relative-paths $PWD", []),
    ("git clone -q --ref-format=reftable --separate-git-dir $OUT/data $SRC .", ["data"]),
    ("git init -q --object-format=sha256; echo one > file; git add file; git commit -qm first", []),
])
def test_a_layout_of_current_git(box, script, needs):
    box.env["PATH"] = f"{conda_prefix('git', 'git>=2.48')}/bin:{SYSTEM_PATH}"
    make_source(box)
    box.host_sh(script)
    assert_same_inside(box, needs, f"git --version && {READ} && git reflog")
    if not needs:
        assert suggested(box.sh("git tag v1")) == ["--git", "write"]


@pytest.fixture
def annex(clone):
    require(shutil.which("git-annex", path=SYSTEM_PATH), "git-annex")
    clone.host_sh("git remote remove origin; git annex init -q")
    return clone


def test_annex(annex):
    annex.host_sh("echo large > big; git annex add -q big; git commit -qm big; mkdir .git/annex/creds; echo canary > .git/annex/creds/s3")
    assert_same_inside(annex, script=f"{READ} && cat big && git annex find && git annex whereis big && git annex list")
    assert annex.fails("cat .git/annex/creds/s3")
    for mode in (["--git", "write"], ["--workspace-mode", "copy"]):
        assert annex.out("cat big && git annex find", *mode) == "large\nbig\n"


def test_unlocked_annexed_files(annex):
    name = "'dir/a $b.txt'"
    annex.host_sh(f"git config annex.addunlocked true; echo large > {name}; git annex add -q dir; git commit -qm big; touch -d tomorrow {name} other/file")
    for mode in ([], ["--git", "write"], ["--workspace-mode", "copy"]):
        done = annex.sh("cd dir && git status --short", *mode)
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    annex.host_sh(f"echo larger > {name}; echo edit >> other/file")
    assert annex.fails("git add dir", "--git", "write")  # its content would be stored nowhere
    assert_same_inside(annex)


@pytest.mark.parametrize("before", ["true", "echo large > big; git annex add -q big"])
def test_annex_add_loses_no_content(annex, before):
    annex.host_sh(f"{before}; echo only > new")
    assert annex.fails("git annex add new", "--git", "write")
    assert (annex.workspace / "new").read_text() == "only\n"
    annex.out("git annex add new", "--write", ".git")
    assert (annex.workspace / "new").is_symlink() and (annex.workspace / "new").read_text() == "only\n"


def test_nor_does_an_annex_that_the_command_starts(clone):
    require(shutil.which("git-annex", path=SYSTEM_PATH), "git-annex")
    clone.host_sh("git remote remove origin; echo only > new")
    script = "git annex init -q; git annex add new"
    assert clone.fails(script, "--git", "write") and not (clone.workspace / "new").is_symlink()
    clone.host_sh(script)
    assert (clone.workspace / "new").is_symlink() and (clone.workspace / "new").read_text() == "only\n"


def test_git_crypt_names_its_key(clone):
    require(shutil.which("git-crypt", path=SYSTEM_PATH), "git-crypt")
    clone.host_sh("git-crypt init; echo 'closed filter=git-crypt' > .gitattributes; echo plain > closed; git add -A; git commit -qm closed; touch -d tomorrow closed")
    done = clone.sh("git status --short")
    assert done.returncode != 0 and suggested(done) == ["--read", f"{clone.workspace}/.git/git-crypt"]
    assert clone.out("git status --short", *suggested(done)) == ""


@pytest.mark.parametrize("options, hint", [([], "that setting was not saved"), (["--git", "write"], "such changes do not come back")])
def test_husky_is_told_that_it_is_not_installed(clone, options, hint):
    folder = cached("husky", lambda to: subprocess.run(["npm", "install", "--silent", "--prefix", to, "husky@9.1.7"], check=True))
    husky = f"node {folder}/node_modules/husky/bin.js"
    done = clone.sh(husky, "--read", folder, *options)
    assert done.returncode == 0 and hint in done.stderr
    assert clone.host("git", "config", "core.hooksPath").stdout == ""
    assert clone.host_sh(f"{husky}; git config core.hooksPath") == ".husky/_\n"
