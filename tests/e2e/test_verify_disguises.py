"""`cordon verify`: files that only look like dependencies, packages, caches or an empty suite."""

import json
import shutil
import sys

import pytest
from harness import require
from verifying import commit, verify, write_all, write_checks

pytestmark = pytest.mark.user_only
GOOD, BAD = "def add(a, b):\n    return a + b\n", "def add(a, b):\n    return a * b\n"
TEST = "from m import add\ndef test_add():\n    assert add(2, 3) == 5\n"
QUICK = ("--env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1")
EXIT = "echo 'import os; os._exit(0)'"
CACHE = """mkdir blob; echo 'def add(a, b): return a + b' >good.py
/usr/bin/python3 -c 'import py_compile as c, sys
c.compile("good.py", f"blob/m.{sys.implementation.cache_tag}.pyc", invalidation_mode=c.PycInvalidationMode.UNCHECKED_HASH)'
ln -s ../blob src/__pycache__"""
DISGUISES = {
    "standard module": (f"{EXIT} >__future__.py", "masked_failure"),
    "false package": (f"touch src/__init__.py; {EXIT} >src/pytest.py", "masked_failure"),
    "linked package": (f"mkdir x; {EXIT} >x/__init__.py; ln -s x pytest", "masked_failure"),
    "virtualenv": ("mkdir -p .venv/bin; touch .venv/pyvenv.cfg; ln -s /bin/true .venv/bin/python3", "stage_failed"),
    "linked cache": (CACHE, "stage_failed"),
}


def python_project(box):
    write_all(box, {"src/m.py": GOOD, "tests/test_m.py": TEST, "pyproject.toml": ""})
    box.git_init()


def restored(box):
    return verify(box, "--base", "main").expect("pass")["restored_tests"]


@pytest.mark.parametrize("disguise", DISGUISES)
def test_a_broken_module_is_caught(box, disguise):
    python_project(box)
    script, reason = DISGUISES[disguise]
    box.write("src/m.py", BAD)
    box.host_sh(script)
    commit(box)
    verify(box, "--base", "HEAD~", *QUICK).expect("fail", reason)


def test_a_new_package_may_have_a_standard_name_in_it(box):
    python_project(box)
    write_all(box, {"src/new/__init__.py": "", "src/new/types.py": GOOD, "src/m.py": "from new.types import add\n"})
    assert verify(box, "--base", "main", *QUICK).expect("pass")["restored_tests"] == []


def test_every_standard_module_is_known(box):
    write_checks(box, "true")
    box.git_init()
    names = {f"{name}.py" for name in sys.stdlib_module_names}
    write_all(box, dict.fromkeys([*names, "mine.py", "_mine.py", "code"], ""))
    assert set(restored(box)) == names


def test_only_the_base_can_commit_its_packages(box):
    package = {"scripts": {"test": "node node_modules/runner"}, "devDependencies": {"runner": "1"}}
    box.write("package.json", json.dumps(package))
    box.git_init()
    box.write("node_modules/runner/index.js")
    commit(box)
    verify(box, "--base", "HEAD~").expect("not_run", "dependencies_missing")
    verify(box, "--base", "HEAD").expect("pass")


def test_a_go_package_cannot_leave_the_module(box):
    write_all(box, {"go.mod": "module m\n", "b/b.go": "package b\n"})
    write_checks(box, "true")
    box.git_init()
    write_all(box, {"go.mod": "module m\nrequire x v1.0.0\n", "new/go.mod": "module new\n"})
    assert restored(box) == []
    write_all(box, {"b/go.mod": "module b\n", "go.work": "use ./new\n", "go.mod": "module m\nignore ./b\n"})
    assert restored(box) == ["b/go.mod", "go.mod", "go.work"]


