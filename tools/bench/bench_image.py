"""A start from an image under the limits of `verify`: natively, and on each engine. Needs root."""

import json
import os
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import Bench, program, row, target

RIG = Path(__file__).resolve().parents[2] / "tests/rigs/engine"
ENVELOPE = ["--memory", "2G", "--cpus", "2", "--pids", "256"]
THE_SAME = ["--memory=2g", "--memory-swap=2g", "--cpus=2", "--pids-limit=256", "--network=none"]
LOCKED = ["--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges", "--user=65532"]
LEAST = {"docker": 50, "podman": 30}


@contextmanager
def inside_engine(kind: str, folder: Path) -> Iterator[list[str]]:
    """A prefix that runs a command where a private engine is the default one."""
    folder.mkdir()
    with subprocess.Popen([RIG, kind, folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as rig:
        if not rig.stdout or not rig.stdout.readline():
            sys.exit(f"{kind} did not start")
        holder = Path(f"/proc/{rig.pid}/task/{rig.pid}/children").read_text().split()[0]
        path = f"PATH={folder}/bin:/usr/bin:/bin:/usr/sbin"
        spaces = ["--mount", "--net", f"--pid=/proc/{holder}/ns/pid_for_children"]
        yield ["nsenter", f"--target={holder}", *spaces, "env", "-C", str(folder.parent / "project"), path]


def medians_there(bench: Bench, enter: list[str], commands: list[list[str]]) -> list[float]:
    rounds = max(3, int(15 * bench.scale))
    request = {"rounds": rounds, "pause_ms": 50, "commands": [{"argv": c, "fds": {}} for c in commands]}
    stopwatch = [*enter, str(bench.build / "tools/bench/stopwatch")]
    return [float(x) for x in subprocess.check_output(stopwatch, input=json.dumps(request), text=True).split()]


def compare(bench: Bench, kind: str, root: Path) -> None:
    folder, saved = bench.scratch / f"{bench.scratch.name}-{kind}", bench.scratch / f"{kind}.tar"
    with inside_engine(kind, folder) as enter:
        client = str(folder / "bin" / kind)
        for arguments in (["import", str(root), "localhost/tools"], ["save", "-o", str(saved), "localhost/tools"]):
            subprocess.run([*enter, client, *arguments], check=True, capture_output=True)
        image = subprocess.run([bench.cordon, "image", "import", saved], check=True, capture_output=True, text=True)
        ours = [bench.cordon, "run", "--image", image.stdout.strip(), *ENVELOPE]
        mount = ["-v", f"{bench.scratch}/project:/project"]
        theirs = [client, "run", "--rm", *THE_SAME, *LOCKED, *mount, "localhost/tools", "true"]
        native, through, alone = medians_there(bench, enter, [[*ours, "true"], [*ours, "--backend", kind, "true"], theirs])
    row("cordon run --image", native)
    row(f"cordon run --backend {kind}", through)
    row(f"{kind} run", alone)
    target(f"native, faster than {kind} run", alone / native, LEAST[kind])
    target(f"--backend {kind} against {kind} run", through / alone, most=1.15)


def main(bench: Bench) -> None:
    if os.geteuid() != 0:
        print("  skipped: an engine needs root")
        return
    bench.repository("project")
    root = bench.scratch / "root.tar"
    with tarfile.open(root, "w") as archive:
        archive.add(program("busybox"), "bin/true")
    os.environ["XDG_DATA_HOME"] = str(bench.scratch / "data")
    try:
        for kind in LEAST:
            compare(bench, kind, root)
    finally:
        del os.environ["XDG_DATA_HOME"]
