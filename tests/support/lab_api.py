"""A lab whose web server speaks HTTP/2 and WebSocket, and wants a token beneath /private/."""

import shutil
import subprocess
from pathlib import Path

import pytest
from harness import IS_ROOT, require
from lab import Lab

TOKEN = "tok_4fJ9/xQ2+Lm7Zr81aVw3Kd6Pq0"
REGISTRIES = ["registry.npmjs.org", "pypi.org", "github.com", "api.zone.test"]


@pytest.fixture(scope="module")
def shared_api():
    require(IS_ROOT, "root, to make the lab's namespaces")
    require(shutil.which("node"), "Node")
    made = Lab(REGISTRIES, own_web=True)
    command = ["node", Path(__file__).with_suffix(".js"), made.folder, TOKEN]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, preexec_fn=made.enter) as server:
        assert server.stdout.readline() == b"ready\n"
        yield made
    made.close()


@pytest.fixture
def api(shared_api, box):
    """The caller has the token, and trusts the lab."""
    shared_api.admit(box)
    box.env.update(TOKEN=TOKEN, SSL_CERT_FILE=str(shared_api.certificate))
    return shared_api
