"""Services, setup's way out and secrets in `cordon verify`."""

import json
import signal

import pytest
from harness import ended, processes_with, wait_until
from images import Image, archive, busybox_layer, entry, tar
from lab import lab, shared_lab  # noqa: F401

CURL = "curl -fsS --max-time 20"


@pytest.fixture(autouse=True)
def with_cgroups(limited_box):
    pass


def web(name, before="true", port=8000, **more):
    """A service that serves /tmp/www, after `before` has filled it."""
    run = f"mkdir /tmp/www; {before}; exec busybox httpd -f -p {port} -h /tmp/www"
    return {"name": name, "run": run, "port": port, **more}


def write_checks(box, *scripts, **checks):
    stages = [{"name": f"s{number}", "run": script} for number, script in enumerate(scripts)]
    box.write("cordon.json", json.dumps({"stages": stages, **checks}))


def verify(box, *options, **more):
    done = box.cordon("verify", "--json", *options, **more)
    done.report = json.loads(done.stdout)
    done.reason, done.detail = done.report["reason"], done.report["detail"]
    done.outputs = [stage["stdout"] for stage in done.report["stages"]]
    assert box.leftover_cgroups() == []
    return done


def passes(box, *options, **more):
    done = verify(box, *options, **more)
    assert done.report["verdict"] == "pass", done.stderr
    return done


def test_services_are_reached_by_name_on_the_same_port_and_start_in_order(box):
    first = web("one", 'sleep .1; echo "$WORD $(id -u)" > /tmp/www/a', 80, env={"WORD": "first"})
    second = web("Two_2", f"{CURL} http://one/a > /tmp/www/b", 80, health="/b")
    script = f"{CURL} http://one/a http://two_2/b"
    write_checks(box, script, script, services=[first, second])
    line = f"first {box.uid or 1000}\n"
    assert passes(box).outputs == [line * 2] * 2


def test_a_service_has_what_setup_left_and_shares_no_later_write(box):
    box.write("stale", "x")
    box.write("folder/kept", "kept\n")
    setup = "rm stale; mv folder moved; mkdir empty; echo tree > made; echo home > ~/made"
    look = "test ! -e stale -a -d empty && cat made ~/made moved/kept > /tmp/www/a; touch mine"
    write_checks(
        box,
        f"{CURL} http://api:8000/a && test ! -e mine",
        setup=[{"name": "install", "run": setup}],
        services=[web("api", look)],
    )
    assert passes(box).outputs[-1] == "tree\nhome\nkept\n"
    assert not (box.workspace / "mine").exists()


def test_only_the_stages_can_use_the_relay(box, lab):
    # The service tries while a stage runs, also by way of that stage's own address.
    attempts = f"""for way in "" "-x 198.18.0.1:3128" "-x 198.19.0.3:3128" \
        "--interface services0 --connect-timeout .2 -x 198.18.0.1:3128"; do
        curl -s $way http://allowed.test/hello; echo $?; done"""
    box.write("cgi-bin/try", f"#!/bin/sh\nPATH=/usr/bin; echo; {attempts}\n", 0o755)
    script = f"{CURL} http://api:8000/cgi-bin/try http://allowed.test/hello"
    write_checks(box, script, services=[web("api", "cp -r cgi-bin /tmp/www")])
    *statuses, greeting = passes(box, "--allow", "allowed.test").outputs[0].splitlines()
    assert len(statuses) == 4 and "0" not in statuses and greeting == "hello from allowed.test"
    assert len(lab.events("http")) == 1


def test_a_service_that_fails_to_start(box):
    broken = {"name": "db", "run": "seq 9999; echo no disk >&2; exit 3", "port": 1}
    write_checks(box, "true", services=[web("api"), broken])
    done = verify(box)
    assert (done.returncode, done.reason) == (2, "services_unavailable")
    assert "'db': it exited with status 3" in done.detail and done.detail.endswith("9999\nno disk")
    assert done.report["stages"][0]["status"] == "not_run"


@pytest.mark.parametrize("then", ["sleep 600", "exit 1", "exit 0"])
def test_a_service_that_dies_is_no_verdict_on_the_change(box, then):
    dies = """import socket
with socket.create_server(("", 7)) as server:
    while not (client := server.accept()[0]).recv(1): pass
print("crashing")"""
    box.write("dies.py", dies)
    service = {"name": "db", "run": "python3 dies.py", "port": 7}
    write_checks(box, f"echo x | busybox nc db 7; {then}", "true", services=[service])
    done = verify(box)
    assert done.reason == "services_unavailable" and "crashing" in done.detail
    assert [stage["status"] for stage in done.report["stages"]] == ["not_run"] * 2


def test_a_stage_that_fails_beside_healthy_services_is_a_fail(box):
    write_checks(box, f"{CURL} http://api:8000/absent", services=[web("api")])
    assert verify(box).reason == "stage_failed"


