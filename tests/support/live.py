"""A sandbox that lasts while a test works beside it."""

import json
import subprocess
from contextlib import contextmanager

from harness import ended, wait_until


class Shell:
    """Runs one line after another in a sandbox. After the run it has `stderr` and `receipt`."""

    def __init__(self, process):
        self.process = process

    def __call__(self, line):
        print(f"{{ {line}; }} 2>&1; echo END", file=self.process.stdin, flush=True)
        return "".join(iter(lambda: self.process.stdout.readline() or "END\n", "END\n"))

    def succeeds(self, line):
        return self(f"( {line} ) >/dev/null 2>&1; echo $?") == "0\n"

    def wait_for_mount(self, path):
        """Until a guard lies on the path. Nothing is tried on the path itself meanwhile."""
        wait_until(lambda: self.succeeds(f'grep -q " $(realpath -ms {path}) " /proc/self/mountinfo'))

    def events(self, kind):
        return [event["path"] for event in self.receipt.get("guard_events", []) if event["kind"] == kind]


@contextmanager
def shell_inside(box, *options, cwd=None, status=0):
    file = box.top / "lasting.json"
    argv = box.program, "run", "--receipt", file, *options, "--", "sh"
    with ended(box.popen(*argv, stdin=subprocess.PIPE, cwd=cwd or box.workspace)) as process:
        shell = Shell(process)
        assert shell("echo up") == "up\n", process.stderr.read()
        yield shell
        _, shell.stderr = process.communicate(timeout=60)
        assert process.returncode == status, shell.stderr
        shell.receipt = json.loads(file.read_text())


def guard_process(cordon):
    """The child of the supervisor that is in no PID namespace of its own."""
    supervisor = cordon.pid
    children = open(f"/proc/{supervisor}/task/{supervisor}/children").read().split()
    depth = lambda pid: next(len(line.split()) for line in open(f"/proc/{pid}/status") if line.startswith("NSpid"))
    (guard,) = (int(child) for child in children if depth(child) == depth(supervisor))
    return guard


def add_submodule(box):
    box.write(box.outside / "lib/code", "lib")
    box.git_init(box.outside / "lib")
    box.host_sh("git config --global protocol.file.allow always")
    box.host_sh(f"git submodule add -q {box.outside}/lib deps/lib && git commit -qm lib")


# Inside, the home is private, so only the host's git leaves the file where this looks for it.
CANARY = "touch ~/obeyed; false"
MONITOR = f'[core]\\n\\tfsmonitor = "{CANARY}"\\n'
HOOK = "#!/bin/sh\\ntouch ~/obeyed\\n"
COMMIT = "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m x"


def host_git_obeys(box, folder=".", command="git status"):
    box.host("sh", "-c", f"cd {folder} && {command}")
    return (box.home / "obeyed").exists()
