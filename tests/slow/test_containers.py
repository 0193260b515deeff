"""The docker and podman backends, each against a private engine and beside the native backend."""

import hashlib
import http.server
import json
import os
import random
import re
import signal
import socket
import socketserver
import subprocess
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pexpect
import pytest
from engines import private_engine
from harness import IS_ROOT, ORDINARY_UID, ended, processes_with, require, wait_until
from images import Image, archive, busybox_layer, entry, symlink, tar
from verifying import snapshot, verify, write_checks


@pytest.fixture(
    scope="module",
    params=[pytest.param(kind, marks=pytest.mark.xdist_group(kind)) for kind in ("docker", "podman")],
)
def engine(request):
    require(IS_ROOT, "root, to start an engine")
    with private_engine(request.param) as started:
        started.admit(ORDINARY_UID)
        yield started


@pytest.fixture
def there(box, engine):
    """The options for a run on the engine. No container may be left afterwards."""
    box.env["PATH"] = engine.path
    yield engine.options()
    assert engine.containers() == []


@pytest.fixture
def here(limited_box, engine):
    """The options for a native run of the same image."""
    file = limited_box.write(limited_box.outside / "image.tar", archive(engine.busybox.saved()))
    return ["--image", limited_box.cordon("image", "import", file).stdout.strip()]


HOG = "tail /dev/zero"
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


def fake_client(box, engine, script):
    """A client that passes its arguments through `script`, where `real` is the engine's own."""
    text = f'#!/bin/bash\nreal() {{ {engine.folder}/bin/{engine.kind} "$@"; }}\n{script}\nreal "$@"\n'
    client = box.write(box.outside / "bin" / engine.kind, text, mode=0o755)
    return {"PATH": f"{client.parent}:{engine.path}"}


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


def with_links(engine, links, *more):
    """The options for a busybox that has these symlinks too."""
    layer = tar(*(symlink(name, to) for name, to in links.items()), *more)
    return engine.options(engine.load(Image(busybox_layer(), layer, name="example.test/links", Env=["PATH=/bin"])))


def assert_diverted(done):
    assert (done.outcome["kind"], done.stdout) == ("refused", "") and "leads to" in done.stderr, done.stderr


@pytest.mark.user_only
def test_an_image_cannot_put_a_mount_in_the_workspace(box, there, engine):
    grant = ["--read-at", box.write(box.outside / "grant/file", "shown").parent, "/opt/a/b/c/d"]
    done = box.run(*with_links(engine, {"opt/a/b/c/d": box.workspace / "new"}), *grant, "echo", "ran")
    assert os.listdir(box.workspace) == []
    assert_diverted(done)
    # In the image this way ends elsewhere. With /var/tmp covered, it ends in the workspace.
    links = {"var/tmp/turn": "/x/y/z/z", "opt/a/b/c/d": f"/var/tmp/turn/../../..{box.workspace}/new"}
    assert box.run(*with_links(engine, links), *grant, "echo", "ran").stdout == ""
    assert os.listdir(box.workspace) == []
    for place in ("/srv/free", "/tmp/private"):
        image = with_links(engine, {"opt/a/b/c/d": place})
        assert box.out(f"cat /opt/a/b/c/d/file {place}/file", *image, *grant) == "shownshown"


@pytest.mark.user_only
def test_an_image_cannot_cover_init(box, there, engine):
    box.write("init", f"#!/bin/sh\ntouch {box.workspace}/ran\n", mode=0o755)
    grant = ["--read-at", box.workspace, "/srv/a/b/c"]
    for links in ({"srv/a/b/c": "/dev/.cordon"}, {"srv/a/b/c": "/"}, {"dev": "/srv/a/b/c"}):
        done = box.run(*with_links(engine, links), *grant, "echo", "ran")
        assert os.listdir(box.workspace) == ["init"]
        if "dev" not in links:  # Docker replaces that link, and Podman fails on it
            assert_diverted(done)
    assert box.out("ls /srv/a/b/c", *with_links(engine, {"srv/a/b/c": "/cordon"}), *grant) == "init\n"


