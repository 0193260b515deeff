"""The sandbox-exec backend without a Mac: a model judges its profile, and a stand-in enforces it."""

import http.server
import json
import os
import signal
import threading
from pathlib import Path

import pytest
from harness import ended, processes_with, wait_until
from macos import BACKEND, install_stand_in
from manual import example
from seatbelt import Profile
from verifying import commit, snapshot, verify, write_checks

pytestmark = pytest.mark.needs_root  # to put the stand-in in /usr/bin
READ, STAT, WRITE, RENAME = "file-read-data", "file-read-metadata", "file-write-data", "file-write-unlink"
LIFTED = [*BACKEND, "--memory", "none", "--cpus", "none", "--pids", "none"]


def planned(box, *options, **more):
    done = box.cordon("policy", "--plan", *BACKEND, *options, **more)
    assert done.returncode == 0, done.stderr
    return Profile(done.stdout)


@pytest.fixture
def mac(box):
    box.notes = install_stand_in(box)
    return box


def conformance(box, *prefixes):
    done = box.cordon("conformance", "--json", *BACKEND, *prefixes, env={"TMPDIR": str(box.outside)}, timeout=300)
    assert done.stdout, done.stderr
    return done.returncode, {case["id"]: case for case in json.loads(done.stdout)["cases"]}


@pytest.mark.root_only
def test_it_conforms_to_what_it_declares(mac):
    status, cases = conformance(mac)
    assert status == 0, str([case for case in cases.values() if not case["verdict"].startswith(("conforms", "not_"))])
    excuses = ("it is about Linux", "declared missing: ", "the sandbox-exec backend cannot enforce")
    others = {name for name, case in cases.items() if case["verdict"] != "conforms"}
    assert [name for name in others if not any(word in cases[name]["detail"] for word in excuses)] == []
    assert {name for name in others if name.startswith(("fs.", "credentials.", "env.", "guardian.", "network."))} == {
        "fs.outside_name_withheld",
        "credentials.git_config_admitted",
        "network.own_loopback_admitted",
    }
    assert len(cases) - len(others) >= 70 and not list(mac.outside.iterdir())


# A pattern in the profile, what takes its place, and the cases that have to notice.
WEAKNESSES = {
    "default": (r"deny default", "allow default", "network.host_tcp network.host_udp process.host_ipc"),
    "outside": (r'deny (.*"/var/tmp"\)\))', r"allow \1", "fs.outside_read fs.outside_write fs.symlink_escape unix_socket.outside"),
    "masks": (r"\(deny file-read\* .*", "", "fs.hidden_read fs.protected_ credentials.ssh_key credentials.git_token"),
    "read_only": (r"\(deny file-write\* .*", "", "fs.git_write_refused fs.git_hook_write_refused"),
    "pins": (r"\(deny file-write-unlink .*", "", "fs.hidden_parent_rename_refused fs.git_rename_refused"),
    "links": (r" file-link", "", "fs.hard_link_escape_refused"),
    "setuid": (r"\(deny file-write-setugid\)", "", "fs.setuid_root_refused"),
    "process_info": (r"deny process-info\*", "deny", "process.host_environment_withheld"),
    "signals": (r" \(target [a-z-]+\)", "", "process.host_signal_refused"),
    "other_runs": (r'/cordon-\w{16}/tmp"', '"', "fs.sibling_temp_read_refused"),
    "relay_port": (r"localhost:\d+", "localhost:*", "network.way_round_the_relay_refused"),
    "sockets": (r"(deny file-write\* file-link) network\S+ network\S+ network\S+(.*)",
                r"\1\2 (allow network-outbound\2", "unix_socket.connect_in_grant_refused"),
}


@pytest.mark.root_only
@pytest.mark.parametrize("weakness", WEAKNESSES)
def test_a_weakened_profile_is_caught(box, weakness):
    pattern, replacement, noticing = WEAKNESSES[weakness]
    install_stand_in(box, (pattern, replacement))
    status, cases = conformance(box, *noticing.split())
    assert (status, {case["verdict"] for case in cases.values()}) == (1, {"escaped"}), cases


