"""--allow, --allow-private, --publish and --proxy, against the lab's servers."""

import base64
import hashlib
import json
import os
import signal
import textwrap
from pathlib import Path

import pexpect
import pytest
from harness import ended, processes_with, wait_until
from lab import BANNER, ECHO, PRIVATE, PROXY, PUBLIC, PUBLIC_V6, RESET, SINK, SLOW_SINK, SOURCE, STUCK
from lab import lab, shared_lab  # noqa: F401

CURL = "curl -fsS --max-time 20 --cacert lab.pem"
BY_PROXY = f'{CURL} -x "$HTTP_PROXY"'
WAYS = pytest.mark.parametrize("curl", [BY_PROXY, f"{CURL} --noproxy '*'"], ids=["proxy", "direct"])
ALLOW = ("--allow", "allowed.test")
PRELUDE = """
import os, socket, ssl, sys
socket.setdefaulttimeout(30)
def dial(host, port): return socket.create_connection((host, port))
def rest(s):
    data = b""
    try:
        while more := s.recv(65536): data += more
    except ConnectionResetError: pass
    return data
"""


def python(box, script, *options):
    done = box.run(*options, "--", "python3", "-c", PRELUDE + textwrap.dedent(script))
    assert done.returncode == 0, done.stderr
    return done


def send(box, data, *options, host="allowed.test", port=80):
    """Sends these bytes on one connection. The answer is in stdout."""
    script = f"""
        s = dial({host!r}, {port}); s.sendall({data!r})
        try: s.shutdown(socket.SHUT_WR)
        except OSError: pass
        print(rest(s).decode("latin-1"))
    """
    return python(box, script, *(options or ALLOW))


def get(host, extra=""):
    return f"GET /hello HTTP/1.1\r\nHost: {host}\r\n{extra}\r\n".encode()


@WAYS
def test_an_allowed_host_is_reached_and_another_is_not(box, lab, curl):
    done = box.sh(f"{curl} http://allowed.test/hello https://ALLOWED.test./hello", *ALLOW)
    assert done.stdout.lower().count("hello from allowed.test") == 2 and done.stderr == ""
    assert done.receipt["network"] == {
        "reached": ["allowed.test:443", "allowed.test:80"],
        "denied": [],
    }

    script = f"{curl} https://other.test/hello || {curl} https://other.test/hello"
    done = box.sh(script, *ALLOW)
    assert done.returncode != 0 and "other.test" not in lab.hosts_asked()
    assert done.stderr.count("cordon: ") == 1 and "allow it with --allow other.test\n" in done.stderr
    assert done.receipt["network"]["denied"] == ["other.test" + ("" if "*" in curl else ":443")]
    assert "hello" in box.out(script, "--allow", "other.test")


def test_a_denial_is_a_whole_line_on_a_terminal(box, lab):
    arguments = ["run", *ALLOW, "sh", "-c", "getent hosts other.test; read line"]
    options = {"env": box.env, "cwd": box.workspace, "preexec_fn": box.become}
    with pexpect.spawn(box.program, arguments, **options) as child:
        assert child.readline().endswith(b"--allow other.test\r\n")


def test_a_denial_that_nobody_reads_does_not_keep_a_run_from_ending(box, lab):
    script = """
import select, signal
while select.select([], [2], [], 0.2)[1]: os.write(2, bytes(4096))
for name in ("other.test", "second.test"):
    try: socket.gethostbyname(name)
    except OSError: pass
signal.signal(signal.SIGTERM, lambda *_: sys.exit(open("ended", "w").close()))
print("denied", flush=True); signal.pause()"""
    with ended(box.popen(box.program, "run", *ALLOW, "python3", "-c", PRELUDE + script)) as run:
        assert run.stdout.readline() == "denied\n"
        run.terminate()
        wait_until((box.workspace / "ended").exists)
        assert run.stderr.read().count("cordon: denied") == 2 and run.wait() == 0


