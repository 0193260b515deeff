"""The memory and descriptors of one `cordon batch` over many runs.

Run as a program, it does the 100,000 runs that take too long for a benchmark:
PYTHONPATH=tools/bench python3 tools/bench/bench_soak.py build/cordon
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import Bench, row, target

REQUEST = b'{"command": ["/usr/bin/true"]}\n'
STRIDE = 100
PER_TICKET = 5  # descriptors


def footprint(pid: int) -> tuple[int, int]:
    """Anonymous KiB and descriptors of the batch process, plus those of its largest worker."""
    time.sleep(0.3)  # every worker has a sandbox ready again

    def of(process: int | str) -> tuple[int, int]:
        status = Path(f"/proc/{process}/status").read_text()
        return int(status.split("RssAnon:")[1].split()[0]), len(list(Path(f"/proc/{process}/fd").iterdir()))

    workers = [of(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    memory, descriptors = of(pid)
    descriptors -= PER_TICKET * len(workers)  # the number of workers varies, within the pool's bounds
    return memory + max(w[0] for w in workers), descriptors + max(w[1] for w in workers)


def soak(cordon: str, workspace: Path, runs: int) -> None:
    pipe = subprocess.PIPE
    marks = {}
    with subprocess.Popen([cordon, "batch", "--jobs", "2"], stdin=pipe, stdout=pipe, cwd=workspace) as batch:
        assert batch.stdin and batch.stdout
        for done in range(STRIDE, runs + 1, STRIDE):
            batch.stdin.write(REQUEST * STRIDE)
            batch.stdin.flush()
            for _ in range(STRIDE):
                reply = batch.stdout.readline()
                assert b'"code":0' in reply, reply
            if done in (runs // 10 // STRIDE * STRIDE + STRIDE, runs // STRIDE * STRIDE):
                marks[done] = footprint(batch.pid)
    for done, (memory, descriptors) in marks.items():
        row(f"after {done:,} runs", memory, "KiB", f"{descriptors} descriptors")
    first, last = marks.values()
    target("memory, last against first", last[0] / first[0], most=1.1)
    target("descriptors, last against first", last[1] / first[1], most=1)


def main(bench: Bench) -> None:
    soak(bench.cordon, bench.repository("soak"), max(300, int(5000 * bench.scale)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        soak(str(Path(sys.argv[1]).resolve()), Path(folder), 100_000)