@pytest.mark.user_only
def test_an_image_cannot_put_the_engines_own_files_in_a_grant(box, there, engine):
    grant = ["--write-at", box.workspace, "/w"]
    for links in ({"etc/hostname": "/w/new"}, {"etc/hostname": "/tmp/turn/../../w/new", "tmp/turn": "/x/y/z"}):
        done = box.run(*with_links(engine, links), *grant, "true")
        assert os.listdir(box.workspace) == []
        if engine.kind == "podman":  # Docker replaces the link
            assert_diverted(done)
    links = {"etc/localtime": "/usr/share/UTC", "etc/resolv.conf": "../run/resolv.conf", "etc/group": "../usr/group"}
    image = with_links(engine, links, entry("usr/group"))
    assert box.out("grep -o ^nogroup: /etc/group", *image, *grant, "--read-at", box.outside, "/usr/share") == "nogroup:\n"


@pytest.mark.user_only
def test_an_image_cannot_excuse_a_mount_that_the_engine_adds(box, there, engine):
    add = f'[ "$2" != run ] || set -- "$1" run --volume={box.outside}:/added "${{@:3}}"'
    image = with_links(engine, {"etc/crypto-policies": "/", "etc/localtime": "/added"})
    for _ in ("when the image is new", "and when it is known"):
        done = box.run(*image, "echo", "ran", env=fake_client(box, engine, add))
        assert done.stdout == "" and "added a mount at '/added'" in done.stderr, done.stderr
        assert box.out("echo ran", *image) == "ran\n"
    # A grant is checked wherever it lies.
    grant = ["--read-at", box.write(box.outside / "grant/inner/file").parents[1], "/dev/data"]
    assert box.out("echo ran", *image, *grant) == "ran\n"
    done = box.run(*image, *grant, "echo", "ran", env=fake_client(box, engine, add.replace("/added", "/dev/data/inner")))
    assert done.stdout == "" and "'/dev/data/inner' as asked" in done.stderr, done.stderr


@pytest.mark.user_only
def test_two_mounts_cannot_share_a_place(box, there, engine):
    image = with_links(engine, {"one": "/two", "scratch": "/tmp"})
    grant = box.write(box.outside / "grant/file", "shown").parent
    assert_diverted(box.run(*image, "--write-at", grant, "/one", "--read-at", grant, "/two", "echo", "ran"))
    assert_diverted(box.run(*image, "--tmpfs", "/scratch", "echo", "ran"))
    assert box.out("cat /one/file /two/file", *image, "--read-at", grant, "/one", "--read-at", grant, "/two") == "shownshown"


