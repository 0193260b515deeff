"""What the landlock backend and --explain cost, beside the native backend and strace."""

from harness import Bench, Command, plain_bwrap, program, row

SIZES = (500, 5000)


def main(bench: Bench) -> None:
    workspace = bench.repository("landlock")
    prefixes = {
        "native": [bench.cordon, "run", "--"],
        "landlock": [bench.cordon, "run", "--backend", "landlock", "--"],
        "bubblewrap": plain_bwrap(workspace),
        "native, --explain": [bench.cordon, "run", "--explain", "--"],
        "strace of file calls": [program("strace"), "-f", "--seccomp-bpf", "-e", "%file", "-o", "/dev/null"],
    }
    jobs = {"true": (["/usr/bin/true"], 100)}
    for size in SIZES:
        (workspace / str(size)).mkdir()
        for number in range(size):
            (workspace / f"{size}/{number}").touch()
        jobs[f"read {size:,} files"] = (["sh", "-c", f"cat {size}/*"], 7)
        jobs[f"chmod {size:,} files"] = (["sh", "-c", f"chmod 644 {size}/*"], 7)
    for job, (argv, rounds) in jobs.items():
        commands = {name: Command([*prefix, *argv]) for name, prefix in prefixes.items()}
        for name, milliseconds in bench.medians(commands, rounds, workspace).items():
            row(f"{job}: {name}", milliseconds)
