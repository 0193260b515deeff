"""Lasting sandboxes: `start` and `exec` beside Docker, many commands, and many idle sandboxes."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bench_image import private_engine, quietly, write_root
from harness import Bench, Command, row, target

NAME = f"bench-{os.getpid()}"


@contextmanager
def started(bench: Bench, workspace: Path, names: list[str], *options: str) -> Iterator[None]:
    try:
        for name in names:
            subprocess.run([bench.cordon, "start", name, *options], cwd=workspace, check=True)
        yield
    finally:
        subprocess.run([bench.cordon, "stop", *names], check=False)


def processes(bench: Bench) -> list[Path]:
    """The folders in /proc of all that runs the benchmark's own copy of Cordon."""
    supervisors = {box["pid"] for box in json.loads(quietly(bench.cordon, "ps", "--json")) if NAME in box["name"]}
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            parent = int((folder / "stat").read_text().rpartition(")")[2].split()[1])
            if {parent, int(folder.name)} & supervisors:
                found.append(folder)
    return found


def field(path: Path, name: str) -> int:
    return int(path.read_text().split(f"\n{name}:")[1].split()[0])


def beside_docker(bench: Bench, workspace: Path) -> None:
    with private_engine("docker", bench.scratch) as docker:
        root = write_root(bench.scratch / "root.tar")
        quietly("tar", "-rf", root, "-C", "/bin", "--transform=s|busybox|usr/bin/sleep|", "busybox")
        image = quietly(bench.cordon, "image", "import", docker.save(root, "localhost/tools"))
        container = ["--network=none", "-v", f"{workspace}:/project", "localhost/tools", "sleep", "9999"]
        stop = [bench.cordon, "stop", f"{NAME}-new"]
        commands: dict[str, tuple[list[str], list[str]]] = {
            "cordon exec": ([bench.cordon, "exec", NAME, "--", "true"], []),
            "cordon exec, in a sandbox with --memory": ([bench.cordon, "exec", f"{NAME}-limited", "--", "true"], []),
            "docker exec": ([docker.client, "exec", NAME, "true"], []),
            "cordon start --image": ([bench.cordon, "start", f"{NAME}-new", "--image", image], stop),
            "cordon start": ([bench.cordon, "start", f"{NAME}-new"], stop),
            "docker run -d": ([docker.client, "run", "-d", "--name=new", *container], [docker.client, "rm", "-f", "new"]),
        }
        listed = [{"argv": argv, "fds": {}, "undo": undo} for argv, undo in commands.values()]
        request = json.dumps({"rounds": max(3, int(30 * bench.scale)), "pause_ms": 50, "commands": listed})
        # All of it is in the engine's namespaces, and ends with those.
        script = f"""cd {workspace}; {docker.client} run -d --name={NAME} {" ".join(container)} >/dev/null
            {bench.cordon} start {NAME} --image {image}; {bench.cordon} start {NAME}-limited --image {image} --memory 2G
            {bench.build}/tools/bench/stopwatch; {bench.cordon} stop {NAME} {NAME}-limited"""
        out = subprocess.check_output([*docker.enter, "sh", "-ec", script], input=request, text=True)
    times = dict(zip(commands, map(float, out.split()), strict=True))
    for label, milliseconds in times.items():
        row(label, milliseconds)
    target("exec, faster than docker exec", times["docker exec"] / times["cordon exec"], 30)
    target("start, faster than docker run -d", times["docker run -d"] / times["cordon start --image"], 30)


def many_commands(bench: Bench, workspace: Path) -> None:
    total = max(100, int(10_000 * bench.scale))
    marks = []
    with started(bench, workspace, [NAME]):
        for label, milliseconds in bench.medians({"cordon exec, on the host's tools": Command([bench.cordon, "exec", NAME, "true"])}, 200, workspace).items():
            row(label, milliseconds)
        for count in (total // 10, total - total // 10):
            began = time.monotonic()
            subprocess.run(["xargs", "-P2", "-I.", bench.cordon, "exec", NAME, "true"], input=b"a\n" * count, check=True)
            rate = count / (time.monotonic() - began)
            time.sleep(0.3)
            folders = processes(bench)
            # An ordinary user cannot list init's descriptors, but can read the size of their table.
            marks.append([sum(field(folder / "status", name) for folder in folders) for name in ("RssAnon", "FDSize")])
    row("commands a second, two at a time", rate, "")
    target(f"memory after {total:,} commands, against a tenth", marks[1][0] / marks[0][0], most=1.05)
    target("room for descriptors, the same", marks[1][1] / marks[0][1], most=1)


def used_memory() -> int:
    """KiB that processes, tmpfs and the kernel hold on the whole machine."""
    names = ("AnonPages", "Shmem", "SUnreclaim", "KernelStack", "PageTables", "Percpu")
    return sum(field(Path("/proc/meminfo"), name) for name in names)


def many_sandboxes(bench: Bench, workspace: Path) -> None:
    names = [f"{NAME}-{number}" for number in range(max(10, int(500 * bench.scale)))]
    before = used_memory()
    with started(bench, workspace, names):
        for name in names:
            subprocess.run([bench.cordon, "exec", name, "true"], check=True)
        time.sleep(2)
        folders = processes(bench)
        wakes = -sum(field(folder / "status", "voluntary_ctxt_switches") for folder in folders)
        time.sleep(5)
        wakes += sum(field(folder / "status", "voluntary_ctxt_switches") for folder in folders)
        each = (used_memory() - before) / len(names) / 1024
    target(f"each of {len(names)} idle sandboxes, with the kernel's share", each, most=3, unit="MiB")
    row("times that any of them woke in 5 s", wakes, "")


def main(bench: Bench) -> None:
    workspace = bench.repository("project")
    os.environ["XDG_DATA_HOME"] = str(bench.scratch / "data")
    if os.geteuid() == 0:
        beside_docker(bench, workspace)
    many_commands(bench, workspace)
    many_sandboxes(bench, workspace)
