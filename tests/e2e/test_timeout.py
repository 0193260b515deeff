"""`--timeout` holds through the set-up, on a hung file system, and while Cordon is stopped."""

import json
import os
import signal
import subprocess
import uuid

import pytest
from fuse import Mount
from harness import SYSTEM_PATH, ended, processes_with, require, wait_until
from verifying import verify

TIMED_OUT = {"kind": "timed_out"}
SHORT, LONG = ("--timeout", "300ms"), ("--timeout", "1m")


@pytest.fixture
def mount(box):
    require(os.path.exists("/dev/fuse"), "FUSE")
    return lambda path: Mount(box, path)


@pytest.mark.needs_root
@pytest.mark.parametrize("options", [[], ["--workspace-mode", "copy"], ["--backend", "landlock"]], ids=" ".join)
@pytest.mark.parametrize("place", ["PATH", "project/.git", "project/deep/down"])
def test_a_hung_mount_ends_the_start(box, mount, place, options):
    box.env["PATH"] = f"{box.top}/PATH/bin:{SYSTEM_PATH}"
    with mount(box.top / place) as remote:
        box.out("true", *options, *LONG)
        remote.hung = True
        done = box.sh("touch ran", *options, *SHORT)
        assert (done.returncode, done.outcome) == (124, TIMED_OUT) and "does not answer" in done.stderr
    assert not (box.workspace / "ran").exists()


@pytest.mark.needs_root
def test_a_hung_mount_that_the_run_does_not_need_is_no_obstacle(box, mount):
    with mount(box.outside / "remote") as remote:
        remote.hung = True
        box.out("true", *LONG)


@pytest.mark.needs_root
def test_a_hung_mount_ends_a_batch_request_and_verify(box, mount):
    with mount(box.outside / "remote") as remote:
        remote.hung = True
        policy = {"limits": {"timeout": "300ms"}, "filesystem": {"read": [f"{box.outside}/remote/x"]}}
        requests = 3 * [{"command": ["true"], "policy": policy}] + [{"command": ["true"]}]
        done = box.cordon("batch", "--jobs", "1", input="\n".join(map(json.dumps, requests)))
        assert [json.loads(line)["outcome"]["kind"] for line in done.stdout.splitlines()] == 3 * ["timed_out"] + ["exited"]
        verify(box, *SHORT, "--read", box.outside / "remote/x", "--", "true").expect("not_run", "timed_out")


@pytest.mark.needs_root
@pytest.mark.parametrize("backend", ["native", "landlock"])
def test_a_command_that_cannot_be_killed_does_not_hold_cordon(box, mount, backend):
    with mount(box.workspace / "remote") as remote:
        argv = box.program, "run", "--backend", backend, "--timeout", "2s", "--", "sh", "-c", "echo; read go; ls remote/x"
        with ended(box.popen(*argv, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)) as process:
            process.stdout.readline()
            remote.hung = True
            process.communicate("\n", timeout=30)
            assert process.returncode == 124


def test_the_time_that_a_copy_takes_counts(box):
    box.host_sh("seq 3000 | xargs touch")
    real_copy = "--workspace-mode", "copy", "--backend", "landlock"
    done = box.sh("true", *real_copy, "--timeout", "1ms")
    assert done.outcome == TIMED_OUT and done.receipt["usage"]["wall_ms"] is None and done.receipt["backend"] is None
    box.out("true", *real_copy, *LONG)


def stop_while_it_runs(box, program, script, *options):
    """Stops Cordon until nothing of its command is left. Returns the outcome."""
    receipt, mark = box.top / "receipt.json", uuid.uuid4().hex
    argv = *program, "--receipt", receipt, *options, "--", "sh", "-c", f"echo; {script}"
    with ended(box.popen(*argv, stdin=subprocess.PIPE)) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGSTOP)
        box.write("stopped", mark)
        wait_until(lambda: (box.workspace / "seen").exists())
        wait_until(lambda: not processes_with(f"{mark}\0"))
        process.send_signal(signal.SIGCONT)
        process.wait(60)
    return json.loads(receipt.read_text())["outcome"]


# The mark comes through a file, so that only the command's own processes show it.
MARKED = "until [ -s stopped ]; do sleep 0.01; done; exec sh -c 'touch seen; %s' $(cat stopped)"


@pytest.mark.parametrize("backend", ["native", "landlock"])
def test_the_command_ends_in_time_while_cordon_is_stopped(box, backend):
    program = box.program, "run", "--backend", backend
    assert stop_while_it_runs(box, program, MARKED % "sleep 600; :", "--timeout", "2s") == TIMED_OUT
    box.host_sh("rm stopped seen")
    assert stop_while_it_runs(box, program, MARKED % "exit 3", *LONG) == {"kind": "exited", "code": 3}


def test_and_while_cordon_bwrap_is_stopped(box):
    program = box.programs / "cordon-bwrap", "--dev-bind", "/", "/", "--unshare-pid"
    assert stop_while_it_runs(box, program, MARKED % "sleep 600; :", "--timeout", "2s") == TIMED_OUT