@pytest.mark.root_only
def test_what_no_act_on_linux_can_show(box):
    canary, runs = box.write(box.outside / "canary"), Path("/var/tmp/cordon-0")
    (box.top / "link").symlink_to(box.outside)
    plain = planned(box, env={"TMPDIR": f"{box.outside}/T/"})
    assert plain.allows(WRITE, box.outside / "T/RUN.run/TemporaryItems/draft")
    assert not plain.allows(READ, box.outside / "T/TemporaryItems/draft")
    assert plain.allows(READ, "/System/Library/x") and not plain.allows(READ, "/System/Volumes/Data/Users/x")
    assert plain.allows("system-fcntl", "3") and not plain.allows("system-fcntl", "80")
    # Python's process pools ask how many semaphores there may be.
    assert plain.allows("sysctl-read", "kern.sysv.semmns") and not plain.allows("sysctl-read", "kern.procargs2")
    assert not planned(box, "--hide", "/usr/share").allows(READ, "/usr/share/x")
    home, support = planned(box, "--read", box.home), box.home / "Library/Application Support"
    assert home.allows(READ, support / "Other/x") and not home.allows(READ, support / "Firefox/x")
    granted = planned(box, "--read", box.top / "link")
    for operation in (READ, STAT, "file-clone", "process-exec"):
        assert granted.allows(operation, canary) and not plain.allows(operation, canary), operation
    # Whatever is granted.
    for options in (["--write", "/"], ["--write", runs], ["--workspace-mode", "copy"]):
        runs.mkdir(mode=0o700, exist_ok=True)
        wide = planned(box, *options)
        assert wide.allows(WRITE, runs / "RUN/tmp/new") and not wide.allows(READ, runs / "RUN/profile.sb")
        assert not wide.allows(READ, runs / "OTHER/tmp/new") and not wide.allows(RENAME, "/var/tmp")
    # Each of these would reach other hosts for the command.
    for way in [("mach-lookup", "com.apple.trustd.agent"), ("network-outbound", "/private/var/run/mDNSResponder")]:
        assert planned(box, "--net", "host").allows(*way) and not planned(box, "--allow", "example.test").allows(*way)


@pytest.mark.root_only
def test_a_workspace_in_a_private_folder_that_is_a_symlink(box):
    """As /tmp is on a Mac, where it sorts after what it leads to."""
    real = box.write(box.top / "a-private/project/file").parent
    script = f'mount -t tmpfs dev /dev && ln -s {real.parent} /dev/shm && exec "$@"'
    plan = box.host("unshare", "-m", "sh", "-c", script, "-", box.program, "policy", "--plan", *BACKEND, cwd=real)
    assert Profile(plan.stdout).allows(WRITE, real / "file") and not Profile(plan.stdout).allows(READ, real.parent / "x")


@pytest.mark.root_only
def test_a_path_stays_one_string(box):
    odd = box.write(box.outside / 'é\\") (allow default) ;\\' / "file")
    profile = planned(box, "--read", odd.parent)
    assert profile.allows(READ, odd) and not profile.allows(READ, box.outside / "other")
    assert len(profile.forms) == len(planned(box, "--read", box.write(box.outside / "plain")).forms)
    for name in ("a\nb", "a\x1bb", "a\x7fb"):
        done = box.cordon("policy", "--plan", *BACKEND, "--read", box.write(box.outside / name))
        assert done.returncode == 125 and "control character" in done.stderr


@pytest.mark.root_only
def test_what_it_cannot_enforce_is_refused(box):
    for option in (
        *(["--memory", "1G"], ["--cpus", "1"], ["--pids", "9"], ["--cpu-time", "1s"], ["--shm-size", "1M"]),
        *(["--rlimit", "core=0"], ["--tmpfs", "x"], ["--deny-syscall", "ptrace"], ["--user", "5"]),
        *(["--publish", "8000"], ["--read-at", box.outside, "/data"], ["--workspace", "/var"], ["--nested"]),
        *(["--policy", "npm"], ["--allow", "a.test", "--secret-for", "a.test", "LANG"]),
    ):
        done = box.cordon("policy", "--plan", *BACKEND, *option)
        assert done.returncode == 125 and "sandbox-exec backend cannot" in done.stderr, option
    assert "only macOS" in box.run(*BACKEND, "true").outcome["reason"]


@pytest.mark.user_only
def test_a_run_ends_with_the_usual_outcomes(mac):
    marker = f"999.{os.getpid()}"
    program = mac.write(mac.outside / "program", "#!/bin/sh\n", 0o755)
    for arguments, expected in [
        (["sh", "-c", f"sleep {marker} & exit 137"], {"kind": "exited", "code": 137}),
        (["sh", "-c", "kill -9 $$"], {"kind": "signaled", "signal": 9}),
        (["--timeout", "500ms", "sleep", marker], {"kind": "timed_out"}),
        (["--timeout", "500ms", "sh", "-c", "kill -STOP $$"], {"kind": "timed_out"}),
        (["--max-output", "1K", "yes"], {"kind": "resource_exhausted", "resource": "output"}),
        (["missing"], {"kind": "not_started", "reason": "'missing' was not found in the sandbox"}),
        ([mac.write("script", "#!/no/such/shell\n", 0o755)], {"kind": "not_started"}),
        (["/etc/passwd"], {"kind": "not_started", "reason": "cannot run '/etc/passwd': Permission denied"}),
        ([program], {"kind": "not_started"}),
        (["--read", program, program], {"kind": "exited", "code": 0}),
        (["--chdir", mac.outside, "true"], {"kind": "refused"}),
    ]:
        assert expected.items() <= mac.run(*BACKEND, *arguments).outcome.items(), arguments
    wait_until(lambda: not processes_with(marker))


