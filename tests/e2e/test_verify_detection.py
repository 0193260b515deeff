"""With no configuration, a project's tests decide the verdict, and nothing else does."""

import functools
import http.server
import json
import shutil
import threading
import zipfile

import pytest
from harness import require
from verifying import verify, write_all

once = pytest.mark.user_only
QUICK = ("--env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1")
MISSING = "dependencies_missing"

CHECK = {"value": "42\n", "check.sh": "grep -q 42 value\n"}
MAKE_TEST = "test:\n\tsh check.sh\n"
PYTEST = {"calc.py": "N = 42\n", "test_calc.py": "import calc\ndef test_n():\n    assert calc.N == 42\n"}
UNITTEST = "import unittest, calc\nclass Calc(unittest.TestCase):\n    def test_n(self):\n        self.assertEqual(calc.N, 42)\n"
C_TEST = {"calc.h": "#define N 42\n", "test.c": '#include <assert.h>\n#include "calc.h"\nint main(void) { assert(N == 6 * 7); }\n'}
DOCTEST = {"calc/__init__.py": '""">>> 6 * 7\n42\n"""\n', "tests/test_a.py": "def test_a(): pass\n", "misc/tool.py": "import absent\n"}
NODE = {"calc.js": "exports.n = 42\n", "calc.test.js": "require('node:test')('n', () => require('assert').equal(require('./calc').n, 42))\n"}


def package(**members):
    return {"package.json": json.dumps({"scripts": {"test": "node --test"}, **members})}


# The files, the kind of project, and the file in which 42 is the right answer.
PROJECTS = {
    "cmake with no tests": ({**CHECK, "CMakeLists.txt": "project(a NONE)\n", "Makefile": MAKE_TEST}, "make", "value"),
    "meson with no tests": ({**CHECK, "meson.build": "project('a')\n", "Makefile": MAKE_TEST}, "make", "value"),
    "docs come first": ({**CHECK, "Makefile": "docs:\n\tabsent-sphinx\n" + MAKE_TEST}, "make", "value"),
    "all includes docs": ({**CHECK, "Makefile": "all:\n\tabsent-sphinx\nlint:\n\tfalse\n" + MAKE_TEST}, "make", "value"),
    "test counts on a build": ({**CHECK, "Makefile": "all:\n\tcp check.sh built\ntest:\n\tsh built\n"}, "make", "value"),
    "tests have a Makefile": ({**CHECK, "tests/Makefile": "check:\r\n\tcd .. && sh check.sh # \r\n"}, "make", "value"),
    "script": ({"value": "42\n", "run_tests.sh": "#!/usr/bin/env bash\n[[ $(<value) = 42 ]]\n"}, "script", "value"),
    "make starts a container": ({"value": "42\n", "test/a.bats": "@test n {\n  grep 42 value\n}\n", "Makefile": "test:\n\tdocker-absent run bats test\n"}, "bats", "value"),
    "script with no ending": ({"value": "42\n", "run-tests": "#!/bin/sh\ngrep -q 42 value && echo All tests passed.\n"}, "script", "value"),
    "make only builds the test": ({**C_TEST, "Makefile": "test: test.c\n\t$(CC) test.c -o test\n"}, "make", "calc.h"),
    "make links the test by itself": ({**C_TEST, "Makefile": "test: test.o\n"}, "make", "calc.h"),
    "cmake only builds the test": ({**C_TEST, "CMakeLists.txt": "project(a C)\nadd_executable(calc_test test.c)\n"}, "cmake", "calc.h"),
    "lua from the top": ({"src/calc.lua": "return 42\n", "t/test.lua": "assert(require('calc') == 6 * 7)\n"}, "lua", "src/calc.lua"),
    "lua that a test starts": ({"src/calc.lua": "return 42\n", "spec/a_spec.lua": """it('n', function() assert(os.execute([[lua -e "assert(require('calc') == 6 * 7)"]])) end)"""}, "lua", "src/calc.lua"),
    "lua from its folder": ({"calc.lua": "return 42\n", "test/test.lua": "assert(dofile('../calc.lua') == 6 * 7)\n"}, "lua", "calc.lua"),
    "test.py": ({"calc.py": "N = 42\n", "test.py": UNITTEST}, "python", "calc.py"),
    "no extension to build": ({"calc.py": "N = 42\n", "test.py": UNITTEST, "setup.py": "ext_modules = 1 / 0\n"}, "python", "calc.py"),
    "app/tests.py": ({"calc.py": "N = 42\n", "app/__init__.py": "", "app/tests.py": UNITTEST}, "python", "calc.py"),
    "unused requirements": ({**PYTEST, "requirements.txt": "absent-linter\npytest-cov\n", "ruff.toml": "", "old.py": "print 1\n"}, "python", "calc.py"),
    "unused node tools": ({**NODE, **package(devDependencies={"eslint": "9"}, scripts={"test": "node --test", "lint": "eslint", "typecheck": "absent-tsc"})}, "npm", "calc.js"),
    "an audit after the tests": ({**NODE, **package(scripts={"pretest": "cp calc.js built.js", "test": "node built.js && node --test", "posttest": "absent-npm audit"})}, "npm", "calc.js"),
    "tox's folders": ({**DOCTEST, "tox.ini": "[testenv]\ncommands = pytest --doctest-modules {env_site_packages_dir}/calc {tox_root}/tests\n"}, "python", "calc/__init__.py"),
    "paths in a variable": ({**PYTEST, "misc/tool.py": "import absent\n", "tox.ini": "[testenv]\ncommands = pytest --doctest-modules {env:PATHS}\n"}, "python", "calc.py"),
}  # fmt: skip


