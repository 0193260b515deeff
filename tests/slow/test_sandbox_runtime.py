"""A real client of bubblewrap, unchanged, with `bwrap` on PATH linked to cordon-bwrap."""

import json
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from downloads import cached
from harness import require

VERSION = "0.0.84"


@pytest.fixture
def srt(box):
    require(all(map(shutil.which, ("npm", "socat", "rg", "curl"))), "npm, socat, ripgrep and curl")

    def install(folder):
        package = f"@anthropic-ai/sandbox-runtime@{VERSION}"
        subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--prefix", folder, package], check=True)

    program = cached(f"sandbox-runtime-{VERSION}", install) / "node_modules/.bin/srt"
    (box.top / "bin").mkdir()
    (box.top / "bin/bwrap").symlink_to(box.programs / "cordon-bwrap")

    def run(script, allowed=(), path=f"{box.top}/bin:"):
        settings = {
            "network": {"allowedDomains": list(allowed), "deniedDomains": []},
            "filesystem": {"denyRead": [str(box.home / "private")], "allowWrite": ["."], "denyWrite": [".env"]},
        }
        file = box.write(box.top / "settings.json", json.dumps(settings))
        return box.host(program, "--settings", file, "-c", script, env={"PATH": path + box.env["PATH"], "TMPDIR": str(box.home)})

    return run


def test_files(box, srt):
    box.write(box.home / "private/key", "canary")
    box.write(box.home / "public", "shown\n")
    box.write(".env", "kept")
    script = f"""cat ~/public ~/private/key; echo made >made; echo x >.env || echo env refused
        touch {box.outside}/x || echo outside refused; exit 7"""
    ours, theirs = srt(script), srt(script, path="")
    assert (ours.returncode, ours.stdout) == (7, "shown\nenv refused\noutside refused\n"), ours.stderr
    assert (ours.returncode, ours.stdout, ours.stderr) == (theirs.returncode, theirs.stdout, theirs.stderr)
    assert sorted(path.name for path in box.workspace.iterdir()) == [".env", "made"]


def test_the_link_is_what_runs(box, srt):
    (box.top / "bin/bwrap").unlink()
    box.write(box.top / "bin/bwrap", f'#!/bin/sh\nexec {box.programs}/cordon-bwrap --receipt {box.top}/r.json "$@"\n', 0o755)
    assert srt("exit 4").returncode == 4
    assert json.loads((box.top / "r.json").read_text())["outcome"] == {"kind": "exited", "code": 4}


def test_its_proxy(box, srt):
    box.write(box.outside / "page", "served\n")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=box.outside)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        # The client starts its bridge to the proxy beside the command, without waiting for it.
        fetch = f"curl -sf --retry 5 --retry-connrefused --noproxy '' http://127.0.0.1:{server.server_port}/page"
        allowed, denied = srt(fetch, ["127.0.0.1"]), srt(fetch)
        server.shutdown()
    assert (allowed.returncode, allowed.stdout) == (0, "served\n"), allowed.stderr
    assert denied.returncode != 0 and denied.stdout == ""
