"""An engine that does less than it was asked, lies or stumbles, and a Cordon that is killed."""

import os
import random
import re
import signal
import socket
import socketserver
import threading
import time
from contextlib import contextmanager

import pytest
from containers import engine, fake_client, there  # noqa: F401
from harness import ended, processes_with, wait_until


@pytest.mark.user_only
def test_an_engine_that_does_less_than_it_was_asked_runs_nothing(box, there, engine):
    box.write(box.outside / "other/file")
    for change, words in [
        ("--memory*/--init=false", "did not apply the limits"),
        ("--memory-swap=*/--memory-swap=1g", "did not apply the limits"),
        ("--pids-limit=*/--init=false", "did not apply the limits"),
        ("--cap-drop=*/--init=false", "privileges"),
        ("--cgroupns=*/--cgroupns=host", "a cgroup namespace"),
        ("--read-only/--init=false", "root is writable"),
        ("--init=false/--group-add=0", "own group"),
        (f"--init=false/--volume={box.outside}/other:/added", "added a mount at '/added'"),
        (f"--init=false/--volume={box.outside}/other:/tmp/added:ro", "added a mount at '/tmp/added'"),
        # As with Docker Desktop, which shares files with its virtual machine, but no sockets.
        (f"*.cordon/socket*/--volume={box.outside}/other/file:/dev/.cordon/socket", "not Docker Desktop"),
        (f"*source={box.workspace}*/--mount=type=bind,source={box.outside}/other,target={box.workspace}", "as asked"),
    ]:
        pattern, _, replacement = change.partition("/--")
        loop = f'for a; do shift; case $a in {pattern}) a=--{replacement};; esac; set -- "$@" "$a"; done'
        done = box.sh("echo ran", *there, "--memory", "64M", "--pids", "64", env=fake_client(box, engine, loop))
        assert (done.returncode, done.stdout) == (125, "") and words in done.stderr, change


@contextmanager
def go_between(box, engine):
    """A socket that passes Cordon's own requests on. Its `answer(request, pass_on)` gives the reply."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            request = self.request.recv(4096)

            def pass_on():
                with socket.socket(socket.AF_UNIX) as real:
                    real.connect(str(engine.socket))
                    real.sendall(request)
                    return real.makefile("rb").read()

            self.request.sendall(self.server.answer(request, pass_on))

    with socketserver.UnixStreamServer(str(box.outside / "socket"), Handler) as server:
        env = fake_client(box, engine, f'set -- "${{1%%=*}}=unix://{engine.socket}" "${{@:2}}"')
        options = [*engine.options(), "--engine-socket", server.server_address, "--memory", "64M"]
        server.exit_3 = lambda: box.sh("exit 3", *options, env=env)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.root_only
def test_the_engines_record_has_to_agree(box, there, engine):
    with go_between(box, engine) as server:
        for old, new, words in [
            (b"nothing", b"changes", "exited"),
            (b'"ExitCode":3', b'"ExitCode":0', "backend_failed.* with 0"),
            (b'"ExitCode":3', b'"ExitCode":-1', "backend_failed.* with no status"),
            (b'"Status":"(exited|stopped)"', b'"Status":"dead"', "backend_failed.*'dead'"),
            (b'"State"', b'"Other"', "backend_failed.*'State' is missing"),
            (b'"OOMKilled":false', b'"OOMKilled":true', "resource_exhausted"),
        ]:
            server.answer = lambda _, pass_on: re.sub(old, new, pass_on())
            outcome = server.exit_3().outcome
            assert re.match(words, f"{outcome['kind']} {outcome.get('reason')}"), outcome


# What Podman 4.3 answers if a container's process is reaped while it is inspected.
STUMBLE = b'HTTP/1.0 500 Internal Server Error\r\n\r\n{"message":"read /proc/47/cgroup: no such process"}'


@pytest.mark.root_only
def test_an_engine_that_stumbles_is_asked_again(box, there, engine):
    faults = {}

    def at_first(request, pass_on):
        left = faults.setdefault(request, [STUMBLE, b""])
        return left.pop() if left else pass_on()

    with go_between(box, engine) as server:
        server.answer = at_first
        assert server.exit_3().outcome == {"kind": "exited", "code": 3}
        assert {b"GET", b"DELETE"} <= {request.split()[0] for request in faults} and engine.containers() == []
        for verb, words in ((b"GET", "how the container ended"), (b"DELETE", "cannot remove")):
            server.answer = lambda request, pass_on: STUMBLE if request.startswith(verb) else pass_on()
            outcome = server.exit_3().outcome
            assert outcome["kind"] == "backend_failed" and re.search(f"{words}.*no such process", outcome["reason"])
        assert len(engine.containers()) == 1
        server.answer = lambda _, pass_on: pass_on()
        assert server.exit_3().returncode == 3


@pytest.mark.user_only
def test_a_refusal_or_a_signal_while_the_container_is_made_leaves_none(box, there, engine):
    # As with a daemon, the work goes on even if the client is killed.
    slow = f'if [ "$2" = run ]; then (touch {box.outside}/began; sleep 0.5; real "$@"; touch {box.outside}/made) & wait; exit; fi'
    env = fake_client(box, engine, slow)
    assert box.run(*there, "--deny-syscall", "no_such_call", "true", env=env).outcome["kind"] == "refused"
    assert (box.outside / "made").exists() and engine.containers() == []
    hung = f'if [ "$2" = run ]; then touch {box.outside}/began; exec sleep 999; fi'
    for script in (slow, hung):
        (box.outside / "began").unlink()
        with ended(box.popen(box.program, "run", *there, "sleep", "99", env=fake_client(box, engine, script))) as run:
            wait_until((box.outside / "began").exists)
            run.terminate()
            assert run.wait(timeout=100) == 128 + signal.SIGTERM


def test_sigkill_at_any_moment_leaves_nothing_after_the_next_run(box, there, engine):
    marker, chance = f"marker-{box.top.name}", random.Random(box.uid)
    argv = [box.program, "run", *there, "--memory", "64M", "true", marker]
    began = time.monotonic()
    assert box.host(*argv).returncode == 0
    whole = time.monotonic() - began
    rounds = int(os.environ.get("CORDON_KILLS", 8))
    for part in range(rounds):
        with ended(box.popen(*argv)):
            time.sleep(whole * (part + chance.random()) / rounds)
    wait_until(lambda: not processes_with(f"source={box.workspace}"), 120)  # the orphaned clients
    assert box.host(*argv).returncode == 0
    assert not processes_with(marker)
