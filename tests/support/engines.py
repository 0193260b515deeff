"""A private Docker or Podman for a test, served by tests/rigs/engine."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from images import Image, archive, busybox_layer

RIG = Path(__file__).resolve().parents[1] / "rigs/engine"


def unpacked_packages():
    """A folder with the engines' usr/bin and usr/sbin."""
    return Path(subprocess.check_output([RIG, "unpack"], text=True).strip())


class Engine:
    """`path` is a PATH with its client first, and `image` is a busybox that it holds."""

    def __init__(self, kind, folder, rig):
        self.kind, self.folder, self.rig = kind, folder, rig
        self.socket = folder / "socket"
        self.path = f"{folder}/bin:/usr/bin:/bin:/usr/sbin:/sbin"
        self.client = [str(folder / "bin" / kind), "-H" if kind == "docker" else "--url"]
        self.client.append(f"unix://{self.socket}")
        self.busybox = Image(busybox_layer(), Env=["PATH=/bin", "FROM_IMAGE=yes"], Entrypoint=["false"])
        self.image = self.load(self.busybox)

    def call(self, *arguments, **options):
        """Runs the client, which has to succeed, and returns its output."""
        env = {"PATH": self.path, "HOME": str(self.folder)}
        argv = [*self.client, *map(str, arguments)]
        done = subprocess.run(argv, env=env, capture_output=True, timeout=300, **options)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    def load(self, image):
        file = self.folder / "load.tar"
        file.write_bytes(archive(image.saved()))
        self.call("load", "-i", file)
        return image.reference

    def containers(self):
        return self.call("ps", "-aq").split()

    def options(self, image=None):
        """What makes cordon use this engine."""
        return ["--backend", self.kind, "--engine-socket", str(self.socket), "--image", image or self.image]

    def admit(self, gid):
        """Lets a group use the engine, as the docker group may."""
        os.chown(self.socket, 0, gid)
        self.socket.chmod(0o660)

    def enter(self):
        """A prefix that runs a command where this engine is the default one."""
        return ["nsenter", "--mount", "--net", f"--pid=/proc/{self.unshare()}/ns/pid_for_children",
                f"--target={self.unshare()}"]

    def unshare(self):
        return Path(f"/proc/{self.rig.pid}/task/{self.rig.pid}/children").read_text().split()[0]


@contextmanager
def private_engine(kind, *variant, owner=0):
    """See the rig for its variants."""
    folder = Path(tempfile.mkdtemp(prefix=f"test-{kind}-", dir="/var/tmp"))
    folder.chmod(0o755)
    os.chown(folder, owner, owner)
    try:
        with subprocess.Popen([RIG, kind, folder, *variant], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as rig:
            assert rig.stdout.readline() == b"ready\n", f"{kind} did not start"
            yield Engine(kind, folder, rig)
    finally:
        shutil.rmtree(folder)
