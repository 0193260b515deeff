"""The action's scripts, with no runner. tests/slow/test_github.py has whole workflows."""

import shutil

from harness import TOP


def set_up(box):
    """Runs the action, and returns the runner's variables."""
    action = shutil.copytree(TOP / "integrations/github", box.outside / "action")
    files = ("GITHUB_ENV", "GITHUB_PATH", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")
    runner = {name: str(box.outside / name) for name in (*files, "RUNNER_TEMP")}
    runner |= {"PATH": f"{box.programs}:{box.env['PATH']}", "GITHUB_WORKSPACE": str(box.workspace)}
    inputs = {f"CORDON_{name}": "" for name in ("PACKAGE", "OPTIONS", "EXPORT")}
    box.host_sh(f"{action}/set-up 0", env={**runner, **inputs, "CORDON_JOB_ENV": "{}"})
    return runner


def test_a_step_gets_its_variables_whatever_their_names(box):
    runner = set_up(box)
    given = {name: f"my {name}" for name in ("name", "state", "step", "script", "options", "log")}
    script = box.write(box.outside / "script", f"printenv {' '.join(given)} && test ${{#token}} = 12")
    shell = f"$RUNNER_TEMP/cordon/bin/cordon-shell --secret token {script}"
    log = box.host_sh(shell, env={**runner, **given, "token": "canary-value"})
    assert log.splitlines()[1:-2] == list(given.values())


WORKFLOW = """
env:
  ONE_LINE: ${{ secrets.A }}
  FOLDED: >-
    first
      second: ${{ Secrets.A }}
  PLAIN: text
  ALL: ${{ toJSON(secrets) }}
"""


def test_a_step_gets_no_variable_that_a_workflow_sets_from_a_secret(box):
    box.write(".github/workflows/test.yml", WORKFLOW)
    runner = set_up(box)
    given = dict.fromkeys(("ONE_LINE", "FOLDED", "PLAIN", "ALL"), "canary")
    script = box.write(box.outside / "script", "env | grep canary")
    log = box.host_sh(f"$RUNNER_TEMP/cordon/bin/cordon-shell {script}", env={**runner, **given})
    assert log.splitlines()[1:-2] == ["PLAIN=canary"]