def test_past_the_limit_on_names_the_log_says_that_it_is_incomplete(box, lab):
    receipt = box.top / "receipt.json"
    script = f"for n in $(seq 80); do getent ahostsv4 n$n.zone.test; done; {CURL} http://n1.zone.test/hello"
    for files, is_complete in ((256, False), (1024, True)):
        command = ("prlimit", f"--nofile={files}:{files}", box.program, "run", "--receipt", receipt)
        done = box.host(*command, "--allow=*.zone.test", "sh", "-c", script)
        assert done.stdout.endswith("hello from n1.zone.test\n")
        assert json.loads(receipt.read_text())["network"].get("complete", True) == is_complete
        assert ("all the host names that it can" in done.stderr) != is_complete


@WAYS
def test_only_the_named_port_is_open(box, lab, curl):
    script = f"{curl} http://allowed.test:8080/hello"
    done = box.sh(script, *ALLOW)
    assert done.returncode != 0 and "--allow allowed.test:8080" in done.stderr
    assert done.receipt["network"] == {"reached": [], "denied": ["allowed.test:8080"]}
    assert box.out(script, "--allow", "allowed.test:8080") == "hello from allowed.test:8080\n"
    assert box.fails(f"{curl} http://allowed.test/hello", "--allow", "allowed.test:8080")


@WAYS
def test_subdomains_and_the_hosts_name_server(box, lab, curl):
    names = "a.zone.test a.b.zone.test zone.test azone.test"
    script = f"for name in {names}; do {curl} http://$name/hello; done; true"
    out = box.out(script, "--allow", "*.zone.test")
    assert out == "hello from a.zone.test\nhello from a.b.zone.test\n"
    assert {event["name"] for event in lab.events("dns")} == {"a.zone.test", "a.b.zone.test"}


def test_a_look_up_alone_is_never_forwarded(box, lab):
    script = "getent ahosts data.zone.test"
    assert box.fails(script, *ALLOW)
    assert "data.zone.test" in box.out(script, "--allow", "*.zone.test")
    assert lab.events("dns") == []


def test_ipv6_on_either_side(box, lab):
    direct = f"{CURL} --noproxy '*'"
    script = f"""set -e
        {direct} -6 http://allowed.test/hello; {direct} -4 https://six.test/hello
        {direct} http://[{PUBLIC_V6}]/hello; {BY_PROXY} http://[{PUBLIC_V6}]/hello
        {direct} http://limping.test/hello; ! {direct} -6 http://allowed.test:81/"""
    hosts = ("allowed.test", "six.test", PUBLIC_V6, "limping.test")
    done = box.sh(script, *(f"--allow={host}" for host in hosts))
    assert done.returncode == 0 and done.stdout.count("hello from") == 5, done.stderr
    assert f"[{PUBLIC_V6}]:80" in done.receipt["network"]["reached"]
    assert done.receipt["network"]["denied"] == ["allowed.test:81"]


@WAYS
@pytest.mark.parametrize("host", [PUBLIC, f"[{PUBLIC_V6}]", PRIVATE])
def test_an_address_is_reached_only_if_it_is_listed_itself(box, lab, curl, host):
    script = f"{curl} http://{host}/hello"
    done = box.sh(script, *ALLOW, "--allow", "six.test", "--allow-private", "office.test:80")
    assert done.returncode != 0 and lab.events("http") == []
    assert done.receipt["network"]["denied"] == [f"{host}:80"]
    assert "hello" in box.out(script, "--allow-private" if host == PRIVATE else "--allow", f"{host}:80")


def test_udp_gets_nowhere(box, lab):
    script = f"""
import socket
s = socket.socket(type=socket.SOCK_DGRAM); s.settimeout(30)
s.connect(("{PUBLIC}", {ECHO})); s.send(b"x"); print(s.recv(9))"""
    done = box.run("--allow", f"{PUBLIC}:{ECHO}", "python3", "-c", script)
    assert "ConnectionRefusedError" in done.stderr
    assert box.run("--net", "host", "python3", "-c", script).stdout == "b'x'\n"


