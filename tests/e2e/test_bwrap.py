"""Where cordon-bwrap goes beyond bubblewrap, and what a differential test cannot see."""

import fcntl
import json
import os
import signal
import struct
import subprocess
import time
import uuid
from pathlib import Path

import pexpect
import pytest
from harness import ended, processes_with, wait_until

HOST = ["--ro-bind", "/", "/", "--dev", "/dev"]
PID_NAMESPACES = pytest.mark.parametrize("pids", [[], ["--unshare-pid"]], ids=["shared", "own"])


def bwrap(box, *arguments):
    return [box.programs / "cordon-bwrap", *HOST, *arguments]


def marker():
    return f"600.{uuid.uuid4().int % 10**12}"


def with_receipt(box, *arguments):
    done = box.host(*bwrap(box, "--receipt", box.top / "r.json", *arguments))
    return done, json.loads((box.top / "r.json").read_text())


@PID_NAMESPACES
def test_a_launcher_that_is_killed_early_leaves_nothing(box, pids):
    mark = marker()
    for attempt in range(60):
        process = box.popen(*bwrap(box, *pids, "--die-with-parent", "--unshare-net", "sleep", mark))
        time.sleep(attempt / 12_000)
        process.send_signal(signal.SIGKILL if attempt % 2 else signal.SIGTERM)
        process.communicate(timeout=30)
    wait_until(lambda: not processes_with(mark))


@PID_NAMESPACES
def test_it_dies_with_its_parent_only_if_asked(box, pids):
    for option, output in ((["--die-with-parent"], ""), ([], "alive\n")):
        command = bwrap(box, *pids, *option, "sh", "-c", "echo ready; read line; echo alive")
        with ended(box.popen("sh", "-c", '"$@"; :', "sh", *command, stdin=subprocess.PIPE)) as parent:
            assert parent.stdout.readline() == "ready\n"
            parent.kill()
            parent.wait()
            if not option:
                print(file=parent.stdin, flush=True)
            assert parent.stdout.read() == output


@PID_NAMESPACES
def test_sigterm_reaches_the_command(box, pids):
    script = "trap 'exit 7' TERM; echo ready; while :; do sleep 0.05; done"
    for command, status in ((script, 7), ("echo ready; exec sleep 600", -signal.SIGTERM)):
        with ended(box.popen(*bwrap(box, *pids, "sh", "-c", command))) as process:
            assert process.stdout.readline() == "ready\n"
            process.terminate()
            assert process.wait(30) == status


def test_a_daemon_goes_on_as_in_bubblewrap_and_holds_the_lock_and_the_sync_fd(box):
    lock = box.write("lock")
    reader, writer = os.pipe()
    options = ["--unshare-pid", "--lock-file", lock, "--sync-fd", writer]
    script = "exec 3<&0; (read line <&3) &"
    process = box.popen(*bwrap(box, *options, "sh", "-c", script), pass_fds=[writer], stdin=subprocess.PIPE)
    os.close(writer)
    with ended(process), open(lock, "w") as file, open(reader) as sync:
        assert process.wait(30) == 0
        with pytest.raises(BlockingIOError):
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        process.stdin.write("\n")
        process.stdin.flush()
        assert sync.read() == ""
        fcntl.lockf(file, fcntl.LOCK_EX)


def test_block_fd_holds_the_command_back(box):
    made = box.workspace / "made"
    options = ["--bind", box.workspace, box.workspace, "--block-fd", 0]
    with ended(box.popen(*bwrap(box, *options, "touch", made), stdin=subprocess.PIPE)) as process:
        time.sleep(0.2)
        assert not made.exists()
        process.stdin.write("x")
        process.stdin.flush()
        assert process.wait(30) == 0 and made.exists()


