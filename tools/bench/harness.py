"""What every benchmark shares: the programs, the stopwatch and the table of results."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

VM = Path(__file__).resolve().parents[2] / "tests/rigs/vm"


@dataclass
class Command:
    argv: list[str]
    fds: dict[int, str] = field(default_factory=dict)  # descriptor number to file


@dataclass
class Bench:
    build: Path
    scratch: Path  # empty, and removed afterwards
    scale: float  # of the number of rounds

    @cached_property
    def programs(self) -> Path:
        """Copies, as installed programs are: a file fresh from the linker takes more page faults."""
        folder = self.scratch / "installed"
        folder.mkdir(exist_ok=True)
        for path in self.build.glob("cordon*"):
            if path.is_file():
                shutil.copy(path, folder)
        return folder

    @property
    def cordon(self) -> str:
        return str(self.programs / "cordon")

    def medians(
        self, commands: dict[str, Command], rounds: int, cwd: Path, pause_ms: int = 3
    ) -> dict[str, float]:
        """Milliseconds for each whole process, interleaved in a shuffled order."""
        request = {
            "rounds": max(3, int(rounds * self.scale)),
            "pause_ms": pause_ms,
            "commands": [{"argv": c.argv, "fds": c.fds} for c in commands.values()],
        }
        done = subprocess.run(
            [self.build / "tools/bench/stopwatch"],
            input=json.dumps(request),
            stdout=subprocess.PIPE,
            text=True,
            cwd=cwd,
            check=True,
        )
        return dict(zip(commands, map(float, done.stdout.split()), strict=True))

    def medians_in_vm(self, argvs: list[list[str]], vm_options: list[str], prepare: str = "") -> list[float]:
        """As medians(), in the tests' emulated machine, where Cordon is /usr/local/bin/cordon."""
        request = json.dumps({"rounds": 15, "pause_ms": 100, "commands": [{"argv": a, "fds": {}} for a in argvs]})
        tools = self.build / "tools/bench"
        script = f"{prepare}\necho {shlex.quote(request)} | {shlex.quote(str(tools / 'stopwatch'))}"
        out = subprocess.check_output(
            [VM, *vm_options, "--share", tools, "--", "sh", "-ec", script],
            env={**os.environ, "CORDON_BUILD": str(self.build)},
            text=True,
        )
        return [float(word) for word in out.split()]

    def repository(self, name: str) -> Path:
        folder = self.scratch / name
        subprocess.run(["git", "init", "-q", folder], check=True)
        return folder


def program(name: str) -> str:
    found = shutil.which(name)
    if not found:
        sys.exit(f"the benchmark needs {name}: run tools/install-deps test")
    return found


def who() -> str:
    return "root" if os.geteuid() == 0 else "user"


def row(label: str, value: float, unit: str = "ms", note: str = "") -> None:
    print(f"  {label:<52}{value:>10.2f} {unit:<6}{note}", flush=True)


def target(label: str, value: float, least: float = 0, most: float = 0, unit: str = "x") -> None:
    met = value >= least and (not most or value <= most)
    wanted = f"at most {most:g}" if most else f"at least {least:g}"
    row(label, value, unit, f"{wanted}: {'met' if met else 'MISSED'}")


def plain_bwrap(workspace: Path) -> list[str]:
    """The least that makes a sandbox: seven namespaces and a few mounts, with no filter."""
    return [
        program("bwrap"),
        *("--unshare-all", "--unshare-user", "--ro-bind", "/usr", "/usr"),
        *("--ro-bind", "/etc", "/etc", "--symlink", "usr/bin", "/bin"),
        *("--symlink", "usr/lib", "/lib", "--symlink", "usr/lib64", "/lib64"),
        *("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--tmpfs", "/home"),
        *("--bind", str(workspace), "/work-tree", "--chdir", "/work-tree"),
    ]
