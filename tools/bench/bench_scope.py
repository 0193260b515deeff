"""The time that a systemd user scope adds to a start. Without a user manager, in the emulated VM."""

import json
import os
import shlex
import subprocess
from pathlib import Path

from harness import Bench, Command, program, row

RIG = Path(__file__).resolve().parents[2] / "tests/rigs/vm"
LIMITS = ["--memory", "2G", "--cpus", "2", "--pids", "256"]


def commands(cordon: str) -> dict[str, list[str]]:
    scope = [program("systemd-run"), "--quiet", "--user", "--scope", "--property=Delegate=yes"]
    return {
        "cordon run": [cordon, "run", "true"],
        "cordon run, three limits, in a new scope": [cordon, "run", *LIMITS, "true"],
        "systemd-run --scope, then cordon run": [*scope, cordon, "run", "true"],
    }


def in_vm(bench: Bench) -> dict[str, float]:
    argvs = commands("/usr/local/bin/cordon")
    timed = [{"argv": argv, "fds": {}} for argv in argvs.values()]
    request = json.dumps({"rounds": 15, "pause_ms": 100, "commands": timed})
    tools = bench.build.resolve() / "tools/bench"
    script = f"echo {shlex.quote(request)} | {shlex.quote(str(tools / 'stopwatch'))}"
    out = subprocess.check_output(
        [RIG, "--systemd", "--share", tools, "--", "sh", "-c", script],
        env={**os.environ, "CORDON_BUILD": str(bench.build)},
        text=True,
    )
    return dict(zip(argvs, map(float, out.split()), strict=True))


def main(bench: Bench) -> None:
    if os.geteuid() == 0:
        times, note = in_vm(bench), "emulated"
    elif Path(f"/run/user/{os.geteuid()}/systemd").exists():
        timed = {label: Command(argv) for label, argv in commands(bench.cordon).items()}
        times, note = bench.medians(timed, 50, bench.repository("project"), pause_ms=20), ""
    else:
        print("  needs a login under systemd, or root for the VM")
        return
    for label, milliseconds in times.items():
        row(label, milliseconds, note=note)
    plain, scoped, _ = times.values()
    row("added by the scope and the limits", scoped - plain, note=note)