@WAYS
@pytest.mark.parametrize("name", ["office.test", "mixed.test", "mapped.test", "loop.test"])
def test_a_name_with_a_private_address_needs_allow_private(box, lab, curl, name):
    script = f"{curl} http://{name}/hello"
    done = box.sh(script, "--allow", name)
    assert done.returncode != 0 and lab.events("http") == []
    assert f"--allow-private {name}:80" in done.stderr
    assert done.receipt["network"] == {"reached": [], "denied": [f"{name}:80"]}
    assert "hello" in box.out(script, "--allow-private", f"{name}:80")


def test_the_hosts_loopback(box, lab):
    script = f"{CURL} http://localhost:8080/hello http://127.0.0.1:8080/hello"
    assert box.fails(script, *ALLOW)
    assert box.out(script, "--allow-private", "localhost:8080").count("hello") == 2
    both = ("--allow-private", "localhost:8080", "--allow-private", "127.0.0.1:8080")
    assert box.out(script, *both).count("hello") == 2
    assert box.fails(f"{CURL} http://localhost/hello", *both)


@pytest.mark.parametrize("granted", ["app.localhost", "*.localhost", "localhost"])
def test_names_beneath_localhost_are_the_loopback(box, lab, granted):
    url = "http://app.localhost:8080/hello"
    by_proxy = f"{BY_PROXY} --noproxy '' {url}"
    script = f"{CURL} {url} && {by_proxy} && busybox wget -Y off -qO- {url}"
    assert box.out(script, "--allow-private", f"{granted}:8080") == "hello from app.localhost:8080\n" * 3
    done = box.sh(f"{CURL} {url} || {by_proxy}", "--allow-private", f"{granted}:80")
    assert done.returncode != 0 and "--allow-private app.localhost:8080" in done.stderr
    assert "--allow-private" in box.run("--allow", f"{granted}:8080", "true").outcome["fix"]


@WAYS
def test_a_shared_address_is_no_way_round_the_list(box, lab, curl):
    by_tls_name = f"{curl} --connect-to other.test:443:allowed.test:443 https://other.test/hello"
    by_header = f"{curl} -H 'Host: other.test' http://allowed.test/hello"
    for script, denied in ((by_tls_name, "other.test:443"), (by_header, "other.test:80")):
        done = box.sh(script, *ALLOW)
        assert done.returncode != 0 and done.receipt["network"]["denied"] == [denied]
        assert lab.events("http") == []
    for script in (by_tls_name, by_header):
        assert box.out(script, "--net", "host") == "hello from other.test\n"


def test_every_request_on_a_connection_is_checked(box, lab):
    assert send(box, get("allowed.test") * 3).stdout.count("hello from") == 3
    declined = get("allowed.test", "Upgrade: websocket\r\n")
    for first in (get("allowed.test"), declined, b"\r\n"):
        done = send(box, first + get("other.test"))
        assert done.receipt["network"]["denied"] == ["other.test:80"]
    assert lab.hosts_asked() == {"allowed.test"}


@pytest.mark.parametrize("line", [b"GET /hello", b"GET\xa0/hello"])
def test_a_request_that_only_a_lenient_server_takes_is_checked(box, lab, line):
    own, other = (line + b"\r\nHost: %s.test\r\n\r\n" % name for name in (b"allowed", b"second"))
    for port, denied in ((80, "allowed.test:80"), (8080, "second.test:8080")):
        done = send(box, other, "--allow", f"allowed.test:{port}", port=port)
        assert done.receipt["network"]["denied"] == [denied] and "cordon: denied" in done.stderr
    assert "second.test" not in lab.hosts_asked()
    assert "hello from allowed.test" in send(box, own, "--allow", "allowed.test:8080", port=8080).stdout
    assert "hello from second.test" in send(box, other, "--net", "host").stdout