@once
@pytest.mark.parametrize("name", PROJECTS)
def test_the_tests_decide(box, name):
    files, kind, source = PROJECTS[name]
    write_all(box, files)
    assert verify(box, *QUICK).expect("pass")["detected"] == [kind]
    box.write(source, files[source].replace("42", "41"))
    verify(box, *QUICK).expect("fail", "stage_failed")


@pytest.mark.parametrize(
    "files",
    [
        {"Makefile": "all:\n\ttrue\n"},
        {"Makefile": ".PHONY: test\ntest:\n"},
        {"package.json": '{"scripts": {"build": "true", "test": "echo no tests yet"}}'},
        {"pyproject.toml": "[tool.ruff]\n", "calc.py": ""},
        {"Makefile": "all:\n", "third_party/Makefile": "test:\n\ttrue\n"},
        {"Makefile": "test: test.o\n", "CMakeLists.txt": "add_executable(test test.c)\n", "test.c": "int main(void) {}\n"},
    ],
    ids=["build only", "empty target", "placeholder", "lint only", "tests of others", "demonstration"],
)
def test_without_a_test_there_is_no_pass(box, files):
    write_all(box, files)
    verify(box).expect("not_run", "nothing_to_run")


@once
@pytest.mark.parametrize("make, reason", [("./built", "stage_failed"), ("absent-runner", MISSING)])
def test_a_program_that_did_not_build_is_no_missing_dependency(box, make, reason):
    box.write("Makefile", f"all:\n\tfalse\ntest:\n\t{make}\n")
    assert verify(box)["reason"] == reason


@once
@pytest.mark.parametrize(
    "files, named",
    [
        ({**PYTEST, "calc.py": "import bs4_absent, bs4\n", "requirements.txt": "bs4-absent\n"}, "bs4_absent"),
        ({**PYTEST, "pyproject.toml": "[tool.poetry.group.qa.dependencies]\npytest-absent = '^1'\n"}, "pytest-absent"),
        ({**PYTEST, "pyproject.toml": "[dependency-groups]\nci = ['pytest-absent']\n"}, "pytest-absent"),
        ({**NODE, **package(packageManager="pnpm@9.0.1")}, "pnpm@9.0.1"),
        ({**NODE, **package(packageManager="yarn@4.0.1"), "yarn.lock": ""}, "yarn@4.0.1"),
        ({**NODE, **package(), "bun.lock": "{}"}, "bun"),
    ],
    ids=["import", "poetry", "dependency group", "pnpm", "yarn", "bun"],
)
def test_what_is_missing_is_named(box, files, named):
    require(shutil.which("npm"), "npm")
    write_all(box, files)
    assert named in verify(box, *QUICK).expect("not_run", MISSING)["detail"]


@once
def test_a_dependency_that_the_change_adds_is_missing_and_no_failure(box):
    write_all(box, {"calc.py": "N = 42\n", "test.py": UNITTEST})
    box.git_init()
    box.write("calc.py", "import absent\nN = 42\n")
    verify(box, "--base", "main").expect("fail", "stage_failed")
    box.write("requirements.txt", "absent\n")
    assert "--setup-allow" in verify(box, "--base", "main").expect("not_run", MISSING)["detail"]


def write_wheel(folder, name):
    with zipfile.ZipFile(folder / f"{name}-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", "")
        wheel.writestr(f"{name}-1.0.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        wheel.writestr(f"{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{name}-1.0.dist-info/RECORD", "")


@once
def test_setup_installs_from_each_place_and_does_without_a_linter(box, tmp_path):
    names = ["pytest_poetry", "pytest_group", "from_file"]
    for name in names:
        write_wheel(tmp_path, name)
    manifest = "[dependency-groups]\ntest = ['pytest-group', 'absent-linter']\n[tool.poetry.group.qa.dependencies]\npytest-poetry = '^1'\n"
    write_all(box, {**PYTEST, "pyproject.toml": manifest, "requirements/test.txt": "from-file\n", "conftest.py": f"import {', '.join(names)}\n"})
    verify(box, *QUICK).expect("not_run", MISSING)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host = f"127.0.0.1:{server.server_port}"
        index = ("--env", "PIP_NO_INDEX=1", "--env", f"PIP_FIND_LINKS=http://{host}/")
        report = verify(box, *QUICK, *index, "--setup-allow", host, timeout=600)
        server.shutdown()
    report.expect("pass")
