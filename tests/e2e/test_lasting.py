"""The life of a sandbox from `cordon start`, and of the commands that enter it."""

import json
import os
import random
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from harness import ended, wait_until
from lasting import TWENTY_STEPS, TWENTY_STEPS_PRINT, family_of, is_alive, new_name, running, start  # noqa: F401

HOG = "python3 -c 'bytearray(200 << 20)'"


@pytest.mark.parametrize("options", ["", "--memory 512M --pids 99 --workspace-mode copy"])
def test_twenty_steps_that_depend_on_each_other(limited_box, options):
    box, name = limited_box, new_name()
    env = {"NAME": name, "OPTIONS": options, "PATH": f"{box.programs}:/usr/bin:/bin"}
    try:
        assert box.host_sh(TWENTY_STEPS, env=env) == TWENTY_STEPS_PRINT
    finally:
        box.cordon("stop", name)
    assert not (box.home / ".local").exists() and not box.leftover_cgroups()


def test_names(box, start):
    sandbox = start()
    again = box.cordon("start", sandbox.name)
    assert again.returncode == 125 and f"cordon stop {sandbox.name}" in again.stderr
    assert running(box)[sandbox.name]["workspace"] == str(box.workspace)
    assert f"\n{sandbox.name}  " in box.cordon("ps").stdout
    assert sandbox.out("echo kept >/tmp/file; cat /tmp/file") == "kept\n"
    assert sandbox.stop().returncode == 0 and sandbox.name not in running(box)
    assert sandbox.exec("true").outcome["kind"] == "refused" and sandbox.stop().returncode == 125
    assert start(name=sandbox.name).fails("cat /tmp/file")
    for words in (["start"], ["start", "../a"], ["start", "a", "true"], ["exec"], ["exec", sandbox.name], ["stop"], ["ps", "a"]):
        done = box.cordon(*words)
        assert done.returncode == 125 and "; " in done.stderr, words


def test_one_of_many_starts_gets_the_name(box, start):
    name = start().name
    box.cordon("stop", name)
    starts = [box.popen(box.program, "start", name) for _ in range(6)]
    assert sorted(process.communicate() and process.returncode for process in starts) == [0] + 5 * [125]


def test_a_refused_start_leaves_the_name_free(box, start):
    name, receipt = new_name(), box.top / "receipt.json"
    for options, cause in ((["--read", "/absent"], "/absent"), (["--backend", "landlock"], "the landlock backend")):
        done = box.cordon("start", name, "--receipt", receipt, *options)
        assert done.returncode == 125 and cause in done.stderr
        assert json.loads(receipt.read_text())["outcome"]["kind"] == "refused"
    start(name=name)


def test_start_holds_nothing_of_its_caller(box, start):
    box.git_init()
    name = new_name()
    try:
        script = f"trap '' HUP INT; umask 027; out=$($CORDON start {name} --allow example.com 2>&1 7>&1); kill -HUP 0"
        box.host_sh(script, start_new_session=True)
        assert box.cordon("exec", name, "sh", "-c", "umask; grep SigIgn /proc/self/status").stdout == "0027\nSigIgn:\t0000000000000000\n"
    finally:
        box.cordon("stop", name)


def test_a_command_is_confined_as_a_run_is(box, start):
    box.git_init()
    box.write(".env", "TOKEN=canary")
    look = """id; env | sort; grep -E '^(Cap|NoNew|Seccomp|Sig[BI]|Umask|Groups)' /proc/self/status
        cat /proc/self/oom_score_adj /proc/self/limits /proc/self/cgroup; ls /proc/self/fd; hostname; cat .env
        awk '{print $5, $6}' /proc/self/mountinfo | sort; unshare -U true || echo no; ping -c1 127.0.0.1 >/dev/null && echo pings"""
    for options in ([], ["--nested"], ["--deny-syscall", "uname", "--rlimit", "nofile=99"], ["--net", "host"], ["--device", "/dev/zero"]):
        ran = box.sh(look, *options)
        sandbox = start(*options)
        # The second command's process is made ahead of time.
        for entered in (sandbox.sh(look), time.sleep(0.02) or sandbox.sh(look)):
            assert (entered.stdout, entered.receipt["enforced"]) == (ran.stdout, ran.receipt["enforced"])