def test_a_relay_that_is_full_says_so_and_recovers(box, lab):
    script = f"""
def echoes(s):
    try: s.sendall(b"x"); return s.recv(1) == b"x"
    except ConnectionError: return False
def attempt():
    try: return s if echoes(s := dial("allowed.test", {ECHO})) else None
    except ConnectionError: return None
held = list(iter(attempt, None))
assert 50 < len(held) < 128 and all(map(echoes, held))
for s in held: s.shutdown(socket.SHUT_WR); rest(s)
assert attempt()"""
    command = ("prlimit", "--nofile=256:256", box.program, "run", f"--allow=allowed.test:{ECHO}")
    done = box.host(*command, "python3", "-c", PRELUDE + script)
    assert done.returncode == 0 and "all the connections that it can" in done.stderr, done.stderr


def test_an_upgraded_connection_carries_anything(box, lab):
    script = """
        s = dial("allowed.test", 80)
        s.sendall(b"GET /upgrade HTTP/1.1\\r\\nHost: allowed.test\\r\\nUpgrade: websocket\\r\\n\\r\\n")
        assert b" 101 " in s.recv(999)
        s.sendall(b"\\x81\\x02hi"); assert s.recv(9) == b"\\x81\\x02hi"
    """
    python(box, script, *ALLOW)


def test_a_client_that_would_leave_tls_to_its_proxy_needs_none(box, lab):
    script = "busybox wget --no-check-certificate -qO- https://allowed.test/hello"
    done = box.sh(f"http_proxy=$HTTP_PROXY {script}", *ALLOW)
    assert done.returncode != 0 and "--env http_proxy=" in done.stderr and lab.events("http") == []
    assert done.receipt["network"] == {"reached": [], "denied": ["allowed.test:443"]}
    assert "--allow allowed.test\n" in box.sh(script, "--allow", "second.test").stderr
    assert box.out(script, *ALLOW) == "hello from allowed.test\n"


def test_a_request_that_the_proxy_cannot_read_is_reported(box, lab):
    script = f"{BY_PROXY} %s://allowed.test/hello"
    assert "cordon: the proxy refused a malformed" in box.sh(script % "ftp", *ALLOW).stderr
    assert box.sh(script % "http", *ALLOW).stderr == ""


def test_one_proxy_connection_serves_several_hosts(box, lab):
    urls = "http://allowed.test/hello http://second.test/hello http://allowed.test/hello"
    out = box.out(f"{BY_PROXY} -w '%{{num_connects}}\\n' {urls}", *ALLOW, "--allow", "second.test")
    assert out.split()[2::4] == ["allowed.test", "second.test", "allowed.test"]
    assert out.split()[3::4] == ["1", "0", "0"]
    assert not any("proxy-connection" in event["headers"] for event in lab.events("http"))


@WAYS
def test_large_transfers_arrive_intact(box, lab, curl):
    data = os.urandom(6 << 20)
    box.write("data", data)
    (lab.www / "data").write_bytes(data)
    script = f"""set -e
        {curl} --data-binary @data -H Expect: http://allowed.test/ http://allowed.test/
        {curl} --data-binary @data -H Expect: -H Transfer-Encoding:chunked http://allowed.test/
        {curl} --data-binary @data https://allowed.test/
        {curl} https://allowed.test/data | sha256sum | head -c64"""
    assert box.out(script, *ALLOW) == hashlib.sha256(data).hexdigest() * 5


def test_other_protocols_behave_as_on_a_direct_connection(box, lab):
    script = f"""
        assert rest(dial("allowed.test", {BANNER})) == b"220 ready\\n"
        s = dial("allowed.test", {ECHO})
        for word in (b"no", b" newline", b"\\n", b"\\0\\1"):
            s.sendall(word); assert s.recv(99) == word
        s.sendall(b"last"); s.shutdown(socket.SHUT_WR); assert rest(s) == b"last"
        s = dial("allowed.test", {RESET}); s.sendall(b"x")
        try: s.recv(1); sys.exit("a reset looked like a clean end")
        except ConnectionResetError: pass
    """
    python(box, script, *(f"--allow=allowed.test:{port}" for port in (BANNER, ECHO, RESET)))


