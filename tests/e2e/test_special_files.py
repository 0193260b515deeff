"""FIFOs, sockets and setuid files give no more than the mount that they lie on."""

import json
import os
import socket
import struct
from contextlib import contextmanager

import pytest
from harness import ended, wait_until


@contextmanager
def fifo_at(box, path):
    """Gives a function that returns what has been written to it."""
    box.write(path).unlink()
    os.mkfifo(path)
    box.own(path)
    with open(os.open(path, os.O_RDWR | os.O_NONBLOCK), "r+b", buffering=0) as reader:
        yield lambda: reader.read(100) or b""


@pytest.mark.parametrize("options", [[], ["--nested"], ["--backend", "landlock"]], ids=str)
def test_a_fifo_in_a_read_grant(box, options):
    path = box.outside / "deep/er/fifo"
    with fifo_at(box, path) as written:
        assert box.fails(f"echo a >{path} || {{ exec 3<{path}; echo b >/proc/self/fd/3; }}", "--read", box.outside, *options)
        assert written() == b""
        box.out(f"echo c >{path}", "--read", box.outside, "--write", path.parent, *options)
        assert written() == b"c\n"


@pytest.mark.parametrize("options", [["--read", "sub"], ["--workspace-mode", "read"]], ids=str)
def test_a_fifo_in_a_read_only_part_of_the_workspace(box, options):
    with fifo_at(box, box.workspace / "sub/fifo") as written:
        assert box.fails("echo a >sub/fifo", *options)
        box.out("echo b >sub/fifo")
        assert written() == b"b\n"


def test_a_fifo_that_is_granted_by_name(box):
    path = box.outside / "fifo"
    with fifo_at(box, path) as written:
        assert "--keep-fd" in box.sh("true", "--read", path).outcome["fix"]
        box.out(f"echo a >{path}", "--write", path)
        assert box.out("! echo b >/fifo && head -n1 /fifo", "--read-at", path, "/fifo") == "a\n"
        assert written() == b""


def test_landlock_guards_a_fifo_that_is_made_during_the_run(box):
    script = "touch started; until [ -e go ]; do sleep 0.02; done; ! echo a >/data/fifo"
    receipt = box.home / "receipt"
    with ended(box.popen(box.program, "run", "--receipt", receipt, "--read-at", box.outside, "/data", "sh", "-c", script)) as run:
        wait_until((box.workspace / "started").exists)
        with fifo_at(box, box.outside / "fifo") as written:
            box.write("go")
            assert (run.wait(), written()) == (0, b"")
    assert "host_fifos_in_grants" not in json.loads(receipt.read_text())["enforced"]["missing"]
    # Beneath a writable folder it cannot.
    assert "host_fifos_in_grants" in box.sh("true", "--read", box.outside).receipt["enforced"]["missing"]
    assert "host_fifos_in_grants" not in box.sh("true").receipt["enforced"]["missing"]


USUAL_WRITES = """set -e
for folder in . ~ /tmp /var/tmp /run /dev/shm /written empty; do
  mkdir $folder/a $folder/b; echo >$folder/a/f; ln $folder/a/f $folder/b/g; mkfifo $folder/p; echo 1<>$folder/p
  python3 -c "import os; os.rename('$folder/a/f', '$folder/b/f')"
done
echo >/dev/null; echo >/dev/stdout; echo >/dev/stderr; printf name >/proc/self/comm; echo kept >/dev/fd/3
python3 -c "
import ctypes, os
os.open(os.ttyname(os.openpty()[1]), os.O_RDWR)
os.open('/proc/self/fd/%d' % os.memfd_create('m'), os.O_RDWR)
assert ctypes.CDLL(None).mq_open(b'/queue', os.O_RDWR | os.O_CREAT, 0o600, None) >= 0"
"""


def test_those_rules_refuse_no_other_write(box):
    box.write(box.home / "written/file")
    box.write(box.home / "kept", mode=0o666)
    box.write("script", USUAL_WRITES)
    options = f"--read-at {box.outside} /data --write-at ~/written /written --tmpfs empty"
    assert "refuse writes to read-only FIFOs" in box.host_sh(f"$CORDON policy --plan {options}")
    assert box.host_sh(f"$CORDON run {options} --keep-fd 3 sh script 3>~/kept >/dev/null; cat ~/kept") == "kept\n"


def test_without_landlock_a_live_socket_is_masked_and_a_stale_one_is_not(box):
    connect = "python3 -c \"import socket; socket.socket(socket.AF_UNIX).connect('{}')\""
    box.write("sub/file")
    for folder in (box.workspace / "sub", box.outside):
        path, options = folder / "socket", ["--nested", "--write", box.outside]
        with socket.socket(socket.AF_UNIX) as server:
            server.bind(str(path))
            server.listen()
            box.own(path)
            assert box.fails(connect.format(path), *options)
            box.out(connect.format(path), "--socket", path)
        box.out(f"rm {path}", *options)


REWRITE = "python3 -c \"import mmap; f = open('{}', 'r+b'); mmap.mmap(f.fileno(), 0)[:3] = b'new'\""
PRIVILEGES = {
    "setuid": lambda path: path.chmod(0o4755),
    "setgid": lambda path: path.chmod(0o2755),
    "not yet executable": lambda path: path.chmod(0o4644),
    "capability": lambda path: os.setxattr(path, "security.capability", struct.pack("5I", 0x2000001, 1 << 13, 0, 0, 0)),
}


@pytest.mark.root_only
@pytest.mark.parametrize("privilege", PRIVILEGES)
@pytest.mark.parametrize("options", [[], ["--device", "/dev/null"], ["--nested"]], ids=str)
def test_root_cannot_rewrite_a_privileged_file(box, privilege, options):
    path = box.write("deep/er/program", "old", 0o755)
    os.link(path, box.workspace / "link")
    os.link(path, box.outside / "link")
    PRIVILEGES[privilege](path)
    attempts = [REWRITE.format(name) for name in (path, "link", "/granted/link")] + ["ln link new", "mv deep other"]
    assert box.fails(" || ".join(attempts), "--write-at", box.outside, "/granted", *options)
    assert path.read_text() == "old"
    box.host_sh("cp link plain; chmod 755 plain")
    box.out(REWRITE.format("plain"), *options)
    assert (box.workspace / "plain").read_text() == "new"


@pytest.mark.root_only
def test_a_program_that_became_setuid_in_a_large_tree_since_the_last_run(box):
    box.host_sh("mkdir -p d{1..300}; echo old >d7/program; chmod 755 d7/program; sleep 0.1")
    box.out("true")
    (box.workspace / "d7/program").chmod(0o4755)
    assert box.fails(REWRITE.format("d7/program"))


@pytest.mark.root_only
def test_where_it_cannot_be_read_only_the_run_is_refused(box):
    path = box.write(box.outside / "program", "old", 0o4755)
    for options in (["--write", path], ["--write", box.outside, "--backend", "landlock"]):
        assert "chmod ug-s" in box.sh("true", *options).outcome["fix"]
    assert box.out(f"cat {path}", "--read", path) == "old"
