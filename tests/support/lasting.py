"""Sandboxes from `cordon start`. Their names are shared by all of a user's tests, so each is new."""

import json
import uuid
from contextlib import suppress
from pathlib import Path

import pytest
from harness import Box


def new_name():
    return f"test-{uuid.uuid4().hex[:12]}"


def running(box):
    return {sandbox["name"]: sandbox for sandbox in json.loads(box.cordon("ps", "--json").stdout)}


def family_of(pid):
    """The process and its descendants."""
    parents = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            parents[int(path.parent.name)] = int(path.read_text().rpartition(")")[2].split()[1])
    family = [pid]
    for member in family:
        family += [child for child, parent in parents.items() if parent == member]
    return family


def is_alive(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


class Lasting:
    def __init__(self, box, name):
        self.box, self.name = box, name

    @property
    def pid(self):
        return running(self.box)[self.name]["pid"]

    def exec(self, *arguments, **options):
        file = self.box.top / f"{new_name()}.json"
        done = self.box.cordon("exec", self.name, "--receipt", file, *arguments, **options)
        done.receipt = json.loads(file.read_text())
        done.outcome = done.receipt["outcome"]
        return done

    # A script is run and judged as in any sandbox.
    run, sh, out, fails = exec, Box.sh, Box.out, Box.fails

    def popen(self, script, *arguments, **options):
        return self.box.popen(self.box.program, "exec", self.name, *arguments, "--", "sh", "-c", script, **options)

    def has(self, command):
        return not self.fails(f"pgrep -fx '{command}'")

    def stop(self):
        return self.box.cordon("stop", self.name)


@pytest.fixture
def start(limited_box):
    """Starts a sandbox with these options. Each is stopped after the test."""
    started = []

    def start_one(*options, name=None, **more):
        started.append(Lasting(limited_box, name or new_name()))
        done = limited_box.cordon("start", started[-1].name, *options, **more)
        assert (done.returncode, done.stdout) == (0, ""), done.stderr
        return started[-1]

    yield start_one
    for sandbox in started:
        sandbox.stop()


# Each step needs those before it. It runs in a folder with no files, in a sandbox named $NAME.
TWENTY_STEPS = r"""
step() { cordon exec "$NAME" -- sh -ec "$1"; }
ask='curl -sfw "\n" 127.0.0.1:8123'
cordon start "$NAME" $OPTIONS
step 'mkdir -p /tmp/wheel/greet-1.dist-info'
step 'echo "WORD = \"hello\"" >/tmp/wheel/greet.py'
step 'cd /tmp/wheel/*-info; printf "Metadata-Version: 2.1\nName: greet\nVersion: 1\n" >METADATA; printf "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n" >WHEEL; touch RECORD'
step 'cd /tmp/wheel; python3 -m zipfile -c ../greet-1-py3-none-any.whl *'
step 'python3 -m pip -q install --user --break-system-packages --no-index /tmp/greet-*.whl'
step 'python3 -c "import greet"'
cat >served.py <<'END'
import greet, http.server
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200); self.end_headers()
        self.wfile.write((greet.WORD + open("/tmp/whom").read().strip()).encode())
http.server.HTTPServer(("127.0.0.1", 8123), Handler).serve_forever()
END
cordon cp served.py "$NAME:/tmp/server.py"
step 'echo nobody >/tmp/whom'
step 'python3 /tmp/server.py & echo $! >~/pid'
step "until $ask >/tmp/answer; do sleep 0.2; done; cat /tmp/answer"
step 'sed -i s/nobody/world/ /tmp/whom'
step "$ask"
step 'sed -i s/hello/goodbye/ $(python3 -c "import greet; print(greet.__file__)")'
step "$ask"
step 'kill $(cat ~/pid); while kill -0 $(cat ~/pid) 2>/dev/null; do sleep 0.05; done'
step "! $ask >/dev/null"
step 'python3 /tmp/server.py &'
step "until $ask >/tmp/answer; do sleep 0.2; done"
step 'printf "import unittest\nclass T(unittest.TestCase):\n def test(s): s.assertIn(\"goodbye\", open(\"/tmp/answer\").read())" >test_it.py'
step 'python3 -m unittest -q test_it 2>/tmp/report'
cordon cp "$NAME:/tmp/report" report
tail -1 report
cordon stop "$NAME"
"""
TWENTY_STEPS_PRINT = "hellonobody\nhelloworld\nhelloworld\nOK\n"
