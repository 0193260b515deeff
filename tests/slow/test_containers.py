"""A run on the docker and podman backends, beside the same run on the native one."""

import hashlib
import http.server
import json
import os
import signal
import subprocess
import threading

import pexpect
import pytest
from containers import HOG, engine, fake_client, here, there  # noqa: F401
from harness import ORDINARY_UID, ended, processes_with, wait_until
from images import Image, busybox_layer

ENDINGS = [
    (["sh", "-c", "exit 137"], {"kind": "exited", "code": 137}),
    (["sh", "-c", "sleep 999 & exit 125"], {"kind": "exited", "code": 125}),
    (["sh", "-c", "kill -9 $$"], {"kind": "signaled", "signal": 9}),
    (["missing"], {"kind": "not_started"}),
    (["--timeout", "100ms", "sleep", "999"], {"kind": "timed_out"}),
    (["--memory", "32M", "sh", "-c", f"{HOG}; exit 0"], {"kind": "resource_exhausted", "resource": "memory"}),
    (["--cpu-time", "300ms", "sh", "-c", "while :; do :; done"], {"resource": "cpu_time"}),
    (["--max-output", "1K", "yes"], {"kind": "resource_exhausted", "resource": "output"}),
    (["--chdir", "/missing", "true"], {"kind": "refused"}),
]


@pytest.mark.user_only
def test_runs_end_as_they_do_natively(box, there, here):
    for arguments, expected in ENDINGS:
        ours, theirs = box.run(*here, *arguments), box.run(*there, *arguments)
        assert expected.items() <= theirs.outcome.items(), theirs.stderr
        assert (theirs.outcome, theirs.returncode) == (ours.outcome, ours.returncode)


def test_the_sandbox_is_the_policys(box, there, engine):
    box.write("deep/er/.env", "hidden")
    box.git_init()
    odd = box.write(box.outside / 'a,b="c": d\n é/file', "odd").parent
    box.write(box.outside / "unseen")
    box.write(box.home / ".ssh/key", "hidden")
    box.write(box.home / "notes/private", "private", mode=0o600)
    script = f"""set -e
        no() {{ if "$@" 2>/dev/null; then echo "could: $*"; fi; }}
        cat - '{odd}/file' deep/er/.env ~/notes/private; echo $FROM_IMAGE$HOST_ONLY$SET; ls -A ~/.ssh
        touch made /tmp/a /var/tmp/a /dev/shm/a '{odd}/made'; cp /bin/true /tmp; /tmp/true
        no touch /new; no touch /bin/new; no touch .git/new; no touch ~/new; no mv deep moved
        no ls {box.outside}/unseen; no unshare -U true; no test $(id -u) = 0; no ln -s a /tmp/link
        ls /sys/class/net /proc/self/fd; grep -E '^(CapBnd|NoNewPrivs|Seccomp):' /proc/self/status
        echo to stderr >&2; cat <&7"""
    kept = os.open(box.write(box.outside / "kept", "kept"), os.O_RDONLY)
    script = script.replace("<&7", f"<&{kept}")
    options = ["--write", odd, "--hide", "deep/er/.env", "--read", box.home, "--env", "SET=,set"]
    options += ["--deny-syscall", "symlink", "--deny-syscall", "symlinkat", "--keep-fd", kept]
    done = box.sh(script, *there, *options, input="in,", env={"HOST_ONLY": "x"}, pass_fds=[kept])
    os.close(kept)
    assert (done.returncode, done.stderr) == (0, "to stderr\n")
    assert done.stdout.split() == [
        "in,oddprivateyes,set",
        *("/proc/self/fd:", *sorted(map(str, [0, 1, 2, 3, kept])), "/sys/class/net:", "lo"),
        *("CapBnd:", "0" * 16, "NoNewPrivs:", "1", "Seccomp:", "2", "kept"),
    ]
    assert {path.stat().st_uid for path in (box.workspace / "made", odd / "made")} == {box.uid}
    client = engine.folder / "bin" / engine.kind
    assert done.receipt["backend"]["client_sha256"] == "sha256:" + hashlib.sha256(client.read_bytes()).hexdigest()
    assert str(box.workspace / "deep/er/.env") in done.receipt["enforced"]["masks"]
    assert box.out("ln -s a /tmp/link && id -u", *there, "--user", "1234") == "1234\n"