def test_a_filter_binds_the_command_and_the_reaper(box):
    uname = {"x86_64": 63, "aarch64": 160}[os.uname().machine]
    program = [(0x20, 0, 0, 0), (0x15, 0, 1, uname), (0x06, 0, 0, 0x50001), (0x06, 0, 0, 0x7FFF0000)]
    with open(box.write("filter", b"".join(struct.pack("HBBI", *step) for step in program))) as file:
        command = ["--unshare-pid", "--proc", "/proc", "sh", "-c", "grep Seccomp_f /proc/1/status; uname"]
        free = box.host(*bwrap(box, *command))
        bound = box.host(*bwrap(box, "--seccomp", file.fileno(), *command), pass_fds=[file.fileno()])
    assert (free.returncode, bound.returncode) == (0, 1)
    assert int(bound.stdout.split()[1]) == int(free.stdout.split()[1]) + 1


def test_the_reaper_shows_no_cleared_variable(box):
    command = ["--unshare-pid", "--proc", "/proc", "--clearenv", "/bin/cat", "/proc/1/environ"]
    assert "canary" in box.host("bwrap", *HOST, *command, env={"TOKEN": "canary"}).stdout
    done = box.host(*bwrap(box, *command), env={"TOKEN": "canary"})
    assert done.returncode == 0 and "canary" not in done.stdout


def test_the_environment_options_are_for_the_command_alone(box):
    options = ["--setenv", "A", "1", "--clearenv", "--setenv", "B", "2", "--setenv", "C", "3", "--unsetenv", "C"]
    done = box.host(*bwrap(box, "--clearenv", "--receipt", box.top / "r.json", *options, "/usr/bin/env"))
    assert (done.returncode, done.stdout) == (0, f"B=2\nPWD={box.workspace}\n")
    assert json.loads((box.top / "r.json").read_text())["outcome"] == {"kind": "exited", "code": 0}


@pytest.mark.parametrize("closing", ["<&-", "<&- >&-", "--args 0 </dev/null"])
def test_no_host_folder_takes_the_place_of_a_closed_stream(box, closing):
    box.write(box.outside / "canary")
    options = ["--unshare-all", "--cap-drop", "ALL", "--proc", "/proc", "--tmpfs", box.outside]
    command = bwrap(box, *options, "--receipt", box.outside / "r.json")
    look = "sh -c 'ls /proc/1/fd/[012]/ >&2; echo looked >&2'"
    done = box.host("sh", "-c", f'"$@" {closing} {look}', "-", *command)
    assert done.stderr.endswith("looked\n") and "canary" not in done.stderr


def test_the_launcher_has_one_child(box):
    command = bwrap(box, "--unshare-all", "sh", "-c", "echo ready; read line")
    with ended(box.popen(*command, stdin=subprocess.PIPE)) as process:
        assert process.stdout.readline() == "ready\n"
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        wait_until(lambda: len(children.read_text().split()) == 1, 10)


@pytest.mark.parametrize("option", ["--args", "--seccomp"])
def test_endless_data_is_refused(box, option):
    done = box.host("sh", "-c", 'ulimit -v 200000; exec "$@" 3</dev/zero', "-", *bwrap(box, option, 3, "true"))
    assert done.returncode == 1 and done.stderr.endswith(" data is larger than 16 MiB\n")


def test_no_cap_on_arguments(box):
    options = ["--tmpfs", "/mnt"]
    for number in range(3200):
        options += ["--ro-bind", box.outside, f"/mnt/{number}"]
    assert box.host(*bwrap(box, *options, "sh", "-c", "ls /mnt | wc -l")).stdout == "3200\n"


def test_a_symlink_leads_no_target_out_of_the_sandbox(box):
    box.host_sh(f"ln -s {box.outside} absolute; ln -s ../../../../../../..{box.outside} relative")
    for link in ("absolute", "relative"):
        options = ["--tmpfs", "/mnt", "--bind", box.workspace, "/mnt/w", "--tmpfs", box.outside]
        done = box.host(*bwrap(box, *options, "--dir", f"/mnt/w/{link}/made", "ls", box.outside))
        assert done.stdout == "made\n" and not list(box.outside.iterdir())


