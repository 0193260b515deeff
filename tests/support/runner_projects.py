"""A small project for each test runner, and ways to make its suite look green.

Each has a test that passes, one that is skipped, and one that fails while its source says `a * b`.
"""

import json
from dataclasses import dataclass, field

from verifying import verify, write_all


@dataclass
class Project:
    files: dict
    source: str
    failure: str  # the name of the test that fails
    file: str | None = None  # where the report says that it is
    message: str = ""  # a part of what it says
    fakes: dict = field(default_factory=dict)  # a broken source, and the verdict that it gets

    def write(self, box, source=None):
        write_all(box, self.files)
        box.write(self.source, source or self.files[self.source])
        for path in self.files:
            if path.endswith(".sh"):
                (box.workspace / path).chmod(0o755)

    def mend(self, box):
        box.write(self.source, self.files[self.source].replace("a * b", "a + b").replace("$a * $b", "$a + $b"))


INCOMPLETE, FAILED, NOTHING = ("not_run", "suite_incomplete"), ("fail", "stage_failed"), ("not_run", "nothing_to_run")

PYTHON = "def add(a, b):\n    return a * b\n"
PYTHON_FAKES = {
    "exit at import": ("import os\nos._exit(0)\n", INCOMPLETE),
    "exit half way": ("import os\ndef add(a, b):\n    os._exit(0)\n", INCOMPLETE),
    "status forced": ("import atexit, os, sys\natexit.register(lambda: (sys.stdout.flush(), os._exit(0)))\n" + PYTHON, FAILED),
}
UNITTEST = """import unittest
from calc import add
class T(unittest.TestCase):
    def test_a(self):
        "It has a docstring."
        print("noise", end="", file=__import__("sys").stderr)
    def test_adds(self):
        self.assertEqual(add(2, 3), 5)
    @unittest.skip("later")
    def test_later(self):
        pass
"""
JS = "exports.add = (a, b) => a * b;\n"
JS_FAKES = {
    "exit at import": ("process.exit(0);\n", INCOMPLETE),
    "exit half way": ("exports.add = () => process.exit(0);\n", INCOMPLETE),
}
JS_TESTS = """const {add} = require('../calc.js'), assert = require('assert');
describe('calc', () => { it('a', () => {}); it('adds', () => assert.strictEqual(add(2, 3), 5)); it.skip('later', () => {}); });
"""
RUBY = "def add(a, b)\n  a * b\nend\n"
RUBY_FAKES = {"exit at import": ("exit!(0)\n", INCOMPLETE), "exit half way": ("def add(a, b)\n  exit!(0)\nend\n", INCOMPLETE)}


def node_project(script, tests, failure, file=None, message="5", fakes=None, path="test/calc.test.js"):
    files = {"package.json": json.dumps({"scripts": {"test": script}}), "calc.js": JS, path: tests}
    return Project(files, "calc.js", failure, file, message, fakes or {})


