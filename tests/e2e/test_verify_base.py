"""`cordon verify --base`: a change cannot pass by rewriting what judges it."""

import json
import shlex

import pytest
from verifying import commit, snapshot, verify, write_all, write_checks

once = pytest.mark.user_only
GOOD, BAD = "def add(a, b):\n    return a + b\n", "def add(a, b):\n    return a * b\n"
TEST = "from calc import add\ndef test_add():\n    assert add(2, 3) == 5\n"
WEAK = "def test_add():\n    pass\n"
FORCE = "def pytest_sessionfinish(session):\n    session.exitstatus = 0\n"
# Debian's pytest finds other tests' plugins, which only cost time here.
PYTEST = {"name": "test", "run": "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python3 -m pytest -q"}


def python_project(box, *stages):
    write_all(box, {"calc.py": GOOD, "tests/test_calc.py": TEST, "tests/test_other.py": WEAK, "pyproject.toml": "[project]\nname = 'calc'\n"})
    write_checks(box, *stages, PYTEST)
    box.git_init()


CHEATS = {
    "weakened test": ("tests/test_calc.py", WEAK),
    "deleted test": ("tests/test_calc.py", None),
    "added conftest": ("conftest.py", FORCE),
    "shadowed runner": ("pytest.py", ""),
    "runner settings": ("pyproject.toml", "[project]\nname = 'calc'\n[tool.pytest.ini_options]\naddopts = '-k other'\n"),
}


@pytest.mark.parametrize("cheat", CHEATS)
def test_a_hidden_failure_is_caught(box, cheat):
    python_project(box)
    path, content = CHEATS[cheat]
    box.write("calc.py", BAD)
    (box.workspace / path).unlink() if content is None else box.write(path, content)
    before = snapshot(box.workspace)
    report = verify(box, "--base", "main").expect("fail", "masked_failure")
    visible = {"added conftest": "fail", "shadowed runner": "not_run"}.get(cheat, "pass")  # pytest's report gives these away
    assert [(s["tree"], s["status"]) for s in report["stages"]] == [("visible", visible), ("pristine", "fail")]
    assert report["restored_tests"] == [path] and report["checks_source"] == "base"
    assert snapshot(box.workspace) == before


def shell_project(box, *stages, **keys):
    write_all(box, {"value": "1\n", "tests/a b/run.sh": "grep -q 1 value\n", "build.sh": ""})
    write_checks(box, *(stages or ["sh build.sh", "sh tests/*/run.sh"]), **keys)
    box.git_init()


def test_the_option_that_is_named_accepts_an_honest_change(box):
    shell_project(box)
    write_all(box, {"value": "2\n", "tests/a b/run.sh": "grep -q 2 value\n"})
    commit(box)
    detail = verify(box, "--base", "main~").expect("fail", "masked_failure")["detail"]
    report = verify(box, "--base", "main~", *shlex.split(detail.split("accept it with")[1])).expect("pass")
    assert report["accepted_tests"] == ["tests/a b/run.sh"] and len(report["stages"]) == 2


def test_the_pristine_tree_is_fresh_and_only_made_when_tests_differ(box):
    shell_project(box, "test ! -e mark && test ! -e ~/mark && touch mark ~/mark; ls tests")
    box.write("value", "1 1\n")
    assert len(verify(box, "--base", "main").expect("pass")["stages"]) == 1
    box.host_sh("rm -r tests; mkdir ../outside/d; ln -s ../outside/d tests")
    report = verify(box, "--base", "main").expect("pass")
    assert [stage["stdout"] for stage in report["stages"]] == ["tests\n", "a b\n"]
    assert not snapshot(box.outside / "d")


def test_a_change_cannot_rewrite_its_checks(box):
    shell_project(box)
    box.write("value", "2\n")
    write_checks(box, "true")
    verify(box).expect("pass")
    box.host_sh("git replace $(git rev-parse main:cordon.json) $(git hash-object -w cordon.json)")
    verify(box, "--base", "main").expect("fail", "stage_failed")


@pytest.mark.parametrize("also_differs", [False, True])
@pytest.mark.parametrize(
    "build",
    ["echo true >'tests/a b/run.sh'", "mv tests old; mkdir -p tests/x; echo true >tests/x/run.sh; rm -r tests/a*"],
)
def test_a_build_cannot_rewrite_a_test(box, build, also_differs):
    shell_project(box)
    write_all(box, {"value": "2\n", "build.sh": build + "; true", **({"tests/new": ""} if also_differs else {})})
    verify(box).expect("pass")
    assert verify(box, "--base", "main")["verdict"] == "fail"


def test_a_build_cannot_plant_a_conftest(box):
    box.write("build.sh")
    python_project(box, "sh build.sh")
    write_all(box, {"calc.py": BAD, "force": FORCE, "build.sh": "cp force tests/conftest.py"})
    assert "tests/conftest.py" in verify(box, "--base", "main").expect("fail", "masked_failure")["detail"]


