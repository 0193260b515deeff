"""How `cordon run` grows with its input: each case at one size and at ten times that."""

import ctypes
import json
import multiprocessing
import os
import shlex
import sys
from pathlib import Path
from typing import Callable

from harness import Bench, Command, plain_bwrap, program, row

TRUE = "/usr/bin/true"
CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
MS_BIND, MS_REC, MS_PRIVATE = 0x1000, 0x4000, 0x40000
MOST_MASKS_FOR_BWRAP = 1000  # it takes quadratic time, and at most 9,000 arguments
MOST_VARIABLES_FOR_BWRAP = 2000

Rivals = dict[str, list[str]]


def launchers(bench: Bench, workspace: Path) -> Rivals:
    return {"cordon": [bench.cordon, "run", "--"], "bubblewrap": plain_bwrap(workspace)}


def with_policy(bench: Bench, policy: object, comment: str = "") -> list[str]:
    file = bench.scratch / f"policy-{len(list(bench.scratch.iterdir()))}.json"
    file.write_text(comment + json.dumps(policy))
    return [bench.cordon, "run", "--policy", str(file), "--", TRUE]


def masks(bench: Bench, workspace: Path, count: int) -> Rivals:
    names = [f"masks-{count}/{n % 50}/{n}" for n in range(count)]
    for name in names:
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).touch()
    rivals = {"cordon": with_policy(bench, {"filesystem": {"hide": names}})}
    if count <= MOST_MASKS_FOR_BWRAP:
        binds = [word for name in names for word in ("--ro-bind", "/dev/null", f"/work-tree/{name}")]
        rivals["bubblewrap"] = [*plain_bwrap(workspace), *binds, TRUE]
    return rivals


def long_path(bench: Bench, workspace: Path, count: int) -> Rivals:
    folders = [str(bench.scratch / f"path-{count}/{n}/bin") for n in range(count)]
    for folder in folders:
        os.makedirs(folder)
    binds = [word for folder in folders for word in ("--ro-bind", folder, folder)]
    return {
        "cordon": with_policy(bench, {"environment": {"set": {"PATH": ":".join(folders)}}}),
        "bubblewrap": [*plain_bwrap(workspace), *binds, TRUE],
    }


def variables(bench: Bench, workspace: Path, count: int) -> Rivals:
    names = [f"NAME_{n}" for n in range(count)]
    rivals = {"cordon": with_policy(bench, {"environment": {"set": dict.fromkeys(names, "x")}})}
    if count <= MOST_VARIABLES_FOR_BWRAP:
        settings = [word for name in names for word in ("--setenv", name, "x")]
        rivals["bubblewrap"] = [*plain_bwrap(workspace), *settings, TRUE]
    return rivals


def big_policy(bench: Bench, _: Path, mebibytes: int) -> Rivals:
    """Masks of long paths that do not exist, so that reading the policy is most of the work."""
    names = [f"absent/{n}/{'x' * 200}/{'y' * 200}/{'z' * 200}" for n in range(mebibytes * 1700)]
    return {"cordon": with_policy(bench, {"filesystem": {"hide": names}}, "// with a comment\n")}


def zeroes(mebibytes: int) -> list[str]:
    return ["dd", "if=/dev/zero", "bs=64K", f"count={mebibytes * 16}", "status=none"]


def in_shell(script: str) -> list[str]:
    return [program("sh"), "-c", script]


def piped_out(bench: Bench, workspace: Path, mebibytes: int) -> Rivals:
    return {
        name: in_shell(f"{shlex.join([*argv, *zeroes(mebibytes)])} | cat")
        for name, argv in launchers(bench, workspace).items()
    }


def piped_in(bench: Bench, workspace: Path, mebibytes: int) -> Rivals:
    return {
        name: in_shell(f"{shlex.join(zeroes(mebibytes))} | {shlex.join(argv)} cat")
        for name, argv in launchers(bench, workspace).items()
    }


def counted(bench: Bench, _: Path, mebibytes: int) -> Rivals:
    return {"cordon": [bench.cordon, "run", "--max-output", "1T", "--", *zeroes(mebibytes)]}


def terminal(bench: Bench, workspace: Path, mebibytes: int) -> Rivals:
    return {
        name: [program("script"), "-qec", shlex.join([*argv, *zeroes(mebibytes)]), "/dev/null"]
        for name, argv in launchers(bench, workspace).items()
    }


CASES: list[tuple[str, Callable[[Bench, Path, int], Rivals], int]] = [
    ("masks", masks, 1000),
    ("PATH entries", long_path, 100),
    ("variables", variables, 2000),
    ("MiB of policy", big_policy, 1),
    ("MiB out through a pipe", piped_out, 50),
    ("MiB in through a pipe", piped_in, 50),
    ("MiB of counted output", counted, 50),
    ("MiB through a terminal", terminal, 2),
]


def compare(bench: Bench, workspace: Path, label: str, rivals: Rivals) -> None:
    commands = {f"{label}: {name}": Command(argv) for name, argv in rivals.items()}
    for name, milliseconds in bench.medians(commands, 5, workspace, pause_ms=50).items():
        row(name, milliseconds)


def among_mounts(bench: Bench, workspace: Path) -> None:
    """Moves this process into a mount namespace of its own, and crowds that."""
    libc = ctypes.CDLL(None, use_errno=True)

    def must(result: int) -> None:
        if result < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

    uid, gid = os.geteuid(), os.getegid()
    must(libc.unshare(CLONE_NEWNS | (CLONE_NEWUSER if uid else 0)))
    if uid:
        for name, text in {"setgroups": "deny", "uid_map": f"{uid} {uid} 1", "gid_map": f"{gid} {gid} 1"}.items():
            Path("/proc/self", name).write_text(text)
    must(libc.mount(None, b"/", None, MS_REC | MS_PRIVATE, None))
    rivals = {name: [*argv, TRUE] for name, argv in launchers(bench, workspace).items()}
    for start, count in ((0, 2000), (2000, 20_000)):
        # A file system for each hundred, since a bind looks through the mounts on its source's.
        for group in range(start, count, 100):
            top = bench.scratch / f"mounts/{group}"
            top.mkdir(parents=True)
            must(libc.mount(b"tmpfs", bytes(top), b"tmpfs", 0, None))
            for folder in (top / str(n) for n in range(99)):
                folder.mkdir()
                must(libc.mount(bytes(folder), bytes(folder), None, MS_BIND, None))
        compare(bench, workspace, f"{count:,} mounts on the host", rivals)


def at_once(bench: Bench, workspace: Path) -> None:
    starts = 256
    lines = bench.scratch / "lines"
    lines.write_text("x\n" * starts)
    commands = {
        f"{jobs} at once: {name}": Command([program("xargs"), "-n1", f"-P{jobs}", *argv, TRUE], {0: str(lines)})
        for jobs in (1, 8, 64)
        for name, argv in launchers(bench, workspace).items()
    }
    for label, milliseconds in bench.medians(commands, 3, workspace, pause_ms=200).items():
        row(label, starts / milliseconds * 1000, "runs/s")


def main(bench: Bench) -> None:
    workspace = bench.repository("scale")
    for label, make, small in CASES:
        for size in (small, small * 10):
            compare(bench, workspace, f"{size:,} {label}", make(bench, workspace, size))
    child = multiprocessing.get_context("fork").Process(target=among_mounts, args=(bench, workspace))
    child.start()
    child.join()
    if child.exitcode != 0:
        sys.exit("the runs among many mounts failed")
    at_once(bench, workspace)
