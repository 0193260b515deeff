"""A network with no way out, where the tests' own servers play the internet."""

import ctypes
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from harness import IS_ROOT, require

# Public by the rules, and assigned to nobody. Here they are addresses of the lab's loopback.
PUBLIC, PUBLIC_V6, PRIVATE = "192.88.99.1", "3000::1", "10.9.9.9"
ADDRESSES = [PUBLIC, PUBLIC_V6, PRIVATE]
HOSTS = {
    "localhost": ["127.0.0.1", "::1"],
    "allowed.test": [PUBLIC],
    "second.test": [PUBLIC],
    "other.test": [PUBLIC],
    "six.test": [PUBLIC_V6],
    "office.test": [PRIVATE],
    "mixed.test": [PUBLIC, PRIVATE],
    "mapped.test": [f"::ffff:{PRIVATE}"],
    "loop.test": ["127.0.0.1"],
    "limping.test": ["3000::2", PUBLIC],  # nothing is at the first
}
ONLY_IN_DNS = "zone.test"  # and its subdomains
ECHO, BANNER, SINK, SOURCE, RESET, PROXY, SLOW_SINK, STUCK = range(7000, 7008)


def enter_namespaces(pid):
    folder = os.getcwd()
    for kind in ("net", "mnt"):
        with open(f"/proc/{pid}/ns/{kind}") as namespace:
            assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
    os.chdir(folder)


class Lab:
    """The namespaces and their servers. Files in `www` are served on ports 80, 8080 and 443."""

    def __init__(self, names=(), own_web=False):
        """`names` are further hosts for its certificate. With `own_web`, they resolve too, and the caller serves the web."""
        self.folder = Path(tempfile.mkdtemp(prefix="test-lab-", dir="/var/tmp"))
        self.folder.chmod(0o755)
        self.www, self.certificate = self.folder / "www", self.folder / "cert.pem"
        self.www.mkdir()
        arguments = ["--own-web", *names] if own_web else []
        names = ",".join(f"DNS:{name}" for name in [*HOSTS, "behind.test", *names]) + f",IP:{PRIVATE}"
        subprocess.run(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=lab "
            f"-keyout key.pem -out cert.pem -addext subjectAltName={names}".split(),
            cwd=self.folder,
            check=True,
            capture_output=True,
        )
        script = Path(__file__).with_name("lab_server.py")
        self.server = subprocess.Popen(
            ["unshare", "--net", "--mount", sys.executable, script, self.folder, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096)),
        )
        assert self.server.stdout.readline() == b"ready\n"

    def enter(self):
        """For a child process, between fork and exec."""
        enter_namespaces(self.server.pid)

    def admit(self, box):
        """From now on, all that the box starts is in the lab."""
        become = box.become
        box.become = lambda: (self.enter(), become())
        box.write("lab.pem", self.certificate.read_text())
        (self.folder / "events").write_text("")

    def events(self, kind):
        lines = (self.folder / "events").read_text().splitlines()
        return [event for event in map(json.loads, lines) if event["kind"] == kind]

    def hosts_asked(self):
        return {event["headers"].get("host") for event in self.events("http")}

    def close(self):
        self.server.communicate()
        shutil.rmtree(self.folder)


@pytest.fixture(scope="module")
def shared_lab():
    require(IS_ROOT, "root, to make the lab's namespaces")
    made = Lab()
    yield made
    made.close()


@pytest.fixture
def lab(shared_lab, box):
    shared_lab.admit(box)
    return shared_lab
