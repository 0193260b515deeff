"""The result of each test, from the runners that come from npm or conda-forge."""

import shutil
import subprocess

import pytest
from downloads import cached
from harness import require
from runner_projects import NPM_PROJECTS, check_fake, check_results, fakes_of, stage_with_tests
from verifying import verify, write_checks

pytestmark = pytest.mark.user_only


@pytest.fixture
def npm_box(box):
    def make(folder):
        require(shutil.which("npm"), "npm")
        packages = ["jest@30", "vitest@3", "mocha@11", "ava@6", "tap@21", "bun@1"]
        subprocess.run(["npm", "install", "--silent", "--prefix", folder, *packages], check=True)

    installed = cached("npm-runners", make) / "node_modules"
    # Node looks for packages in each folder above the project.
    (box.top / "node_modules").symlink_to(installed)
    box.env["PATH"] += f":{installed}/.bin"
    cordon = box.cordon
    box.cordon = lambda verb, *rest, **options: cordon(verb, "--read", box.top / "node_modules", *rest, **options)
    return box


@pytest.mark.parametrize("runner", NPM_PROJECTS)
def test_a_detected_runner_reports_each_test(npm_box, runner):
    check_results(npm_box, NPM_PROJECTS[runner])


@pytest.mark.parametrize("runner, fake", fakes_of(NPM_PROJECTS))
def test_a_faked_green_suite_is_no_pass(npm_box, runner, fake):
    check_fake(npm_box, NPM_PROJECTS[runner], fake)


@pytest.mark.parametrize("runner", ["jest", "vitest", "mocha"])
def test_a_runner_is_recognised_by_its_output(npm_box, runner):
    NPM_PROJECTS[runner].write(npm_box)
    write_checks(npm_box, "npm test || true")
    tests = stage_with_tests(verify(npm_box).expect("pass"))["tests"]
    assert (tests["passed"], tests["failed"], tests["skipped"]) == (1, 1, 1) and tests["failures"][0].endswith("calc > adds")


def test_a_script_that_is_one_call_is_a_known_runner(npm_box):
    NPM_PROJECTS["mocha"].write(npm_box, "process.exit(0);\n")
    verify(npm_box, "--", "npm", "test").expect("not_run", "suite_incomplete")
