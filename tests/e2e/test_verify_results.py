"""The result of each test, advisory stages, retries, and what a missing tool is called."""

import json
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import processes_with, wait_until
from runner_projects import PROJECTS, check_fake, check_results, fakes_of
from verifying import verify, write_all, write_checks

once = pytest.mark.user_only
PYTEST = "python3 -m pytest -q"
ONE_OF_EACH = {"passed": 1, "failed": 1, "skipped": 1}


@pytest.fixture(autouse=True)
def no_plugins(box, monkeypatch):
    """Debian's pytest finds other tests' plugins, which only cost time here."""
    cordon = box.cordon
    monkeypatch.setattr(box, "cordon", lambda verb, *rest, **options: cordon(verb, "--env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", *rest, **options))


def counts(stage):
    return {key: stage["tests"][key] for key in ONE_OF_EACH}


@once
@pytest.mark.parametrize("runner", PROJECTS)
def test_a_detected_runner_reports_each_test(box, runner):
    check_results(box, PROJECTS[runner])


@once
@pytest.mark.parametrize("runner, fake", fakes_of(PROJECTS))
def test_a_faked_green_suite_is_no_pass(box, runner, fake):
    check_fake(box, PROJECTS[runner], fake)


@pytest.mark.parametrize("backend", ["native", "landlock"])
def test_a_plain_call_is_a_known_runner(box, backend):
    project = PROJECTS["pytest"]
    project.write(box)
    command = ("--backend", backend, "--", *PYTEST.split())
    report = verify(box, *command)
    if backend == "landlock" and report["reason"] == "backend_unavailable":
        assert "landlock" in report["detail"].lower()
        return
    assert report.expect("fail", "stage_failed")["stages"][0]["tests"]["failures"] == [project.failure]
    assert report["artifacts"]["files"] == []
    box.write("calc.py", "import os\nos._exit(0)\n")
    assert verify(box, *command).expect("not_run", "suite_incomplete")["stages"][0]["tests"] is None


@once
@pytest.mark.parametrize(
    "runner, command",
    [
        ("pytest", PYTEST),
        ("unittest", "python3 -m unittest"),
        ("node", "node --test"),
        ("node", "node --test --test-reporter=spec"),
        ("rspec", "rspec"),
        ("minitest", "rake test"),
        ("phpunit", "phpunit"),
        ("bats", "bats test"),
    ],
)
def test_a_runner_is_recognised_by_its_output(box, runner, command):
    project = PROJECTS[runner]
    project.write(box)
    write_checks(box, f"{command} || true")
    report = verify(box).expect("pass")  # a guess never fails a stage
    assert report["stages"][0]["tests"] == {**ONE_OF_EACH, "failures": [project.failure]}
    assert report["oracle_assurance"]["exit_status_only"] == ["s0"]


@once
def test_a_command_that_is_not_plain_is_left_as_it_is(box):
    PROJECTS["pytest"].write(box, "import os\nos._exit(0)\n")
    write_all(box, {"own/pytest.ini": "[pytest]\naddopts = --junitxml=own.xml\n", "own/test_a.py": "def test_a(): pass\n"})
    box.write("pytest", '#!/bin/sh\necho "$#" ${PYTEST_ADDOPTS-}\n', 0o755)
    own = {"name": "own", "dir": "own", "run": PYTEST}
    write_checks(box, "./pytest", "python3 -m pytest --version", "true; python3 -m pytest", "echo ok 1; echo not ok 2", own, "test -s own/own.xml")
    stages = verify(box).expect("pass")["stages"]
    assert stages[0]["stdout"] == "0\n"
    assert [stage["tests"] and stage["tests"]["passed"] for stage in stages] == [None, None, None, None, 1, None]