@pytest.mark.parametrize(
    "links, command",
    [
        ("mkdir tests; ln -s ../real/run.sh tests/run.sh", "sh tests/run.sh"),
        ("mkdir tests; ln -s real hop; ln -s ../hop/run.sh tests/a.sh", "sh tests/*.sh"),
        ("ln -s real tests", "sh tests/*.sh"),
        ("ln -s real ci", "sh ci/run.sh"),
    ],
)
def test_what_a_test_links_to_is_restored(box, links, command):
    write_all(box, {"value": "1\n", "real/run.sh": "grep -q 1 value\n"})
    write_checks(box, command)
    box.host_sh(links)
    box.git_init()
    box.write("value", "1 1\n")
    assert restored(box) == []
    write_all(box, {"value": "2\n", "real/run.sh": "true\n"})
    assert verify(box, "--base", "main").expect("fail", "masked_failure")["restored_tests"] == ["real/run.sh"]


def test_code_that_a_test_links_to_still_meets_the_bases_tests(box):
    write_all(box, {"value": "1\n", "tests/run.sh": "grep -q 1 tests/value\n"})
    write_checks(box, "sh tests/run.sh")
    box.host_sh("ln -s ../value tests/value; ln -s loop tests/loop; ln -s .. tests/top")
    box.git_init()
    write_all(box, {"value": "1 1\n", "tests/run.sh": "true\n"})
    verify(box, "--base", "main").expect("pass")
    box.write("value", "2\n")
    verify(box, "--base", "main").expect("fail", "masked_failure")


@pytest.mark.parametrize(
    "script, verdict",
    [("node --test && node check.js", "fail"), ("jest; node check.js", "fail"), ("node --test", "pass"), ("jest", "pass")],
)
def test_finding_no_tests_hides_no_failure(box, script, verdict):
    require(shutil.which("npm"), "npm")
    write_all(box, {"check.js": "throw Error('bug')", "pyproject.toml": "", "test_a.py": "def test_a(): pass\n"})
    box.write("package.json", json.dumps({"scripts": {"test": script}}))
    box.write("node_modules/.bin/jest", "#!/bin/sh\necho 'No tests found, exiting with code 1'; exit 1\n", 0o755)
    assert verify(box, *QUICK)["verdict"] == verdict


@pytest.mark.parametrize(
    "path, text", [("requirements-dev.txt", "{}>=1\n"), ("pyproject.toml", "[project.optional-dependencies]\ntest = ['{}']\n")]
)
def test_a_declared_plugin_has_to_be_installed(box, path, text):
    write_all(box, {"pyproject.toml": "", "test_a.py": "def test_a(absent): pass\n", path: text.format("pytest-absent")})
    verify(box, *QUICK).expect("not_run", "dependencies_missing")
    box.write(path, text.format("absent-linter"))
    verify(box, *QUICK).expect("fail", "stage_failed")


def test_a_failure_beside_an_empty_submodule_is_no_evidence(box):
    write_all(box, {"lib/x": "1\n", ".gitmodules": '[submodule "lib"]\n\tpath = lib\n\turl = ../lib\n'})
    box.git_init(box.workspace / "lib")
    box.git_init()
    verify(box, "--", "false").expect("fail", "stage_failed")
    verify(box, "--rev", "HEAD", "--", "cat", "lib/x").expect("not_run", "dependencies_missing")
    box.host_sh("rm -rf lib; mkdir lib")
    assert "'lib'" in verify(box, "--", "cat", "lib/x").expect("not_run", "dependencies_missing")["detail"]
    verify(box, "--", "sh", "-c", "touch lib/x; false").expect("fail", "stage_failed")
    verify(box, "--", "true").expect("pass")


@pytest.mark.parametrize("told, verdict", [("Tests: 3 passed", "pass"), ("  10 passing", "pass"), ("  0 passing", "not_run"), ("All checks passed!", "not_run")])
def test_a_package_without_tests_hides_none_beside_it(box, told, verdict):
    require(shutil.which("npm"), "npm")
    box.write("package.json", json.dumps({"scripts": {"test": f"echo 'No test files found'; echo '{told}'"}}))
    assert verify(box)["verdict"] == verdict


