"""A real Debian runs and installs with no engine, and images go to and from Docker."""

import io
import json
import re
import shutil
import tarfile

import pytest
from debian_system import debian_root, package_archive
from engines import private_engine
from harness import IS_ROOT, require
from images import Image, busybox_layer, entry, folder, image_command, tar, try_import
from lab import lab, shared_lab  # noqa: F401
from manual import example
from registry import local_registry

pytestmark = pytest.mark.xdist_group("debian-image")
SUITE = """import json, sqlite3, subprocess, tempfile, unittest

class Suite(unittest.TestCase):
    def test_the_image_is_the_system(self):
        self.assertEqual(subprocess.check_output(["dpkg-deb", "--version"])[:6], b"Debian")
        self.assertRaises(FileNotFoundError, subprocess.run, ["git"])

    def test_a_database(self):
        with tempfile.NamedTemporaryFile() as file:
            self.assertEqual(sqlite3.connect(file.name).execute("select 6 * 7").fetchone(), (ANSWER,))
"""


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


@pytest.mark.root_only
def test_an_exported_snapshot_has_the_same_files_under_docker(box, saved):
    docker, _ = saved
    files = tar(folder("t"), folder("t/tree"), folder("t/swapped"), *(entry(f"t/{name}", "old") for name in ("kept", "edited", "gone", "tree/a", "swapped/a")))
    try_import(box, Image(busybox_layer(), files, name="base", Env=["PATH=/bin"]).saved())
    script = """set -e; cd /t; echo new > edited; rm -r gone tree swapped; mkdir -m 750 swapped; echo new > swapped/b
        ln edited linked; ln -s kept link; truncate -s 5M sparse; echo end >> sparse; touch "$(printf 'caf\\351')" %s""" % ("n" * 200)
    box.out(script, "--image", "base", "--writable-root", "--save-image", "changed:1")
    image_command(box, "export", "changed:1", docker.folder / "changed.tar")
    docker.call("load", "-i", docker.folder / "changed.tar")
    look = "cd /t; find . | sort | xargs stat -c '%n %A %Y' | od -c; cat edited linked link sparse swapped/b | sha256sum; ls . swapped | grep -c ."
    ours = box.out(look, "--image", "changed:1")
    assert docker.call("run", "--rm", "--network=none", "changed:1", "sh", "-c", look) == ours and ours.endswith("\n11\n")


def change(file, text):
    return f"--- /dev/null\n+++ b/{file}\n@@ -0,0 +1 @@\n+{text}\n"


@pytest.fixture(scope="module")
def registry(shared_lab, tmp_path_factory):
    """In the lab, with a debian:12 whose apt uses the lab's archive."""
    shutil.copytree(package_archive(), shared_lab.www / "debian")
    sources = tar(entry("etc/apt/sources.list", "deb [trusted=yes] http://allowed.test/debian ./\n", mode=0o644))
    place = tmp_path_factory.mktemp("registry")
    with local_registry(place) as outside:
        outside.push_image("library/debian", "12", Image(debian_root().read_bytes(), sources), compress=bytes, kind="layer.v1.tar")
    with local_registry(place, ["nsenter", "--net", f"--target={shared_lab.server.pid}"]) as inside:
        yield inside


def test_the_manuals_example_installs_keeps_and_forks(box, lab, registry):
    box.write(box.home / ".config/containers/registries.conf", f'[[registry]]\nprefix = "docker.io"\nlocation = "{registry.host}"\ninsecure = true\n')
    tests = "#!/bin/sh -e\nuntil redis-cli ping; do sleep 0.1; done\nid redis\nredis-cli incr runs | grep -x 1\nls *.txt | wc -l | grep -x 1\n"
    box.write("run-tests", tests, mode=0o755)
    for fix in ("first", "second"):
        box.write(box.top / f"{fix}.patch", change(f"{fix}.txt", f"the {fix} fix"))
    script = example("image-fork").replace("deb.debian.org", "allowed.test")
    # Root's skopeo would keep a cache in /var/lib.
    private = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /var/lib && exec "$@"', "-"] if box.is_root else []
    env = {"PATH": f"{box.programs}:{box.env['PATH']}", "XDG_RUNTIME_DIR": str(box.outside)}
    done = box.host(*private, "bash", "-ec", script, env=env, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.findall(r"^\+the (\w+) fix", done.stdout, re.MULTILINE) == ["first", "second"]
    # This one has a setuid program, and files that even their owner may not write.
    box.out("apt-get install -y sudo", "--image", "ready", "--writable-root", "--allow", "allowed.test")
    with tarfile.open(box.top / "ready.tar") as exported:
        top = json.load(exported.extractfile("manifest.json"))[0]["Layers"][-1]
        names = tarfile.open(fileobj=io.BytesIO(exported.extractfile(top).read())).getnames()
    assert {"usr/bin/redis-server", "etc/passwd", "etc/init.d/redis-server"} <= set(names)
    assert not [name for name in names if "cordon" in name or box.top.name in name]
