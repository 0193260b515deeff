"""A real build, inside and outside: part of Cordon's own source, with make and g++."""

import shutil
import subprocess
from pathlib import Path

from harness import Bench, Command, program, row, target

MAKEFILE = """CPPFLAGS = -std=c++20 -I.
all: $(patsubst %.cpp,%.o,$(filter-out %/json.cpp,$(wildcard base/*.cpp)))
"""


def supervisor_memory(bench: Bench, workspace: Path) -> float:
    argv = [bench.cordon, "run", "--", "sh", "-c", "echo; read line"]
    with subprocess.Popen(argv, cwd=workspace, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        assert run.stdout
        run.stdout.readline()
        status = Path(f"/proc/{run.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def main(bench: Bench) -> None:
    workspace = bench.repository("project")
    shutil.copytree(Path(__file__).resolve().parents[2] / "src/base", workspace / "base")
    (workspace / "Makefile").write_text(MAKEFILE)
    make = [program("make"), "-B", "-j2"]
    commands = {"outside": Command(make), "inside": Command([bench.cordon, "run", "--", *make])}
    times = bench.medians(commands, 11, workspace)
    for label, milliseconds in times.items():
        row(f"make -j2, {label}", milliseconds)
    target("inside against outside", times["inside"] / times["outside"], most=1.02)
    target("the supervisor's peak memory", supervisor_memory(bench, workspace), most=4, unit="MiB")