def test_statuses_and_streams(box, start):
    sandbox = start()
    box.write("plain")
    done = sandbox.sh("cat; echo error >&2; exit 7", input="a" * 300_000)
    assert (done.returncode, done.stdout, done.stderr) == (7, "a" * 300_000, "error\n")
    assert sandbox.sh("kill -USR1 $$").outcome == {"kind": "signaled", "signal": signal.SIGUSR1}
    assert (sandbox.exec("absent").returncode, sandbox.exec("./plain").returncode) == (127, 126)
    assert sandbox.exec("--chdir", "/absent", "true").outcome["kind"] == "refused"
    assert box.host_sh(f"$CORDON exec {sandbox.name} yes | head -1; echo ${{PIPESTATUS[0]}}") == "y\n141\n"
    assert box.host_sh(f"seq 3 | {{ $CORDON exec {sandbox.name} sh -c 'read a'; cat; }}") == "2\n3\n"
    assert sandbox.exec("echo", *["word"] * 50_000).stdout.count("word") == 50_000


def test_what_a_command_adds_is_its_alone(box, start):
    sandbox = start("--env", "A=sandbox", "--secret", "SHARED", env={"SHARED": "first-canary"})
    sub = box.write("sub/file").parent
    options = "--env", "A=own", "--env", "B", "--secret", "C=GIVEN", "--chdir", "/tmp", "--rlimit", "nofile=50"
    done = sandbox.sh('echo $A $B $C $SHARED $PWD ${#C}; ulimit -n # first-canary', *options, env={"B": "b", "GIVEN": "second-canary"})
    assert "canary" not in done.stdout + json.dumps(done.receipt)
    assert done.stdout.startswith("own b ") and done.stdout.endswith(" /tmp 13\n50\n")
    assert sandbox.out("echo $A $B $C; pwd", cwd=box.outside) == f"sandbox\n{box.workspace}\n"
    assert sandbox.out("pwd", cwd=sub) == f"{sub}\n"
    for option in (["--read", box.outside], ["--allow", "example.com"], ["--disk", "1M"], ["--secret", "UNSET"]):
        assert sandbox.exec(*option, "true").outcome["kind"] == "refused"


def test_another_user_inside(box, start):
    sandbox = start()
    for user in ("0", "4242:17"):
        seen = sandbox.out(f"id -u; grep CapEff /proc/self/status; touch made{user}; mkdir d; chmod g+s d; rmdir d", "--user", user)
        assert seen == f"{user.split(':')[0]}\nCapEff:\t{'0' * 16}\n"
        assert (box.workspace / f"made{user}").stat().st_uid == box.uid
    assert sandbox.out("id -u") == f"{box.uid}\n"


def test_a_ceiling_binds_every_command(box, start):
    ceiling = box.write(box.outside / "ceiling.json", '{"environment": {"pass": ["OPEN"]}}')
    sandbox, env = start("--ceiling", ceiling), {"OPEN": "a", "CLOSED": "b"}
    assert sandbox.out("echo $OPEN", "--env", "OPEN", env=env) == "a\n"
    assert "ceiling" in sandbox.exec("--env", "CLOSED", "true", env=env).outcome["reason"]


def test_exec_returns_although_a_daemon_holds_its_output(box, start):
    sandbox = start()
    logs = "(while sleep 0.01; do echo line && echo line >&2 && touch /tmp/logged; done) & echo started"
    ours, theirs = socket.socketpair()
    with ours, theirs:
        assert sandbox.sh(logs, stdin=theirs, stdout=theirs, stderr=theirs).returncode == 0
        theirs.close()
        assert b"started" in b"".join(iter(lambda: ours.recv(4096), b""))
    sandbox.out("sleep 0.05; rm -f /tmp/logged; until [ -e /tmp/logged ]; do sleep 0.01; done")
    assert "done" in sandbox.out("yes & sleep 0.05; echo done")