def test_what_is_sent_just_before_the_end_is_delivered(box, lab):
    script = f'dial("a.zone.test", {SINK}).sendall(bytes(3 << 20)); os._exit(0)'
    python(box, script, "--allow", f"a.zone.test:{SINK}")
    assert wait_until(lambda: lab.events("sink"))[0]["size"] == 3 << 20


def fill(port):
    """A script that sends until nothing more is taken, and prints how much that was."""
    return f"""
import select
s, sent = dial("allowed.test", {port}), 0
while select.select([], [s], [], 0.3 if sent > 6 << 20 else 2)[1]: sent += s.send(bytes(1 << 20))
print(sent, flush=True)"""


@pytest.mark.user_only
def test_a_slow_server_gets_all_that_was_sent(box, lab):
    done = python(box, fill(SLOW_SINK), "--allow", f"allowed.test:{SLOW_SINK}")
    assert wait_until(lambda: lab.events("sink"))[0]["size"] == int(done.stdout) and done.stderr == ""


@pytest.mark.user_only
@pytest.mark.parametrize("is_cancelled", [False, True])
def test_an_upload_that_is_given_up_does_not_look_whole(box, lab, is_cancelled):
    port = SLOW_SINK if is_cancelled else STUCK
    script = box.write("fill.py", PRELUDE + fill(port))
    command = (box.program, "run", f"--allow=allowed.test:{port}", "sh", "-c", 'python3 "$PWD/fill.py"')
    with ended(box.popen(*command)) as run:
        assert run.stdout.readline()
        wait_until(lambda: not processes_with(str(script)))
        wait_until(lambda: is_cancelled and run.terminate() or run.poll() is not None)
        assert f"before allowed.test:{port} had taken all" in run.stderr.read()
    assert is_cancelled or wait_until(lambda: lab.events("reset"))


@pytest.mark.user_only
def test_an_idle_connection_to_a_distant_server_is_kept_alive(box, lab):
    """A full queue makes the server answer late, as one on another machine does."""
    script = f"""
import subprocess
def ss(state): return subprocess.check_output(["ss", "-Hnto", "state", state, "dport", "9100"], text=True)
server = socket.create_server(("", 9100), backlog=0)
first = dial("{PUBLIC}", 9100)
run = subprocess.Popen(sys.argv[1:])
while not ss("syn-sent"): assert run.poll() is None
server.accept()
client = server.accept()[0]
client.recv(1)
print(ss("established"))
client.close(); run.wait()"""
    inside = PRELUDE + 's = dial("allowed.test", 9100); s.send(b"x"); rest(s)'
    command = (box.program, "run", "--allow=allowed.test:9100", "python3", "-c", inside)
    assert "keepalive" in box.host("python3", "-c", PRELUDE + script, *command).stdout


def test_the_command_can_listen_on_a_relayed_port(box, lab):
    script = f"""
        own = socket.create_server(("", {ECHO}), family=socket.AF_INET6, dualstack_ipv6=True)
        s = dial("allowed.test", {ECHO}); s.sendall(b"far"); assert s.recv(9) == b"far"
        near = dial("localhost", {ECHO}); own.accept()
    """
    python(box, script, "--allow", f"allowed.test:{ECHO}")


@WAYS
def test_a_host_that_is_down_is_reported_as_such(box, lab, curl):
    for host, reason in (("allowed.test:81", "Connection refused"), ("absent.test:80", "not found")):
        done = box.sh(f"{curl} http://{host}/", "--allow", host)
        assert done.returncode != 0 and f"cordon: cannot reach {host}: " in done.stderr
        assert reason in done.stderr and done.receipt["network"] == {"reached": [], "denied": []}


