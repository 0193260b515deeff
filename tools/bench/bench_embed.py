"""cordon-bwrap, the warm pool and the library, beside bubblewrap."""

import json
import os
import statistics
import subprocess
import time
from pathlib import Path

from bench_start import same_in_bwrap
from harness import Bench, Command, plain_bwrap, row, target

TRUE = "/usr/bin/true"
REQUEST = json.dumps({"id": 1, "command": [TRUE]}).encode() + b"\n"


def drop_in(bench: Bench, workspace: Path) -> float:
    """Returns the time of a bubblewrap start."""
    theirs, *options = plain_bwrap(workspace)
    ours = str(bench.programs / "cordon-bwrap")
    pair = {"bubblewrap": theirs, "cordon-bwrap": ours}
    times = bench.medians({k: Command([v, *options, TRUE]) for k, v in pair.items()}, 400, workspace)
    for label, milliseconds in times.items():
        row(label, milliseconds)
    target("the same command line, faster", times["bubblewrap"] / times["cordon-bwrap"], 1.8)

    for number in range(1000):
        folder = bench.scratch / "binds" / f"{number % 97}" / f"{number}"
        folder.mkdir(parents=True)
        options += ["--ro-bind", str(folder), str(folder)]
    commands = {k: Command([v, *options, TRUE]) for k, v in pair.items()}
    many = bench.medians(commands, 5, workspace, pause_ms=100)
    for label, milliseconds in many.items():
        row(f"{label}, 1,000 binds", milliseconds)
    target("1,000 binds, faster", many["bubblewrap"] / many["cordon-bwrap"], 50)
    return times["bubblewrap"]


def warm(bench: Bench, workspace: Path, bwrap_ms: float) -> None:
    argv = [bench.cordon, "batch", "--jobs", "1"]
    times = []
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=workspace) as batch:
        assert batch.stdin and batch.stdout
        for _ in range(max(3, int(300 * bench.scale))):
            time.sleep(0.01)
            began = time.perf_counter()
            os.write(batch.stdin.fileno(), REQUEST)
            reply = batch.stdout.readline()
            times.append((time.perf_counter() - began) * 1000)
            assert json.loads(reply)["outcome"] == {"kind": "exited", "code": 0}
    row("a warm sandbox, request to reply", statistics.median(times))
    target("faster than a bubblewrap start", bwrap_ms / statistics.median(times), 4)


def same_mounts(bench: Bench, workspace: Path) -> list[str]:
    """Without the filter and the generated files, whose descriptors xargs cannot open again."""
    argv = same_in_bwrap(bench, workspace).argv
    for option, words in (("--seccomp", 2), ("--ro-bind-data", 3)):
        while option in argv:
            del argv[argv.index(option) : argv.index(option) + words]
    return argv


def throughput(bench: Bench, workspace: Path) -> None:
    count = max(10, int(500 * bench.scale))
    commands = {
        "xargs -P2 bwrap": (["xargs", "-P2", "-n1", *plain_bwrap(workspace), TRUE], b"x\n"),
        "the same, with Cordon's mounts": (["xargs", "-P2", "-n1", *same_mounts(bench, workspace)], b"x\n"),
        "cordon batch --jobs 2": ([bench.cordon, "batch", "--jobs", "2"], REQUEST),
    }
    rates: dict[str, list[float]] = {label: [] for label in commands}
    for _ in range(3):
        for label, (argv, line) in commands.items():
            time.sleep(0.5)  # the kernel is still freeing the namespaces of the last round
            began = time.perf_counter()
            done = subprocess.run(argv, input=line * count, stdout=subprocess.PIPE, cwd=workspace, check=True)
            rates[label].append(count / (time.perf_counter() - began))
            assert line != REQUEST or done.stdout.count(b'"code":0') == count
    plain, same, ours = (statistics.median(rates[label]) for label in commands)
    for label, rate in zip(commands, (plain, same, ours), strict=True):
        row(label, rate, "/s")
    target("batch against plain bubblewrap", ours / plain, 2)
    target("batch against the same mounts", ours / same, 2)


def large_caller(bench: Bench, workspace: Path) -> None:
    argv = [str(bench.build / "tools/bench/spawn-cost"), str(max(3, int(200 * bench.scale)))]
    small, large, pooled = map(float, subprocess.check_output(argv, cwd=workspace).split())
    row("libcordon, from a small process", small)
    row("libcordon, from 4 GiB and 64 threads", large)
    row("libcordon, the same with a pool", pooled)
    target("the large process against the small", large / small, most=1.1)


def main(bench: Bench) -> None:
    workspace = bench.repository("embedding")
    warm(bench, workspace, drop_in(bench, workspace))
    throughput(bench, workspace)
    large_caller(bench, workspace)