def test_a_limit_ends_one_command_and_all_that_it_started(box, start):
    for sandbox, options, kind in (
        (start(), ["--timeout", "700ms"], "timed_out"),
        (start(), ["--memory", "64M"], "resource_exhausted"),
        (start("--memory", "64M"), [], "resource_exhausted"),
        (start("--memory", "900M", "--nested"), ["--memory", "64M"], "resource_exhausted"),
        (start("--pids", "50"), ["--cpu-time", "200ms"], "resource_exhausted"),
        (start("--max-output", "1K"), [], "resource_exhausted"),
    ):
        sandbox.out("sleep 1001 &")
        with ended(sandbox.popen("echo up; read a; echo $a", stdin=subprocess.PIPE)) as other:
            assert other.stdout.readline() == "up\n"
            done = sandbox.sh(f"(setsid sleep 1002 &); {HOG}; yes >&2", *options, stderr=subprocess.DEVNULL)
            assert done.outcome["kind"] == kind and "outer_oom_kill" not in done.receipt["usage"]
            assert not sandbox.has("sleep 1002") and sandbox.has("sleep 1001")
            assert other.communicate("well\n")[0] == "well\n" and other.returncode == 0
        assert sandbox.stop().returncode == 0
    assert not box.leftover_cgroups()


def test_a_commands_limits_are_only_tighter(start):
    sandbox = start("--memory", "300M", "--pids", "20", "--timeout", "1h", "--rlimit", "nofile=99")
    assert sandbox.sh(HOG, "--pids", "9").receipt["enforced"]["limits"].items() >= {"memory_bytes": 300 << 20, "pids": 9}.items()
    for option in (["--memory", "301M"], ["--pids", "none"], ["--timeout", "2h"], ["--rlimit", "nofile=100"]):
        assert "tighter" in sandbox.exec(*option, "true").outcome["reason"]
    # The commands share the sandbox's limit.
    twelve = "for i in $(seq 12); do sleep 1000 & done"
    assert not sandbox.fails(twelve) and sandbox.fails(twelve)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_client_that_is_ended_takes_its_command_along(start, number):
    sandbox = start()
    sandbox.out("sleep 1001 &")
    with ended(sandbox.popen("(setsid sleep 1002 &); echo up; sleep 1003")) as client:
        assert client.stdout.readline() == "up\n"
        client.send_signal(number)
        assert client.wait() in (-number, 128 + number)
    wait_until(lambda: not sandbox.has("sleep 100[23]"))
    assert sandbox.has("sleep 1001")


def test_a_stopped_client_does_not_lift_the_timeout(start):
    sandbox = start()
    with ended(sandbox.popen("echo up; exec sleep 1002", "--timeout", "1s")) as client:
        assert client.stdout.readline() == "up\n"
        client.send_signal(signal.SIGSTOP)
        wait_until(lambda: not sandbox.has("sleep 1002"))
        client.send_signal(signal.SIGCONT)
        assert client.wait() == 124


@pytest.mark.user_only
@pytest.mark.parametrize("name", ["KILL", "STOP"])
def test_a_command_cannot_shed_its_parent(start, name):
    sandbox = start()
    sandbox.out("sleep 1001 &")
    assert sandbox.sh(f"(setsid sleep 1002 &); kill -{name} $PPID; sleep 1003").outcome == {"kind": "signaled", "signal": 9}
    wait_until(lambda: not sandbox.has("sleep 100[23]"))
    assert sandbox.has("sleep 1001")


