"""The action's scripts, with no runner. tests/slow/test_github.py has whole workflows."""

import re
import shutil

from harness import TOP, ended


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


def as_the_runner_reads(log):
    """The commands that the runner obeys, and the lines that it shows."""
    obeyed, lines, stopped_until = [], [], None
    for line in re.split(r"\r\n|\r|\n", log):
        command = re.fullmatch(r"\s*::([^: ]+).*?::(.*)", line)
        if not command or stopped_until not in (None, command[1]):
            masks = [value for name, value in obeyed if name == "add-mask"]
            lines.append(re.sub("|".join(map(re.escape, masks)), "***", line) if masks else line)
        elif stopped_until:
            stopped_until = None
        elif command[1] == "stop-commands":
            stopped_until = command[2]
        else:
            obeyed.append((command[1], command[2]))
    assert stopped_until is None
    return obeyed, [line for line in lines if line]


MASKING = r"""
echo "::add-mask::one"; echo "it is one"
printf '  ::ADD-MASK::two\r\n' >&2; echo "it is two"
printf 'bar\r::add-mask::three\r::set-output name=a::b\n'
echo '##[add-mask]four & \1'
echo "::set-env name=A::b"
printf '::add-mask::five'
"""


def test_a_step_can_add_masks_and_issue_no_other_command(box):
    runner = set_up(box)
    script = box.write(box.outside / "script", MASKING)
    done = box.host("bash", "-c", f"$RUNNER_TEMP/cordon/bin/cordon-shell {script}", env=runner, text=False)
    obeyed, lines = as_the_runner_reads(done.stdout.decode())
    assert obeyed == [("add-mask", value) for value in ("one", "two", "three", r"four & \1", "five")]
    assert lines == ["it is ***", "it is ***", "bar", "::set-output name=a::b", "::set-env name=A::b"]
    assert ("set-env", "b") in as_the_runner_reads(box.host_sh(MASKING))[0]


def test_a_steps_output_is_not_held_back(box):
    runner = set_up(box)
    script = box.write(box.outside / "script", "echo started; until [ -e go ]; do sleep 0.02; done")
    with ended(box.popen("bash", "-c", f"exec $RUNNER_TEMP/cordon/bin/cordon-shell --timeout 30s {script}", env=runner)) as step:
        assert [step.stdout.readline() for _ in range(2)][1] == "started\n"
        box.write("go")
        assert step.wait() == 0


def test_a_stage_of_verify_can_add_masks(box):
    runner = set_up(box)
    box.write("check", "echo ::add-mask::early; seq 50; echo ::add-mask::late; echo it is late; echo ::set-env name=A::b; false")
    verify = "$RUNNER_TEMP/cordon/bin/cordon-verify --memory none --cpus none --pids none -- sh check"
    obeyed, lines = as_the_runner_reads(box.host("bash", "-c", verify, env=runner).stdout)
    assert {name for name, _ in obeyed} == {"add-mask", "error"}
    assert {("add-mask", "early"), ("add-mask", "late")} <= set(obeyed) and "cordon:   | it is ***" in lines
