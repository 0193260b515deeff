"""Look-ups under --allow work as they do outside, and tell nothing to a host that is not allowed."""

import ipaddress
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import ended
from lab import ECHO, PUBLIC, PUBLIC_V6, enter_namespaces
from lab import lab, shared_lab  # noqa: F401

GET = "curl -fsS --max-time 20 --noproxy '*' http://{}/hello"


@pytest.fixture
def etc(box, shared_lab):
    """The /etc of a host in the lab, where files can be replaced."""
    script = """mount -t tmpfs none "$0"; cd "$0"; mkdir upper work; cp /etc/hosts /etc/resolv.conf upper
        mount -t overlay -o lowerdir=/etc,upperdir=upper,workdir=work none /etc; echo; read _"""
    argv = ["unshare", "--mount", "sh", "-ec", script, box.outside]
    with ended(subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, preexec_fn=shared_lab.enter)) as holder:
        assert holder.stdout.readline()
        become = box.become
        box.become = lambda: (enter_namespaces(holder.pid), become())
        yield Path(f"/proc/{holder.pid}/root/etc")


def replace(file, text):
    file.with_suffix(".new").write_text(text)
    os.replace(file.with_suffix(".new"), file)


def run_around(box, before, change, after):
    script = f"{before} >/dev/null 2>&1; echo; read _; {after}"
    with ended(box.popen(box.program, "run", "--allow", "*.zone.test", "sh", "-c", script, stdin=subprocess.PIPE)) as run:
        run.stdout.readline()
        change()
        os.write(run.stdin.fileno(), b"\n")
        return run.stdout.read()


@pytest.mark.parametrize("server", [PUBLIC, "127.0.1.1", None], ids=["router", "local", "removed"])
def test_the_host_replaces_its_resolv_conf(box, etc, server):
    file = etc / "resolv.conf"
    change = (lambda: replace(file, f"nameserver {server}\n")) if server else file.unlink
    script = f"getent ahostsv4 a.zone.test >/dev/null && {GET.format('a.zone.test')}"
    if server == "127.0.1.1":  # the lab's own server would answer from another address
        script = "getent ahostsv4 a.zone.test >/dev/null && echo hello from a.zone.test"
    assert run_around(box, "true", change, script) == "hello from a.zone.test\n"


def test_the_relay_follows_the_host_to_another_name_server(box, etc):
    file = etc / "resolv.conf"
    file.write_text("nameserver 10.1.1.1\n")  # the lab has no route there
    script = f"{GET.format('a.zone.test')} || touch failed"
    out = run_around(box, f"{{ {script}; }}", lambda: file.write_text("nameserver 127.0.0.1\n"), GET.format("b.zone.test"))
    assert (box.workspace / "failed").exists() and out == "hello from b.zone.test\n"


def resolve(box, method, name, *options, server=""):
    """Asks with Node's own resolver. The result has its `answer`, or the code of its error."""
    script = f"""const dns = require("dns/promises"); if ("{server}") dns.setServers(["{server}"])
        dns.{method}("{name}").catch(error => error.code).then(found => console.log(JSON.stringify(found)))"""
    done = box.run(*options, "node", "-e", script)
    done.answer = json.loads(done.stdout)
    return done


@pytest.mark.parametrize("server", [PUBLIC, PUBLIC_V6, "::1"])
def test_a_client_with_a_name_server_of_its_own_gets_the_sandboxs(box, lab, server):
    assert resolve(box, "resolve4", "a.zone.test", "--allow", "allowed.test", server=server).answer == "ENOTFOUND"
    (address,) = resolve(box, "resolve4", "a.zone.test", "--allow", "a.zone.test", server=server).answer
    assert ipaddress.ip_address(address) != ipaddress.ip_address(PUBLIC) and lab.events("dns") == []


@pytest.mark.parametrize("method, name", [("resolveSrv", "_mongodb._tcp.a.zone.test"), ("resolveTxt", "a.zone.test"), ("resolveMx", "a.zone.test")])
def test_other_records_come_only_for_an_allowed_host(box, lab, method, name):
    done = resolve(box, method, name, "--allow", "b.zone.test")
    assert done.answer == "ENOTFOUND" and lab.events("dns") == []
    assert done.receipt["network"] == {"reached": [], "denied": ["a.zone.test"]}
    done = resolve(box, method, name, "--allow", f"a.zone.test:{ECHO}")
    assert isinstance(done.answer, list) and done.answer == resolve(box, method, name, "--net", "host").answer
    assert done.receipt["network"] == {"reached": [name], "denied": []}


@pytest.mark.parametrize("server", ["", PUBLIC, PUBLIC_V6])
def test_an_answer_that_is_too_large_for_udp_comes_over_tcp(box, lab, server):
    answer = resolve(box, "resolveTxt", "large.zone.test", "--allow", "large.zone.test", server=server).answer
    assert answer == [[f"{number:040}"] for number in range(300)]


def test_the_c_library_can_ask_over_tcp_alone(box, lab):
    script = "RES_OPTIONS=use-vc " + GET.format("a.zone.test")
    assert box.out(script, "--allow", "a.zone.test") == "hello from a.zone.test\n"
    assert box.sh(script, "--allow", "b.zone.test").receipt["network"] == {"reached": [], "denied": ["a.zone.test"]}


