"""How `cordon run` grows with its input: each case at one size and at ten times that."""

import json
import shlex
from pathlib import Path
from typing import Callable

from harness import Bench, Command, plain_bwrap, program, row

TRUE = "/usr/bin/true"


def with_policy(bench: Bench, policy: object) -> Command:
    file = bench.scratch / f"policy-{len(list(bench.scratch.iterdir()))}.json"
    file.write_text(json.dumps(policy))
    return Command([bench.cordon, "run", "--policy", str(file), "--", TRUE])


def masks(bench: Bench, workspace: Path, count: int) -> Command:
    files = [workspace / f"masks-{count}/{n % 50}/{n}" for n in range(count)]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    return with_policy(bench, {"filesystem": {"hide": [str(file) for file in files]}})


def long_path(bench: Bench, _: Path, count: int) -> Command:
    folders = [bench.scratch / f"path-{count}/{n}/bin" for n in range(count)]
    for folder in folders:
        folder.mkdir(parents=True)
    return with_policy(bench, {"environment": {"set": {"PATH": ":".join(map(str, folders))}}})


def variables(bench: Bench, _: Path, count: int) -> Command:
    return with_policy(bench, {"environment": {"set": {f"NAME_{n}": "x" for n in range(count)}}})


def output(bench: Bench, _: Path, mebibytes: int) -> Command:
    produce = ["head", "-c", f"{mebibytes}M", "/dev/zero"]
    return Command([bench.cordon, "run", "--max-output", "1T", "--", *produce])


def terminal(bench: Bench, _: Path, mebibytes: int) -> Command:
    run = shlex.join([bench.cordon, "run", "--", "head", "-c", f"{mebibytes}M", "/dev/zero"])
    return Command([program("script"), "-qec", run, "/dev/null"])


CASES: list[tuple[str, Callable[[Bench, Path, int], Command], int]] = [
    ("masks", masks, 1000),
    ("PATH entries", long_path, 100),
    ("variables", variables, 2000),
    ("MiB of counted output", output, 50),
    ("MiB through a terminal", terminal, 2),
]


def at_once(bench: Bench, workspace: Path) -> None:
    starts = 256
    lines = bench.scratch / "lines"
    lines.write_text("x\n" * starts)
    launchers = {"cordon": [bench.cordon, "run", "--"], "plain bubblewrap": plain_bwrap(workspace)}
    commands = {
        f"{name}, {jobs} at once": Command(
            [program("xargs"), "-n1", f"-P{jobs}", *argv, TRUE], {0: str(lines)}
        )
        for jobs in (1, 8, 64)
        for name, argv in launchers.items()
    }
    for label, milliseconds in bench.medians(commands, 3, workspace, pause_ms=200).items():
        row(label, starts / milliseconds * 1000, "runs/s")


def main(bench: Bench) -> None:
    workspace = bench.repository("project")
    commands = {
        f"{size:,} {label}": make(bench, workspace, size)
        for label, make, small in CASES
        for size in (small, small * 10)
    }
    for label, milliseconds in bench.medians(commands, 5, workspace, pause_ms=50).items():
        row(label, milliseconds)
    at_once(bench, workspace)