# The last of a chain of sessions is a debugger of the others, and never looks at them.
CHAIN = """
import ctypes, os, time
earlier = []
for _ in range(8):
    earlier.append(os.getpid())
    if os.fork():
        time.sleep(1000)
    os.setsid()
PTRACE_SEIZE = 0x4206
print(sum(ctypes.CDLL(None).ptrace(PTRACE_SEIZE, pid, 0, 0) for pid in earlier), flush=True)
time.sleep(1000)
"""


def test_a_debugger_does_not_keep_a_command_alive(box, start):
    sandbox = start()
    box.write("chain.py", CHAIN)
    with ended(sandbox.popen("exec python3 chain.py")) as client:
        assert client.stdout.readline() == "0\n"
    wait_until(lambda: not sandbox.has("python3 chain.py"))


@pytest.mark.parametrize("name", ["TERM", "STOP", "KILL"])
def test_a_signal_to_all_does_not_reach_the_next_command(box, start, name):
    sandbox = start()
    sandbox.out(f"(until [ -e go ]; do sleep 0.01; done; trap '' TERM; kill -{name} -1) &")
    sandbox.out("sleep 0.1")
    (box.workspace / "go").touch()
    time.sleep(0.2)
    assert sandbox.out("echo well") == "well\n"


def test_the_kernel_kills_commands_first_and_not_an_idle_sandbox(start):
    own = Path("/proc/self/oom_score_adj").read_text()
    assert start().out("sleep 0.1; cat /proc/self/oom_score_adj /proc/1/oom_score_adj") == "1000\n" + own


def test_stop_lets_processes_finish_and_tells_the_clients(box, start):
    receipt = box.top / "receipt.json"
    sandbox = start("--receipt", receipt)
    sandbox.out("(trap 'sleep 0.2; touch saved; exit' TERM; touch /tmp/up; sleep 1000 & wait) & until [ -e /tmp/up ]; do :; done")
    family = family_of(sandbox.pid)
    with ended(sandbox.popen("echo up; exec sleep 1000")) as client:
        assert client.stdout.readline() == "up\n"
        assert sandbox.stop().returncode == 0
        assert (client.wait(), client.stderr.read()) == (143, "cordon: cancelled by signal 15\n")
    assert (box.workspace / "saved").exists() and not any(map(is_alive, family[1:]))
    assert json.loads(receipt.read_text())["outcome"] == {"kind": "exited", "code": 0}


def test_the_timeout_bounds_the_whole_life(box, start):
    receipt = box.top / "receipt.json"
    sandbox = start("--timeout", "1500ms", "--receipt", receipt)
    assert sandbox.sh("sleep 1000").outcome["kind"] == "timed_out"
    wait_until(lambda: sandbox.name not in running(box))
    assert json.loads(receipt.read_text())["outcome"]["kind"] == "timed_out"
    assert "timed out at its time limit" in sandbox.exec("true").outcome["reason"]
    start(name=sandbox.name)


def test_the_disk_limit_covers_all_commands(start):
    sandbox = start("--disk", "3M", "--workspace-mode", "copy")
    sandbox.out("head -c 2M /dev/zero >one")
    assert sandbox.sh("head -c 2M /dev/zero >two; sleep 1000").outcome == {"kind": "resource_exhausted", "resource": "disk"}


def test_a_sandbox_ends_with_its_owner(box, start):
    with ended(box.popen("sleep", "1000")) as owner:
        sandbox = start("--owner", owner.pid)
        sandbox.out("sleep 1000 &")
    wait_until(lambda: sandbox.name not in running(box))
    assert box.cordon("start", sandbox.name, "--owner", owner.pid).returncode == 125


