"""--rule, --secret-for, --deny and --allow '*', against the lab's servers."""

import base64
import hashlib
import json
import os
import textwrap
from pathlib import Path

import jsonschema
import pytest
from harness import TOP, ended, wait_until
from images import busybox_layer
from lab import BANNER, PRIVATE, PROXY, PUBLIC
from lab_api import TOKEN, api, shared_api  # noqa: F401

pytestmark = pytest.mark.xdist_group("network_requests")
CURL = "curl -sS --max-time 20"
STATUS = f"{CURL} --path-as-is -o /dev/null -w '%{{http_code}}\\n'"
BEARER = '-H "Authorization: Bearer $TOKEN"'
VERSIONS = pytest.mark.parametrize("version", ["--http1.1", "--http2 --noproxy '*'"], ids=["http1-by-proxy", "http2-direct"])
ONCE = pytest.mark.user_only  # for what does not depend on who the caller is
ALLOW = ("--allow", "allowed.test")
RULE = (*ALLOW, "--rule", "GET,HEAD allowed.test/public/*")
SECRET = (*ALLOW, "--secret-for", "allowed.test", "TOKEN")
PLACEHOLDER, STARS = "cordon-TOKEN-placeholder", "*" * len(TOKEN)
PRELUDE = """
import os, socket, ssl
socket.setdefaulttimeout(20)
def dial(host="allowed.test", port=443, name=None):
    return ssl.create_default_context().wrap_socket(socket.create_connection((host, port)), server_hostname=name or host)
def ask(data):
    s = dial(); s.sendall(data.encode("latin-1"))
    return s.makefile("rb").read().decode("latin-1")
"""


def python(box, script, *options):
    done = box.run(*options, "--", "python3", "-c", PRELUDE + textwrap.dedent(script))
    assert done.returncode == 0, done.stderr
    return done


def paths_asked(api):
    return [event["path"] for event in api.events("http")]


def counts(done):
    return {(one["host"], one["rule"]): (one["allowed"], one["denied"], one["with_secret"]) for one in done.receipt["network"]["requests"]}


@VERSIONS
def test_only_a_request_that_matches_a_rule_passes(box, api, version):
    site = "https://allowed.test"
    script = f"""{STATUS} {version} '{site}/public/hello?key=hush'; {STATUS} {version} {site}/hello
        {CURL} {version} -d hush {site}/public/hello; {STATUS} http://allowed.test/hello; {STATUS} http://allowed.test/public/hello"""
    done = box.sh(script, *RULE)
    fix = "allow it with --rule 'POST allowed.test:443/public/hello'"
    assert done.stdout.splitlines()[:2] == ["200", "403"] and done.stdout.splitlines()[3:] == ["403", "200"]
    assert fix in done.stdout and fix in done.stderr
    assert paths_asked(api) == ["/public/hello?key=hush", "/public/hello"]
    assert api.events("http")[0]["version"] == ("2.0" if "http2" in version else "1.1")
    assert done.receipt["network"]["denied"] == ["allowed.test:443", "allowed.test:80"]
    assert counts(done) == {
        ("allowed.test:443", RULE[-1]): (1, 0, 0),
        ("allowed.test:443", None): (0, 2, 0),
        ("allowed.test:80", RULE[-1]): (1, 0, 0),
        ("allowed.test:80", None): (0, 1, 0),
    }
    assert "hush" not in json.dumps(done.receipt["network"]) + done.stderr
    assert done.receipt["enforced"]["network"] == {"rules": [{"methods": ["GET", "HEAD"], "host": "allowed.test", "path": "/public/*"}]}
    jsonschema.validate(done.receipt, json.loads((TOP / "policies/receipt.schema.json").read_text()))
    assert box.out(f"{STATUS} {version} -d x {site}/public/hello", *RULE, "--rule", "POST allowed.test:443/public/hello") == "200\n"


