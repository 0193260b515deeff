"""Under an interactive shell, a run or an entering command behaves as that command would alone."""

import termios

import pexpect
import pytest
from lasting import start  # noqa: F401

PROMPT = "READY> "


class Shell:
    def __init__(self, box):
        env = {**box.env, "PATH": f"{box.outside}:{box.programs}:{box.env['PATH']}", "PS1": PROMPT, "TERM": "vt100"}
        argv = ["--norc", "--noediting", "-i"]
        self.tty = pexpect.spawn("/bin/bash", argv, cwd=box.workspace, env=env, preexec_fn=box.become, encoding="utf-8", timeout=30)
        self.tty.delaybeforesend = None
        self.send, self.expect = self.tty.send, self.tty.expect_exact
        self.expect(PROMPT)
        self.settings = termios.tcgetattr(self.tty.child_fd)

    def type(self, line, expect):
        self.send(line + "\r")
        self.expect(expect)

    def ends_with(self, status):
        self.expect(PROMPT)
        self.type("echo status=$?.", f"status={status}.")
        self.expect(PROMPT)


@pytest.fixture(params=["run", "exec"])
def shell(box, start, request):
    if request.param == "exec":
        sandbox = start()
        sandbox.out("true")
        box.write(box.outside / "cordon", f'#!/bin/sh\nshift; exec {box.program} exec {sandbox.name} "$@"', 0o755)
    # Scripts, so that the echo of what is typed cannot pass for their output.
    box.write("wait", "echo started; exec sleep 600")
    box.write("ask", 'echo started; read answer; echo "got:$answer."')
    session = Shell(box)
    yield session
    assert termios.tcgetattr(session.tty.child_fd) == session.settings
    session.tty.close(force=True)


def test_the_command_has_a_private_terminal(shell):
    shell.type("cordon run -- sh -c 'tty; echo /dev/pts/*; echo via-$((1+1)) > /dev/tty; echo x-$((1+1)) > /dev/stderr'", "/dev/pts/0\r\n/dev/pts/0 /dev/pts/ptmx\r\nvia-2\r\nx-2\r\n")
    shell.ends_with(0)


@pytest.mark.parametrize("line", ["cordon run -- sh wait", "sh -c 'cordon run -- sh wait; echo went on'", "for i in 1 2; do cordon run -- sh wait; done"])
def test_ctrl_c(shell, line):
    shell.type(line, "started")
    shell.send("\x03")
    shell.ends_with(130)


def test_a_program_may_catch_ctrl_c_and_go_on(shell, box):
    box.write("catch", "trap 'echo caught' INT; echo started; read a; read a; exit 3")
    shell.type("cordon run -- sh catch", "started")
    shell.send("\x03")
    shell.expect("caught")
    shell.send("line\rline\r")
    shell.expect(PROMPT)


@pytest.mark.parametrize("line", ["cordon run -- sh ask", "cordon run -- sh ask | cat", "sh -c 'cordon run -- sh ask; true'"])
def test_ctrl_z_then_fg(shell, line):
    shell.type(line, "started")
    shell.send("\x1a")
    shell.expect("Stopped")
    shell.expect(PROMPT)
    shell.type("echo shell-$((1+1))", "shell-2")
    shell.type("fg", "sh ask")
    shell.type("yes", "got:yes.")
    shell.ends_with(0)


def test_resize(shell, box):
    box.write("size", "trap 'stty size; exit' WINCH; stty size; while :; do sleep 0.05; done")
    shell.type("cordon run -- sh size", "24 80")
    shell.tty.setwinsize(31, 101)
    shell.expect("31 101")
    shell.ends_with(0)


def test_an_interactive_bash_has_job_control(shell):
    shell.type("cordon run --env PS1=IN$'\\x3e' -- bash --norc --noediting", "IN>")
    shell.type("sh ask", "started")
    shell.send("\x1a")
    shell.expect("Stopped")
    shell.expect("IN>")
    shell.type("fg", "sh ask")
    shell.type("yes", "got:yes.")
    shell.expect("IN>")
    shell.type("exit 5", "exit")
    shell.ends_with(5)


def test_a_pager_keeps_its_keys(shell, box):
    box.write("lines", "seq 1000 1200; until [ -e done ]; do sleep 0.05; done")
    shell.type("cordon run -- sh lines | less", "1022")
    for last in ("1045", "1068"):
        shell.send(" ")
        shell.expect(last)
    box.write("done")
    shell.send("q")
    shell.ends_with(0)


def test_a_background_run_cannot_take_the_keyboard(shell, box):
    box.write("thief", """import os, signal
signal.signal(signal.SIGTTOU, signal.SIG_IGN)
os.tcsetpgrp(0, os.getpgrp())
stolen = open('stolen', 'w')
print('started', flush=True)
print(input(), file=stolen, flush=True)""")
    shell.type("cordon run -- python3 thief &", "started")
    shell.type("echo shell-$((1+1))", "shell-2")
    shell.type("kill %1; wait; echo over-$((1+1))", "over-2")
    assert (box.workspace / "stolen").read_text() == ""


def test_a_background_run_that_reads_stops_until_fg(shell):
    shell.type("set -b; cordon run -- sh ask &", "Stopped")
    shell.type("fg", "sh ask")
    shell.type("yes", "got:yes.")
    shell.ends_with(0)


def test_a_command_that_stops_itself_still_times_out(shell, box):
    shell.type("cordon run --timeout 500ms -- sh -c 'kill -STOP $$; sleep 600'", "timed out")


def test_the_terminal_is_restored_after_a_raw_command_is_killed(shell):
    shell.type("cordon run -- sh -c 'stty raw -echo; kill -9 $$'", "signal 9")
    shell.ends_with(137)
