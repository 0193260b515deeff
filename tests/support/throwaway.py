"""A throwaway copy of this machine, where a box's user has sudo and the only network is the lab's."""

import ctypes
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import BUILD, IS_ROOT, require
from lab import PUBLIC, Lab

NAMES = ["registry.npmjs.org", "github.com", "example.com", "*.example.com"]
SUBDOMAINS = ["api", "files", "gitlab", "registry", "www"]

# Only /var/tmp, where the box lies, is the real one. An empty securityfs keeps AppArmor profiles out of the kernel.
SET_UP = """
mount -t tmpfs -o mode=755 machine "$1" && cd "$1" && mkdir upper work root
mount -t overlay -o lowerdir=/,upperdir=upper,workdir=work machine root && cd root
for place in proc dev sys var/tmp; do mount --rbind "/$place" "$place"; done
mount -t tmpfs -o mode=755 machine run
[ ! -d sys/kernel/security ] || mount -t tmpfs -o mode=755 machine sys/kernel/security
pivot_root . . && umount -l . && cd /
rm -rf /etc/cordon /etc/hosts /etc/resolv.conf /var/lib/man-db/auto-update
printf '%s\n' "127.0.0.1 localhost $HOSTNAME" "$2" > /etc/hosts
echo 'nameserver 127.0.0.1' > /etc/resolv.conf
cat "$5" >> /etc/ssl/certs/ca-certificates.crt
echo 'ALL ALL=NOPASSWD: ALL' > /etc/sudoers.d/everyone
getent passwd "$3" >/dev/null || { echo "tester:*:$3:$3::$4:/bin/bash" >> /etc/passwd; echo "tester:*:$3:" >> /etc/group; }
echo ready && read -r || true
"""


class Machine:
    def __init__(self, box, lab, pid):
        self.box, self.lab, self.pid = box, lab, pid

    def enter(self):
        """For a child process, between fork and exec."""
        folder = os.getcwd()
        for kind in ("net", "mnt"):
            with open(f"/proc/{self.pid}/ns/{kind}") as namespace:
                assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
        os.chdir(folder)

    def as_root(self, script, *arguments):
        argv = ["bash", "-euc", script, "-", *map(str, arguments)]
        done = subprocess.run(argv, cwd="/", env=self.box.env, preexec_fn=self.enter, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stdout + done.stderr

    def install(self, staged):
        self.as_root('cp -a "$1/usr/." /usr && ldconfig', staged)


@contextmanager
def throwaway_machine(box, lab):
    """While it lasts, all that the box starts is in the machine."""
    folder = box.top / "machine"
    folder.mkdir()
    hosts = " ".join([PUBLIC, *NAMES[:-1], *(f"{name}.example.com" for name in SUBDOMAINS)])
    argv = ["nsenter", f"--net=/proc/{lab.server.pid}/ns/net", "unshare", "--mount", "bash", "-euc", SET_UP, "-"]
    argv += [folder, hosts, str(box.uid), box.home, lab.certificate]
    with subprocess.Popen(argv, env=box.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"ready\n"
        machine, become = Machine(box, lab, holder.pid), box.become
        box.become = lambda: (machine.enter(), become())
        yield machine


@pytest.fixture(scope="module")
def example_lab():
    require(IS_ROOT, "root, to make the machine's namespaces")
    made = Lab(names=NAMES)
    yield made
    made.close()


@pytest.fixture(scope="module")
def staged():
    """The build under test, as `meson install` lays it out."""
    folder = Path(tempfile.mkdtemp(prefix="test-staged-", dir="/var/tmp"))
    folder.chmod(0o755)
    subprocess.run(["meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--destdir", folder], check=True)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def machine(limited_box, example_lab):
    with throwaway_machine(limited_box, example_lab) as made:
        yield made