@VERSIONS
@ONCE
def test_a_request_that_could_be_read_in_two_ways_is_denied(box, api, version):
    paths = ["/public/../hello", "/public/%2e%2E/hello", "/public/..%2fhello", "/public/..;/hello", "/public/%252e%252e/hello"]
    paths += ["/public/..%5chello", "/public%2fhello", "//public/hello", "/public/%00hello", "/public/%c0%ae%c0%ae/hello", "/public/hello?_method=PUT", "/public/hello?_method%00=PUT"]
    requests = [f"'https://allowed.test{path}'" for path in paths]
    options = ["-H 'X.HTTP.Method.Override: PUT'", "-H 'X-HTTP-Method-Override: PUT'", "-H 'X_Original_URL: /hello'", "-H 'Host: second.test'", "-X GET -d body"]
    requests += [f"{option} https://allowed.test/public/hello" for option in options]
    script = "\n".join(f"{STATUS} {version} {request}" for request in [*requests, "https://allowed.test/%70ublic/@a%2fhello"])
    assert box.out(script, *RULE, "--allow", "second.test").split() == ["403"] * len(requests) + ["200"]
    assert paths_asked(api) == ["/%70ublic/@a%2fhello"]


@ONCE
def test_no_request_hides_behind_another(box, api):
    done = python(box, r"""
        good, bad = "GET /public/hello HTTP/1.1\r\nHost: allowed.test\r\n", "GET /hello HTTP/1.1\r\nHost: allowed.test\r\n\r\n"
        post = good.replace("GET", "POST")
        for data in (
            good + "\r\n" + bad,
            good + "Connection: Upgrade\r\nUpgrade: h2c\r\n\r\n" + bad,
            post + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n" + bad,
            post + f"Connection: content-length\r\nContent-Length: {len(bad)}\r\n\r\n" + bad,
            post.replace("hello", "echo") + f"Content-Length: {len(bad)}\r\n\r\n" + bad,
            good + "Host: second.test\r\n\r\n",
            "GET https://second.test/public/hello HTTP/1.1\r\nHost: allowed.test\r\n\r\n",
            "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
        ):
            print(*[part[:3] for part in ask(data).split("HTTP/1.1 ")[1:]])
        try: dial(name="second.test")
        except OSError: print("no")
    """, *RULE, "--rule", "POST allowed.test/public/*", "--allow", "second.test")
    assert done.stdout.splitlines() == ["200 403", "200 403", "403", "403", "200", *["403"] * 3, "no"]
    assert paths_asked(api) == ["/public/hello"] * 2 + ["/public/echo"]
    assert api.events("http")[-1]["headers"]["connection"] == "close"


@ONCE
def test_a_rule_closes_the_hosts_other_ways(box, api):
    banner = f"python3 -c 'import socket; print(socket.create_connection((\"allowed.test\", {BANNER})).recv(9))'"
    options = (*ALLOW, "--allow", f"allowed.test:{BANNER}", "--rule")
    assert box.fails(banner, *options, "GET allowed.test/*")
    assert box.out(f"{STATUS} http://allowed.test/hello; {banner}", *options, "GET allowed.test:443/*") == "403\nb'220 ready'\n"


@VERSIONS
def test_a_secret_goes_only_into_headers_to_its_host(box, api, version):
    curl = f"{CURL} {version}"
    script = f"""echo $TOKEN; {curl} {BEARER} https://allowed.test/private/hello; {curl} -u "me:$TOKEN" https://allowed.test/private/hello
        {curl} -H "X-Key: a$TOKEN,$TOKEN" -d $TOKEN https://allowed.test/$TOKEN/digest?$TOKEN
        {curl} -L {BEARER} --location-trusted https://allowed.test/redirect; {curl} {BEARER} http://allowed.test/hello"""
    done = box.sh(script, *SECRET, "--allow", "second.test", "--rule", "GET second.test/*")
    assert done.stdout == f"{PLACEHOLDER}\nhellohello{hashlib.sha256(PLACEHOLDER.encode()).hexdigest()}hellohello", done.stderr
    _, _, keyed, _, redirected, plain = api.events("http")
    assert keyed["headers"]["x-key"] == f"a{TOKEN},{TOKEN}" and keyed["path"] == f"/{PLACEHOLDER}/digest?{PLACEHOLDER}"
    assert redirected["headers"]["host"] == "second.test"
    assert redirected["headers"]["authorization"] == plain["headers"]["authorization"] == f"Bearer {PLACEHOLDER}"
    assert "without TLS" in done.stderr and TOKEN not in json.dumps(done.receipt)
    assert counts(done)["allowed.test:443", None] == (4, 0, 4) and counts(done)["allowed.test:80", None] == (1, 0, 0)


