"""The scene that the tests play in: a user with a home and a workspace, and a way to run cordon."""

import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

TOP = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CORDON_BUILD", TOP / "build"))
IS_ROOT = os.geteuid() == 0
ORDINARY_UID = 54321  # in no user database, like a directory user
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"


def require(condition, what):
    """Skips where something is missing. CI installs everything, so there it fails."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


def processes_with(marker):
    """Live processes that have `marker` in their command line."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if marker.encode() in path.read_bytes():
                found.append(int(path.parent.name))
        except OSError:
            pass
    return found


def own_v1_cgroups():
    folders = {}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, names, path = line.split(":", 2)
        if {"memory", "cpu", "pids", "cpuacct", "cpuset"} & set(names.split(",")):
            folders[names] = Path("/sys/fs/cgroup", names, path.lstrip("/"))
    return folders


class Box:
    """One user's world. `top` holds `home`, the `workspace` and `outside`, which no run is given."""

    def __init__(self, top, programs, uid):
        self.top, self.programs, self.uid = top, programs, uid
        self.is_root = uid == 0
        self.home, self.workspace, self.outside = (top / n for n in ("home", "project", "outside"))
        self.program = str(programs / "cordon")
        self.cgroups = []
        self.env = {
            "PATH": SYSTEM_PATH,
            "HOME": str(self.home),
            "USER": "root" if self.is_root else "tester",
            "LANG": "C.UTF-8",
        }
        top.chmod(0o755)
        for folder in (self.home, self.workspace, self.outside):
            folder.mkdir()
        self.own(top)

    def own(self, path):
        if self.uid != os.geteuid():
            subprocess.run(["chown", "-hR", f"{self.uid}:{self.uid}", path], check=True)

    def write(self, path, content="", mode=0o644):
        """Makes a file of this user's. A relative path is in the workspace."""
        path = self.workspace / path
        first_new = next((p for p in reversed(path.parents) if not p.exists()), path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        self.own(first_new)
        path.chmod(mode)
        return path

    def delegate_cgroups(self):
        """On cgroup v1, gives this user cgroups of its own, beneath those of the tests."""
        if not IS_ROOT or self.cgroups:
            return
        for parent in own_v1_cgroups().values():
            folder = parent / self.top.name
            folder.mkdir()
            self.cgroups.append(folder)
            if (folder / "cpuset.cpus").exists():
                for name in ("cpuset.cpus", "cpuset.mems"):
                    (folder / name).write_text((parent / name).read_text())
            self.own(folder)

    def leftover_cgroups(self):
        return [child for folder in self.cgroups for child in folder.glob("cordon-*")]

    def become(self):
        """For a child process, between fork and exec."""
        for folder in self.cgroups:
            (folder / "tasks").write_text("0")
        if self.uid != os.geteuid():
            os.setgroups([])
            os.setgid(self.uid)
            os.setuid(self.uid)

    def _options(self, options):
        options.setdefault("cwd", self.workspace)
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        options.setdefault("stdout", subprocess.PIPE)
        options.setdefault("stderr", subprocess.PIPE)
        if options.setdefault("text", True):
            options.setdefault("errors", "replace")
        options["env"] = {**self.env, **options.get("env", {})}
        return {**options, "preexec_fn": self.become}

    def popen(self, *argv, **options):
        return subprocess.Popen(list(map(str, argv)), **self._options(options))

    def host(self, *argv, timeout=120, **options):
        """Runs a program as this user, with no sandbox."""
        return subprocess.run(list(map(str, argv)), timeout=timeout, **self._options(options))

    def host_sh(self, script, **options):
        """Runs a script that has to succeed, with no sandbox. $CORDON is the program."""
        options["env"] = {"CORDON": self.program, **options.get("env", {})}
        done = self.host("bash", "-euc", script, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def cordon(self, *arguments, **options):
        return self.host(self.program, *arguments, **options)

    def run(self, *arguments, **options):
        """`cordon run`. The result has the parsed `receipt` too."""
        file = self.top / "receipt.json"
        file.unlink(missing_ok=True)
        done = self.cordon("run", "--receipt", file, *arguments, **options)
        done.receipt = json.loads(file.read_text())
        done.outcome = done.receipt["outcome"]
        return done

    def sh(self, script, *arguments, **options):
        """A shell script in a sandbox with these options."""
        return self.run(*arguments, "--", "sh", "-c", script, **options)

    def out(self, script, *arguments, **options):
        """The output of a script that has to succeed in a sandbox."""
        done = self.sh(script, *arguments, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def fails(self, script, *arguments, **options):
        """Whether the script ran and said no. A refusal of the whole run does not count."""
        done = self.sh(script, *arguments, **options)
        assert done.outcome["kind"] == "exited", done.stderr
        return done.returncode != 0

    def git_init(self, folder=None):
        self.write(self.home / ".gitconfig", "[user]\nname = Tester\nemail = t@example.com\n")
        script = "git init -q -b main . && git add -A && git commit -q --allow-empty -m first"
        self.host_sh(script, cwd=folder or self.workspace)

    def remove(self):
        for folder in self.cgroups:
            wait_until(lambda: not any(p.read_text() for p in folder.glob("**/cgroup.procs")))
            for child in sorted(folder.glob("**/"), reverse=True):
                child.rmdir()
        # Cordon would keep these copies for a week.
        for record in Path(f"/var/tmp/cordon-{self.uid}").glob("cordon-*/record"):
            with suppress(OSError):
                if f"\0{self.top}/".encode() in record.read_bytes()[:4096]:
                    (record.parent / "wanted-by").unlink()
        subprocess.run(["chmod", "-R", "u+rwX", self.top], check=False)
        subprocess.run(["rm", "-rf", self.top], check=True)


@contextmanager
def ended(process):
    """Makes sure that a process which a test started does not outlive it."""
    try:
        yield process
    finally:
        process.kill()
        process.communicate()


def copy_programs(destination):
    """The build folder may be out of an ordinary user's reach."""
    for path in BUILD.glob("cordon*"):
        if path.is_file():
            shutil.copy(path, destination)
    destination.chmod(0o755)