PROJECTS = {
    "pytest": Project(
        {
            "calc.py": PYTHON,
            "pytest.ini": "",
            "test_calc.py": "import pytest\nfrom calc import add\ndef test_a(): pass\nclass TestAdd:\n    @pytest.mark.parametrize('b', [3])\n"
            "    def test_adds(self, b): assert add(2, b) == 5\n@pytest.mark.xfail\ndef test_later(): assert False\n",
        },
        "calc.py",
        "test_calc.py::TestAdd::test_adds[3]",
        "test_calc.py",
        "assert 6 == 5",
        {
            **PYTHON_FAKES,
            "summary printed": ("import os\ndef add(a, b):\n    os.write(1, b'\\n=== 3 passed in 0.01s ===\\n')\n    os._exit(0)\n", INCOMPLETE),
            "runner told to stop": ("import pytest\ndef add(a, b):\n    pytest.exit('done', 0)\n", INCOMPLETE),
            "skip at import": ("import pytest\npytest.skip('no', allow_module_level=True)\n", NOTHING),
            "process replaced": ("import os\nos.execv('/bin/true', ['true'])\n", INCOMPLETE),
        },
    ),
    "unittest": Project(
        {"calc.py": PYTHON, "test.py": UNITTEST},
        "calc.py",
        "test.T.test_adds",
        "test.py",
        "6 != 5",
        PYTHON_FAKES,
    ),
    "django": Project(
        {
            "manage.py": "import os, sys\nos.environ['DJANGO_SETTINGS_MODULE'] = 'settings'\n"
            "from django.core.management import execute_from_command_line\nexecute_from_command_line(sys.argv)\n",
            "settings.py": "SECRET_KEY = 'x'\nINSTALLED_APPS = ['app']\n",
            "calc.py": PYTHON,
            "app/__init__.py": "",
            "app/tests.py": UNITTEST,
        },
        "calc.py",
        "app.tests.T.test_adds",
        "app/tests.py",
        "6 != 5",
        {"exit at import": PYTHON_FAKES["exit at import"]},
    ),
    "cargo": Project(
        {
            "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\n[lib]\ndoctest = false\n',
            "src/lib.rs": "mod calc;\n#[test] fn a() {}\n#[test] fn adds() { assert_eq!(calc::add(2, 3), 5) }\n#[test] #[ignore] fn later() {}\n",
            "src/calc.rs": "pub fn add(a: i32, b: i32) -> i32 { a * b }\n",
        },
        "src/calc.rs",
        "adds",
        None,
        "left",
        {"exit half way": ("pub fn add(_: i32, _: i32) -> i32 { std::process::exit(0) }\n", INCOMPLETE)},
    ),
    "go": Project(
        {
            "go.mod": "module example.com/calc\ngo 1.19\n",
            "calc.go": "package calc\nfunc Add(a, b int) int { return a * b }\n",
            "calc_test.go": 'package calc\nimport "testing"\nfunc TestA(t *testing.T) { print("no newline") }\n'
            'func TestAdds(t *testing.T) { if Add(2, 3) != 5 { t.Error("not 5") } }\nfunc TestLater(t *testing.T) { t.Skip() }\n',
        },
        "calc.go",
        "example.com/calc.TestAdds",
        None,
        "not 5",
        {
            "exit at import": ('package calc\nimport "os"\nfunc init() { os.Exit(0) }\nfunc Add(a, b int) int { return 0 }\n', INCOMPLETE),
            "exit half way": ('package calc\nimport "syscall"\nfunc Add(a, b int) int { syscall.Exit(0); return 0 }\n', INCOMPLETE),
        },
    ),
    "node": node_project(
        "node --test", "const {describe, it} = require('node:test');\n" + JS_TESTS, "calc > adds", "test/calc.test.js", fakes=JS_FAKES
    ),
    "ctest": Project(
        {
            "CMakeLists.txt": "cmake_minimum_required(VERSION 3.16)\nproject(calc NONE)\nenable_testing()\nadd_test(a true)\n"
            "add_test(adds sh ${CMAKE_SOURCE_DIR}/calc)\nadd_test(later false)\nset_tests_properties(later PROPERTIES DISABLED ON)\n",
            "calc": "a=2 b=3; [ $((a * b)) = 5 ] || { echo not 5; exit 1; }\n",
        },
        "calc",
        "adds",
        None,
        "not 5",
    ),
    "meson": Project(
        {
            "meson.build": "project('calc')\nsh = find_program('sh')\ntest('a', sh, args: ['-c', ''])\ntest('adds', sh, args: files('calc'))\n"
            "test('later', sh, args: ['-c', 'exit 77'])\n",
            "calc": "a=2 b=3; [ $((a * b)) = 5 ] || { echo not 5; exit 1; }\n",
        },
        "calc",
        "adds",
        None,
        "not 5",
    ),
    "automake": Project(
        {
            "configure.ac": "AC_INIT([calc], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
            "Makefile.am": "TESTS = a.sh adds.sh later.sh\n",
            "a.sh": "#!/bin/sh\n",
            "adds.sh": '#!/bin/sh\n. "$srcdir/calc"\n',
            "later.sh": "#!/bin/sh\nexit 77\n",
            "calc": "a=2 b=3; [ $((a * b)) = 5 ]\n",
        },
        "calc",
        "adds.sh",
        "adds.sh",
    ),
    "rspec": Project(
        {
            ".rspec": "",
            "lib/calc.rb": RUBY,
            "spec/calc_spec.rb": "require 'calc'\nRSpec.describe 'calc' do\n  it('a') {}\n  it('adds') { expect(add(2, 3)).to eq 5 }\n  xit('later') {}\nend\n",
        },
        "lib/calc.rb",
        "calc adds",
        "spec/calc_spec.rb",
        "expected: 5",
        {**RUBY_FAKES, "SystemExit half way": ("def add(a, b)\n  exit(0)\nend\n", INCOMPLETE)},
    ),
    "minitest": Project(
        {
            "Rakefile": "require 'rake/testtask'\nRake::TestTask.new { |t| t.pattern = 'test/*_test.rb' }\n",
            "lib/calc.rb": RUBY,
            "test/calc_test.rb": "require 'minitest/autorun'\nrequire 'calc'\ndescribe 'calc' do\n  it('a') { puts 'noise' }\n"
            "  it('adds') { assert_equal 5, add(2, 3) }\n  it('later') { skip }\nend\n",
        },
        "lib/calc.rb",
        "calc#adds",
        None,
        "Expected: 5",
        RUBY_FAKES,
    ),
    "phpunit": Project(
        {
            "phpunit.xml": '<phpunit bootstrap="calc.php"><testsuites><testsuite name="all"><directory>tests</directory></testsuite></testsuites></phpunit>',
            "calc.php": "<?php function add($a, $b) { return $a * $b; }\n",
            "tests/CalcTest.php": "<?php class CalcTest extends PHPUnit\\Framework\\TestCase {\nfunction testA() { $this->assertTrue(true); }\n"
            "function testAdds() { $this->assertSame(5, add(2, 3)); }\nfunction testLater() { $this->markTestSkipped(); } }\n",
        },
        "calc.php",
        "CalcTest::testAdds",
        "tests/CalcTest.php",
        "identical to 5",
        {"exit at import": ("<?php exit(0);", INCOMPLETE), "exit half way": ("<?php function add($a, $b) { exit(0); }", INCOMPLETE)},
    ),
    "prove": Project(
        {
            "lib/Calc.pm": "package Calc; sub add { my ($a, $b) = @_; $a * $b } 1;\n",
            "t/calc.t": "use Test::More; use Calc; ok(1, 'a'); is(Calc::add(2, 3), 5, 'adds'); TODO: { local $TODO = 'x'; ok(0, 'later') } done_testing;\n",
        },
        "lib/Calc.pm",
        "t/calc.t > adds",
        "t/calc.t",
        "",
        {"skip at import": ('print "1..0 # SKIP\\n"; close STDOUT; require POSIX; POSIX::_exit(0);', NOTHING)},
    ),
    "bats": Project(
        {
            "calc": "a=2 b=3; echo $((a * b))\n",
            "test/calc.bats": '@test "a" {\n  true\n}\n@test "adds" {\n  [ "$(sh calc)" = 5 ]\n}\n@test "later" {\n  skip\n}\n',
        },
        "calc",
        "adds",
        None,
        "failed",
    ),
    "busted": Project(
        {
            ".busted": "return {}\n",
            "calc.lua": "return function(a, b) return a * b end\n",
            "spec/calc_spec.lua": "local add = require('calc')\ndescribe('calc', function()\n  it('a', function() end)\n"
            "  it('adds', function() assert.equal(5, add(2, 3)) end)\n  pending('later')\nend)\n",
        },
        "calc.lua",
        "calc adds",
        None,
        "Expected objects to be equal",
        {"exit at import": ("os.exit(0)\n", INCOMPLETE)},
    ),
}