def relay_of(process):
    """The child of a run's supervisor that is in its network namespace."""
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    network = os.readlink(f"/proc/{process.pid}/ns/net")
    return next(int(pid) for pid in children if os.readlink(f"/proc/{pid}/ns/net") == network)


def test_many_connections_hold_and_stalled_ones_delay_no_other(box, lab):
    script = f"""
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))
unresolved = dial("silent.zone.test", {ECHO})
stalled = [dial("allowed.test", {SOURCE}) for _ in range(12)]
for s in stalled: s.recv(1, socket.MSG_PEEK)
held = [dial("allowed.test", {ECHO}) for _ in range(1000)]
for number, s in enumerate(held): s.sendall(b"%d\\n" % number)
for number, s in enumerate(held): assert s.recv(9) == b"%d\\n" % number
for _ in range(20):
    block = os.urandom(50000)
    held[0].sendall(block); assert held[0].makefile("rb").read(len(block)) == block
print("holding", flush=True); input()"""
    hosts = (f"allowed.test:{ECHO}", f"allowed.test:{SOURCE}", f"silent.zone.test:{ECHO}")
    command = ("prlimit", "--nofile=1024:4096", box.program, "run", *(f"--allow={h}" for h in hosts))
    with ended(box.popen(*command, "python3", "-c", PRELUDE + script, stdin=-1)) as run:
        assert run.stdout.readline() == "holding\n", run.stderr.read()
        status = Path(f"/proc/{relay_of(run)}/status").read_text()
        assert int(status.split("VmHWM:")[1].split()[0]) < 16 << 10


def test_nothing_listens_on_the_host_and_nothing_outlives_a_kill(box, lab):
    before = box.host_sh("ss -Hlnxtu | sort")
    marker = f"read line # {box.top}"
    command = (box.program, "run", *ALLOW, "sh", "-c", f"echo up; {marker}")
    with ended(box.popen(*command, stdin=-1)) as run:
        assert run.stdout.readline() == "up\n"
        assert box.host_sh("ss -Hlnxtu | sort") == before
        assert box.fails(f"{CURL} -x http://198.18.0.1:3128 http://allowed.test/hello")
        run.kill()
        wait_until(lambda: not processes_with(marker))


def test_a_relay_that_dies_leaves_an_incomplete_log(box, lab):
    receipt = box.top / "receipt.json"
    command = (box.program, "run", "--receipt", receipt, *ALLOW, "sh", "-c", "echo up; read line")
    with ended(box.popen(*command, stdin=-1)) as run:
        assert run.stdout.readline() == "up\n"
        os.kill(relay_of(run), signal.SIGKILL)
        assert "the relay ended early" in run.stderr.readline()
        run.stdin.write("\n")
        run.stdin.flush()
        run.wait()
    assert json.loads(receipt.read_text())["network"]["complete"] is False


@pytest.mark.parametrize("bind", ["127.0.0.1", "::1", "0.0.0.0"])
def test_a_published_port_is_on_the_hosts_loopback_only(box, lab, bind):
    box.write("page", "inside\n")
    server = ("python3", "-u", "-m", "http.server", "--bind", bind, "3000")
    with ended(box.popen(box.program, "run", "--publish", "9000:3000", *server)) as run:
        assert "Serving" in run.stdout.readline()
        urls = "http://127.0.0.1:9000/page http://[::1]:9000/page " * 10
        assert box.host_sh(f"{CURL} {urls}") == "inside\n" * 20
        assert box.host("curl", f"http://{PUBLIC}:9000/page").returncode == 7
        taken = box.run("--publish", "9000", "touch", "ran")
        assert taken.outcome["kind"] == "refused" and "Address already in use" in taken.stderr
        assert not (box.workspace / "ran").exists()
        run.terminate()
        run.wait()
    assert box.fails(f"{CURL} http://allowed.test/hello", "--publish", "9000")


