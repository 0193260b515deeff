"""A real Debian, saved by Docker, runs a real test suite with no engine."""

import fcntl
import re
import subprocess
import tempfile
from pathlib import Path

import pytest
from engines import private_engine
from harness import IS_ROOT, require

pytestmark = pytest.mark.xdist_group("debian-image")
CACHED = Path("/var/tmp/cordon-dev/bookworm-python.tar")
SUITE = """import json, sqlite3, subprocess, tempfile, unittest

class Suite(unittest.TestCase):
    def test_the_image_is_the_system(self):
        self.assertEqual(subprocess.check_output(["dpkg-deb", "--version"])[:6], b"Debian")
        self.assertRaises(FileNotFoundError, subprocess.run, ["git"])

    def test_a_database(self):
        with tempfile.NamedTemporaryFile() as file:
            self.assertEqual(sqlite3.connect(file.name).execute("select 6 * 7").fetchone(), (ANSWER,))
"""


def debian_root():
    """Unpacked without running the packages' scripts, which takes a fraction of the time."""
    CACHED.parent.mkdir(exist_ok=True)
    with open(f"{CACHED}.lock", "w") as lock, tempfile.TemporaryDirectory(dir=CACHED.parent) as draft:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not CACHED.exists():
            script = """debootstrap --foreign --variant=minbase --include=python3 bookworm root
                for package in root/var/cache/apt/archives/*python*.deb root/var/cache/apt/archives/lib*.deb; do
                    dpkg-deb --fsys-tarfile "$package" | tar -xC root --keep-directory-symlink
                done
                tar -cf root.tar -C root --exclude='*.deb' --exclude=./var/lib/apt/lists ."""
            subprocess.run(["bash", "-ec", script], cwd=draft, check=True, capture_output=True, timeout=900)
            Path(draft, "root.tar").rename(CACHED)
    return CACHED


@pytest.fixture(scope="module")
def saved():
    require(IS_ROOT, "root, to start an engine")
    with private_engine("docker") as docker:
        docker.call("import", "-c", "ENV SUITE=bookworm", debian_root(), "debian:12")
        docker.call("save", "-o", docker.folder / "debian.tar", "debian:12")
        (docker.folder / "debian.tar").chmod(0o644)
        yield docker, docker.call("inspect", "-f", "{{.Id}}", "debian:12").strip()


def test_a_suite_passes_and_a_planted_bug_fails(box, saved):
    docker, digest = saved
    done = box.cordon("image", "import", docker.folder / "debian.tar")
    assert done.stdout == f"debian@{digest}\n", done.stderr
    image = ["--image", done.stdout.strip()]
    assert box.out("echo $SUITE", *image) == "bookworm\n"
    for answer, status in (("42", 0), ("41", 1)):
        box.write("test_suite.py", SUITE.replace("ANSWER", answer))
        done = box.run(*image, "python3", "-B", "-m", "unittest")
        assert done.returncode == status and re.search("Ran 2 tests", done.stderr), done.stderr


@pytest.mark.root_only
def test_what_skopeo_writes_imports(box, saved):
    docker, _ = saved
    docker.call("tag", docker.image.split("@")[1], "tools:1")
    docker.call("save", "-o", box.outside / "saved.tar", "tools:1")
    skopeo = [docker.folder / "bin/skopeo", "--insecure-policy"]
    for transport in ("dir", "oci", "oci-archive"):
        place = box.outside / transport
        assert box.host(*skopeo, "copy", f"docker-archive:{box.outside}/saved.tar", f"{transport}:{place}").returncode == 0
        digest = box.host(*skopeo, "inspect", "-f", "{{.Digest}}", f"{transport}:{place}").stdout.strip()
        assert box.cordon("image", "import", "--name", "tools", place).stdout == f"tools@{digest}\n"
        assert box.out("echo $FROM_IMAGE", "--image", f"tools@{digest}") == "yes\n"
        assert box.cordon("image", "remove", "tools").returncode == 0
