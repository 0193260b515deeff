"""Namespaces, descriptors, the environment, and a launcher that is killed."""

import os
import signal
import socket
import time
import uuid

import pytest
from harness import ended, processes_with, wait_until

NAMESPACES = ["user", "mnt", "pid", "ipc", "uts", "cgroup", "net"]


def test_every_namespace_is_its_own(box):
    inside = box.out("cd /proc/self/ns; readlink " + " ".join(NAMESPACES)).split()
    assert not set(inside) & {os.readlink(f"/proc/self/ns/{name}") for name in NAMESPACES}
    assert box.out("echo /proc/[0-9]*") == "/proc/1 /proc/2\n"


@pytest.mark.parametrize("process", ["self", "1"])
def test_no_capabilities_and_no_new_privileges(box, process):
    status = dict(line.split(":", 1) for line in box.out(f"cat /proc/{process}/status").splitlines())
    sets = ["CapPrm", "CapEff", "CapInh", "CapAmb"] + ["CapBnd"] * (process == "self")
    assert [int(status[name], 16) for name in sets] == [0] * len(sets)
    assert status["NoNewPrivs"].strip() == "1"


def test_the_environment_is_cleared(box):
    env = {"TOKEN": "canary", "LC_TOKEN": "canary", "TZ": "UTC", "TERM": "vt100"}
    shown = box.run("--", "env", env=env).stdout
    assert {line.split("=")[0] for line in shown.splitlines()} == {"PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "PWD", "LANG", "TZ", "TERM"}
    assert box.out("echo $TOKEN $NEW", "--env", "TOKEN", "--env", "NEW=a=b", env=env) == "canary a=b\n"


def test_the_callers_descriptors_and_secrets_are_neither_inside_nor_in_init(box):
    box.write(box.outside / "file", "canary")
    probe = "ls /proc/$$/fd; cat /proc/1/environ /proc/1/cmdline /proc/1/fd/7 /proc/1/mem"
    call = f"TOKEN=$(cat {box.outside}/file) $CORDON run %s 7<{box.outside}/file || true"
    shown = box.host_sh(call % f"-- sh -c '{probe}'")
    assert shown.startswith("0\n1\n2\n") and not shown[6:7].isdigit() and "canary" not in shown
    assert box.host_sh(call % "--keep-fd 7 -- sh -c 'cat <&7'") == "canary"


def test_the_launchers_own_descriptors_lead_nowhere(box):
    for number in range(3, 16):
        assert box.run("--chdir", f"/proc/self/fd/{number}", "--", "true").outcome["kind"] == "refused"


def test_init_cannot_be_traced_or_killed(box):
    trace = "python3 -c 'import ctypes, sys; sys.exit(ctypes.CDLL(None).ptrace(0x4206, int(sys.argv[1]), 0, 0) != 0)'"
    assert box.fails(f"{trace} 1")
    assert box.out("kill -9 1; kill -STOP 1; sleep 0.05; echo alive") == "alive\n"
    box.out("strace -o /dev/null true")


def test_stdin_gives_only_the_access_that_it_was_opened_with(box):
    path = box.write(box.outside / "file", "one\ntwo\n")
    for script in ("echo x > /proc/self/fd/0", "truncate -s 0 /dev/stdin", "python3 -c 'import os; os.fchmod(0, 0o777)'"):
        with path.open() as file:
            assert box.fails(script, stdin=file)
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("one\ntwo\n", 0o644)
    with path.open() as file:
        assert box.out("cat /dev/stdin", stdin=file) == "one\ntwo\n"


@pytest.mark.parametrize("source", ["< file", "< private", "<<< $'one\\ntwo'", "< <(cat file)"])
def test_what_the_command_leaves_of_stdin_is_there_for_the_next_reader(box, source):
    box.write("file", "one\ntwo\n")
    box.write("private", "one\ntwo\n", 0o600)
    assert box.host_sh(f"{{ $CORDON run -- sh -c 'read a; echo got $a'; cat; }} {source}") == "got one\ntwo\n"


def test_an_output_file_cannot_be_read_or_cut_short(box):
    log = box.write(box.outside / "log", "canary\n")
    script = "timeout 0.2 cat /proc/$$/fd/1 > stolen 2>/dev/null; echo a > /dev/stdout; echo b >&2; echo c"
    box.host_sh(f"$CORDON run -- sh -c '{script}' >> {log} 2>&1")
    assert log.read_text() == "canary\na\nb\nc\n"
    assert (box.workspace / "stolen").read_text() == ""


def test_standard_streams_open_by_name(box):
    assert box.host_sh("echo in | $CORDON run -- sh -c 'cat /dev/stdin > /dev/stdout' | cat") == "in\n"


def test_a_folder_as_stdin_is_refused(box):
    done = box.host("bash", "-c", f"{box.program} run -- ls /proc/self/fd/0/ < {box.outside}")
    assert done.returncode == 125 and "folder" in done.stderr


def test_closed_standard_streams(box):
    box.host_sh("$CORDON run --receipt ../r.json -- touch made <&- >&- 2>&-")
    assert (box.workspace / "made").exists() and '"exited"' in (box.top / "r.json").read_text()


def test_a_full_disk_is_not_a_success(box):
    done = box.host("bash", "-c", f"{box.program} run -- echo text > /dev/full")
    assert done.returncode == 125 and "No space left" in done.stderr


def test_a_reader_that_leaves_ends_the_writer(box):
    for options in ("", "--max-output 1G"):
        assert box.host_sh(f"$CORDON run {options} -- yes | head -1; echo ${{PIPESTATUS[0]}}") == "y\n141\n"


def test_the_network_is_a_loopback_of_its_own(box):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"python3 -c \"import socket; socket.create_connection(('localhost', {server.getsockname()[1]}))\""
        assert box.fails(connect)
        box.out(connect, "--net", "host")
    for process in ("self", "1"):
        assert box.out(f"tail -n +3 /proc/{process}/net/dev | cut -d: -f1").split() == ["lo"]
    box.out("python3 -c \"import socket as s; a = s.create_server(('localhost', 0)); s.create_connection(a.getsockname()); s.gethostbyname(s.gethostname())\"")


def test_abstract_sockets_of_the_host_are_refused_where_the_kernel_can(box):
    name = uuid.uuid4().hex
    connect = f"python3 -c \"import socket; socket.socket(socket.AF_UNIX).connect(chr(0) + '{name}')\""
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("\0" + name)
        server.listen()
        box.host_sh(connect)
        assert box.fails(connect)
        done = box.sh(connect, "--net", "host")
        assert (done.returncode == 0) == ("host_abstract_sockets" in done.receipt["enforced"]["missing"])


def test_a_look_up_fails_for_good_and_cordon_names_the_option(box):
    script = "import socket, sys\ntry: socket.getaddrinfo('registry.example.com', 443)\nexcept socket.gaierror as e: print(e.errno == socket.EAI_NONAME); sys.exit(1)"
    done = box.run("--", "python3", "-c", script)
    assert done.stdout == "True\n"
    assert done.stderr.count("\n") == 1 and "--allow registry.example.com" in done.stderr


def test_a_launcher_killed_as_it_starts_leaves_nothing(limited_box):
    box, marker = limited_box, f"999.{uuid.uuid4().int % 10**9}"
    script = f"""
import os, random, signal, time
dice = random.Random(1)
for round in range(1000):
    limits = ['--memory', '64M', '--pids', '9'] if round % 4 == 0 else []
    pid = os.posix_spawn({box.program!r}, ['cordon', 'run', *limits, '--', 'sleep', '{marker[:4]}' + '{marker[4:]}'], os.environ)
    time.sleep(dice.uniform(0, 0.005))
    os.kill(pid, dice.choice([signal.SIGKILL, signal.SIGTERM]))
    os.waitpid(pid, 0)
"""
    assert box.host("python3", "-c", script, stdout=None, stderr=None, timeout=600).returncode == 0
    wait_until(lambda: not processes_with(marker))
    wait_until(lambda: box.out("true") == "" and not box.leftover_cgroups())


def test_a_killed_init_is_a_failure_of_the_sandbox(box):
    with ended(box.popen(box.program, "run", "--", "sh", "-c", "echo ready; sleep 600")) as process:
        assert process.stdout.readline() == "ready\n"
        with open(f"/proc/{process.pid}/task/{process.pid}/children") as children:
            os.kill(int(children.read().split()[0]), signal.SIGKILL)
        assert process.wait(30) == 125 and "init" in process.stderr.read()


def test_an_ignored_signal_stays_ignored(box):
    script = "trap '' HUP; $CORDON run -- sh -c 'touch ready; until [ -e go ]; do sleep 0.01; done; echo done' & until [ -e ready ]; do sleep 0.01; done; kill -HUP $!; touch go; wait $!"
    assert box.host_sh(script) == "done\n"


def test_the_supervisor_is_small_and_asleep(box):
    def status():
        with open(f"/proc/{process.pid}/status") as file:
            fields = dict(line.split(":", 1) for line in file)
        return fields["State"].split()[0], int(fields["voluntary_ctxt_switches"]), int(fields["VmRSS"].split()[0])

    with ended(box.popen(box.program, "run", "--timeout", "1h", "--", "sh", "-c", "echo ready; sleep 600")) as process:
        process.stdout.readline()

        def settled():
            before = status()
            time.sleep(0.3)
            return before[0] == "S" and before == status()

        wait_until(settled)
        assert status()[2] < 4096


def test_the_names_of_the_callers_keys_stay_outside(box):
    number = 248 if os.uname().machine == "x86_64" else 217
    add_key = f"import ctypes, os, sys; ctypes.CDLL(None).syscall({number}, b'user', b'canary', b'x', 1, -2); sys.exit(os.system(sys.argv[1]))"
    assert "canary" in box.host("python3", "-c", add_key, "cat /proc/keys").stdout
    done = box.host("python3", "-c", add_key, f"{box.program} run -- cat /proc/keys")
    assert done.returncode == 0 and "canary" not in done.stdout


def test_the_command_has_the_callers_cpus(box):
    """Cordon steers its init between CPUs while it starts."""
    script = "for i in $(seq 100); do $WRAP grep Cpus_allowed: /proc/self/status; done | sort -u"
    for limit in ("env", f"taskset -c {min(os.sched_getaffinity(0))}"):
        assert box.host_sh(script, env={"WRAP": f"{limit} {box.program} run --"}) == box.host_sh(script, env={"WRAP": limit})