@pytest.mark.user_only
def test_a_redirect_is_not_health_and_the_wait_ends(box):
    fill = "mkdir /tmp/www/a; touch /tmp/www/a/index.html"
    write_checks(box, "true", services=[web("api", fill, health="/a/")])
    passes(box)
    write_checks(box, "true", services=[web("api", fill, health="/a")])
    assert verify(box, "--timeout", "1s").reason == "timed_out"
    done = verify(box)
    assert done.reason == "services_unavailable" and "for 30s, '/a' answered 302" in done.detail


def test_services_stop_in_reverse_order(box):
    def noting(name):
        trap = f"trap 'sleep .0{ord('d') - ord(name)}; echo {name} >> {box.outside}/log; exit' TERM"
        return {"name": name, "run": f"{trap}; busybox httpd -f -p 80 & wait", "port": 80}

    write_checks(box, "true", services=[noting(name) for name in "abc"])
    passes(box, "--write", box.outside)
    assert (box.outside / "log").read_text().split() == ["c", "b", "a"]


def test_all_services_share_one_envelope(box):
    hold = "import socket, time; kept = b'x' * (70 << 20); s = socket.create_server(('', 1)); time.sleep(600)"
    services = [{"name": name, "run": f'python3 -c "{hold}"', "port": 1} for name in "ab"]
    write_checks(box, """python3 -c "b'x' * (70 << 20)" """, services=services[:1])
    passes(box, "--memory", "128M")
    write_checks(box, "true", services=services)
    done = verify(box, "--memory", "128M")
    assert done.reason == "services_unavailable" and "memory limit" in done.detail


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_no_service_outlives_a_verify_that_is_ended(box, number):
    marker = f"never listens {box.top}"
    service = {"name": "db", "run": f"sleep 600; : {marker}", "port": 1}
    write_checks(box, "true", services=[service])
    with ended(box.popen(box.program, "verify", "--json")) as run:
        wait_until(lambda: processes_with(marker))
        run.send_signal(number)
        report = run.stdout.read()
        wait_until(lambda: not processes_with(marker))
    assert number == signal.SIGKILL or json.loads(report)["reason"] == "cancelled"


@pytest.mark.parametrize("user, ids", [("", None), ("web", "33 34"), ("0:0", "0 0")])
def test_a_service_from_an_image(box, user, ids):
    accounts = tar(entry("etc/passwd", "root:x:0:0::/:/bin/sh\nweb:x:33:34::/:/bin/sh\n", mode=0o644))
    script = "echo $WORD $PWD $(id -u) $(id -g) > /data/a; exec httpd -f -h /data"
    settings = {"Entrypoint": ["sh", "-c"], "Cmd": [script], "Env": ["WORD=image"], "User": user}
    image = Image(busybox_layer(), accounts, Volumes={"/data": {}}, WorkingDir="/usr", **settings)
    service = {"name": "api", "image": image.reference, "port": 80, "health": "/a"}
    write_checks(box, f"{CURL} http://api/a", services=[service])
    done = verify(box)
    assert done.reason == "services_unavailable" and "image pull" in done.detail
    file = box.write(box.outside / "image.tar", archive(image.saved()))
    assert box.cordon("image", "import", file).returncode == 0
    usual = box.uid or 1000
    assert passes(box).outputs == [f"image /usr {ids or f'{usual} {usual}'}\n"]


@pytest.mark.user_only
@pytest.mark.parametrize(
    "checks, words",
    [
        ({"services": [web("db"), web("DB")]}, "is taken"),
        ({"services": [web("LocalHost")]}, "reserved"),
        ({"services": [web("cordon")]}, "reserved"),
        ({"services": [web("registry.example.com")]}, "letters, digits"),
        ({"services": [web("a\n127.0.0.1 b")]}, "letters, digits"),
        ({"services": [web("1234")]}, "letters, digits"),
        ({"services": [web("db", health="http://other.test/")]}, "a path"),
        ({"services": [web("db", health="/ HTTP/1.0\r\n")]}, "a path"),
        ({"services": [{"name": "db", "run": "true", "health": "/"}]}, "add port"),
        ({"services": [{"name": "db", "image": "postgres:16"}]}, "@sha256"),
        ({"services": [web("db", env={"HTTPS_PROXY": "x"})]}, "Cordon sets"),
        ({"network": {"allow": ["other.test"]}}, "--allow"),
        ({"setup": [{"name": "a", "run": "true", "allow": ["other.test"]}]}, "--setup-allow"),
        ({"profiles": {"unused": {"secrets": ["TOKEN"]}}}, "--secret"),
        ({"environment": {"secrets": ["TOKEN"]}}, "--secret"),
        ({"services": [web("db", network="host")]}, "operator"),
    ],
)
def test_what_a_cordon_json_may_not_say(box, checks, words):
    write_checks(box, "true", **checks)
    done = verify(box)
    assert done.reason == "config_error" and words in done.detail