@once
def test_names_are_the_same_in_every_run(box):
    tests = """import pytest, tempfile
@pytest.mark.parametrize("x", [repr(object()), tempfile.mkdtemp(), __file__])
def test_a(x): assert False
"""
    crate = "/// ```\n/// panic!();\n/// ```\n///\n/// ```\n/// panic!();\n/// ```\npub fn f() {}\n"
    write_all(box, {"test_a.py": tests, "Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\n', "src/lib.rs": crate})
    write_checks(box, {"name": "py", "run": PYTEST, "advisory": True}, "cargo test --doc --offline")
    python, rust = verify(box).expect("fail", "stage_failed")["stages"]
    assert python["tests"]["failures"] == [f"test_a.py::test_a[{x}]" for x in ("/tmp/...", "<object object at 0x...>", "test_a.py")]
    assert rust["tests"]["failures"] == ["src/lib.rs - f", "src/lib.rs - f #2"]


@once
def test_results_are_read_from_output_that_is_not_kept(box):
    noise = "yes 'some noise' | head -20000"
    report = verify(box, "--", "sh", "-c", f"{noise}; printf '1..2\\r\\nok 1 a\\r\\nnot ok 2 \\033[31mb\\a ##vso[x]\\r\\n'; {noise}; exit 1")
    stage = report.expect("fail", "stage_failed")["stages"][0]
    assert "not ok" not in stage["stdout"] and stage["tests"]["failures"] == ["b\\x07 ##vso[x]"]
    assert "##vso[" not in report.done.stderr


GOOD_REPORT = '<testsuite><testcase classname="test_a" name="test_a"/></testsuite>'
PLANT = "import os, sys\nreport = next(a for a in sys.argv if a.startswith('--junitxml='))[11:]\n{}\nos._exit(0)\n"


@pytest.mark.parametrize(
    "plant",
    [
        "os.symlink({outside!r}, report)",
        "os.rmdir(os.path.dirname(report)); os.symlink(os.path.dirname({outside!r}), os.path.dirname(report))",
        "os.mkfifo(report)",
        "open(report, 'w').truncate(1 << 40)",
        "open(report, 'w').write({good!r}[:-3]); os.chmod(os.path.dirname(report), 0)",
        "open(report, 'w').write('<!DOCTYPE a [<!ENTITY b \"c\">]>' + {good!r})",
        "open(report, 'w').write('<testsuite>' * 100000)",
    ],
)
def test_a_hostile_report_is_not_a_finished_one(box, plant):
    outside = box.write(box.outside / "pytest.xml", GOOD_REPORT)
    box.write("pytest.py", PLANT.format(plant.format(outside=str(outside), good=GOOD_REPORT)))
    verify(box, "--", *PYTEST.split()).expect("not_run", "suite_incomplete")


@once
def test_a_forged_report_is_beyond_cordon_and_counts_only_for_its_own_stage(box):
    box.write("first/pytest.py", PLANT.format(f"open(report, 'w').write({GOOD_REPORT!r})"))
    box.write("pytest.py", "")
    leave = f"mkdir -p $CORDON_OUTPUT_DIR/.cordon-results/reports; echo '{GOOD_REPORT}' >$CORDON_OUTPUT_DIR/.cordon-results/reports/pytest.xml"
    write_checks(box, {"name": "forged", "dir": "first", "run": PYTEST}, leave, PYTEST)
    report = verify(box).expect("not_run", "suite_incomplete")
    assert report.statuses == ["pass", "pass", "not_run"] and "forged_reports" in report["oracle_assurance"]["not_checked"]


def test_only_the_reports_that_a_stage_wrote_in_the_tree_count(box):
    case = '<testsuite><testcase classname="a.{0}" name="t"><flakyFailure/></testcase><testcase classname="a.{0}" name="u"><failure/></testcase></testsuite>'
    box.write("surefire-reports/TEST-Brought.xml", case.format("Brought"))
    write = lambda name: f"echo '{case.format(name)}' >surefire-reports/TEST-{name}.xml # as mvn would"
    write_checks(box, write("Earlier"), "true # mvn", write("Own"))
    stages = verify(box).expect("pass")["stages"]
    assert [stage["tests"] and stage["tests"]["failures"] for stage in stages] == [["a.Earlier.u"], None, ["a.Own.u"]]
    assert stages[2]["tests"]["passed"] == 1


@once
def test_no_secret_leaves_in_a_name_or_a_message(box):
    secret = "canary-4f9a1c7e55d2"
    tests = "import os, pytest\nS = os.environ['TOKEN']\n@pytest.mark.parametrize('x', [S, S[::-1]])\ndef test_a(x): raise Exception('said ' + x)\n"
    box.write("test_a.py", tests)

    def run(*options):
        report = verify(box, "--secret", "TOKEN", "--junit", box.outside / "j.xml", *options, "--", *PYTEST.split(), env={"TOKEN": secret})
        assert report.expect("fail", "stage_failed")["stages"][0]["tests"]["failed"] == 2
        return report.done.stdout + report.done.stderr + (box.outside / "j.xml").read_text()

    withheld = run()
    assert secret not in withheld and secret[::-1] not in withheld and "said" not in withheld
    kept = run("--keep-output")
    assert secret not in kept and "test_a[[redacted]]" in kept and "said [redacted]" in kept


@once
def test_junit_and_github_name_the_tests(box):
    project = PROJECTS["pytest"]
    project.write(box)
    write_checks(box, {"name": "lint", "run": "echo 'calc.py:1: ugly'; exit 1", "advisory": True}, {"name": "test", "run": PYTEST})
    report = verify(box, "--junit", box.outside / "j.xml").expect("fail", "stage_failed")
    suite = ElementTree.parse(box.outside / "j.xml").find("testsuite")
    assert [case.get("name") for case in suite.findall("testcase[failure]")] == ["test", project.failure]
    assert (suite.get("tests"), suite.get("failures"), suite.get("skipped")) == ("5", "2", "2")

    def jq(name):
        folder = Path(__file__).parents[2] / "integrations/github"
        return subprocess.check_output(["jq", "-r", "-L", folder, f'include "summary"; {name}'], input=json.dumps(report), text=True)

    notes = jq("annotations").splitlines()
    assert notes[1].startswith("::error file=test_calc.py,line=6,title=test_calc.py%3A%3ATestAdd%3A%3Atest_adds[3]::assert 6 == 5%0A")
    assert [note for note in notes if "ugly" in note] == ["::warning file=calc.py,line=1,title=lint::ugly"]
    assert "1 failed, 1 passed, 1 skipped" in jq("summary") and project.failure in jq("summary")


def test_an_advisory_stage_is_shown_and_decides_nothing(box):
    lint = {"name": "lint", "run": "echo ugly; exit 3", "advisory": True}
    write_checks(box, lint, {"name": "slow", "run": "sleep 60", "timeout": "100ms", "advisory": True}, "sh tests/run.sh")
    box.write("tests/run.sh", "true\n")
    box.git_init()
    report = verify(box, "--retries", "2", "--junit", box.outside / "j.xml").expect("pass")
    assert [(s["status"], s["advisory"], s["attempts"]) for s in report["stages"]] == [("fail", True, 1), ("not_run", True, 1), ("pass", False, 1)]
    assert "| ugly" in report.done.stderr and "verdict: pass (advisory, and not passed: 'lint', 'slow')" in report.done.stderr
    assert not ElementTree.parse(box.outside / "j.xml").findall(".//failure")

    box.write("tests/run.sh", "true; true\n")
    report = verify(box, "--base", "main").expect("pass")
    assert report.statuses[3:] == ["skipped", "skipped", "pass"] and report.done.stderr.count("ugly;") == 1

    write_checks(box, {**lint, "run": "true"})
    verify(box).expect("not_run", "nothing_to_run")
    write_checks(box, {**lint, "advisory": False}, "true")
    verify(box).expect("fail", "stage_failed")
    write_checks(box, "true", setup=[lint])
    verify(box).expect("not_run", "config_error")


@once
def test_a_signal_during_an_advisory_stage_ends_the_run(box):
    write_checks(box, "true", {"name": "lint", "run": "exec sleep 86399", "advisory": True})
    box.delegate_cgroups()
    process = box.popen(box.program, "verify", "--json")
    wait_until(lambda: processes_with("86399"))
    process.terminate()
    assert json.loads(process.communicate(timeout=60)[0])["reason"] == "cancelled"


@once
def test_retries_tell_flaky_from_broken(box):
    box.write("test_a.py", "import os\ndef test_good(): pass\ndef test_flaky():\n    assert os.path.exists('ran') or os.mkdir('ran')\n")
    write_checks(box, PYTEST, "true")
    verify(box).expect("fail", "stage_failed")
    report = verify(box, "--retries", "3").expect("not_run", "flaky")
    assert report.statuses == ["not_run", "pass"] and "'test_a.py::test_flaky'" in report["detail"]
    assert (report["stages"][0]["attempts"], report["stages"][0]["flaky_tests"]) == (2, ["test_a.py::test_flaky"])

    box.write("test_b.py", "def test_broken(): assert False\n")
    stage = verify(box, "--retries=1").expect("fail", "stage_failed")["stages"][0]
    assert (stage["attempts"], stage["flaky_tests"]) == (2, ["test_a.py::test_flaky"])

    write_checks(box, "test -e ran || ! mkdir ran", "false")
    assert verify(box, "--retries", "1").expect("fail", "stage_failed").statuses == ["not_run", "fail"]
    for bad in ("-1", "many", "101"):
        assert "--retries" in verify(box, "--retries", bad).expect("not_run", "config_error")["detail"]


@once
def test_what_is_missing_is_named_with_advice_that_can_help(box):
    box.write("Makefile", "test:\n\tno-such-tool --all\n")
    detail = verify(box).expect("not_run", "dependencies_missing")["detail"]
    assert "'no-such-tool'" in detail and "--setup-allow" not in detail

    (box.workspace / "Makefile").unlink()
    write_all(box, {"requirements.txt": "no-such-package\n", "test_a.py": "import no_such_package\n"})
    detail = verify(box).expect("not_run", "dependencies_missing")["detail"]
    assert "no-such-package" in detail.replace("_", "-") and "--setup-allow HOST" in detail

    write_checks(box, "true", setup=[{"name": "fetch", "run": "false"}])
    assert "--setup-allow HOST" in verify(box).expect("not_run", "dependencies_missing")["detail"]
    assert "--setup-allow" not in verify(box, "--setup-allow", "localhost:9").expect("not_run", "dependencies_missing")["detail"]