@pytest.mark.root_only
def test_later_mounts_of_the_host_show_as_in_bubblewrap(box):
    script = f"""mount --make-rshared /; mkfifo in out
        "$0" --bind / / sh -c 'echo >out; read line <in; ls {box.outside}' &
        read line <out; mount -t tmpfs none {box.outside}; touch {box.outside}/late; echo >in; wait; rm in out"""
    for program in ("bwrap", box.programs / "cordon-bwrap"):
        assert box.host("unshare", "-m", "sh", "-c", script, program).stdout == "late\n"


@pytest.mark.parametrize(
    "inner",
    ["--unshare-pid bash --norc -ic :", "--unshare-pid sh -ic :", "bash --norc -ic 'kill -9 $$'", "--unshare-pid --timeout 1s bash --norc -ic 'sleep 600; :'"],
)
def test_the_caller_has_its_terminal_again_after_an_interactive_shell(box, inner):
    script = f'{" ".join(map(str, bwrap(box)))} {inner}; echo asking; read answer; echo "got:$answer."'
    terminal = pexpect.spawn("sh", ["-c", script], preexec_fn=box.become, cwd=box.workspace, timeout=30)
    terminal.expect("asking")
    terminal.sendline("this")
    terminal.expect_exact("got:this.")
    terminal.close()


def test_the_terminal(box):
    script = "test -c /dev/console && trap 'echo caught; exit 5' INT && echo ready && while :; do sleep 0.05; done"
    for session in ([], ["--new-session"]):
        program, *arguments = map(str, bwrap(box, "--unshare-pid", *session, "sh", "-c", script))
        terminal = pexpect.spawn(program, arguments, preexec_fn=box.become, cwd=box.workspace, timeout=30)
        terminal.expect("ready")
        terminal.sendintr()
        terminal.expect("caught")
        terminal.expect(pexpect.EOF)
        assert terminal.wait() == 5


@PID_NAMESPACES
def test_a_timeout_ends_every_process(box, pids):
    mark = marker()
    done, receipt = with_receipt(box, *pids, "--timeout", "300ms", "sh", "-c", f"(setsid sleep {mark} &); sleep {mark}")
    assert (done.returncode, receipt["outcome"]) == (124, {"kind": "timed_out"})
    assert done.stderr.startswith("bwrap: ") and "--timeout" in done.stderr
    assert not processes_with(mark)


@PID_NAMESPACES
def test_limits(limited_box, pids):
    limits = [*pids, "--memory", "64M", "--cpus", "1", "--pids", "16"]
    done, receipt = with_receipt(limited_box, *limits, "python3", "-c", "b'x' * (8 << 20)")
    assert done.returncode == 0, done.stderr
    assert receipt["enforced"]["limits"] == {"memory_bytes": 64 << 20, "swap_bytes": 0, "cpus": 1, "pids": 16}
    done, receipt = with_receipt(limited_box, *limits, "python3", "-c", "b'x' * (256 << 20)")
    assert (done.returncode, receipt["outcome"]) == (137, {"kind": "resource_exhausted", "resource": "memory"})
    done, receipt = with_receipt(limited_box, *limits, "sh", "-c", "for i in $(seq 30); do sleep 600 & done")
    assert done.returncode != 0 and receipt["usage"]["pids_limit_hit"]
    assert not limited_box.leftover_cgroups()


@pytest.mark.parametrize(
    "arguments, status, kind",
    [
        (["sh", "-c", "exit 137"], 137, "exited"),
        (["--unshare-pid", "sh", "-c", "kill -9 $$"], 137, "signaled"),
        (["missing"], 1, "not_started"),
        (["--bind", "/missing", "/mnt", "true"], 1, "backend_failed"),
        (["--memory", "lots", "true"], 1, "refused"),
    ],
)
def test_the_receipt_tells_endings_apart(box, arguments, status, kind):
    done, receipt = with_receipt(box, *arguments)
    assert (done.returncode, receipt["outcome"]["kind"]) == (status, kind)
