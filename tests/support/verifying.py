"""What the tests of copies and of `cordon verify` share."""

import ctypes
import hashlib
import json
import os
import shutil
import stat
import subprocess


def snapshot(top):
    """Every name, mode and content in a tree."""
    found = {}
    for folder, folders, files in os.walk(top):
        for name in folders + files:
            path = os.path.join(folder, name)
            mode = os.lstat(path).st_mode
            content = os.readlink(path) if stat.S_ISLNK(mode) else None
            if stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    content = hashlib.sha256(file.read()).hexdigest()
            found[os.path.relpath(path, top)] = (mode, content)
    return found


def write_all(box, files):
    for path, content in files.items():
        box.write(path, content)


def write_checks(box, *commands, **keys):
    stages = [c if isinstance(c, dict) else {"name": f"s{n}", "run": c} for n, c in enumerate(commands)]
    box.write("cordon.json", json.dumps({"stages": stages, **keys}))


def keep(box, script, *options):
    """The folder of the changes that a script makes."""
    folder = box.outside / "changes"
    shutil.rmtree(folder, ignore_errors=True)
    box.out("set -e\n" + script, "--changes", folder, *options)
    return folder


def clone(box, name):
    box.host_sh(f"cp -a . ../{name}")
    return box.top / name


def with_mounts(box, script):
    """Gives each later process of the box mounts of its own, which root's `script` has changed."""
    become = box.become

    def mount_and_become():
        assert ctypes.CDLL(None).unshare(0x20000) == 0
        subprocess.run(["sh", "-ec", f"mount --make-rprivate /; {script}"], check=True)
        os.chdir(os.getcwd())
        become()

    box.become = mount_and_become


def commit(box, **options):
    box.host_sh("git add -A && git commit -qm change", **options)


class Report(dict):
    """The parsed report, with the process as `done`."""

    @property
    def result(self):
        return self["verdict"], self["reason"]

    @property
    def statuses(self):
        return [stage["status"] for stage in self["stages"]]

    @property
    def out(self):
        return "".join(stage["stdout"] for stage in self["stages"])

    def expect(self, verdict, reason=None):
        assert self.result == (verdict, reason), self.done.stderr
        return self


def verify(box, *arguments, **options):
    box.delegate_cgroups()
    done = box.cordon("verify", "--json", *arguments, **options)
    assert done.stdout, done.stderr
    report = Report(json.loads(done.stdout))
    report.done = done
    assert done.returncode == {"pass": 0, "fail": 1, "not_run": 2}[report["verdict"]]
    return report