@pytest.mark.user_only
def test_services_need_a_network_of_their_own(box):
    write_checks(box, "true", services=[web("api")])
    done = verify(box, "--net", "host")
    assert done.reason == "config_error" and "--net host" in done.detail


@pytest.mark.parametrize(
    "host, option",
    [
        ("allowed.test:80", "--setup-allow"),
        ("localhost:8080", "--setup-allow"),
        ("office.test:80", "--setup-allow-private"),
        ("allowed.test:80", "--setup-policy"),
    ],
)
def test_only_setup_reaches_setups_hosts(box, lab, host, option):
    fetch = f"{CURL} http://{host}/hello"
    write_checks(box, f"cat got && ! {fetch}", setup=[{"name": "fetch", "run": f"{fetch} > got"}])
    assert verify(box).reason == "dependencies_missing"
    policy = box.write(box.outside / "hosts.json", json.dumps({"network": {"allow": [host]}}))
    done = passes(box, option, policy if option == "--setup-policy" else host)
    assert "hello from" in done.outputs[-1] and done.report["network"]["reached"] == [host]


def test_a_denial_names_the_option_for_its_phase(box, lab):
    fetch = f"{CURL} http://other.test/hello"
    setup = [{"name": "fetch", "run": f"{fetch} || {CURL} http://second.test/"}]
    write_checks(box, "true", setup=setup)
    done = verify(box, "--setup-allow", "allowed.test")
    assert done.stderr.count("denied other.test; allow it with --setup-allow other.test\n") == 1
    assert done.reason == "dependencies_missing" and "--setup-allow other.test" in done.detail
    write_checks(box, f"! {fetch}", f"! {fetch}")
    done = passes(box, "--allow", "allowed.test")
    assert done.stderr.count("denied other.test; allow it with --allow other.test\n") == 1


@pytest.mark.user_only
def test_a_setup_policy_grants_hosts_only(box):
    write_checks(box, "true")
    passes(box, "--setup-policy", "registries")
    done = verify(box, "--setup-policy", "strict")
    assert done.reason == "config_error" and "--policy" in done.detail


@pytest.mark.root_only
def test_an_incomplete_log_is_no_verdict(box, lab):
    flood = """import socket
host = socket.gethostbyname("allowed.test")
for number in range(COUNT): socket.socket().connect_ex((host, 1000 + number))"""
    write_checks(box, "python3 flood.py")
    box.write("flood.py", flood.replace("COUNT", "50"))
    done = passes(box, "--allow", "allowed.test")
    assert len(done.report["network"]["denied"]) == 50 and done.stderr.count("denied ") == 20
    box.write("flood.py", flood.replace("COUNT", "41000"))
    assert verify(box, "--allow", "allowed.test").reason == "egress_log_incomplete"


def test_secrets_in_verify(box):
    value = "Sesame-4711-open"
    secret, env = ("--secret", "TOKEN"), {"TOKEN": value}
    script = 'echo "is $TOKEN" | tee out "$CORDON_OUTPUT_DIR/a"; test "$(curl -s api:8000/a)" = unset'
    service = web("api", "echo ${TOKEN-unset} > /tmp/www/a")
    write_checks(box, script, artifacts=["out"], services=[service])
    assert verify(box, *secret).reason == "missing_credential"

    kept, junit = box.outside / "kept", box.outside / "junit.xml"
    options = (*secret, "--artifacts", kept, "--junit", junit, "--workspace-mode", "write")
    for more, shown in (((), ""), (("--keep-output",), "is [redacted]\n")):
        done = passes(box, *options, *more, env=env)
        assert done.outputs == [shown] and value not in done.stdout + done.stderr + junit.read_text()
        assert list(kept.iterdir()) == [] and not (box.workspace / "out").exists()
    passes(box, "--artifacts", kept)
    assert list(kept.iterdir()) != []


def test_a_secret_that_a_stage_sends_to_a_service_stays_hidden(box):
    box.write("db.py", "import socket\ns = socket.create_server(('', 7))\nwhile not (got := s.accept()[0].recv(99)): pass\nprint(got)")
    service = {"name": "db", "run": "python3 db.py", "port": 7}
    write_checks(box, "echo $TOKEN | busybox nc db 7; sleep 60", services=[service])
    for more, shown in (((), "--keep-output"), (("--keep-output",), "[redacted]")):
        done = verify(box, "--secret", "TOKEN", *more, env={"TOKEN": "Sesame-4711"})
        assert shown in done.detail and "Sesame" not in done.stdout + done.stderr
