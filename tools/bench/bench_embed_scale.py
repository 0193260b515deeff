"""How the drop-in, batch and the library grow with mounts, output and jobs, beside bubblewrap."""

import ctypes
import json
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

from harness import Bench, Command, plain_bwrap, program, row

TRUE = "/usr/bin/true"
MOST_BUBBLEWRAP_ARGUMENTS = 9000

Json = dict[str, Any]
Ask = Callable[[Json], None]


@contextmanager
def batch(bench: Bench, policy: Json) -> Iterator[Ask]:
    file = bench.scratch / "policy.json"
    file.write_text(json.dumps(policy))
    argv = [bench.cordon, "batch", "--jobs", "1", "--policy", str(file)]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=1 << 16) as process:

        def ask(request: Json) -> None:
            assert process.stdin and process.stdout
            process.stdin.write(json.dumps(request).encode() + b"\n")
            process.stdin.flush()
            while b',"stream":' in (line := process.stdout.readline())[:30]:
                continue
            assert b'"outcome":{"code":0' in line[-1000:], line[-1000:]

        yield ask


@contextmanager
def library(bench: Bench, policy: Json, pooled: bool) -> Iterator[Ask]:
    lib = ctypes.CDLL(str(bench.build / "libcordon.so.1"))
    lib.cordon_pool_new.restype = lib.cordon_spawn.restype = ctypes.c_void_p
    pool = ctypes.c_void_p(lib.cordon_pool_new(json.dumps({"policy": policy}).encode()) if pooled else None)

    def ask(request: Json) -> None:
        text = json.dumps(request if pooled else {**request, "policy": policy})
        run = ctypes.c_void_p(lib.cordon_spawn(pool, text.encode(), None))
        lib.cordon_wait(run, -1)
        assert lib.cordon_status(run) == 0
        lib.cordon_run_free(run)

    yield ask
    lib.cordon_pool_free(pool)


def time_requests(label: str, ask: Ask, request: Json, pause: float) -> None:
    times = []
    for _ in range(3):
        time.sleep(pause)  # for the next sandbox to be built
        began = time.perf_counter()
        ask(request)
        times.append((time.perf_counter() - began) * 1000)
    row(label, statistics.median(times))


def through_each(bench: Bench, label: str, policy: Json, request: Json, pause: float) -> None:
    with batch(bench, policy) as ask:
        time_requests(f"{label}, batch", ask, request, pause)
    for name, pooled in (("library", False), ("library with a pool", True)):
        with library(bench, policy, pooled) as ask:
            time_requests(f"{label}, {name}", ask, request, pause if pooled else 0.01)


def through_drop_in(bench: Bench, label: str, options: list[str], command: list[str], reader: str = "") -> None:
    theirs, *plain = plain_bwrap(Path.cwd())
    launchers = {"cordon-bwrap": str(bench.programs / "cordon-bwrap")}
    if len(options) < MOST_BUBBLEWRAP_ARGUMENTS:
        launchers["bubblewrap"] = theirs
    shell = [program("sh"), "-c", f'"$@" | {reader}', "-"] if reader else []
    commands = {k: Command([*shell, v, *plain, *options, *command]) for k, v in launchers.items()}
    for name, milliseconds in bench.medians(commands, 3, Path.cwd(), pause_ms=50).items():
        row(f"{label}, {name}", milliseconds)


def mounts(bench: Bench, count: int) -> None:
    def folders(top: Path) -> list[str]:
        made = [top / f"{count}/{number % 97}/{number}" for number in range(count)]
        for folder in made:
            folder.mkdir(parents=True)
        return list(map(str, made))

    grants, masks = folders(bench.scratch / "granted"), folders(Path.cwd() / "masked")
    binds = [word for path in grants for word in ("--ro-bind", path, path)]
    covers = [word for path in masks for word in ("--tmpfs", f"/work-tree/{Path(path).relative_to(Path.cwd())}")]
    for kind, options, files in (("grants", binds, {"read": grants}), ("masks", covers, {"hide": masks})):
        through_drop_in(bench, f"{count:,} {kind}", options, [TRUE])
        through_each(bench, f"{count:,} {kind}", {"filesystem": files}, {"command": [TRUE]}, count / 20_000)


def output(bench: Bench, mebibytes: int) -> None:
    line = b"a line of a build's log, with \"quotes\" and the odd caf\xc3\xa9 in it\n"
    Path("log").write_bytes(line * ((mebibytes << 20) // len(line)))
    label, request = f"{mebibytes} MiB of output", {"command": ["cat", "log"], "capture": "1G"}
    through_drop_in(bench, label, [], ["cat", "log"], reader="cat >/dev/null")
    through_each(bench, label, {}, request, 0.01)
    with batch(bench, {}) as ask:
        time_requests(f"{label}, batch, streamed", ask, {**request, "stream": True}, 0.01)
        time_requests(f"{label}, batch, base64", ask, {**request, "encoding": "base64"}, 0.01)


def at_once(bench: Bench, jobs: int) -> None:
    starts = 192
    lines = bench.scratch / "lines"
    lines.write_text((json.dumps({"command": [TRUE]}) + "\n") * starts)
    theirs, *plain = plain_bwrap(Path.cwd())
    xargs = [program("xargs"), "-d", "\n", "-n1", f"-P{jobs}"]
    argvs = {
        "batch": [bench.cordon, "batch", "--jobs", str(jobs)],
        "xargs cordon-bwrap": [*xargs, str(bench.programs / "cordon-bwrap"), *plain, TRUE],
        "xargs bubblewrap": [*xargs, theirs, *plain, TRUE],
    }
    commands = {name: Command(argv, {0: str(lines)}) for name, argv in argvs.items()}
    for name, milliseconds in bench.medians(commands, 3, Path.cwd(), pause_ms=200).items():
        row(f"{jobs} at once, {name}", starts / milliseconds * 1000, "runs/s")


def main(bench: Bench) -> None:
    with chdir(bench.repository("project")):
        for count in (1000, 10_000):
            mounts(bench, count)
        for mebibytes in (10, 100):
            output(bench, mebibytes)
        for jobs in (1, 8, 64):
            at_once(bench, jobs)
