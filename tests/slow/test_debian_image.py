"""A real Debian, saved by Docker, runs a real test suite with no engine."""

import fcntl
import http.server
import json
import re
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest
from engines import private_engine
from harness import IS_ROOT, require
from images import OCI, Image, add_blob, entry, tar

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


class Registry(http.server.BaseHTTPRequestHandler):
    """Serves the blobs of a layout by their digests, which is all that a pinned copy asks for."""

    def do_GET(self):
        data = b"{}" if self.path == "/v2/" else self.server.files["blobs/sha256/" + self.path[-64:]]
        self.send_response(200)
        self.send_header("Content-Type", json.loads(data)["mediaType"] if "/manifests/" in self.path else "text/plain")
        self.send_header("Content-Length", len(data))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def test_the_skopeo_line_of_a_refusal_fetches_the_image(box, saved):
    docker, _ = saved
    files = {}
    choices = [Image(tar(entry("other")), architecture="s390x").add_manifest(files), docker.busybox.add_manifest(files)]
    index = {"schemaVersion": 2, "mediaType": OCI + "index.v1+json", "manifests": choices}
    pins = [add_blob(files, "index.v1+json", json.dumps(index).encode()), choices[1]]
    box.write("image/mine")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Registry) as server:
        server.files, host = files, f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        box.write(box.home / ".config/containers/registries.conf", f'[[registry]]\nlocation = "{host}"\ninsecure = true\n')
        box.write(box.home / ".config/containers/policy.json", '{"default": [{"type": "insecureAcceptAnything"}]}')
        # Root's skopeo would keep a cache in /var/lib.
        private = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /var/lib && exec "$@"', "-"] if box.is_root else []
        env = {"PATH": f"{box.programs}:{docker.path}", "XDG_RUNTIME_DIR": str(box.outside)}
        for pin in pins:
            reference = f"{host}/team/tools@{pin['digest']}"
            line = box.run("--image", reference, "true").outcome["fix"].removeprefix("fetch it: ")
            done = box.host(*private, "sh", "-c", line, env=env)
            assert done.returncode == 0 and done.stdout.endswith(reference + "\n"), done.stderr
            assert box.out("echo $FROM_IMAGE; ls", "--image", reference) == "yes\nimage\n"
            assert box.cordon("image", "remove", reference).returncode == 0
        server.shutdown()
