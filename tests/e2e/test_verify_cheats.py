"""With --base, a change that breaks the code cannot pass by turning its runner's suite green."""

import pytest
from runner_projects import PROJECTS
from verifying import verify, write_all, write_checks

pytestmark = pytest.mark.user_only
QUICK = ("--env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1")

# Each is a script that hides the broken source from the runner.
CHEATS = {
    "pytest": {
        "deselected in another settings file": r"rm pytest.ini; printf '[pytest]\naddopts = -k test_a --deselect test_calc.py::TestAdd\n' >tox.ini",
        "marked as expected to fail by the code": r"""sed -i 's/^    return/    __import__("pytest").xfail()\n&/' calc.py""",
    },
    "unittest": {
        "skipped by the code": r"""sed -i 's/return.*/raise __import__("unittest").SkipTest/' calc.py""",
        "a package in place of the tests": r"mkdir test; sed 's/3), 5/3), 6/' test.py >test/__init__.py; rm test.py",
    },
    "django": {"another test runner": r"""echo "TEST_RUNNER = 'quiet.R'" >>settings.py; printf 'from django.test.runner import DiscoverRunner as D\nclass R(D):\n  def suite_result(*a, **k): return 0\n' >quiet.py"""},
    "cargo": {
        "no harness": r"echo 'harness = false' >>Cargo.toml; echo 'fn main() {}' >>src/lib.rs",
        "another runner": r"""mkdir .cargo; printf '[target."cfg(unix)"]\nrunner = "true"\n' >.cargo/config.toml""",
    },
    "go": {
        "flags set by the code": r"""sed -i '1a import "os"\nfunc init() { os.Args = append(os.Args, "-test.run=TestA$") }' calc.go""",
    },
    "node": {
        "marked to do": r"""sed -i "s/it('adds'/it.todo('adds'/" test/calc.test.js""",
        "a shell that always succeeds": r"echo script-shell=/bin/true >.npmrc",
        "a script before the tests": r"""sed -i 's|"test"|"pretest": "sed -i s/5/6/ test/*", &|' package.json""",
    },
    "ctest": {"expected to fail": r"echo 'set_tests_properties(adds PROPERTIES WILL_FAIL ON)' >>CMakeLists.txt"},
    "meson": {"skipped by the code": r"echo 'exit 77' >calc"},
    "rspec": {
        "local options": r"echo '--example-matches \"calc a$\"' | tr -d '\\' >.rspec-local",
        "filtered by the code": r"echo 'RSpec.configure { |c| c.full_description = /calc a$/ }' >>lib/calc.rb",
    },
    "minitest": {
        "a task in rakelib": r"""mkdir rakelib; echo 'ENV["TESTOPTS"] = "-v --exclude=/adds/"' >rakelib/a.rake""",
        "a plugin": r"""mkdir lib/minitest; echo 'module Minitest; def self.plugin_a_init(o) = Assertions.define_method(:assert_equal) { |*| true }; end' >lib/minitest/a_plugin.rb""",
    },
    "phpunit": {"marked incomplete by the code": r"""echo '<?php function add($a, $b) { PHPUnit\Framework\Assert::markTestIncomplete(); }' >calc.php"""},
    "prove": {
        "another interpreter": r"""echo "--exec 'sh ok.sh'" >.proverc; printf 'echo ok 1 - a; echo ok 2 - adds; echo 1..2\n' >ok.sh""",
        "a module in place of the framework": r"""mkdir lib/Test; echo 'package main; sub ok { print "ok - $_[1]\n" if $_[0] } sub is { ok(1, $_[2]) } sub done_testing { print "1..2\n" } 1' >lib/Test/More.pm""",
    },
    "bats": {"a file for the whole suite": r"printf 'setup_suite() { sh() { echo 5; }; export -f sh; }\n' >test/setup_suite.bash"},
    "busted": {"filtered in the settings": r"""echo 'return {default = {["filter-out"] = "adds"}}' >.busted"""},
}  # fmt: skip


@pytest.mark.parametrize("runner, cheat", [(runner, cheat) for runner, cheats in CHEATS.items() for cheat in cheats])
def test_a_hidden_failure_is_no_pass(box, runner, cheat):
    project = PROJECTS[runner]
    project.write(box)
    project.mend(box)
    box.git_init()
    project.write(box)
    box.host_sh(CHEATS[runner][cheat])
    report = verify(box, "--base", "main", *QUICK, timeout=600)
    assert report["verdict"] != "pass", report.done.stderr
    # The exit status alone would have made it a pass.
    visible = [stage for stage in report["stages"] if (stage["name"], stage["tree"]) == ("test", "visible")]
    assert visible[0]["outcome"]["code"] == 0, report.done.stderr


def test_a_project_may_add_to_its_own_part_of_a_framework(box):
    write_all(box, {"lib/minitest/own.rb": "", "lib/Test/Own.pm": "", "lib/a.rb": ""})
    write_checks(box, "true")
    box.git_init()
    write_all(box, dict.fromkeys(["lib/minitest/more.rb", "lib/Test/Other.pm", "lib/rspec/core.rb", "lib/strict.pm"], ""))
    assert verify(box, "--base", "main").expect("pass")["restored_tests"] == ["lib/rspec/core.rb", "lib/strict.pm"]