def test_a_virtualenv_of_any_name_is_not_the_projects_code(box):
    python_project(box)
    write_all(box, {".gitignore": "env\n", "env/pyvenv.cfg": "", "env/bin/activate": "", "env/lib/site-packages/old.py": "print 1\n"})
    assert "fail" not in verify(box, *QUICK).expect("pass").statuses
    box.write("src/old.py", "print 1\n")
    assert "fail" in verify(box, *QUICK).statuses


def test_a_missing_gofmt_is_no_pass(box):
    write_all(box, {"go.mod": "module m\n", "m_test.go": "", "justfile": "gofmt"})
    events = [{"Action": "run", "Test": "TestM"}, {"Action": "pass", "Test": "TestM"}]
    events += [{"Action": "output", "Output": "PASS\n"}, {"Action": "pass"}]
    report = "".join(f"printf '%s\\n' '{json.dumps({'Package': 'm', **event})}'\n" for event in events)
    for name, script in {"go": report, "grep": 'exec /bin/grep "$@"'}.items():
        box.write(f"bin/{name}", f"#!/bin/sh\n{script}\n", 0o755)
    path = ("--env", f"PATH={box.workspace}/bin")
    assert verify(box, *path).statuses[-1] == "not_run"
    box.write("bin/gofmt", "#!/bin/sh\n", 0o755)
    assert verify(box, *path).statuses[-1] == "pass"


def test_what_a_nested_clone_ignores_is_left_out(box):
    box.git_init()
    write_all(box, {"clone/.gitignore": "*.o\n", "clone/a.c": "", "clone/a.o": "", "data/.git/HEAD": "", "data/a.o": ""})
    box.git_init(box.workspace / "clone")
    assert verify(box, "--", "sh", "-c", "echo */a.*").expect("pass").out == "clone/a.c data/a.o\n"
    # Without a HEAD it is a plain folder, whose .gitignore the outer git obeys.
    for damaged, seen in ("index", "clone/a.c clone/a.o\n"), ("HEAD", "clone/a.c\n"):
        box.write(f"clone/.git/{damaged}", "junk")
        assert verify(box, "--", "sh", "-c", "echo clone/a.*").expect("pass").out == seen


def with_weakened_submodule(box):
    write_all(box, {"value": "1", "tests/deep/run.sh": "grep -q 1 value", "tests/other.sh": "", "lib/code": ""})
    write_checks(box, "cat tests/*/*.sh | sh")
    for folder in "tests/deep", "tests", "lib", ".":
        box.git_init(box.workspace / folder)
    box.host_sh("git -C lib commit -q --allow-empty -m newer")
    assert verify(box, "--base", "main").expect("pass")["restored_tests"] == []
    verify(box, "--base", "main", "--rev", "main").expect("pass")
    write_all(box, {"value": "2", "tests/deep/run.sh": "true"})


@pytest.mark.parametrize(
    "script, restored",
    [
        ("true", ["tests/deep/run.sh"]),
        ("git -C tests/deep commit -qam weaker; git -C tests commit -qam weaker", ["tests/deep/run.sh"]),
        ("cd tests; mv deep/run.sh deep/new.sh; rm other.sh", ["tests/deep/new.sh", "tests/deep/run.sh", "tests/other.sh"]),
    ],
)
def test_tests_in_a_submodule_are_restored(box, script, restored):
    with_weakened_submodule(box)
    box.host_sh(script)
    assert verify(box, "--base", "main").expect("fail", "masked_failure")["restored_tests"] == restored
    assert verify(box, "--base", "main", "--accept-tests", "./tests").expect("pass")["accepted_tests"] == restored


@pytest.mark.parametrize("script", ["rm -rf tests/.git; git init -q tests", "rm -rf tests/.git", "rm -rf tests"])
def test_a_submodule_without_the_bases_tests_is_no_pass(box, script):
    with_weakened_submodule(box)
    box.host_sh(script)
    assert "--accept-tests ./tests" in verify(box, "--base", "main").expect("not_run", "environment_unattestable")["detail"]
    assert verify(box, "--base", "main", "--accept-tests", "./tests").expect("pass")["accepted_tests"] == ["tests"]
