"""What the landlock backend and --explain cost, beside the native backend and strace."""

from harness import Bench, Command, plain_bwrap, program, row

FILES = 5000


def main(bench: Bench) -> None:
    workspace = bench.repository("landlock")
    (workspace / "files").mkdir()
    for number in range(FILES):
        (workspace / "files" / str(number)).touch()
    prefixes = {
        "native": [bench.cordon, "run", "--"],
        "landlock": [bench.cordon, "run", "--backend", "landlock", "--"],
        "bubblewrap": plain_bwrap(workspace),
        "native, --explain": [bench.cordon, "run", "--explain", "--"],
        "strace of file calls": [program("strace"), "-f", "--seccomp-bpf", "-e", "%file", "-o", "/dev/null"],
    }
    jobs = {
        "true": (["/usr/bin/true"], 100),
        f"read {FILES} files": (["sh", "-c", "cat files/*"], 7),
        f"chmod {FILES} files": (["sh", "-c", "chmod 644 files/*"], 7),
    }
    for job, (argv, rounds) in jobs.items():
        commands = {name: Command([*prefix, *argv]) for name, prefix in prefixes.items()}
        for name, milliseconds in bench.medians(commands, rounds, workspace).items():
            row(f"{job}: {name}", milliseconds)
