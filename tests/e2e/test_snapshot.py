"""`cordon snapshot`, and lasting sandboxes on an image."""

import json
import subprocess

import pytest
from harness import ended
from images import Image, busybox_layer, listed, try_import
from lasting import new_name, start  # noqa: F401

ROOT = "--image", "base", "--writable-root"
# It writes each number to /a, and then to /z. Much lies between the two for a snapshot to read.
COUNTER = "n=0; while :; do n=$((n + 1)); echo $n >>/a; echo $n >>/z; done"


@pytest.fixture(autouse=True)
def base(box):
    assert try_import(box, Image(busybox_layer(), name="base").saved()).returncode == 0


def snapshot(sandbox, name):
    done = sandbox.box.cordon("snapshot", sandbox.name, name)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_a_snapshot_shows_one_instant_and_the_sandbox_goes_on(box, start):
    sandbox = start(*ROOT, "--secret", "TOKEN", env={"TOKEN": "canary-value"})
    sandbox.out("head -c 20000000 /dev/urandom >/middle; rm /bin/ls")
    with ended(sandbox.popen(f"set -m; ({COUNTER}) & sleep 0.1; echo up; read a; kill $!; wait $!; echo $?", stdin=subprocess.PIPE)) as busy:
        assert busy.stdout.readline() == "up\n"
        images = [snapshot(sandbox, f"kept:{number}") for number in range(2)]
        assert busy.communicate("\n")[0] == "143\n"
    counts = [list(map(int, box.out("wc -l </a; wc -l </z; test ! -e /bin/ls", "--image", image).split())) for image in images]
    assert all(a - z in (0, 1) for a, z in counts) and 0 < counts[0][0] < counts[1][0]
    assert box.fails("env | grep canary || grep -rs canary-value /etc /root /run /tmp", "--image", images[0])
    fork = start("--image", "kept:1", "--writable-root")
    fork.out("rm /middle")
    assert sandbox.out("wc -c </middle") == "20000000\n"


def test_refusals(box, start):
    writable = start(*ROOT)
    for name, image, cause in ((start("--image", "base").name, "a", "--writable-root"), (writable.name, "No Name", "name"), (new_name(), "a", "no sandbox")):
        done = box.cordon("snapshot", name, image)
        assert done.returncode == 125 and cause in done.stderr
    assert len(listed(box)) == 1 and snapshot(writable, "a") in listed(box)


def test_a_batch_can_take_one(box):
    name = new_name()
    requests = [{"start": name}, {"sandbox": name, "command": ["touch", "/made"]}, {"snapshot": [name, "made"]}]
    done = box.cordon("batch", "--jobs", "1", *ROOT, input="\n".join(map(json.dumps, requests)))
    assert box.out("ls /made", "--image", json.loads(done.stdout.splitlines()[2])["stdout"].strip()) == "/made\n"


def test_a_workspace_at_another_path(box, start):
    sub = box.write("sub/file").parent
    sandbox = start(*ROOT, "--workspace-at", "/testbed")
    assert [sandbox.out("pwd"), sandbox.out("pwd", cwd=sub), sandbox.out("pwd", "--chdir", "sub")] == ["/testbed\n", "/testbed/sub\n", "/testbed/sub\n"]
    assert box.cordon("cp", sub / "file", f"{sandbox.name}:/bin/copied").returncode == 0
    assert sandbox.out("id -u; ls /bin/copied", "--user", "77") == "77\n/bin/copied\n"
