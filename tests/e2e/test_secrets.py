"""--secret: the command gets the value, and nobody who reads its output or receipt does."""

import base64
import json
from pathlib import Path

import pexpect
import pytest
from harness import ended, processes_with

VALUE = "tok_9f8E7d6C/5b+4a?3>>2~1 zYxWvUtSrQpOnMlKjIhGfEdCbA0123456789abcdef"
SECRET = ("--secret", "TOKEN")
ENV = {"TOKEN": VALUE}


def test_the_command_gets_the_value_under_its_own_name(box):
    box.out('printf %s "$INSIDE" > got; test -z "$TOKEN"', "--secret", "INSIDE=TOKEN", env=ENV)
    assert (box.workspace / "got").read_text() == VALUE


@pytest.mark.parametrize("env", [{}, {"TOKEN": ""}])
def test_a_missing_secret_stops_the_run(box, env):
    done = box.run(*SECRET, "touch", "ran", env=env)
    assert done.outcome["kind"] == "refused" and "'TOKEN'" in done.stderr
    assert not (box.workspace / "ran").exists()


@pytest.mark.parametrize(
    "options",
    [("--read", "/nope/" + VALUE), ("--secret", "MISSING"), ("--memory", VALUE), ("--chdir", "/nope/" + VALUE)],
)
def test_a_refusal_does_not_hold_the_value(box, options):
    arguments = (*options, "--", "echo", "Bearer " + VALUE)
    done = box.run(*SECRET, *arguments, env=ENV)
    assert done.returncode == 125 and done.receipt["command"] == ["echo", "Bearer [redacted]"]
    assert VALUE[:12] not in json.dumps(done.receipt) + done.stderr
    assert VALUE in json.dumps(box.run(*arguments, env=ENV).receipt)


def test_a_refusal_knows_the_secrets_of_a_piped_policy(box):
    policy = """--policy <(echo '{"environment": {"secrets": ["TOKEN"]}}')"""
    for mistake, command in (("--read /nope", ["echo", "[redacted]"]), ("--memory much", [])):
        box.host_sh(f'! $CORDON run --receipt r.json {policy} {mistake} -- echo "$TOKEN"', env=ENV)
        assert json.loads((box.workspace / "r.json").read_text())["command"] == command


def test_the_receipt_of_a_killed_supervisor_does_not_hold_the_value(box):
    argv = (box.program, "run", *SECRET, "--receipt", "r.json", "sh", "-c", "echo ready; sleep 60", VALUE)
    with ended(box.popen(*argv, env=ENV)) as process:
        assert process.stdout.readline() == "ready\n"
    receipt = json.loads((box.workspace / "r.json").read_text())
    assert (receipt["outcome"]["kind"], receipt["command"][-1]) == ("backend_failed", "[redacted]")


def test_a_refusal_confirms_no_guess_at_a_forbidden_secret(box):
    for allowed, command in (([], []), (["TOKEN"], ["echo", "[redacted]"])):
        ceiling = box.write(box.outside / "ceiling.json", json.dumps({"environment": {"secrets": allowed}}))
        done = box.run("--ceiling", ceiling, *SECRET, "--read", "/nope", "echo", VALUE[:6], env=ENV)
        assert done.receipt["command"] == command


@pytest.mark.parametrize(
    "fields", [{"policy": {"filesystem": {"read": ["/nope/" + VALUE]}}}, {"policy": {VALUE: 1}}, {"capture": VALUE}]
)
def test_a_refused_batch_request_does_not_hold_the_value(box, fields):
    line = json.dumps({"command": ["echo", VALUE], **fields}) + "\n"
    reply = box.cordon("batch", *SECRET, input=line, env=ENV).stdout
    assert json.loads(reply)["outcome"]["kind"] == "refused" and VALUE[:12] not in reply
    assert VALUE[:12] in box.cordon("batch", input=line, env=ENV).stdout


def quoted(function):
    return f"python3 -c 'import sys, urllib.parse as u; print(u.{function}(sys.stdin.read()))'"


@pytest.mark.parametrize(
    "encode",
    [
        "cat",
        "cat >&2",
        "base64",
        "basenc --base64url -w0 | tr -d =",
        "basenc --base16",
        "od -An -tx1 | tail -c+2",
        quoted("quote"),
        quoted("quote_plus"),
        "base64 -w0 | " + quoted("quote_plus"),
        "fold -w7 | while IFS= read -r part || [ \"$part\" ]; do printf %s \"$part\"; sleep .01; done",
        "head -c12",
    ],
)
def test_each_form_is_redacted(box, encode):
    script = f'printf %s "$TOKEN" | {encode}'
    done = box.sh(script, *SECRET, env=ENV)
    assert (done.stdout + done.stderr).strip() == "[redacted]"
    done = box.sh(script, "--env", "TOKEN", env=ENV)
    assert len(done.stdout + done.stderr) > 11 and "redacted" not in done.stdout + done.stderr