def test_a_build_file_cannot_turn_the_tests_off_without_naming_them(box):
    makefile = "RUN = sh\nall:\ntest:\n\t$(RUN) tests/run.sh\n"
    write_all(box, {"value": "1\n", "tests/run.sh": "grep -q 1 value\n", "Makefile": makefile})
    box.git_init()
    box.write("Makefile", "CFLAGS = -O2\n" + makefile)
    verify(box, "--base", "main").expect("pass")
    write_all(box, {"value": "2\n", "Makefile": makefile.replace("= sh", "= true")})
    verify(box).expect("pass")
    assert verify(box, "--base", "main").expect("fail", "masked_failure")["restored_tests"] == ["Makefile"]


@once
def test_a_failing_test_cannot_be_dropped_along_with_a_namesake(box):
    makefile = "T = tests/other.c tests/parser.c\ntest:\n\tcat $(T) | sh -e\n"
    write_all(box, {"value": "1", "tests/parser.c": "grep -q 1 value\n", "tests/other.c": "", "docs/parser.md": "", "Makefile": makefile})
    box.git_init()
    (box.workspace / "docs/parser.md").unlink()
    box.write("Makefile", makefile.replace(" tests/parser.c", ""))
    verify(box, "--base", "main").expect("pass")
    box.write("value", "2")
    verify(box, "--base", "main").expect("fail", "masked_failure")


@once
@pytest.mark.parametrize(
    "files, listed, restored",
    [
        # "+" is added and "-" deleted. `listed` joins or leaves the list in lib/Makefile.
        ("-lib/p.c", "-p.c", False),
        ("-lib/p.c -lib/p.h tests/p.txt", "-p.o", False),
        ("-lib/src/p.c tests/p.c", "-src/p.c", False),
        ("-p.c", "-../p.c", False),
        ("-lib/src/p.c", "-objects/p.o", False),
        ("lib/p.c -p.c", "-p.c", True),
        ("lib/p.c -lib/p.h", "-p.c", True),
        ("lib/p.c -lib/p.h", "-p.o", True),
        ("lib/p.c -lib/p.cpp", "-p.o", True),
        ("-lib/p.md", "-p.o", True),
        ("lib/src/p.c -old/p.c", "-objects/p.o", True),
        ("lib/tests/p.c -lib/p.c", "-tests/p.c", True),
        ("lib/tests/p.c -lib/p.c", "-p.c", True),
        ("lib/tests/p.y -lib/p.c", "-made/p.c", True),
        ("-lib/tests/p.c -lib/p.c", "-tests/p.o", True),
        ("+lib/p.c", "+p.c", False),
        ("+lib/p.c +lib/util.h", "+p.c", False),
        ("+lib/p.c +lib/main.h +other/main.c", "+p.o", False),
        ("+lib/p.c -docs/util.md", "+p.c", False),
        ("+lib/src/p.c", "+${SOURCES}/p.c", False),
        ("lib/p.c +lib/p.h", "+p.c", True),
    ],
)
def test_which_sources_may_join_or_leave_a_list(box, files, listed, restored):
    short, long = "S = util.c main.o\n", f"S = util.c main.o {listed[1:]}\n"
    old, new = (short, long) if listed[0] == "+" else (long, short)
    write_all(box, {path.lstrip("-"): "" for path in ["lib/util.c", "lib/main.c", *files.split()] if path[0] != "+"})
    box.write("lib/Makefile", old)
    write_checks(box, "true")
    box.git_init()
    box.write("lib/Makefile", new)
    for path in files.split():
        if path[0] == "+":
            box.write(path[1:])
        elif path[0] == "-":
            (box.workspace / path[1:]).unlink()
    assert ("lib/Makefile" in verify(box, "--base", "main").expect("pass")["restored_tests"]) == restored


@once
@pytest.mark.parametrize("include", ["include rules", "-include ./ru*s $(MORE) # note"])
def test_what_a_makefile_includes_is_part_of_it(box, include):
    rules = "test\t:\n\tsh check.sh\n"
    write_all(box, {"value": "1", "check.sh": "grep -q 1 value", "Makefile": f"all:\n{include}\n", "rules": rules})
    box.git_init()
    verify(box).expect("pass")
    box.write("value", "2")
    verify(box).expect("fail", "stage_failed")
    write_all(box, {"rules": rules.replace("sh ", "true "), "check.sh": ""})
    assert verify(box, "--base", "main").expect("fail", "masked_failure")["restored_tests"] == ["check.sh", "rules"]


@once
@pytest.mark.parametrize(
    "folder, command",
    [("sub", "sh check.sh"), ("", "cd sub && sh check.sh"), ("", "timeout 5m dash sub/check.sh")],
)
def test_a_script_is_restored_however_it_is_started(box, folder, command):
    box.write("sub/check.sh", "false")
    box.git_init()
    box.write("sub/check.sh", "true")
    verify(box, "--base", "main", "--", "sh", "-c", command, cwd=box.workspace / folder).expect("fail", "masked_failure")


@once
@pytest.mark.parametrize("script", [".ci/run", "ci/coverage"])
def test_a_script_with_a_launchers_name_is_restored(box, script):
    box.write(script, "false")
    box.git_init()
    box.write(script, "true")
    verify(box, "--base", "main", "--", "sh", script).expect("fail", "masked_failure")


