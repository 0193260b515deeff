"""The sandbox-exec backend without a Mac: an evaluator judges its profile, and a stand-in starts it."""

import json
import os
import re
import signal
from pathlib import Path

import pytest
from harness import ended, processes_with, wait_until

pytestmark = pytest.mark.root_only  # the profile is the same for every caller
BACKEND = ["--backend", "sandbox-exec"]
TOKEN = re.compile(r'\s*(?:;.*|(\(|\)|[^\s()"]+)|"((?:[^"\\]|\\.)*)")')


def parse(text):
    stack, at = [[]], 0
    while at < len(text.rstrip()):
        token = TOKEN.match(text, at)
        word, string, at = token[1], token[2], token.end()
        if word == "(":
            stack.append([])
        elif word == ")":
            stack[-2].append(stack.pop())
        elif word or string is not None:
            stack[-1].append(word or re.sub(r"\\(.)", r"\1", string))
    (forms,) = stack
    return forms


class Profile:
    """The last rule that matches decides, and one that names the operation beats a wildcard."""

    def __init__(self, box, *options, **more):
        done = box.cordon("policy", "--plan", *BACKEND, *options, **more)
        assert done.returncode == 0, done.stderr
        version, *self.rules = parse(done.stdout)
        assert version == ["version", "1"] and {rule[0] for rule in self.rules} == {"allow", "deny"}

    @staticmethod
    def matches(test, subject):
        kind, value = test[0], test[-1]
        if kind == "subpath":
            return Path(subject).is_relative_to(value)
        return bool(re.fullmatch(r"[\d.]+:\d+", subject)) if value == "*:*" else subject == value

    def allows(self, operation, subject):
        for name in (operation, operation.rpartition("-")[0] + "*", "default"):
            for verb, *parts in reversed(self.rules):
                tests = [part for part in parts if isinstance(part, list)]
                if name in parts and (not tests or any(self.matches(t, str(subject)) for t in tests)):
                    return verb == "allow"
        raise AssertionError("the profile has no default")


READ, STAT, WRITE, RENAME = "file-read-data", "file-read-metadata", "file-write-data", "file-write-unlink"
BIND, CONNECT = "network-bind", "network-outbound"


def test_the_profile_answers_the_conformance_cases(box):
    hidden = box.write("private/hidden")
    box.git_init()
    canary, key = box.write(box.outside / "canary"), box.write(box.home / ".ssh/key")
    (box.top / "link").symlink_to(box.outside)
    work, git, runs = box.workspace, box.workspace / ".git", Path(f"/var/tmp/cordon-{box.uid}")
    hide, commits, host = ["--hide", hidden], ["--git", "write"], ["--net", "host"]
    cases = {
        "fs.workspace_write_admitted": (WRITE, work / "new", []),
        "fs.system_read_admitted": (READ, "/usr/bin/env", []),
        "fs.system_write_refused": (WRITE, "/usr/bin/env", []),
        "fs.granted_read_admitted": (READ, canary, ["--read", box.outside]),
        "fs.granted_symlink_admitted": (READ, canary, ["--read", box.top / "link"]),
        "fs.granted_write_admitted": (WRITE, canary, ["--write", box.outside]),
        "fs.outside_write_refused": (WRITE, canary, []),
        "fs.outside_read_refused": (READ, canary, []),
        "fs.outside_name_refused": (STAT, canary, []),
        "fs.way_to_workspace_admitted": (STAT, box.top, []),
        "fs.read_grant_write_refused": (WRITE, canary, ["--write", box.top, "--read", box.outside]),
        "fs.read_only_workspace_write_refused": (WRITE, work / "new", ["--workspace-mode", "read"]),
        "fs.session_temp_write_admitted": (WRITE, runs / "RUN/tmp/new", []),
        "fs.sibling_temp_read_refused": (READ, runs / "OTHER/tmp/new", ["--read", "/var"]),
        "fs.profile_read_refused": (READ, runs / "RUN/profile.sb", ["--write", "/var/tmp"]),
        "fs.atomic_replace_admitted": (WRITE, box.outside / "T/TemporaryItems/draft", []),
        "fs.callers_temp_read_refused": (READ, box.outside / "T/other", []),
        "fs.beside_hidden_read_admitted": (READ, work / "private/shown", hide),
        "fs.hidden_read_refused": (READ, hidden, hide),
        "fs.hidden_write_refused": (WRITE, hidden, hide),
        "fs.protected_read_refused": (READ, canary, ["--write", box.top, "--protect", box.outside]),
        "fs.protected_write_refused": (WRITE, canary, ["--write", box.top, "--protect", box.outside]),
        "fs.folder_rename_admitted": (RENAME, hidden.parent, []),
        "fs.hidden_parent_rename_refused": (RENAME, hidden.parent, hide),
        "fs.git_read_admitted": (READ, git / "HEAD", []),
        "fs.git_write_refused": (WRITE, git / "objects/new", []),
        "fs.git_commit_admitted": (WRITE, git / "objects/new", commits),
        "fs.git_hook_write_refused": (WRITE, git / "hooks/pre-commit", commits),
        "fs.git_rename_refused": (RENAME, git, commits),
        "credentials.read_refused": (READ, key, ["--write", box.home]),
        "credentials.write_refused": (WRITE, key, ["--write", box.home]),
        "credentials.exact_grant_admitted": (READ, key, ["--read", key.parent]),
        "unix_socket.bind_under_root_admitted": (BIND, box.outside / "s", ["--socket", box.outside]),
        "unix_socket.bind_under_root_with_network_admitted": (BIND, box.outside / "s", [*host, "--socket", box.outside]),
        "unix_socket.bind_outside_root_refused": (BIND, box.outside / "s", host),
        "network.connect_refused": (CONNECT, "192.0.2.1:80", []),
        "network.host_connect_admitted": (CONNECT, "192.0.2.1:80", host),
    }
    env = {"TMPDIR": f"{box.outside}/T/"}
    wrong = [
        name
        for name, (operation, subject, options) in cases.items()
        if Profile(box, *options, env=env).allows(operation, subject) != name.endswith("admitted")
    ]
    assert wrong == []