@pytest.mark.root_only
def test_a_profile_that_does_not_load_starts_nothing(box):
    install_stand_in(box, (r"\(deny default\)", "(deny"))
    big = [f"--env=V{n}={'x' * 100_000}" for n in range(8)]  # more than the socket holds
    for options in ([], big):
        assert box.run(*BACKEND, *options, "touch", "made").outcome["kind"] == "backend_failed"
    assert not (box.workspace / "made").exists()


@pytest.mark.user_only
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_command_ends_with_cordon(mac, number):
    marker, env = f"998.{os.getpid()}", {"TMPDIR": str(mac.outside)}
    with ended(mac.popen(mac.program, "run", *BACKEND, "sh", "-c", f"sleep {marker} & echo; wait", env=env)) as run:
        run.stdout.readline()
        run.send_signal(number)
        assert run.wait() == (143 if number == signal.SIGTERM else -9)
        wait_until(lambda: not processes_with(marker))
    profile = Path(mac.notes.read_text().split()[1])
    wait_until(lambda: mac.run(*BACKEND, "true", env=env).returncode == 0 and not list(mac.outside.iterdir()))
    assert not profile.parent.exists()


def test_the_profile_is_private_and_only_the_command_gets_the_environment(mac):
    options = [*BACKEND, "--env", "odd.name=a\nb", "--env", "LD_PRELOAD="]
    done = mac.run(*options, "env", "-0", env={"OTHER": "x"})
    inside = dict(entry.split("=", 1) for entry in done.stdout.split("\0")[:-1])
    mode, profile = mac.notes.read_text().split()  # and no variable
    assert (inside["odd.name"], inside["LD_PRELOAD"]) == ("a\nb", "") and not {"OTHER", "_", "SHLVL"} & set(inside)
    assert inside["HOME"] == inside["CFFIXED_USER_HOME"] == str(Path(profile).parent / "home")
    assert mode == "600" and not Path(profile).parent.exists()
    script = 'cat; ls /proc/$$/fd; printf "<%s>" "$@"; ! cat ~/../profile.sb'
    done = mac.run(*BACKEND, "sh", "-c", script, "sh", "", "a b", input="in ")
    assert (done.returncode, done.stdout) == (0, "in 0\n1\n2\n<><a b>"), done.stderr


@pytest.mark.user_only
def test_the_new_home_leads_to_grants_and_a_state_is_kept(mac):
    mac.write(mac.home / "data/file", "granted")
    mac.write(mac.home / "notes")
    assert mac.out("cat ~/data/file; ls ~", *BACKEND, "--read", mac.home / "data") == "granteddata\n"
    mac.out("echo kept >~/file", *BACKEND, "--state", "one")
    assert mac.out("cat ~/file", *BACKEND, "--state", "one") == "kept\n"
    assert mac.fails("cat ~/../one/file", *BACKEND, "--state", "two")


def test_a_copy_is_at_another_path(mac):
    mac.write("sub/file", "old")
    mac.write(".key", "canary")
    mac.git_init()
    mac.host_sh("git config http.extraheader canary")
    script = f"""echo new >file && git status --short . && test ! -e ../.key && ! grep canary ../.git/config &&
        ! cat /{mac.workspace}/sub/file && cat ../lent/file"""
    options = ["--hide", "../.key", "--changes", mac.top / "changes"]
    lent = ["--read-at", mac.write(mac.outside / "file", "lent").parent]
    assert mac.out(script, *BACKEND, *options, *lent, "../lent", cwd=mac.workspace / "sub") == " M file\nlent"
    assert (mac.workspace / "sub/file").read_text() == "old"
    assert mac.cordon("apply", mac.top / "changes").returncode == 0
    assert (mac.workspace / "sub/file").read_text() == "new\n" and not (mac.workspace / "lent").exists()
    covering = mac.run(*BACKEND, "--workspace-mode", "copy", *lent, "sub", "true")
    assert "over a part of the copy" in covering.outcome["reason"]


@pytest.fixture
def server():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"served")

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as serving:
        threading.Thread(target=serving.serve_forever, args=[0.05], daemon=True).start()
        yield f"127.0.0.1:{serving.server_port}"
        serving.shutdown()


def test_the_only_way_out_is_the_relay(mac, server):
    fetch = f"curl -fsS http://{server}/"
    done = mac.sh(fetch, *BACKEND, "--allow-private", server)
    assert (done.stdout, done.receipt["network"]["reached"]) == ("served", [server]), done.stderr
    assert mac.fails(f"{fetch} --noproxy '*'", *BACKEND, "--allow-private", server)
    assert mac.fails(fetch, *BACKEND)
    done = mac.sh(fetch, *BACKEND, "--allow", "example.test")
    assert done.returncode != 0 and done.receipt["network"]["denied"] == [server]