@ONCE
def test_only_a_private_address_gets_a_secret_without_tls(box, api):
    for host, status in (("office.test", "200"), ("localhost", "200"), ("allowed.test", "401")):
        options = ("--allow-private", f"{host}:80", "--secret-for", host, "KEY=TOKEN")
        assert box.out(f"{STATUS} -u me:$KEY http://{host}/private/hello", *options) == status + "\n"
    options = ("--allow-private", f"{PRIVATE}:8443", "--secret-for", f"{PRIVATE}:8443", "TOKEN")
    assert box.out(f"{CURL} --http2 {BEARER} https://{PRIVATE}:8443/private/hello", *options) == "hello"


@VERSIONS
@ONCE
def test_a_reply_that_repeats_a_secret_does_not_show_it(box, api, version):
    curl = f"{CURL} {version} -i"
    script = "\n".join(f"{curl} {BEARER} --compressed https://allowed.test/{path}" for path in ("echo", "split", "trailer", "gzip"))
    done = box.sh(f'{script}; {curl} -u "me:$TOKEN" https://allowed.test/echo', *SECRET)
    assert done.returncode == 0 and f'"said":"Bearer {STARS}"' in done.stdout and f"Bearer {STARS} end" in done.stdout
    assert done.stdout.count(f"x-said: Bearer {STARS}") == 2 and " 502" in done.stdout and "compressed reply" in done.stderr
    encoded = [base64.b64encode(f"{start}{TOKEN}".encode()).decode()[14:30] for start in ("Bearer ", "me:")]
    assert not any(part in done.stdout for part in (TOKEN[:8], TOKEN[-8:], *encoded))
    assert {event["headers"]["accept-encoding"] for event in api.events("http")} == {"identity"}


@ONCE
def test_a_websocket_works_and_does_not_show_a_secret(box, api):
    done = python(box, r"""
        s = dial(); stream = s.makefile("rb")
        message = b"\x81\x83\0\0\0\0tok"  # sent before the server has agreed
        s.sendall(f"GET /ws HTTP/1.1\r\nHost: allowed.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Key: a\r\n"
                  f"Sec-WebSocket-Extensions: permessage-deflate\r\nAuthorization: Bearer {os.environ['TOKEN']}\r\n\r\n".encode() + message)
        while stream.readline() != b"\r\n": pass
        frame = lambda: stream.read(stream.read(2)[1]).decode()
        print(frame() + frame())
        print(frame()); s.sendall(message); print(frame())
    """, *SECRET, "--rule", "GET allowed.test/ws")
    assert done.stdout == f"Bearer {STARS}\ntok\ntok\n"
    headers = api.events("http")[0]["headers"]
    assert headers["authorization"] == f"Bearer {TOKEN}" and "sec-websocket-extensions" not in headers


@VERSIONS
@ONCE
def test_bodies_stream_both_ways(box, api, version):
    data = os.urandom(1 << 20) * 12
    (api.www / "large").write_bytes(data)
    curl = f"{CURL} {version}"
    script = f"""{curl} -N https://allowed.test/events >/tmp/events &
        until grep -qs 'no newline' /tmp/events; do sleep 0.02; done; {curl} https://allowed.test/release; wait; cat /tmp/events
        {curl} https://allowed.test/large | tee /tmp/large | {curl} -T - https://allowed.test/digest; echo
        {curl} --data-binary @/tmp/large https://allowed.test/digest; echo
        {curl} https://allowed.test/cut >/dev/null 2>&1 || echo cut"""
    digest = hashlib.sha256(data).hexdigest()
    assert box.out(script, *SECRET, "--timeout", "60s") == f"data: first\n\nno newlinedata: last\n\n{digest}\n{digest}\ncut\n"
    assert box.out(f"head -c 5000000 /dev/zero | {STATUS} {version} -H Expect: --data-binary @- https://allowed.test/digest", *RULE) == "403\n"


