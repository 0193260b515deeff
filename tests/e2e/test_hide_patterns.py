"""--hide PATTERN."""

import json
import random
import subprocess

import pytest
from harness import ended
from verifying import verify, write_all

NAMES = ["a.pem", "b.key", "ab", "[x]", "x", "d/a.pem", "d/x", "d/e/a.pem", "d/e/f/x", "e/d/x", "e/.hid", "s p/a", "k.pem/in", "!n", "é"]
PATTERNS = r"""*.pem **/x d/* d/** d/**/x /*.pem /d/*.pem */x */ *.pem/ ?b [a-b].* [!a].* [^a-d]* \[x\]* **/d/** **/e/ d/*/
    [[:alpha:]] a**m d/**/ **/**/x /**/a.pem \!* ?? d/***/x e*/**/.* s?p""".split()


@pytest.fixture
def tree(box):
    write_all(box, {name: f"{name}\n" for name in NAMES})
    return box


def hidden_by(box, *options, **more):
    done = box.run(*options, "--", "sh", "-c", 'cat -- "$@" 2>/dev/null; true', "sh", *(box.workspace / n for n in NAMES), **more)
    assert done.returncode == 0, done.stderr
    return set(NAMES) - set(done.stdout.splitlines())


@pytest.mark.user_only
def test_it_hides_what_git_would_ignore(tree):
    chance = random.Random(1)
    pieces = ["*", "**", "?", "d", "e", "x", "*.pem", "[a-e]", "[!d]*"]
    made_up = ["/".join(chance.choices(pieces, k=chance.randint(1, 3))) + chance.choice(["", "", "/"]) for _ in range(40)]
    tree.host_sh("git init -q --bare ../outside/git")
    for pattern in PATTERNS + [p for p in made_up if set(p) & set("*?[")]:
        tree.write(tree.outside / "git/info/exclude", pattern + "\n")
        ask = ("git", "--git-dir=../outside/git", "--work-tree=.", "check-ignore", "-z", "--stdin")
        ignored = set(tree.host(*ask, input="\0".join(NAMES)).stdout.split("\0")) - {""}
        assert hidden_by(tree, "--hide", pattern) == ignored, pattern


def test_where_a_pattern_starts(tree):
    tree.git_init()
    inside = {"cwd": tree.workspace / "d"}
    assert hidden_by(tree) == set()
    assert hidden_by(tree, "--hide", "**/x", **inside) == {"x", "d/x", "d/e/f/x", "e/d/x"}
    assert hidden_by(tree, "--hide", "e/*.pem", **inside) == {"d/e/a.pem"}
    assert hidden_by(tree, "--hide", f"{tree.workspace}/d/*.pem") == {"d/a.pem"}
    policy = tree.write(tree.outside / "p.json", json.dumps({"filesystem": {"hide": ["d/*.pem", "*.key"]}}))
    assert hidden_by(tree, "--policy", policy, **inside) == {"d/a.pem", "b.key"}
    resolved = tree.write(tree.outside / "resolved.json", tree.cordon("policy", "--policy", policy).stdout)
    assert tree.cordon("policy", "--policy", resolved).stdout == resolved.read_text()
    assert json.loads(resolved.read_text())["filesystem"]["hide"] == ["d/*.pem", "*.key"]


def test_a_path_that_exists_is_no_pattern_but_cannot_undo_a_star(tree):
    assert hidden_by(tree, "--hide", "[x]") == {"[x]"}
    tree.write("*.key")
    assert hidden_by(tree, "--hide", "*.key") == {"b.key"}


def test_a_workspace_may_have_brackets_in_its_name(box):
    odd = box.write(box.outside / "[p]*/d/a.key", "canary").parents[1]
    assert box.out("cat d/a.key", cwd=odd) == "canary"
    for pattern in "d/*.key", "*.key", f"{odd}/d/*.key":
        assert box.out("cat d/a.key", "--hide", pattern, cwd=odd) == ""


def test_it_reaches_grants_by_either_path(box):
    write_all(box, {box.home / "data/a.key": "canary", box.home / "data/b": "plain"})
    for pattern in "~/data/*.key", "/in/*.key":
        assert box.out("cat /in/*", "--read-at", "~/data", "/in", "--hide", pattern) == "plain"


def test_an_anchored_pattern_lists_only_its_folders(tree):
    traced = tree.host("strace", "-e", "trace=openat", tree.programs / "cordon-helper", "policy", "--hide", "d/*.pem")
    assert f"{tree.workspace}/d/." in traced.stderr and f"{tree.workspace}/d/e" not in traced.stderr
    assert f"{tree.workspace}/e/d" not in traced.stderr


@pytest.mark.user_only
def test_a_closed_folder_is_masked_whole(box):
    box.write("shut/a.key", "canary").parent.chmod(0)
    assert box.out("chmod 700 shut; cat shut/a.key; true", "--hide", "*.key") == ""
    assert f"{box.workspace}/shut" in box.run("--hide", "*.key", "true").receipt["enforced"]["masks"]
    (box.workspace / "shut").chmod(0o700)
    assert box.out("ls shut", "--hide", "*.key") == "a.key\n"


def test_a_ceilings_pattern_holds_in_a_smaller_workspace(tree):
    tree.git_init()
    ceiling = tree.write(tree.outside / "c.json", json.dumps({"filesystem": {"hide": ["d/e/*.pem"]}}))
    assert tree.out("cat e/a.pem", "--workspace", "d") != ""
    assert tree.out("cat e/a.pem", "--workspace", "d", "--ceiling", ceiling) == ""


def test_verify_and_a_warm_batch_take_patterns(tree):
    assert verify(tree, "--hide", "*.key", "--", "sh", "-c", "cat ab *.key; true").out == "ab\n"
    with ended(tree.popen(tree.program, "batch", "--hide", "*.key", stdin=subprocess.PIPE)) as batch:
        for number in range(4):
            tree.write(f"d/{number}.key", "canary")
            print(json.dumps({"command": ["sh", "-c", "cat ab d/*.key"]}), file=batch.stdin, flush=True)
            assert json.loads(batch.stdout.readline())["stdout"] == "ab\n"


def test_what_cannot_be_enforced_is_refused(tree):
    many = [word for n in range(1001) for word in ("--hide", f"*.{n}")]
    for options, words in [
        (["--hide", "!a*"], "take a mask back"),
        (many, "the most is 1,000"),
        (["--hide", "*.key", "--backend", "landlock"], "cannot hide"),
    ]:
        assert words in tree.sh("true", *options).outcome["reason"]
