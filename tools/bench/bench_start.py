"""The time to run `true`, beside bubblewrap."""

import json
import subprocess
from pathlib import Path

from harness import Bench, Command, plain_bwrap, program, row, target

TRUE = "/usr/bin/true"
LIMITS = ["--memory", "2G", "--cpus", "2", "--pids", "256"]


def git_view_in_bwrap(path: str) -> list[str]:
    """The mounts of a new repository's view. bubblewrap is spared writing its small files."""
    binds = [word for name in ("objects", "refs", "info") for word in ("--ro-bind", *[f"{path}/{name}"] * 2)]
    return ["--tmpfs", path, *binds]


def same_in_bwrap(bench: Bench, workspace: Path) -> Command:
    """bubblewrap with the mounts of Cordon's plan, and Cordon's filter."""
    plan = subprocess.check_output([bench.cordon, "policy", "--plan"], cwd=workspace, text=True)
    fds = {20: str(bench.scratch / "filter")}
    Path(fds[20]).write_bytes(subprocess.check_output([bench.build / "tools/bench/print-filter"]))
    argv = [program("bwrap"), "--unshare-all", "--unshare-user", "--new-session"]
    argv += ["--die-with-parent", "--cap-drop", "ALL", "--seccomp", "20", "--dev", "/dev"]
    for verb, path, *rest in (line.split() for line in plan.splitlines()):
        if path.startswith("/dev/") and verb != "private":
            continue  # --dev makes these
        if verb == "generate":
            fds[max(fds) + 1] = "/etc/hosts"
        argv += {
            "read": ["--ro-bind", path, path],
            "read-only": ["--ro-bind", path, path],
            "git-view": git_view_in_bwrap(path) if verb == "git-view" else [],
            "write": ["--bind", path, path],
            "overlay": ["--overlay-src", path, "--tmp-overlay", path],
            "private": ["--tmpfs", path],
            "mask": ["--tmpfs", path],
            "proc": ["--proc", path],
            "generate": ["--ro-bind-data", str(max(fds)), path],
            "symlink": ["--symlink", *rest[1:], path],
            "seal": ["--remount-ro", path],
            "chdir": ["--chdir", path],
        }.get(verb, [])
    if "--overlay-src" in argv and b"--overlay-src" not in subprocess.check_output([argv[0], "--help"]):
        raise SystemExit("this needs bubblewrap 0.11 or later, which Debian 12 has in its security updates")
    return Command([*argv, TRUE], fds)


def start(bench: Bench, workspace: Path) -> None:
    commands = {
        "no sandbox": Command([TRUE]),
        "cordon run": Command([bench.cordon, "run", "--", TRUE]),
        "bubblewrap, plain": Command([*plain_bwrap(workspace), TRUE]),
        "bubblewrap, same mounts and filter": same_in_bwrap(bench, workspace),
    }
    limited = [bench.cordon, "run", *LIMITS, "--", TRUE]
    has_limits = subprocess.run(limited, cwd=workspace, check=False).returncode == 0
    if has_limits:
        commands["cordon run, three limits"] = Command(limited)
    times = bench.medians(commands, 400, workspace)
    for label, milliseconds in times.items():
        row(label, milliseconds)
    ours, plain = times["cordon run"], times["bubblewrap, plain"]
    target("faster than the same in bubblewrap", times["bubblewrap, same mounts and filter"] / ours, 2)
    target("faster than plain bubblewrap", plain / ours, 1.5)
    if has_limits:
        target("with limits, faster than plain", plain / times["cordon run, three limits"], 1)


def grants(bench: Bench, workspace: Path) -> None:
    folders = [bench.scratch / "grants" / f"{n % 97}" / f"{n}" for n in range(10_000)]
    for folder in folders:
        folder.mkdir(parents=True)
    commands = {}
    for count in (1_000, 10_000):
        policy = bench.scratch / f"{count}.json"
        policy.write_text(json.dumps({"filesystem": {"read": [str(f) for f in folders[:count]]}}))
        argv = [bench.cordon, "run", "--policy", str(policy), "--", TRUE]
        commands[f"cordon run, {count:,} grants"] = Command(argv)
    binds = [word for f in folders[:1000] for word in ("--ro-bind", str(f), str(f))]
    commands["bubblewrap, 1,000 binds"] = Command([*plain_bwrap(workspace), *binds, TRUE])
    times = bench.medians(commands, 11, workspace, pause_ms=100)
    for label, milliseconds in times.items():
        row(label, milliseconds)
    thousand = times["cordon run, 1,000 grants"]
    target("1,000 grants, faster than bubblewrap", times["bubblewrap, 1,000 binds"] / thousand, 50)
    target("10,000 grants against 1,000", times["cordon run, 10,000 grants"] / thousand, most=12)


def index(bench: Bench) -> None:
    empty_blob = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
    commands = {}
    for count in (0, 10_000, 100_000):
        workspace = bench.repository(f"index-{count}")
        entries = "".join(f"100644 {empty_blob}\tsrc/module{n // 100}/file_{n}.cpp\n" for n in range(count))
        subprocess.run(["git", "update-index", "--index-info"], input=entries, text=True, cwd=workspace, check=True)
        argv = [bench.cordon, "run", "--workspace", str(workspace), "--", TRUE]
        commands[f"cordon run, {count:,} files in git's index"] = Command(argv)
    for label, milliseconds in bench.medians(commands, 100, bench.scratch).items():
        row(label, milliseconds)


def main(bench: Bench) -> None:
    workspace = bench.repository("project")
    start(bench, workspace)
    grants(bench, workspace)
    index(bench)
