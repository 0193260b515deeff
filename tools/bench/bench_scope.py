"""The time that a systemd user scope adds to a start. Without a user manager, in the emulated VM."""

import os
from pathlib import Path

from harness import Bench, Command, program, row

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
    return dict(zip(argvs, bench.medians_in_vm(list(argvs.values()), ["--systemd"]), strict=True))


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