@pytest.mark.user_only
def test_limits_are_read_back_from_the_kernel(box, there, here):
    limits = ["--memory", "64M", "--cpus", "0.5", "--pids", "40", "--shm-size", "1M", "--rlimit", "nofile=99"]
    script = "nproc; ulimit -n; head -c 2000000 /dev/zero >/dev/shm/a || echo full; head -1 /proc/meminfo"
    ours, theirs = box.sh(script, *here, *limits), box.sh(script, *there, *limits)
    assert theirs.stdout == ours.stdout == "1\n99\nfull\nMemTotal: 65536 kB\n", theirs.stderr
    assert theirs.receipt["enforced"]["limits"] == ours.receipt["enforced"]["limits"]
    fill = "for n in $(seq 99); do sleep 99 & echo $n; done"
    ours, theirs = (box.sh(fill, *where, "--pids", "20").stdout.split()[-1] for where in (here, there))
    assert theirs == ours == "19"


@pytest.mark.user_only
def test_the_engines_own_work_is_not_the_commands(box, there, engine):
    burn = """real "$1" exec "${3#*=}" sh -c 'ulimit -t 1; while :; do :; done'"""
    script = f'if [[ $2 = run && $* = *source={box.workspace}* ]]; then real "$@"; {burn}; echo $? >{box.outside}/burnt; exit; fi'
    done = box.run(*there, "--cpu-time", "500ms", "sleep", "0.1", env=fake_client(box, engine, script))
    assert (box.outside / "burnt").read_text() == "137\n"
    assert done.returncode == 0 and done.receipt["usage"]["cpu_ms"] < 500, done.stderr


@pytest.mark.user_only
def test_what_an_engine_cannot_enforce_is_refused(box, there, engine):
    with_volume = engine.load(Image(busybox_layer(), name="example.test/volume", Volumes={"/data": {}}))
    for options, words in [
        (["--image", with_volume], "VOLUME '/data'"),
        (["--image", "example.test/tools:latest"], "not pinned"),
        (["--image", "localhost/absent@sha256:" + "0" * 64], "never pulls"),
        (["--engine-socket", box.outside], "engine's socket"),
        (["--user", "0"], "never root"),
        (["--nested"], "--nested"),
        (["--read", "/"], "cover the image"),
        (["--write", "/dev"], "--device"),
        (["--hide", box.write("two\r\nlines")], "cannot take the path"),
    ]:
        done = box.run(*there, *options, "true")
        assert done.outcome["kind"] == "refused" and words in done.stderr, done.stderr
    latin = box.write(os.fsdecode(b"caf\xe9"))
    assert "cannot take the path" in box.host(box.programs / "cordon-helper", "run", *there, "--hide", latin, "true").stderr
    assert len(os.listdir(box.workspace)) == 2
    plan = box.cordon("policy", "--plan", *there, "--memory", "1G").stdout.split()
    assert {"--read-only", "--network=none", "--pull=never", "--memory-swap=1073741824"} <= set(plan)


@pytest.mark.user_only
def test_signals_end_the_container_and_secrets_stay_out_of_the_engine(box, there, engine):
    marker, secret = f"9999.{os.getpid()}", "value-" + os.urandom(8).hex()
    script = f'trap "exit 7" TERM; echo ${{#TOKEN}} letters.; sleep {marker} & wait'
    for number, status in ((signal.SIGTERM, 7), (signal.SIGKILL, -9)):
        argv = [box.program, "run", *there, "--secret", "TOKEN", "sh", "-c", script]
        with ended(box.popen(*argv, env={"TOKEN": secret})) as run:
            assert run.stdout.readline() == f"{len(secret)} letters.\n"
            assert secret not in engine.call("inspect", *engine.containers()) and not processes_with(secret)
            run.send_signal(number)
            assert run.wait() == status
        wait_until(lambda: not processes_with(marker))
    assert len(engine.containers()) == 1
    wait_until(lambda: box.run(*there, "true").returncode == 0 and engine.containers() == [])