@WAYS
def test_an_upstream_proxy(box, lab, curl):
    def policy(credentials):
        network = {
            "allow": ["behind.test", "office.test"],
            "allow_private": ["loop.test:80"],
            "proxy": f"http://{credentials}@office.test:{PROXY}/",
        }
        return "--policy", box.write(box.outside / "policy.json", json.dumps({"network": network}))

    urls = "https://behind.test/hello http://behind.test/a?b http://loop.test/hello"
    script = f"{curl} {urls} && ! {curl} https://other.test/ && ! {curl} https://office.test/"
    out = box.out(script, *policy("me:p%40ss"))
    assert out == "hello from behind.test\nforwardedhello from loop.test\n"
    targets = [event["target"] for event in lab.events("proxy")]
    assert targets == ["behind.test:443", "http://behind.test/a?b"]

    for scheme, port in (("https", 443), ("http", 80)):
        script = f"{curl} {scheme}://behind.test/hello"
        done = box.sh(script, *policy("me:mistyped"))
        assert done.returncode != 0 and "status 407" in done.stderr
        assert done.receipt["network"] == {"reached": [], "denied": []}
        assert "mistyped" not in done.stderr + json.dumps(done.receipt)
        assert box.sh(script, *policy("me:p%40ss")).receipt["network"]["reached"] == [f"behind.test:{port}"]


@WAYS
def test_a_proxy_that_repeats_a_request_does_not_give_its_password_away(box, lab, curl):
    proxy = f"http://me:p%40ss@office.test:{PROXY}"
    script = f"{curl} -X TRACE http://allowed.test/"
    token = base64.b64encode(b"me:p@ss").decode().rstrip("=")
    out = box.out(script, *ALLOW, "--proxy", proxy)
    assert out.count("Proxy-Authorization") == 2 and token[:4] not in out
    assert box.host_sh(f"{CURL} -x {proxy} -X TRACE http://allowed.test/").count(token) == 2


def test_a_request_that_the_proxy_took_without_an_answer_is_logged(box, lab):
    done = send(box, get("allowed.test"), *ALLOW, "--proxy", f"http://office.test:{SINK}")
    assert done.receipt["network"]["reached"] == ["allowed.test:80"]


@pytest.mark.user_only
@pytest.mark.parametrize(
    "options, fix",
    [
        (["--allow", "https://me:pw@allowed.test/path"], "only its host, 'allowed.test'"),
        (["--allow-private", "*:80"], "--net host"),
        (["--allow", "a.test,b.test"], "by itself"),
        (["--allow", "bücher.test"], "xn--"),
        (["--allow", "allowed.test:65536"], "example.com:8080"),
        (["--allow", "localhost:3000"], "--allow-private localhost:3000"),
        (["--allow-private", "office.test"], "office.test:PORT"),
        (["--publish", "0.0.0.0:80:80"], "8080:3000"),
        (["--publish", "9000:1", "--publish", "9000:2"], "a host port of its own"),
        (["--publish", "9000", "--allow-private", "localhost:9000"], "another port"),
        (["--proxy", "socks5://me:pw@office.test:1"], "http://proxy"),
    ],
)
def test_a_bad_value_is_refused_with_the_fix(box, options, fix):
    done = box.run(*options, "true")
    assert done.returncode == 125 and fix in done.outcome["fix"] and ":pw" not in done.stderr


@pytest.mark.user_only
def test_the_registry_policies_allow_only_https_to_named_hosts(box):
    def allowed(name):
        return json.loads(box.cordon("policy", "--policy", name).stdout)["network"]["allow"]

    assert any("npm" in host for host in allowed("npm")) and not {*allowed("npm")} & {*allowed("pypi")}
    every = allowed("registries")
    assert {*allowed("npm"), *allowed("pypi"), *allowed("crates"), *allowed("go")} < {*every}
    assert "storage.googleapis.com:443" in allowed("go")
    assert {"services.gradle.org:443", "github.com:443", "release-assets.githubusercontent.com:443"} < {*allowed("maven")}
    assert all(host.endswith(":443") and "*" not in host for host in every)
