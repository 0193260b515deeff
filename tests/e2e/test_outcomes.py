"""How a run ends."""

import signal
import uuid

import pytest
from harness import ended, processes_with, wait_until

HOG = "python3 -c 'x = bytearray(300 << 20); print(len(x))'"


@pytest.mark.parametrize("code", [0, 1, 124, 125, 137])
def test_an_exit_is_the_commands_own_and_cordon_is_silent(box, code):
    done = box.sh(f"exit {code}")
    assert (done.returncode, done.outcome, done.stderr) == (code, {"kind": "exited", "code": code}, "")


def test_a_signal_is_not_an_exit(box):
    done = box.sh("kill -9 $$")
    assert (done.returncode, done.outcome) == (137, {"kind": "signaled", "signal": 9})


def test_out_of_memory_anywhere_ends_the_whole_run(limited_box):
    done = limited_box.sh(f"{HOG}; sleep 600", "--memory", "64M")
    assert (done.returncode, done.outcome) == (137, {"kind": "resource_exhausted", "resource": "memory"})
    assert "--memory" in done.stderr
    assert done.receipt["enforced"]["limits"] == {"memory_bytes": 64 << 20, "swap_bytes": 0}
    assert limited_box.out(HOG, "--memory", "512M") == f"{300 << 20}\n"
    assert not limited_box.leftover_cgroups()


def test_timeout(box):
    done = box.sh("trap '' TERM; sleep 600", "--timeout", "200ms")
    assert (done.returncode, done.outcome) == (124, {"kind": "timed_out"})
    assert "--timeout" in done.stderr
    assert box.out("sleep 0.3; echo done", "--timeout", "1m") == "done\n"


def test_not_started(box):
    box.write("data", "text")
    for program, status in (("no-such-program", 127), ("./data", 126), ("/usr", 126)):
        done = box.run("--", program)
        assert (done.returncode, done.outcome["kind"]) == (status, "not_started")
        assert done.stderr.startswith("cordon: ") and program in done.stderr


@pytest.mark.parametrize("script", ["sleep {} & exit 0", "(setsid sleep {} &); exit 0"])
def test_nothing_outlives_the_run(box, script):
    seconds = f"999.{uuid.uuid4().int % 10**9}"
    assert box.sh(script.format(seconds)).returncode == 0
    wait_until(lambda: not processes_with(seconds))


def signalled(box, script, number):
    argv = [box.program, "run", "--receipt", box.top / "r.json", "--", "sh", "-c", script]
    with ended(box.popen(*argv)) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(number)
        output = process.stdout.read()
        return process.wait(60), output, (box.top / "r.json").read_text()


def test_a_trap_runs_and_its_status_is_the_runs(box):
    script = "trap 'echo trapped; exit 7' TERM; echo ready; while :; do sleep 0.05; done"
    status, output, receipt = signalled(box, script, signal.SIGTERM)
    assert (status, output) == (7, "trapped\n") and '"exited"' in receipt


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_cancelled(box, number):
    status, _, receipt = signalled(box, "echo ready; exec sleep 600", number)
    assert status == 128 + number and '"cancelled"' in receipt


def test_a_command_that_ignores_the_signal_is_killed_after_the_grace_time(box):
    status, _, receipt = signalled(box, "trap '' TERM; echo ready; sleep 600", signal.SIGTERM)
    assert status == 143 and '"cancelled"' in receipt