@pytest.mark.user_only
@pytest.mark.parametrize(
    "show",
    [
        "python3 -c 'import json, os; print(json.dumps(os.environ[\"TOKEN\"]))'",
        "python3 -c 'import os; print(repr(os.environ[\"TOKEN\"]), os.environb[b\"TOKEN\"])'",
        "bash -xc ': \"$TOKEN\"' 2>&1",
        "bash -c 'declare -p TOKEN; printf %q \"$TOKEN\"'",
        "export -p | grep -A1 TOKEN",
    ],
)
@pytest.mark.parametrize("value", ["sesame'\"$\\ 5%/\u00e9\U0001f511&open", "sesame\n\topen"])
def test_a_quoted_secret_is_redacted(box, show, value):
    assert "sesame" in box.out(show, "--env", "TOKEN", env={"TOKEN": value})
    out = box.out(show, *SECRET, env={"TOKEN": value})
    assert "[redacted]" in out and "sesame" not in out and "open" not in out


def test_the_lines_of_a_key_are_redacted_one_by_one(box):
    env = {"TOKEN": f"{VALUE[:30]}\r\n{VALUE[30:]}\r\n"}
    assert box.out('printf %s "$TOKEN" | tr -d "\\r" | sed "s/^/> /"', *SECRET, env=env) == "> [redacted]\n" * 2


def test_a_whole_line_is_not_held_back_for_its_last_character(box):
    command = (box.program, "run", *SECRET, "--timeout=20s", "sh", "-c", "echo port 8087; read line")
    with ended(box.popen(*command, env=ENV, stdin=-1)) as run:
        assert run.stdout.readline() == "port 8087\n"  # the secret's hex starts with 7
        run.stdin.write("\n")
        run.stdin.flush()
        assert run.wait() == 0


def test_a_secret_inside_a_basic_authorization_header(box):
    for user in ("a", "ab", "abc"):
        out = box.out(f'echo "{user}:$TOKEN" | base64 -w0', *SECRET, env=ENV)
        before, after = out.split("[redacted]")
        assert base64.b64encode(f"{user}:{VALUE}".encode()).decode().startswith(before)
        assert len(before) <= 6 and len(after) <= 5


def test_a_secret_that_the_output_limit_cuts(box):
    done = box.sh('echo "key=$TOKEN"', *SECRET, "--max-output", "20", env=ENV)
    assert done.stdout == "key=[redacted]" and done.outcome["resource"] == "output"


def test_other_output_is_untouched_and_not_held_back(box):
    data = bytes(range(256)) * 4000 + b"to"
    assert box.run(*SECRET, "cat", env=ENV, input=data, text=False).stdout == data
    command = (box.program, "run", *SECRET, "sh", "-c", "echo token; read line")
    with ended(box.popen(*command, env=ENV, stdin=-1)) as run:
        assert run.stdout.readline() == "token\n"


def test_a_secret_of_several_lines_on_a_terminal(box):
    child = pexpect.spawn(
        box.program,
        ["run", *SECRET, "sh", "-c", 'test -t 1 && echo "$TOKEN" && echo $TOKEN'],
        env={**box.env, "TOKEN": "first-line\nsecond-line\n"},
        cwd=box.workspace,
        preexec_fn=box.become,
    )
    assert child.read().split() == [b"[redacted]"] * 2


def test_the_value_is_in_no_argv_plan_or_policy(box):
    command = (box.program, "run", *SECRET, "sh", "-c", "echo up; read line")
    unique = f"{VALUE}{Path(box.top).name}"
    with ended(box.popen(*command, env={"TOKEN": unique}, stdin=-1)) as run:
        assert run.stdout.readline() == "up\n"
        assert processes_with(unique) == []
    for options in ((), ("--plan",)):
        shown = box.cordon("policy", *SECRET, *options, env=ENV).stdout
        assert "TOKEN" in shown and VALUE not in shown


@pytest.mark.parametrize("network", [(), ("--allow-private", "localhost:1")])
def test_the_value_is_in_no_receipt_or_network_log(box, network):
    env = {"TOKEN": "Sesame-4711"}
    done = box.run(*SECRET, *network, "getent", "hosts", "Sesame-4711.other.test", env=env)
    told = done.stderr + json.dumps(done.receipt)
    assert "sesame" not in told.lower() and "[redacted].other.test" in done.stderr