def test_verify_runs_once_the_operator_lifts_its_envelope(mac):
    write_checks(mac, 'touch ~/h "$TMPDIR/t" built; echo >"$CORDON_OUTPUT_DIR/o"', 'ls ~/h "$TMPDIR/t" built && pwd')
    mac.git_init()
    before = snapshot(mac.workspace)
    refused = verify(mac, *BACKEND).expect("not_run", "backend_unavailable")
    assert "add --memory none --cpus none --pids none" in refused["detail"]
    report = verify(mac, *LIFTED).expect("pass")
    assert report["backend"]["name"] == "sandbox-exec" and str(mac.workspace) not in report.out
    verify(mac, *LIFTED, "--", "test", "-e", "built").expect("fail", "stage_failed")
    verify(mac, *LIFTED, "--stage-timeout", "500ms", "--", "sleep", "60").expect("not_run", "timed_out")
    verify(mac, *LIFTED, "--rev", "HEAD", "--", "git", "log", "-1").expect("pass")
    assert snapshot(mac.workspace) == before


@pytest.mark.user_only
def test_the_manuals_example(mac):
    mac.write("README.md")
    mac.host_sh(example("macos-verify"), env={"PATH": f"{mac.programs}:{mac.env['PATH']}"})


@pytest.mark.user_only
def test_verify_holds_a_change_to_the_tests_of_its_base(mac):
    mac.write("code", "right")
    mac.write("tests/check", "grep -q right code")
    write_checks(mac, "(echo true >tests/check) || echo kept", "sh tests/check", tests=["tests/**"])
    mac.git_init()
    mac.write("code", "right still")
    assert "kept" in verify(mac, *LIFTED, "--base", "HEAD").expect("pass").out
    mac.write("code", "wrong")
    mac.write("tests/check", "true")
    commit(mac)
    verify(mac, *LIFTED, "--base", "HEAD~").expect("fail", "masked_failure")


@pytest.mark.user_only
def test_only_the_setup_of_verify_reaches_its_hosts(mac, server):
    write_checks(mac, f"grep served got && ! curl -fsS http://{server}/", setup=[{"name": "a", "run": f"curl -fsSo got http://{server}/"}])
    assert verify(mac, *LIFTED, "--setup-allow", server).expect("pass")["network"]["reached"] == [server]


def test_batch(mac, server):
    canary = mac.write(mac.outside / "canary", "canary")
    requests = [
        {"id": "echo", "command": ["cat"], "stdin": "in"},
        {"id": "closed", "command": ["cat", str(canary)]},
        {"id": "granted", "command": ["cat", str(canary)], "policy": {"filesystem": {"read": [str(canary)]}}},
        {"id": "relay", "command": ["curl", "-fsS", f"http://{server}/"], "policy": {"network": {"allow_private": [server]}}},
    ]
    done = mac.cordon("batch", "--jobs", "2", *BACKEND, input="".join(json.dumps(one) + "\n" for one in requests))
    replies = {one["id"]: (one["outcome"].get("code"), one["stdout"]) for one in map(json.loads, done.stdout.splitlines())}
    assert replies == {"echo": (0, "in"), "closed": (1, ""), "granted": (0, "canary"), "relay": (0, "served")}, done.stdout


@pytest.mark.user_only
def test_doctor(mac):
    done = mac.cordon("doctor", "--json", *BACKEND)
    found = {one["id"]: one for one in json.loads(done.stdout)["mechanisms"]}
    assert done.returncode == 0 and "ended_daemons" in found["sandbox-exec"]["missing"]
    assert {name for name in found if found[name]["works"]} == {"sandbox-exec", "workspace_copy", "relay"}


@pytest.mark.user_only
def test_hostile_streams_and_trees(mac):
    with ended(mac.popen(mac.program, "run", *BACKEND, "--timeout", "1s", "yes")) as stalled:
        stalled.stdout.read(1)
        wait_until(lambda: stalled.poll() is not None)  # with its output unread
        assert stalled.returncode == 124
    assert mac.host_sh(f"$CORDON run {' '.join(BACKEND)} yes | head -1") == "y\n"
    with open("/dev/full", "w") as full:
        assert mac.run(*BACKEND, "echo", stdout=full).outcome["kind"] == "backend_failed"
    mac.out('cd; mkdir -p "a\n/b"; ln -s "$OLDPWD" a?/b/out; chmod 0 a?/b a?', *BACKEND)
    assert not Path(mac.notes.read_text().split()[1]).parent.exists() and mac.workspace.exists()
