"""Copies, fingerprints and verify, on a small project and on a tree of 100,000 files."""

import random
import subprocess
from pathlib import Path

from harness import Bench, Command, plain_bwrap, program, row, target

TRUE = "/usr/bin/true"


def project(bench: Bench, name: str, files: int) -> Path:
    folder = bench.repository(name)
    chance = random.Random(1)
    for number in range(files):
        path = folder / f"{number // 2500}" / f"{number // 50}" / f"{number}.c"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(chance.randbytes(chance.randint(100, 4000)))
    (folder / "cordon.json").write_text('{"stages": [{"name": "test", "run": "true"}]}')
    # For a large tree the index alone: with its objects, .git would double the work of cp.
    script = "git ls-files -oz | git update-index --add --info-only -z --stdin"
    if files < 1000:
        script = "git add -A && git -c user.name=Bench -c user.email=b@example.com commit -qm first"
    subprocess.run(script, shell=True, cwd=folder, check=True)
    return folder


def quiet(*argv: str) -> Command:
    return Command(["/bin/sh", "-c", 'exec "$@" >/dev/null 2>&1', "sh", *argv])


def measure(bench: Bench, commands: dict[str, Command], rounds: int, tree: Path) -> list[float]:
    times = bench.medians(commands, rounds, tree)
    for label, milliseconds in times.items():
        row(label, milliseconds)
    return list(times.values())


def small(bench: Bench) -> None:
    tree = project(bench, "small", 50)
    commands = {
        "verify, one stage, 50 files": quiet(bench.cordon, "verify"),
        "bubblewrap, plain": quiet(*plain_bwrap(tree), TRUE),
    }
    verify, bubblewrap = measure(bench, commands, 100, tree)
    target("verify against a bubblewrap start", verify / bubblewrap, most=4)


def large(bench: Bench) -> None:
    tree = project(bench, "large", 100_000)
    pipeline = "find . -path ./.git -prune -o -type f -print0 | sort -z | xargs -0 sha256sum"
    copy = f'{program("cp")} -a . "$(mktemp -d -p {bench.scratch})"'
    commands = {
        "100,000 files: cp -a": quiet("sh", "-c", copy),
        "run in a copy": quiet(bench.cordon, "run", "--workspace-mode", "copy", "--", TRUE),
        "verify": quiet(bench.cordon, "verify"),
        "find | sort | xargs sha256sum": quiet("sh", "-c", pipeline),
        "fingerprint": quiet(bench.cordon, "fingerprint"),
    }
    cp, run, verify, sha256sum, fingerprint = measure(bench, commands, 3, tree)
    target("run in a copy, faster than cp -a", cp / run, 50)
    target("verify, faster than cp -a", cp / verify, 2)
    target("fingerprint, faster than sha256sum", sha256sum / fingerprint, 2)


def main(bench: Bench) -> None:
    small(bench)
    large(bench)