def test_the_relay_serves_a_container(box, there):
    class Hello(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"hello")

    with http.server.HTTPServer(("127.0.0.1", 0), Hello) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host = f"127.0.0.1:{server.server_port}"
        done = box.sh(f"wget -qO- http://{host}/", *there, "--allow-private", host)
        assert (done.stdout, done.receipt["network"]["reached"]) == ("hello", [host]), done.stderr
        assert box.fails(f"wget -qO- http://{host}/", *there)
        script = f"test -s $NODE_EXTRA_CA_CERTS && wget -qO- http://{host}/a && ! wget -qO- http://{host}/b"
        assert box.out(script, *there, "--allow-private", host, "--rule", f"GET {host}/a") == "hello"
        server.shutdown()


@pytest.mark.root_only
def test_a_read_only_grant_covers_the_mounts_beneath_it(box, there, engine):
    inner = box.outside / "inner"
    inner.mkdir()
    script = f"""mount -t tmpfs inner {inner}; trap 'umount {inner}' EXIT; cd {box.workspace}
        for grant in --write --read; do "$@" $grant {box.outside} touch {inner}/$grant || true; done; ls {inner}"""
    done = box.host(*engine.enter(), "sh", "-ec", script, "-", box.program, "run", *there)
    assert done.stdout == "--write\n" and "Read-only" in done.stderr, done.stderr


@pytest.mark.root_only
def test_a_grant_may_hold_a_mount_that_only_the_engine_sees(box, there, engine):
    inner = box.write("inner/file").parent
    subprocess.run([*engine.enter(), "mount", "-t", "tmpfs", "inner", inner], check=True)
    assert box.out("ls inner; echo ran", *there) == "ran\n"


@pytest.mark.root_only
def test_conformance_is_the_native_one_case_by_case(box, there, here, engine):
    assert "this host's network" in box.run(*there, "--net", "host", "true").outcome["reason"]
    uid = ORDINARY_UID if engine.kind == "docker" else 0  # each caller on each would take minutes
    subprocess.run(["chown", "-hR", f"{uid}:{uid}", box.top, *box.cgroups], check=True)
    prefix = [*engine.enter(), "setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]

    def verdicts(options):
        done = box.host(*prefix, box.program, "conformance", "--json", *options, timeout=1200)
        assert done.returncode == 0, done.stdout + done.stderr
        # A busy host cannot tell a CPU quota from its own load.
        cases = [case for case in json.loads(done.stdout)["cases"] if case["id"] != "limits.cpus_excess_refused"]
        return {case["id"]: case["verdict"] for case in cases}

    native = verdicts(here)
    assert [*native.values()].count("conforms") > 100
    assert verdicts(there) == {
        **native,
        "syscall.user_namespace_admitted_when_allowed": "not_applicable",  # --nested
        "limits.disk_within_admitted": "not_applicable",
        "limits.disk_excess_refused": "not_measured",
        "limits.half_of_memory_withheld": "not_measured",  # its temporary files are on disk
    }


@pytest.mark.user_only
def test_batch(box, there):
    lines = "".join(json.dumps({"id": n, "command": ["sh", "-c", f"cat; exit {n}"], "stdin": "in"}) + "\n" for n in range(3))
    replies = map(json.loads, box.cordon("batch", "--jobs", "2", *there, input=lines).stdout.splitlines())
    seen = {(r["id"], r["outcome"]["code"], r["stdout"], r["backend"]["name"]) for r in replies}
    assert seen == {(n, n, "in", there[1]) for n in range(3)}


@pytest.mark.root_only
def test_a_terminal(box, there):
    script = "tty; read a; echo got $a; sleep 99"
    run = pexpect.spawn(box.program, ["run", *there, "sh", "-c", script], env=box.env, cwd=box.workspace, timeout=120)
    run.expect(r"/dev/pts/\d")
    run.sendline("keys")
    run.expect("got keys")
    run.sendintr()
    run.expect(pexpect.EOF)
    assert run.wait() == 130


def test_a_mask_that_the_host_replaces_ends_the_run(box, there):
    hidden = box.write("hidden", "secret")
    argv = [box.program, "run", *there, "--hide", hidden, "sh", "-c", "echo; sleep 99"]
    with ended(box.popen(*argv)) as run:
        run.stdout.readline()
        box.write("saved", "secret").rename(hidden)
        assert run.wait() == 125 and "cannot put its guard back" in run.stderr.read()
