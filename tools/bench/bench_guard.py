"""How long a guard is down after the host replaces its path, and what finding repositories costs."""

import os
import statistics
import subprocess
import time
from pathlib import Path

from harness import Bench, Command, program, row

# It spins, and prints for how many nanoseconds on end it could see the new file.
WATCHER = """
import os, time
print("ready", flush=True)
while not os.path.exists("stop"):
    if os.stat(".env").st_size:
        since = time.monotonic_ns()
        while os.stat(".env").st_size:
            pass
        print(time.monotonic_ns() - since, flush=True)
"""


def time_down(bench: Bench) -> None:
    workspace = bench.repository("saved")
    (workspace / ".env").write_text("TOKEN=a")
    saves = max(10, int(2000 * bench.scale))
    argv = [bench.cordon, "run", "--", program("python3"), "-c", WATCHER]
    with subprocess.Popen(argv, cwd=workspace, stdout=subprocess.PIPE, text=True) as run:
        assert run.stdout and run.stdout.readline() == "ready\n"
        for _ in range(saves):
            time.sleep(0.005)
            (workspace / "draft").write_text("TOKEN=a")
            os.rename(workspace / "draft", workspace / ".env")
        (workspace / "stop").touch()
        seen = sorted(int(line) / 1e6 for line in run.stdout)
    times = [0.0] * (saves - len(seen)) + seen
    row("a mask is down, median", statistics.median(times), note=f"{len(seen)} of {saves} saves seen")
    row("a mask is down, 99th percentile", times[len(times) * 99 // 100])
    row("a mask is down, longest", times[-1])


def folders(bench: Bench) -> None:
    commands = {}
    for count in (0, 100, 1_000, 10_000):
        workspace: Path = bench.repository(f"folders-{count}")
        for number in range(count):
            (workspace / f"{number // 100}/{number // 10}/{number}").mkdir(parents=True)
        argv = [bench.cordon, "run", "--workspace", str(workspace), "--", "/usr/bin/true"]
        commands[f"cordon run, {count:,} folders in the workspace"] = Command(argv)
    for label, milliseconds in bench.medians(commands, 60, bench.scratch).items():
        row(label, milliseconds)


def main(bench: Bench) -> None:
    time_down(bench)
    folders(bench)
