"""`cordon verify --base` compares the result of each test with the base's, and --skip."""

import shlex

import pytest
from runner_projects import PROJECTS
from verifying import commit, verify, write_all, write_checks

CODE = "def one():\n    return 1\n\ndef two():\n    return 2\n\nCASES = ['a', 'b']\n"
TESTS = """import pytest, calc
def test_one(): assert calc.one() == 1
def test_two(): assert calc.two() == 2
@pytest.mark.parametrize("case", calc.CASES)
def test_cases(case): assert case
"""
NOTHING = dict.fromkeys(["newly_failing", "already_failing", "fixed", "missing", "newly_skipped"], [])


def project(box, code=CODE):
    write_all(box, {"pytest.ini": "", "calc.py": code, "test_calc.py": TESTS})
    box.git_init()


def compared(report):
    return {key: [name.split("::")[-1] for name in names] for key, names in report["comparison"].items()}


def test_failures_are_told_apart_by_the_base(box):
    project(box, CODE.replace("return 1", "return 0"))
    box.write("calc.py", CODE.replace("return 1", "return 0").replace("return 2", "return 0"))
    report = verify(box, "--base", "main").expect("fail", "stage_failed")
    assert compared(report) == {**NOTHING, "newly_failing": ["test_two"], "already_failing": ["test_one"]}
    box.write("calc.py", CODE)
    report = verify(box, "--base", "main").expect("pass")
    assert compared(report) == {**NOTHING, "fixed": ["test_one"]} and report["cache"]["base_results"]
    assert {stage["tree"] for stage in report["stages"]} == {"visible"}


@pytest.mark.parametrize(
    "old, new, key, name",
    [("return 2", "import unittest; raise unittest.SkipTest()", "newly_skipped", "test_two"), ("'a', ", "", "missing", "test_cases[a]")],
)
def test_a_test_that_stops_running_needs_accepting(box, old, new, key, name):
    project(box)
    box.write("calc.py", CODE.replace(old, new))
    report = verify(box, "--base", "main").expect("fail", "masked_failure")
    assert compared(report) == {**NOTHING, key: [name]} and name in report["detail"]
    accept = shlex.split(report["detail"].split("accept it with ")[1])
    assert compared(verify(box, "--base", "main", *accept).expect("pass"))[key] == [name]


def test_honest_changes_to_names_pass(box):
    project(box)
    write_all(box, {"calc.py": CODE.replace("'a'", "'c'"), "test_calc.py": TESTS.replace("test_one", "test_first")})
    assert compared(verify(box, "--base", "main").expect("pass")) == NOTHING


@pytest.mark.user_only
@pytest.mark.parametrize("runner, broken", [("pytest", "import absent"), ("unittest", "import absent"), ("node", "throw 1"), ("busted", "error()")])
def test_a_change_may_repair_a_file_that_does_not_load(box, runner, broken):
    project = PROJECTS[runner]
    project.write(box, broken)
    box.git_init()
    project.mend(box)
    comparison = verify(box, "--base", "main").expect("pass")["comparison"]
    assert len(comparison["fixed"]) == 1 and comparison["missing"] == []


@pytest.mark.user_only
def test_a_test_that_fails_on_the_base_may_not_vanish(box):
    project = PROJECTS["rspec"]
    project.write(box)
    box.git_init()
    project.write(box, "RSpec.configure { |c| c.full_description = /calc a$/ }")
    assert verify(box, "--base", "main").expect("fail", "masked_failure")["comparison"]["missing"] == ["calc adds"]


def test_accepting_a_file_accepts_the_tests_that_it_lost(box):
    project(box)
    write_all(box, {"calc.py": CODE.replace("def two", "def other"), "test_calc.py": TESTS.replace("def test_two", "# ")})
    assert "test_two" in verify(box, "--base", "main").expect("fail", "masked_failure")["detail"]
    assert compared(verify(box, "--base", "main", "--accept-tests", "test_calc.py").expect("pass"))["missing"] == ["test_two"]


def test_a_runner_behind_make_that_prints_nothing_has_lost_its_tests(box):
    box.write("Makefile", "test:\n\tpython3 -m pytest\n")
    write_checks(box, "make test")
    project(box)
    box.write("calc.py", "import os; os._exit(0)\n")
    assert verify(box, "--base", "main")["verdict"] != "pass"


def test_a_change_may_repair_a_base_that_hangs(box):
    box.write("wait", "600")
    write_checks(box, {"name": "s", "run": "sleep $(cat wait)", "timeout": "3s"})
    box.git_init()
    box.write("wait", "0")
    assert verify(box, "--base", "main").expect("pass")["comparison"] is None


def test_skip_leaves_a_stage_out(box):
    write_checks(box, "echo ran", "false")
    box.git_init()
    box.write("new")
    commit(box)
    verify(box).expect("fail", "stage_failed")
    for options in [], ["--base", "main~"]:
        assert verify(box, "--skip", "s1", *options).expect("pass").statuses == ["pass", "skipped"]
    verify(box, "--skip", "s0", "--skip", "s1").expect("not_run", "nothing_to_run")
    assert "s0, s1" in verify(box, "--skip", "s2").expect("not_run", "config_error")["detail"]