def test_what_a_command_sent_before_it_exited_is_delivered(box, api):
    python(box, r"""
        s = dial(port=8443); s.sendall(b"POST /digest HTTP/1.1\r\nHost: allowed.test\r\nContent-Length: 3000000\r\n\r\n" + bytes(3000000))
    """, "--allow", "allowed.test:8443", "--rule", "POST allowed.test/digest")
    assert wait_until(lambda: api.events("upload"))[0]["digest"] == hashlib.sha256(bytes(3000000)).hexdigest()


def test_a_host_that_fails_its_check_is_sent_nothing(box, api):
    for host, environment in (("allowed.test", {"SSL_CERT_FILE": ""}), ("unnamed.zone.test", {}), (PUBLIC, {})):
        done = box.sh(f"{CURL} -ik {BEARER} https://{host}/hello", "--allow", host, "--secret-for", host, "TOKEN", env=environment)
        assert "502" in done.stdout and "a certificate that cannot be trusted" in done.stderr and paths_asked(api) == []
    options = ("--allow", "*.zone.test", "--secret-for", "*.zone.test", "TOKEN")
    assert box.out(f"{CURL} {BEARER} https://api.zone.test/private/hello", *options) == "hello"


def test_the_authority_is_for_one_run_and_its_hosts(box, api):
    issuer = "openssl s_client -connect {}:443 </dev/null 2>/dev/null | openssl x509 -noout -issuer"
    script = f"{issuer.format('allowed.test')}; {issuer.format('second.test')}; cat $NODE_EXTRA_CA_CERTS | openssl x509 -noout -text"
    first, second = (box.out(f"{script}; ! grep -rl PRIVATE /run", *RULE, "--allow", "second.test") for _ in range(2))
    assert "Cordon run" in first.splitlines()[0] and first.splitlines()[1] == "issuer=CN = lab" and first != second
    assert "Permitted: DNS:allowed.test Excluded: IP:0.0.0.0/0.0.0.0" in " ".join(first.split())
    # The caller's own authority still serves the other hosts, and a program needs no variable.
    assert box.out(f"{CURL} https://second.test/hello; env -i {CURL} https://allowed.test/public/hello", *RULE, "--allow", "second.test") == "hellohello"


def test_a_variable_shows_no_file_that_the_sandbox_does_not(box, api):
    outside = box.write(box.outside / "own.pem", api.certificate.read_text())
    assert box.fails("cat $CURL_CA_BUNDLE", *RULE, "--env", f"CURL_CA_BUNDLE={outside}")
    assert box.out("grep -c BEGIN $CURL_CA_BUNDLE", *RULE, "--env", f"CURL_CA_BUNDLE={outside}", "--read", outside) == "2\n"


@pytest.mark.parametrize("pin", ["--cacert lab.pem", "--pinnedpubkey sha256//" + "A" * 43 + "="])
@ONCE
def test_a_client_that_pins_its_certificates_is_told_why_it_fails(box, api, pin):
    done = box.sh(f"{CURL} {pin} https://allowed.test/public/hello", *RULE)
    assert done.returncode != 0 and "a client of allowed.test:443 did not accept the certificate" in done.stderr and "pin" in done.stderr
    assert box.sh(f"{CURL} https://allowed.test/public/hello", *RULE).stderr == ""


def test_rules_and_secrets_work_through_an_upstream_proxy(box, api):
    proxy = ("--proxy", f"http://me:p%40ss@{PUBLIC}:{PROXY}")
    assert box.out(f"{CURL} {BEARER} https://allowed.test/private/hello", *SECRET, *proxy) == "hello"
    assert api.events("proxy")[0]["target"] == "allowed.test:443"
    # Only the proxy could tell where this name leads.
    assert box.fails(f"{CURL} https://behind.test/hello", "--allow", "*", *proxy)
    assert box.out(f"{CURL} https://behind.test/hello", "--allow", "behind.test", *proxy) == "hello"