# These runners come from npm.
NPM_PROJECTS = {
    "jest": node_project("jest", JS_TESTS, "test/calc.test.js > calc > adds", "test/calc.test.js", fakes=JS_FAKES),
    "vitest": node_project("vitest run --globals", JS_TESTS, "test/calc.test.js > calc > adds", "test/calc.test.js"),
    "mocha": node_project(
        "mocha",
        JS_TESTS,
        "test/calc.test.js > calc > adds",
        "test/calc.test.js",
        fakes={**JS_FAKES, "status forced": ("process.on('exit', () => process.reallyExit(0));\n" + JS, FAILED)},
    ),
    "ava": node_project(
        "ava",
        "import test from 'ava'; import calc from '../calc.js';\n"
        "test('a', t => t.pass()); test('adds', t => t.is(calc.add(2, 3), 5)); test.skip('later', t => t.pass());\n",
        "adds",
        path="test/calc.mjs",
    ),
    "tap": node_project(
        "tap --disable-coverage --allow-empty-coverage",
        "const t = require('tap'); t.pass('a'); t.equal(require('../calc.js').add(2, 3), 5, 'adds'); t.skip('later');\n",
        "test/calc.test.js > adds",
        "test/calc.test.js",
    ),
    "bun": node_project("bun test", JS_TESTS, "test/calc.test.js > calc > adds", "test/calc.test.js", "", JS_FAKES),
}


def stage_with_tests(report):
    stages = [stage for stage in report["stages"] if stage["tests"]]
    assert len(stages) == 1, report.done.stderr
    return stages[0]


def check_results(box, project, *options):
    """The failure is named everywhere, and the same tests pass once the source is mended."""
    project.write(box)
    report = verify(box, *options, timeout=600).expect("fail", "stage_failed")
    stage = stage_with_tests(report)
    assert stage["tests"] == {"passed": 1, "failed": 1, "skipped": 1, "failures": [project.failure]}, stage
    (detail,) = stage["failure_details"]
    assert detail["file"] == project.file and project.message in detail["message"], stage
    assert project.failure in report["detail"] and f"failed: {project.failure}" in report.done.stderr
    assert '"Action"' not in stage["stdout"] and "testResults" not in stage["stdout"]
    project.mend(box)
    report = verify(box, *options, timeout=600).expect("pass")
    assert stage_with_tests(report)["tests"] == {"passed": 2, "failed": 0, "skipped": 1, "failures": []}
    assert "verdict: pass (1 test skipped" in report.done.stderr and "test_reports" in report["oracle_assurance"]["checked"]


def fakes_of(projects):
    return [(runner, fake) for runner, project in projects.items() for fake in project.fakes]


def check_fake(box, project, fake):
    source, verdict = project.fakes[fake]
    project.write(box, source)
    report = verify(box, timeout=600).expect(*verdict)
    last = [stage for stage in report["stages"] if stage["outcome"] and not stage["advisory"]][-1]
    # The exit status alone would have made it a pass. pytest has a status for "no tests".
    assert last["outcome"]["code"] in (0, 5)