def test_random_kills_leave_nothing(box, start):
    chance = random.Random(box.uid)
    box.git_init()
    name, seen = new_name(), set()
    for _ in range(12):
        sandbox = start(*chance.choice([[], ["--pids", "99"], ["--workspace-mode", "copy"]]), name=name)
        supervisor = sandbox.pid
        clients = [sandbox.popen("(setsid sleep 1000 &); sleep 1000", *chance.choice([[], ["--memory", "64M"]])) for _ in range(3)]
        for victim in chance.sample([supervisor, clients[0].pid, clients[1].pid], 3):
            time.sleep(chance.random() * 0.01)
            seen.update(family_of(supervisor))
            os.kill(victim, signal.SIGKILL)
        assert [client.communicate() and client.returncode for client in clients][2] == 125
        wait_until(lambda: not any(map(is_alive, seen)))
    wait_until(lambda: box.run("true") and name not in running(box) and not box.leftover_cgroups())
    assert not Path(f"/var/tmp/cordon-{box.uid}/sandboxes/{name}").exists()


def test_many_commands_take_nothing_for_good_and_an_idle_sandbox_sleeps(box, start):
    box.git_init()
    sandbox = start("--pids", "99", "--disk", "1G")
    supervisor = sandbox.pid
    family = family_of(supervisor)

    def after(count):
        box.host_sh(f"seq {count} | xargs -P4 -I. $CORDON exec {sandbox.name} true")
        wait_until(lambda: family_of(supervisor) == family and not list(box.cgroups and box.cgroups[0].parent.parent.glob(f"pids/{box.top.name}/*/cordon-*")))
        return [len(os.listdir(f"/proc/{pid}/fd")) for pid in family] if os.geteuid() == 0 else []

    def switches():
        return [line for pid in family for line in Path(f"/proc/{pid}/status").read_text().splitlines() if "ctxt" in line]

    first = after(4)
    wait_until(lambda: after(100) == first)
    wait_until(lambda: switches() == (time.sleep(1.1) or switches()))


def test_hosts_ports_and_homes_last(box, start):
    with socket.create_server(("127.0.0.1", 0)) as ours, socket.create_server(("127.0.0.1", 0)) as free:
        port, published = ours.getsockname()[1], free.getsockname()[1]
        free.close()
        sandbox = start("--allow-private", f"127.0.0.1:{port}", "--publish", f"{published}:8000", "--state", "kept")
        for word in ("one", "two"):
            sandbox.out(f"echo {word} | socat -u - TCP:127.0.0.1:{port}")
            assert ours.accept()[0].recv(9) == f"{word}\n".encode()
    sandbox.out("echo home >~/file; socat TCP-LISTEN:8000,fork EXEC:'echo inside' &")
    wait_until(lambda: box.host("socat", "-u", f"TCP:127.0.0.1:{published}", "-").stdout == "inside\n")
    assert "denied.example.com" in sandbox.sh("getent hosts denied.example.com; sleep 0.3").stderr + sandbox.stop().stderr
    assert box.out("cat ~/file", "--state", "kept") == "home\n"


def test_a_failing_command_is_told_of_its_look_ups(start):
    sandbox = start()
    assert "--allow a.example.com" in sandbox.sh("getent hosts a.example.com").stderr
    assert sandbox.sh("false").stderr == ""


def test_a_failing_command_gets_the_hints_of_a_run(box, start):
    box.git_init()
    box.write(".env", "A=1")
    sandbox = start()
    assert "--git write" in sandbox.sh("git commit --allow-empty -m inside").stderr
    assert "--read .env" in sandbox.sh("grep A .env").stderr
    assert sandbox.sh("git log -0; false").stderr == ""


def test_changes_and_commits_come_back_at_the_end(box, start):
    box.git_init()
    copy = start("--changes", box.outside / "changes")
    copy.out("echo one >file")
    copy.out("echo two >>file")
    assert copy.stop().returncode == 0 and not (box.workspace / "file").exists()
    assert "+one\n+two" in box.cordon("diff", box.outside / "changes").stdout
    live = start("--git", "write")
    live.out("git commit -q --allow-empty -m inside")
    assert live.stop().returncode == 0 and box.host_sh("git log -1 --format=%s") == "inside\n"