@ONCE
def test_plain_requests_to_the_proxy_each_reach_their_own_host(box, api):
    urls = ["second.test/hello", "allowed.test/hello", "allowed.test/public/hello", "second.test/hello"]
    script = f"{STATUS} -x $HTTP_PROXY " + " -o /dev/null ".join(f"http://{url}" for url in urls)
    assert box.out(script, *RULE, "--allow", "second.test").split() == ["200", "403", "200", "200"]


def descendants(pid):
    children = [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return children + [below for child in children for below in descendants(child)]


def holds_token(pid):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            start, end = (int(address, 16) for address in line.split()[0].split("-"))
            if line.split()[1].startswith("rw") and TOKEN.encode() in os.pread(memory.fileno(), end - start, start):
                return True
    return False


def test_no_process_in_the_sandbox_holds_the_secret_and_the_one_that_does_is_confined(box, api):
    script = f"{CURL} {BEARER} https://allowed.test/private/echo >/tmp/reply; echo; read line; {CURL} https://allowed.test/hello"
    os.mkfifo(box.top / "go")
    with open(box.top / "go", "r+b", buffering=0) as go, ended(box.popen(box.program, "run", *SECRET, "sh", "-c", script, stdin=go)) as run:
        run.stdout.readline()
        status = {pid: Path(f"/proc/{pid}/status").read_text() for pid in descendants(run.pid)}
        inside = [pid for pid in status if os.readlink(f"/proc/{pid}/ns/pid") != os.readlink("/proc/self/ns/pid")]
        assert len(inside) == 2 and not any(map(holds_token, inside))
        relays = [pid for pid in status if pid not in inside and "Seccomp:\t2" in status[pid] and "NoNewPrivs:\t1" in status[pid]]
        (interceptor,) = filter(holds_token, relays)
        assert len(relays) == 2 and "CapEff:\t0000000000000000" in status[interceptor]
        # Without it, the host is out of reach.
        os.kill(interceptor, 9)
        (box.top / "go").write_text("\n")
        assert run.wait() != 0 and "interceptor ended early" in run.stderr.read()


def test_any_public_host_can_be_allowed_and_a_denial_beats_every_grant(box, api):
    hosts = ["allowed.test", "six.test", PUBLIC, "other.test", "api.zone.test", "office.test", "mixed.test", PRIVATE, "169.254.169.254", "allowed.test:8080"]
    script = "\n".join(f"{CURL} -f $way http://{host}/hello >/dev/null 2>&1 && echo {host}" for host in hosts)
    options = ("--allow", "*", "--allow", "other.test", "--deny", "other.test", "--deny", "*.zone.test:80")
    for way in ("--noproxy *", "-x 198.18.0.1:3128"):
        done = box.sh(f"set -f; way='{way}'; {script}", *options)
        assert done.stdout.split() == hosts[:3] and done.receipt["network"]["reached"] == sorted(f"{host}:80" for host in hosts[:3])
        assert {entry.split(":")[0] for entry in done.receipt["network"]["denied"]} == {host.split(":")[0] for host in hosts[3:]}
        assert "as --deny says" in done.stderr and "--allow other.test" not in done.stderr
    assert box.out(f"{CURL} https://api.zone.test/hello", *options) == "hello"
    assert box.fails(f"{CURL} https://allowed.test/hello", *ALLOW, "--deny", PUBLIC)
    assert box.fails(f"{CURL} http://127.0.0.1/hello", "--allow-private", "127.0.0.1:80", "--deny", "localhost")


@ONCE
def test_what_a_job_reaches_can_be_saved_as_a_policy(box, api):
    saved = box.outside / "saved.json"
    job = f"{CURL} -f https://second.test/hello; {CURL} -f https://other.test/hello; {CURL} -fd x https://registry.npmjs.org/a"
    box.sh(job, "--allow", "*", "--deny", "other.test", "--policy", "npm", "--save-policy", saved)
    rule = {"methods": ["POST"], "host": "registry.npmjs.org:443", "path": "/a"}
    assert json.loads(saved.read_text())["network"] == {"allow": ["second.test:443"], "rules": [rule]}
    assert box.out(job, "--policy", "npm", "--policy", saved) == "hello{}"


@ONCE
def test_a_registry_takes_no_upload_until_its_host_is_allowed_by_name(box, api):
    requests = ["https://registry.npmjs.org/@a%2fhello", "-X PUT -d x https://registry.npmjs.org/a", "-d x https://registry.npmjs.org/-/npm/v1/security/advisories/bulk"]
    script = "\n".join(f"{STATUS} {request}" for request in requests)
    for more, upload in (((), "403"), (("--allow", "*"), "403"), (("--rule", "PUT registry.npmjs.org/a"), "200"), (("--allow", "registry.npmjs.org"), "200")):
        assert box.out(script, "--policy", "npm", *more).split() == ["200", upload, "200"]
    network = json.loads(box.cordon("policy", "--policy", "registries").stdout)["network"]
    assert {rule["host"] for rule in network["rules"]} == set(network["allow"])


def test_verifys_setup_gets_rules_and_secrets(box, api):
    setup = f"{CURL} -f {BEARER} https://registry.npmjs.org/private/hello >got && ! {CURL} -f -X PUT https://registry.npmjs.org/a"
    box.write("cordon.json", json.dumps({"setup": [{"name": "fetch", "run": setup}], "stages": [{"name": "test", "run": "grep hello got && echo $TOKEN"}]}))
    options = ("verify", "--json", "--memory=none", "--cpus=none", "--pids=none", "--setup-policy", "npm", "--secret-for", "registry.npmjs.org", "TOKEN")
    done = box.cordon(*options)
    report = json.loads(done.stdout)
    assert done.returncode == 0 and report["stages"][-1]["stdout"] == f"hello\n{PLACEHOLDER}\n", done.stdout
    assert [(one["allowed"], one["denied"], one["with_secret"]) for one in report["network"]["requests"]] == [(0, 1, 0), (1, 0, 1)]
    assert json.loads(box.cordon(*options, env={"TOKEN": ""}).stdout)["reason"] == "missing_credential"


def test_a_lasting_sandbox_keeps_its_secret_and_counts_all_its_requests(box, api):
    receipt = box.outside / "receipt.json"
    assert box.cordon("start", "web", *SECRET, "--receipt", receipt).returncode == 0
    try:
        for token in (TOKEN, ""):
            done = box.cordon("exec", "web", "sh", "-c", f"{CURL} {BEARER} https://allowed.test/private/hello; echo $TOKEN", env={"TOKEN": token})
            assert done.stdout == f"hello{PLACEHOLDER}\n", done.stderr
        for option in ("--env", "--secret"):
            done = box.cordon("exec", "web", option, "TOKEN", "true")
            assert done.returncode == 125 and "--secret-for" in done.stderr
    finally:
        box.cordon("stop", "web")
    assert [one["with_secret"] for one in json.loads(receipt.read_text())["network"]["requests"]] == [2]


def test_programs_in_an_image_trust_the_authority(box, api):
    assert box.cordon("image", "import", box.write(box.outside / "root.tar", busybox_layer()), "--name", "small").returncode == 0
    script = 'tail -n 3 $NODE_EXTRA_CA_CERTS | grep -Ff - $SSL_CERT_FILE $GIT_SSL_CAINFO | wc -l; test -s ${JAVA_TOOL_OPTIONS#*=} && ! test -e /etc/ssl'
    for root in ((), ("--writable-root",)):
        assert int(box.out(script, *RULE, "--image", "small", *root)) >= 6


def test_each_request_of_a_batch_has_counts_of_its_own(box, api):
    request = json.dumps({"command": ["sh", "-c", f"{CURL} {BEARER} https://allowed.test/private/hello"]}) + "\n"
    replies = [json.loads(line) for line in box.cordon("batch", *SECRET, input=request * 3).stdout.splitlines()]
    assert [(one["stdout"], one["network"]["requests"][0]["with_secret"]) for one in replies] == [("hello", 1)] * 3


@pytest.mark.parametrize(
    "options, said",
    [
        (["--rule", "GET alowed.test/*", *ALLOW], "not an allowed host"),
        (["--secret-for", "allowed.test:8443", "TOKEN", *ALLOW], "add --allow allowed.test:8443"),
        (["--rule", "allowed.test/*"], "METHOD[,METHOD] HOST"),
        (["--rule", "GET https://allowed.test/*"], "no https://"),
        (["--rule", "GET allowed.test/a?b"], "path alone"),
        (["--rule", "GET allowed.test/a/../b"], "not a path"),
        (["--secret-for", "*", "TOKEN", "--allow", "*"], "hosts that are named"),
        ([*SECRET, "--env", "TOKEN"], "passes it in"),
        ([*SECRET, "--secret", "OTHER=TOKEN"], "passes it in"),
        ([*SECRET, "--env", "COPY"], "holds its value too"),
        ([*SECRET, "--env", "TOKEN=x"], "another value"),
        ([*ALLOW, "--secret-for", "allowed.test", "UNSET"], "has no value"),
        ([*ALLOW, "--secret-for", "allowed.test", "LINES_"], "does not fit in a header"),
        (["--net", "host", "--deny", "other.test"], "cannot be enforced"),
        ([*RULE, "--backend", "landlock"], "--rule"),
        ([*SECRET, "--backend", "landlock"], "--secret-for"),
    ],
)
@ONCE
def test_what_cannot_be_enforced_is_refused(box, options, said):
    done = box.run(*options, "true", env={"TOKEN": TOKEN, "COPY": f"x{TOKEN}", "LINES_": "a\r\nb: c"})
    assert done.outcome["kind"] == "refused" and said in done.stderr and TOKEN not in done.stderr, done.stderr


@ONCE
def test_a_ceiling_bounds_rules_and_secrets_and_its_denials_apply(box):
    network = {
        "allow": ["*", "*:8080"],
        "deny": ["other.test"],
        "rules": [{"methods": ["GET", "HEAD"], "host": "allowed.test", "path": "/public/*"}],
        "secrets": [{"host": "*.zone.test", "name": "TOKEN"}],
    }
    ceiling = box.write(box.outside / "ceiling.json", json.dumps({"extends": "npm", "network": network}))
    api_host = ("--allow", "api.zone.test")
    within = [RULE, (*ALLOW, "--rule", "GET allowed.test:443/public/*.txt"), ("--policy", "npm"), (*api_host, "--secret-for", "api.zone.test", "A=TOKEN")]
    beyond = [ALLOW, ("--allow", "*.test"), ("--allow", "registry.npmjs.org"), (*RULE, "--rule", "* allowed.test/public/*"), (*ALLOW, "--rule", "GET allowed.test/*")]
    beyond += [("--allow", "second.test", "--secret-for", "second.test", "TOKEN"), (*api_host, "--secret-for", "api.zone.test", "HOME"), ("--secret", "TOKEN")]
    beyond += [("--allow", "api.zone.test:8080", "--secret-for", host, "TOKEN") for host in ("api.zone.test", "api.zone.test:8080")]
    for options in within + beyond:
        done = box.cordon("policy", "--ceiling", ceiling, *options, env={"TOKEN": TOKEN})
        assert ("beyond the ceiling" in done.stderr) == (options in beyond), (options, done.stderr)
        if options in within:
            policy = json.loads(done.stdout)
            jsonschema.validate(policy, json.loads((TOP / "policies/policy.schema.json").read_text()))
            assert policy["network"]["deny"] == ["other.test"] and TOKEN not in done.stdout
            assert box.cordon("policy", "--policy", box.write("again.json", done.stdout)).stdout == done.stdout