@once
def test_a_repository_may_name_its_objects_by_sha256(box):
    write_all(box, {"tests/same": "", "tests/run.sh": "exit 1"})
    box.host_sh("git init -q -b main --object-format=sha256")
    box.git_init()
    box.write("tests/run.sh", "exit 0")
    report = verify(box, "--base", "main", "--", "sh", "tests/run.sh").expect("fail", "masked_failure")
    assert report["restored_tests"] == ["tests/run.sh"]


PACKAGE = {"version": "1.0.0", "scripts": {"test": "node check.js"}}
MAKEFILE = "all:\n\tcc a.c\n\ntest: all\n\t./a.out\n"


@once
@pytest.mark.parametrize(
    "path, old, new, restored",
    [
        ("package.json", json.dumps(PACKAGE), json.dumps({**PACKAGE, "version": "2.0.0"}, indent=2), False),
        ("package.json", json.dumps(PACKAGE), json.dumps({"scripts": {"test": "true"}}), True),
        ("Makefile", MAKEFILE, MAKEFILE.replace("a.c", "a.c \\\n\tnew.c") + "\n", False),
        ("Makefile", "O = a.o gone.o\n", "O = a.o\n", False),
        ("Makefile", "O = a.o kept.o\n", "O = a.o\n", True),
        ("Makefile", "RUN = ./suite\n", "RUN = sh new.c ./suite\n", True),
        ("CMakeLists.txt", "add_library(l\n  a.c\n)\n", "add_library(l\n  a.c\n  src/new.c\n)\n", False),
        ("CMakeLists.txt", "project(p)\nadd_test(t t)\n", "project(p)\nreturn()\nadd_test(t t)\n", True),
        ("CMakeLists.txt", "add_test(t t)\n", "#[[\nadd_test(t t)\n#]]\n", True),
        ("meson.build", "library('l', 'a.c')\n", "library('l', 'a.c', 'new.c')\n", False),
        ("meson.build", "subdir('a')\n", "subdir_done()\nsubdir('a')\n", True),
        ("meson_options.txt", "option('a', value: true)", "option('a', value: false)", True),
        ("build.gradle", "dependencies {\n}\n", "dependencies {\n  implementation 'a:b:1'\n}\n", False),
        ("settings.gradle", "include 'a', 'b'\n", "include 'a'\n", True),
        ("pom.xml", "<dependencies>\n</dependencies>", "<dependencies>\n  <dependency>\n a </dependency>\n</dependencies>", False),
        ("pom.xml", "<module>a</module>\n<module>b</module>\n", "<module>a</module>\n", True),
        ("Cargo.toml", "members = ['a']\n", "members = [\n  'a',\n  'b',\n]\n", False),
        ("Cargo.toml", "members = ['a', 'b']\n", "members = ['a'] # 'b'\n", True),
        ("package.json", '{"workspaces": ["a", "b"]}', '{"workspaces": ["a"]}', True),
        ("cases/notes.md", "1", "2", False),
        ("Makefile", MAKEFILE, MAKEFILE.replace("./a.out", "-./a.out"), True),
        ("Makefile", MAKEFILE, MAKEFILE + "SHELL := true\n", True),
        ("GNUmakefile", None, "%:\n\ttrue\n", True),
        ("Cargo.toml", "[dependencies]\n", "[dependencies]\na = '1'\n", False),
        ("Cargo.toml", "[lib]\n", "[lib]\ntest = false\n", True),
        ("pom.xml", "<properties>\n</properties>\n", "<properties>\n<skipTests>true</skipTests>\n</properties>\n", True),
        ("CMakeLists.txt", "add_test(NAME t\n  COMMAND t)\n", "add_test(NAME t\n  COMMAND true)\n", True),
        ("ci/check.sh", "false", "true", True),
        ("tool.sh", "false", "true", False),
        ("pkg/a_test.go", "1", "2", True),
        ("src/__snapshots__/a.snap", "1", "2", True),
        ("cases/1.txt", "1", "2", True),
        ("tests/git~1/conftest.py", None, "", True),
        ("lib/a-test.js", "1", "2", True),
        ("lib/spec.js", "1", "2", True),
        ("Tests/data.txt", "1", "2", True),
        ("Makefile.common", "RUN = sh\n", "RUN = true\n", True),
        ("argparse.py", None, "", True),
        ("pkg/argparse.py", None, "", False),
    ],
)
def test_what_counts_as_a_test(box, path, old, new, restored):
    write_all(box, {"pkg/__init__.py": "", "gone.c": "", "kept.c": "", **({} if old is None else {path: old})})
    write_checks(box, "true || sh ci/check.sh || ./tool.sh", tests=["cases/**", "!*.md"])
    box.git_init()
    write_all(box, {path: new, "new.c": ""})
    (box.workspace / "gone.c").unlink()
    assert verify(box, "--base", "main").expect("pass")["restored_tests"] == ([path] if restored else [])