def test_tcp_takes_queries_in_pieces_and_in_a_row_despite_idle_and_broken_clients(box, lab):
    script = """
import socket
def connect(): return socket.create_connection(("127.0.0.53", 53), 30)
idle = [connect() for _ in range(300)]
broken = connect(); broken.sendall(b"\\0\\3abc"); assert broken.recv(1) == b""
query = b"id\\1\\0\\0\\1" + bytes(6) + b"\\5large\\4zone\\4test\\0\\0\\x10\\0\\1"
s, sent = connect(), (bytes([0, len(query)]) + query) * 3
for byte in sent: s.send(bytes([byte]))
s.shutdown(socket.SHUT_WR)
replies = s.makefile("rb")
while size := replies.read(2): print(int.from_bytes(replies.read(int.from_bytes(size, "big"))[6:8], "big"))"""
    done = box.run("--allow", "large.zone.test", "python3", "-c", script)
    assert done.stdout == "300\n" * 3, done.stderr


@pytest.mark.parametrize("option, server", [("--allow", PUBLIC), ("--allow-private", "127.0.0.53")])
def test_an_allowed_name_server_is_the_real_one_over_tcp(box, lab, option, server):
    script = f"""
import socket
query = b"id\\1\\0\\0\\1" + bytes(6) + b"\\4zone\\4test\\0\\0\\1\\0\\1"
s = socket.create_connection(("{server}", 53), 30); s.sendall(bytes([0, len(query)]) + query)
print(s.recv(512).endswith(socket.inet_aton("{PUBLIC}")))"""
    assert box.run(option, f"{server}:53", "python3", "-c", script).stdout == "True\n"
    assert box.run("--allow", "zone.test", "python3", "-c", script).stdout == "False\n"


@pytest.mark.parametrize("host, reachable", [("allowed.test", "127.0.0.1"), (PUBLIC, "127.0.0.1"), (PUBLIC_V6, "::1")])
def test_nothing_answers_a_ping_in_a_hosts_name(box, lab, host, reachable):
    said = box.sh(f"ping -c1 -W0.3 {host}; ping -c1 {reachable}", "--allow", "allowed.test").stdout
    assert re.findall(r"1 packets transmitted, (\d) received", said) == ["0", "1"]


def test_records_come_without_real_addresses(box, lab):
    script = """
import socket
s = socket.socket(type=socket.SOCK_DGRAM); s.settimeout(30)
s.sendto(b"id\\1\\0\\0\\1" + bytes(6) + b"\\2_a\\4_tcp\\4zone\\4test\\0\\0\\x21\\0\\1", ("127.0.0.1", 53))
reply = s.recv(512); print(reply[7], reply[11], reply.endswith(b"test\\0"))"""
    assert box.run("--net", "host", "python3", "-c", script).stdout == "1 1 False\n"
    assert box.run("--allow", "zone.test", "python3", "-c", script).stdout == "1 0 True\n"


def test_missing_records_are_no_denial(box, lab):
    for name, code in ("_http._tcp.allowed.test", "ENODATA"), ("_ldap._tcp.allowed.test", "ENOTFOUND"):
        done = resolve(box, "resolveSrv", name, "--allow", "allowed.test")
        assert (done.answer, done.stderr, done.receipt["network"]["denied"]) == (code, "", [])
    assert [event["name"] for event in lab.events("dns")] == ["_ldap._tcp.allowed.test"]


def test_npm_waits_less_only_in_a_project_that_needs_a_denied_host(box):
    def wait(*options):
        return box.out("echo ${npm_config_fetch_retry_maxtimeout-usual}", *options).strip()

    assert wait("--allow", "a.test") == "usual"
    box.write("package.json", "{}")
    assert (wait("--allow", "a.test"), wait("--policy", "npm")) == ("1000", "usual")
    packages = {name: {"resolved": f"https://{name}/a.tgz", "funding": "https://c.test"} for name in ("a.test", "b.test:8443")}
    box.write("package-lock.json", json.dumps({"packages": packages}))
    assert (wait("--allow", "*.test"), wait("--allow", "a.test", "--allow", "b.test:8443")) == ("1000", "usual")
    assert wait("--allow", "a.test", "--env", "npm_config_fetch_retry_maxtimeout=7") == "7"


def addresses_of(box, name, *options):
    return {ipaddress.ip_address(line.split()[0]) for line in box.out(f"getent ahosts {name}", *options).splitlines()}


def test_a_name_looks_as_public_as_its_grant(box, lab):
    assert [address.is_global for address in addresses_of(box, "allowed.test", "--allow", "allowed.test")] == [True] * 2
    assert [address.is_global for address in addresses_of(box, "office.test", "--allow-private", "office.test:80")] == [False] * 2


def test_an_allowed_address_stands_for_no_name(box, lab):
    taken = addresses_of(box, "allowed.test", "--allow", "allowed.test")
    options = ["--allow", "allowed.test", *(f"--allow={address}" for address in taken)]
    assert not taken & addresses_of(box, "allowed.test", *options)
    assert "hello" in box.out(GET.format("allowed.test"), *options)


def test_a_run_inside_a_run_reaches_what_both_allow(box, lab):
    script = f"{box.program} run --allow allowed.test -- {GET.format('allowed.test')}"
    options = ["--nested", "--user", "1000", "--read", box.programs, "--allow"]
    assert box.fails(script, *options, "other.test")
    assert box.out(script, *options, "allowed.test") == "hello from allowed.test\n"
