"""The action's scripts, with no runner. tests/slow/test_github.py has whole workflows."""

import os
import re
import shutil

import pytest
from harness import TOP, ended


@pytest.fixture(autouse=True)
def end_of_job(box):
    yield
    for name in box.outside.glob("*/cordon/sandbox-name"):
        box.cordon("stop", name.read_text().strip())


def set_up(box, options=""):
    """Runs the action, and returns the runner's variables."""
    action = shutil.copytree(TOP / "integrations/github", box.outside / "action")
    files = ("GITHUB_ENV", "GITHUB_PATH", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")
    runner = {name: str(box.outside / name) for name in (*files, "RUNNER_TEMP")}
    runner |= {"PATH": f"{box.programs}:{box.env['PATH']}", "GITHUB_WORKSPACE": str(box.workspace)}
    inputs = {f"CORDON_{name}": "" for name in ("PACKAGE", "OPTIONS", "EXPORT")}
    box.host_sh(f"{action}/set-up {os.getpid()}", env={**runner, **inputs, "CORDON_OPTIONS": options, "CORDON_JOB_ENV": "{}"})
    return runner


def test_a_step_gets_its_variables_whatever_their_names(box):
    runner = set_up(box)
    given = {name: f"my {name}" for name in ("name", "state", "step", "script", "options", "log")}
    script = box.write(box.outside / "script", f"printenv {' '.join(given)} && test ${{#token}} = 12")
    shell = f"$RUNNER_TEMP/cordon/bin/cordon-shell --secret token {script}"
    log = box.host_sh(shell, env={**runner, **given, "token": "canary-value"})
    assert log.splitlines()[1:-2] == list(given.values())


def step(box, runner, script, options="", **variables):
    file = box.write(box.outside / "script", script)
    done = box.host("bash", "-c", f"$RUNNER_TEMP/cordon/bin/cordon-shell {options} {file}", env={**runner, **variables})
    done.lines = as_the_runner_reads(done.stdout)[1]
    return done


def test_the_steps_of_a_job_share_a_sandbox(box):
    runner = set_up(box, "--timeout 1m --env PASSED")
    first = step(box, runner, """mkdir ~/bin; echo 'echo tool' >~/bin/tool; chmod +x ~/bin/tool; sleep 1000 &
        echo ~/bin >>$GITHUB_PATH; printf 'A=set $(here)\\nB=set\\n' >>$GITHUB_ENV; echo out=1 >>$GITHUB_OUTPUT""")
    assert first.returncode == 0 and (box.outside / "GITHUB_OUTPUT").read_text() == "out=1\n"
    assert not (box.outside / "GITHUB_ENV").exists() and "/home/bin" not in (box.outside / "GITHUB_PATH").read_text()
    look = 'tool; echo "$A, $B, $PASSED"; pgrep -c sleep'
    assert step(box, runner, look, "--chdir /tmp", B="own", PASSED="now").lines == ["tool", "set $(here), own, now", "1"]
    assert step(box, runner, "sleep 1000", "--timeout=100ms").returncode == 124
    apart = step(box, runner, 'echo "$A"; pgrep -c sleep || :', f"--read {box.programs}")
    assert apart.lines == ["set $(here)", "0"] and "a sandbox of its own" in apart.stderr
    renewed = step(box, runner, "pgrep -c sleep || :", PATH=f"{box.top}:{runner['PATH']}")
    assert renewed.lines == ["0"] and "::warning" in renewed.stdout


def test_a_step_cannot_lead_the_runner_to_a_file_of_the_hosts(box):
    runner, canary = set_up(box), box.write(box.outside / "canary", "a=canary\n")
    assert step(box, runner, f"ln -sf {canary} $GITHUB_OUTPUT; echo b=c >$GITHUB_STEP_SUMMARY").returncode == 0
    assert [(box.outside / name).read_text() for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")] == ["", "b=c\n"]


def test_a_step_that_may_commit_has_its_commits_back_at_once(box):
    box.git_init()
    assert step(box, set_up(box, "--git write"), "git commit -q --allow-empty -m inside").returncode == 0
    assert box.host_sh("git log -1 --format=%s") == "inside\n"


def test_withheld_variables_are_named(box):
    plain = ["CACHE_KEY", "GOPRIVATE", "MAX_TOKENS", "SONAR_PROJECT_KEY", "TOKENIZERS_PARALLELISM"]
    secret = ["API_KEY", "CACHE_KEY_TOKEN", "DB_PASSWORD", "NPMTOKEN", "PRIVATE_PEM"]
    done = step(box, set_up(box), "env | grep =value | sort", **dict.fromkeys(plain + secret, "value"))
    assert done.lines == [f"{name}=value" for name in plain]
    assert sorted(re.search("withheld as secrets: (.*);", done.stderr)[1].split()) == secret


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
