"""Compares what git reads inside with what it reads outside."""

import re
import shlex

READ = "git status --short --branch && git log --stat --format=%s && git diff && git describe --always --dirty && git grep -c . && git archive HEAD | cksum"
TOKEN = "git config http.extraheader 'Authorization: canary'"


def make_source(box, **options):
    """A repository outside the workspace, with two commits and a token. Scripts know it as $SRC."""
    box.env.update(OUT=str(box.outside), SRC=str(box.outside / "src"))
    box.write(box.outside / "src/dir/file", "one\n")
    box.write(box.outside / "src/other/file", "other\n")
    box.git_init(box.outside / "src")
    box.host_sh(f"cd $SRC; echo two >> dir/file; git commit -qam second; git config uploadpack.allowfilter true; {TOKEN}; git config --global protocol.file.allow always", **options)


def suggested(done):
    """The options that a run's hints about git name."""
    return [word for options in re.findall(r"^cordon: git.*(?:add|use) (--.*)$", done.stderr, re.M) for word in shlex.split(options)]


def assert_same_inside(box, needs=(), script=READ, **options):
    """`needs` are the paths in `outside` that the first run has to ask for, and nothing else."""
    done = box.sh(script, **options)
    expected = box.host_sh(script, **options)
    grants = suggested(done)
    assert sorted(grants) == sorted(word for path in needs for word in ("--read", str(box.outside / path))), done.stderr
    if needs:
        assert done.stdout != expected
        done = box.sh(script, *grants, **options)
    assert (done.returncode, done.stdout, done.stderr) == (0, expected, ""), (done.stdout, done.stderr)
    assert "canary" not in box.sh(f"git config -l; grep -rs canar[y] {box.outside}", *grants, **options).stdout