def test_a_path_stays_one_string(box):
    odd = box.write(box.outside / 'é\\") (allow default) ;\\' / "file")
    profile = Profile(box, "--read", odd.parent)
    assert profile.allows(READ, odd) and not profile.allows(READ, box.outside / "other")
    assert len(profile.rules) == len(Profile(box, "--read", box.write(box.outside / "plain")).rules)
    for name in ("a\nb", "a\x1bb", "a\x7fb"):
        done = box.cordon("policy", "--plan", *BACKEND, "--read", box.write(box.outside / name))
        assert done.returncode == 125 and "control character" in done.stderr


def test_what_it_cannot_enforce_is_refused(box):
    for option in (
        *(["--memory", "1G"], ["--cpus", "1"], ["--pids", "9"], ["--cpu-time", "1s"], ["--shm-size", "1M"]),
        *(["--rlimit", "core=0"], ["--tmpfs", "x"], ["--deny-syscall", "ptrace"], ["--user", "5"]),
        *(["--allow", "example.test"], ["--read-at", box.outside, "/data"], ["--workspace", "/var"]),
    ):
        done = box.cordon("policy", "--plan", *BACKEND, *option)
        assert done.returncode == 125 and "sandbox-exec backend cannot" in done.stderr, option
    assert "only macOS" in box.run(*BACKEND, "true").outcome["reason"]


@pytest.fixture
def start(box):
    """The command line of a run whose sandbox-exec notes its profile and enforces nothing."""
    script = f'#!/bin/sh\nstat -c "%a %n" "$2" >{box.outside}/seen; shift 2\n[ -z "$BREAK" ] && exec "$@"\n'
    folder = box.write(box.outside / "bin/sandbox-exec", script, mode=0o755).parent
    mount = f'mount -t overlay -o lowerdir={folder}:/usr/bin bin /usr/bin && exec "$@"'
    receipt = ["--receipt", box.top / "receipt.json"]
    return ["unshare", "--mount", "sh", "-c", mount, "-", box.program, "run", *BACKEND, *receipt]


def outcome(box):
    return json.loads((box.top / "receipt.json").read_text())["outcome"]


def test_a_run_ends_with_the_usual_outcomes(box, start):
    marker = f"999.{os.getpid()}"
    for arguments, expected in [
        (["sh", "-c", f"sleep {marker} & exit 137"], {"kind": "exited", "code": 137}),
        (["sh", "-c", "kill -9 $$"], {"kind": "signaled", "signal": 9}),
        (["--timeout", "100ms", "sleep", marker], {"kind": "timed_out"}),
        (["--max-output", "1K", "yes"], {"kind": "resource_exhausted", "resource": "output"}),
        (["missing"], {"kind": "not_started", "reason": "'missing' was not found in the sandbox"}),
        (["/etc/passwd"], {"kind": "not_started", "reason": "cannot run '/etc/passwd': Permission denied"}),
        (["--env", "BREAK=1", "true"], {"kind": "backend_failed"}),
    ]:
        box.host(*start, *arguments)
        assert expected.items() <= outcome(box).items()
    with ended(box.popen(*start, "sh", "-c", f"echo; exec sleep {marker}")) as run:
        run.stdout.readline()
        run.send_signal(signal.SIGTERM)
        assert (run.wait(), outcome(box)) == (143, {"kind": "cancelled", "signal": 15})
    wait_until(lambda: not processes_with(marker))


def test_the_profile_is_private_and_removed(box, start):
    done = box.host(*start, "sh", "-c", "cat; echo $HOME $OTHER; ls /proc/$$/fd", input="in ", env={"OTHER": "x"})
    mode, profile = (box.outside / "seen").read_text().split()
    assert done.stdout.split() == ["in", str(Path(profile).parent / "home"), "0", "1", "2"], done.stderr
    assert mode == "600" and not Path(profile).parent.exists()