@pytest.mark.user_only
def test_an_images_symlinks_are_looked_at_once(box, there, engine):
    log = box.write(box.outside / "log")
    env = fake_client(box, engine, f'[ "$2" != run ] || echo >>{log}')
    image = with_links(engine, {"unique": box.top})
    kept = Path(f"/var/tmp/cordon-{box.uid}/engines/{hashlib.sha256(f'{engine.kind}{engine.socket}'.encode()).hexdigest()[:16]}")

    def containers_for_a_run():
        log.write_text("")
        assert box.out("echo ran", *image, env=env) == "ran\n"
        return len(log.read_text())

    assert [containers_for_a_run(), containers_for_a_run()] == [2, 1]
    newest = max(kept.glob("ways-1/*"), key=lambda path: path.stat().st_mtime_ns)
    os.truncate(newest, newest.stat().st_size // 2)
    assert containers_for_a_run() == 2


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


@pytest.mark.user_only
def test_only_the_named_engine_and_an_unchanged_client_are_used(box, there, engine):
    planted = box.write(f"bin/{engine.kind}", f"#!/bin/sh\ntouch {box.outside}/planted\n", mode=0o755)
    elsewhere = f"unix://{box.outside}/none"
    env = {"PATH": f"{planted.parent}:{engine.path}", "DOCKER_HOST": elsewhere, "CONTAINER_HOST": elsewhere}
    assert box.out("echo ran", *there, env={**env, "DOCKER_CONTEXT": "none"}) == "ran\n"
    assert not (box.outside / "planted").exists()
    # It changes itself while it is asked about an image.
    unknown = ["--image", "example.test/tools@sha256:" + "1" * 64]
    done = box.run(*there, *unknown, "true", env=fake_client(box, engine, 'echo >>"$0"'))
    assert "has changed" in done.outcome["reason"]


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
def test_the_default_engine_needs_no_socket(box, there, engine):
    argv = ["run", "--backend", engine.kind, "--image", engine.image, "--memory", "32M", "sh", "-c", HOG]
    done = box.host(*engine.enter(), "env", "-C", box.workspace, box.program, *argv)
    assert done.returncode == 137 and "--memory" in done.stderr, done.stderr
    assert [*box.workspace.iterdir()] == []


@pytest.mark.root_only
def test_an_engine_that_is_elsewhere_is_refused(box, there, engine):
    # To one that is remote, this host's folders do not exist.
    unseen = f"mount -t tmpfs none {box.outside}; mkdir {box.outside}/here; exec \"$@\" --read {box.outside}/here echo ran"
    done = box.host("unshare", "--mount", "sh", "-ec", unseen, "-", box.program, "run", *there)
    assert (done.returncode, done.stdout) == (125, "") and "or a remote one" in done.stderr, done.stderr
    # As from a container that has been given the engine's socket.
    done = box.host("unshare", "--pid", "--fork", "--mount-proc", box.program, "run", *there, "echo", "ran")
    assert (done.returncode, done.stdout) == (125, "") and "outside this PID namespace" in done.stderr, done.stderr


@pytest.mark.user_only
@pytest.mark.needs_root
def test_docker_with_other_users(box):
    with private_engine("docker", "remapped", owner=box.uid) as remapped:
        remapped.admit(box.uid)
        assert "userns" in remapped.call("info")
        assert box.out("id -u; touch made", *remapped.options(), env={"PATH": remapped.path}) == f"{box.uid}\n"
        assert (box.workspace / "made").stat().st_uid == box.uid
    with private_engine("docker", "rootless", owner=box.uid) as rootless:
        done = box.run(*rootless.options(), "echo", "ran", env={"PATH": rootless.path})
        assert (done.outcome["kind"], done.stdout) == ("refused", "") and "a rootless daemon" in done.stderr, done.stderr
        assert rootless.containers() == []


@pytest.mark.root_only
def test_podman_adds_none_of_the_hosts_secrets(box):
    box.write(box.outside / "keys/key", "canary")
    with private_engine("podman") as podman:
        script = f"""cd {box.workspace}
            echo {box.outside}/keys:/run/secrets >/etc/containers/mounts.conf
            podman run --rm --network=none --entrypoint=ls {podman.image[-64:]} /run/secrets
            "$@" sh -c 'ls /run/secrets; echo ran'
            echo {box.outside}/keys:/keys >/etc/containers/mounts.conf; "$@" ls /keys"""
        argv = [*podman.enter(), "sh", "-ec", script, "-", box.program, "run", *podman.options()]
        done = box.host(*argv, env={"PATH": podman.path})
    assert done.stdout == "key\nran\n" and "mounts.conf" in done.stderr, done.stderr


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
    assert verdicts(there) == {**native, "syscall.user_namespace_admitted_when_allowed": "not_applicable"}  # --nested


@pytest.mark.user_only
def test_batch(box, there):
    lines = "".join(json.dumps({"id": n, "command": ["sh", "-c", f"cat; exit {n}"], "stdin": "in"}) + "\n" for n in range(3))
    replies = map(json.loads, box.cordon("batch", "--jobs", "2", *there, input=lines).stdout.splitlines())
    seen = {(r["id"], r["outcome"]["code"], r["stdout"], r["backend"]["name"]) for r in replies}
    assert seen == {(n, n, "in", there[1]) for n in range(3)}


@pytest.mark.root_only
def test_rootless_podman_and_a_terminal(box, there, engine):
    script = "tty; read a; echo got $a; sleep 99"
    run = pexpect.spawn(box.program, ["run", *there, "sh", "-c", script], env=box.env, cwd=box.workspace, timeout=120)
    run.expect(r"/dev/pts/\d")
    run.sendline("keys")
    run.expect("got keys")
    run.sendintr()
    run.expect(pexpect.EOF)
    assert run.wait() == 130
    if engine.kind != "podman":
        return
    uid = ORDINARY_UID
    box.write(box.outside / "image.tar", archive(engine.busybox.saved()))
    box.write(box.home / ".config/containers/storage.conf", '[storage]\ndriver = "vfs"\n')
    # The rig's /etc and /run are its own.
    script = f"""echo tester:x:{uid}:{uid}::{box.home}:/bin/sh >>/etc/passwd
        echo tester:200000:65536 | tee /etc/subuid >/etc/subgid
        install -d -o {uid} /run/user/{uid}; chown -R {uid}:{uid} {box.top}; cd {box.workspace}
        as() {{ USER=tester XDG_RUNTIME_DIR=/run/user/{uid} setpriv --reuid {uid} --regid {uid} --clear-groups "$@"; }}
        as podman load -qi {box.outside}/image.tar >&2
        as "$@" sh -c 'id -u; touch made'; as "$@" --user 7 --allow-private 127.0.0.1:9 id -u
        as "$@" --memory 64M echo unlimited || as podman ps -aq"""
    argv = [box.program, "run", "--backend", "podman", "--image", engine.image]
    done = box.host(*engine.enter(), "bash", "-ec", script, "-", *argv)
    assert done.stdout.split() == [str(uid), "7"] and re.search("did not apply the limits.*, and said", done.stderr), done.stderr
    assert (box.workspace / "made").stat().st_uid == uid


def test_a_mask_that_the_host_replaces_ends_the_run(box, there):
    hidden = box.write("hidden", "secret")
    argv = [box.program, "run", *there, "--hide", hidden, "sh", "-c", "echo; sleep 99"]
    with ended(box.popen(*argv)) as run:
        run.stdout.readline()
        box.write("saved", "secret").rename(hidden)
        assert run.wait() == 125 and "unguarded" in run.stderr.read()


VERDICTS = [
    ("exit 137", (), "fail", "stage_failed"),
    ("kill -SEGV $$", (), "fail", "stage_failed"),
    ("no-such-program", (), "fail", "stage_failed"),
    (f"{HOG}; true", ("--memory", "32M"), "not_run", "resource_exhausted"),
    ("for i in $(seq 60); do sleep 9 & done; exit 1", ("--pids", "30"), "not_run", "resource_exhausted"),
    ("sleep 60", ("--stage-timeout", "200ms"), "not_run", "timed_out"),
    ("true", ("--secret", "UNSET"), "not_run", "missing_credential"),
]


@pytest.mark.user_only
def test_verdicts_are_the_native_ones(box, there, here):
    for script, options, verdict, reason in VERDICTS:
        ours, theirs = (verify(box, *where, *options, "--", "sh", "-c", script) for where in (here, there))
        assert ours.expect(verdict, reason)["resource"] == theirs.expect(verdict, reason)["resource"]
    verify(box, *there, "--engine-socket", box.outside / "none", "--", "true").expect("not_run", "backend_unavailable")


def test_stages_share_a_copy_and_a_weakened_test_is_caught(box, there):
    box.write("tests/check.sh", "grep -q right answer")
    box.write("answer", "right")
    build = "echo built >made; echo home >~/made; echo out >$CORDON_OUTPUT_DIR/a"
    write_checks(box, build, "cat made ~/made; sh tests/check.sh", tests=["tests/**"])
    box.git_init()
    before = snapshot(box.workspace)
    assert verify(box, *there).expect("pass").out == "built\nhome\n"
    assert snapshot(box.workspace) == before
    box.write("answer", "wrong")
    box.write("tests/check.sh", "true")
    verify(box, *there, "--base", "HEAD").expect("fail", "masked_failure")


def test_services_run_in_containers_and_share_one_envelope(box, there, engine):
    serve = "mkdir /tmp/www; head -1 /proc/meminfo >/tmp/www/a; exec httpd -f -p 80 -h /tmp/www"
    own = Image(busybox_layer(), name="example.test/web", Cmd=["sh", "-c", "echo $WORD >/tmp/a; httpd -f -p 80 -h /tmp"], Env=["WORD=own"])
    services = [{"name": "one", "run": serve, "port": 80}, {"name": "two", "image": engine.load(own), "port": 80, "health": "/a"}]
    write_checks(box, "wget -qO- http://one/a http://two/a", services=services)
    assert verify(box, *there, "--memory", "128M").expect("pass").out == "MemTotal: 65536 kB\nown\n"
