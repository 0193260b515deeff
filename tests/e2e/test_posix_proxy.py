"""The relay as macOS has it: a proxy on the host's loopback, built from POSIX alone."""

import hashlib
import os
import shutil
import textwrap

import pytest
from harness import BUILD, ended, processes_with, wait_until
from lab import BANNER, ECHO, RESET, SINK, SOURCE
from lab import lab, shared_lab  # noqa: F401

pytestmark = pytest.mark.user_only
CURL = "/usr/bin/curl -fsS --max-time 20 --cacert lab.pem"
PRELUDE = """
import base64, os, socket, sys
socket.setdefaulttimeout(30)
login, proxy = os.environ["https_proxy"].removeprefix("http://").split("@")
PORT = int(proxy.split(":")[1])
def knock(address="127.0.0.1"): return socket.create_connection((address, PORT))
def ask(s, target, login=login):
    s.sendall(b"CONNECT %s HTTP/1.1\\r\\nProxy-Authorization: Basic %s\\r\\n\\r\\n"
              % (target.encode(), base64.b64encode(login.encode())))
def status(s):
    head = b""
    while not head.endswith(b"\\r\\n\\r\\n"): head += s.recv(1) or sys.exit("no answer")
    return int(head.split()[1])
def dial(port):
    s = knock(); ask(s, f"allowed.test:{port}"); assert status(s) == 200
    return s
"""


@pytest.fixture
def proxy(box, lab):
    return shutil.copy(BUILD / "tests/unit/posix-proxy", box.top)


def python(script, *ports):
    hosts = [f"allowed.test:{port}" for port in ports]
    return [*hosts, "--", "/usr/bin/python3", "-c", PRELUDE + textwrap.dedent(script)]


def succeeds(box, *argv):
    done = box.host(*argv)
    assert done.returncode == 0, done.stderr
    return done


def test_it_checks_and_logs_hosts_as_the_relay_does(box, lab, proxy):
    script = f"""set -e
        {CURL} https://allowed.test/hello http://a.zone.test/hello http://limping.test/hello
        ! {CURL} https://other.test/hello; ! {CURL} -H 'Host: second.test' http://a.zone.test/hello
        ! {CURL} http://absent.test/; ! {CURL} http://allowed.test:81/"""
    hosts = ("allowed.test:443", "allowed.test:81", "*.zone.test:80", "limping.test:80", "absent.test:80")
    done = succeeds(box, proxy, *hosts, "--", "/bin/sh", "-c", script)
    assert done.stdout.splitlines()[3:] == [
        "reached a.zone.test:80 allowed.test:443 limping.test:80",
        "denied other.test:443 second.test:80",
    ]
    assert lab.hosts_asked() == {"allowed.test", "a.zone.test", "limping.test"}
    assert "cannot reach absent.test:80" in done.stderr and "81: Connection refused" in done.stderr


def test_large_transfers_arrive_intact(box, lab, proxy):
    data = os.urandom(6 << 20)
    box.write("data", data)
    (lab.www / "data").write_bytes(data)
    script = f"""{CURL} --data-binary @data -H Expect: http://allowed.test/
        {CURL} https://allowed.test/data | /usr/bin/sha256sum"""
    done = succeeds(box, proxy, "allowed.test:80", "allowed.test:443", "--", "/bin/sh", "-c", script)
    assert done.stdout.startswith(hashlib.sha256(data).hexdigest() * 2)


def test_ends_resets_and_stalls_are_as_on_a_direct_connection(box, lab, proxy):
    script = f"""
        stalled = dial({SOURCE}); stalled.recv(1); stalled.shutdown(socket.SHUT_WR)
        assert dial({BANNER}).makefile("rb").read() == b"220 ready\\n"
        s = dial({ECHO}); s.sendall(b"last"); s.shutdown(socket.SHUT_WR)
        assert s.makefile("rb").read() == b"last"
        s = dial({RESET}); s.sendall(b"x")
        try: s.recv(1); sys.exit("a reset looked like a clean end")
        except ConnectionResetError: pass
        dial({SINK}).sendall(bytes(3 << 20)); os._exit(0)
    """
    succeeds(box, proxy, *python(script, SOURCE, BANNER, ECHO, RESET, SINK))
    assert wait_until(lambda: lab.events("sink"))[0]["size"] == 3 << 20


def test_many_names_are_looked_up_at_once(box, proxy):
    script = f"""
        clients = [knock() for _ in range(100)]
        for number, s in enumerate(clients): ask(s, f"n{{number}}.zone.test:{ECHO}")
        assert {{status(s) for s in clients}} == {{200}}
    """
    done = succeeds(box, proxy, f"*.zone.test:{ECHO}", *python(script))
    assert done.stdout.count("zone.test") == 100


def test_strangers_get_nowhere_leave_no_trace_and_crowd_nobody_out(box, proxy):
    script = f"""
        for address in ("127.0.0.1", "::1"):
            for guess in ("", login[:-1] + "g", login + "0"):
                for target in ("allowed.test:{BANNER}", "other.test:443"):
                    s = knock(address); ask(s, target, guess); assert status(s) == 407
        s = knock(); s.sendall(b"nonsense\\n\\n"); assert status(s) == 400
        held = dial({ECHO})
        silent = [knock() for _ in range(300)]
        for s in (held, dial({ECHO})): s.sendall(b"in"); assert s.recv(9) == b"in"
        assert status(silent[-1].sendall(b"\\n\\n") or silent[-1]) == 400
        assert silent[0].recv(1) == b""
    """
    limited = ("prlimit", "--nofile=400:400", proxy)
    done = succeeds(box, *limited, *python(script, BANNER, ECHO))
    assert (done.stdout, done.stderr) == (f"reached allowed.test:{ECHO}\ndenied \n", "")


def test_it_ends_with_a_supervisor_that_is_killed(box, proxy):
    script = f"s = dial({ECHO}); print('up', flush=True); print(s.recv(1))"
    with ended(box.popen(proxy, *python(script, ECHO))) as run:
        assert run.stdout.readline() == "up\n"
        run.kill()
        assert run.stdout.readline() == "b''\n"
        wait_until(lambda: not processes_with(proxy))
