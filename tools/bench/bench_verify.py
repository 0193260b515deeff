"""Stages, copies, diff, apply and fingerprints, each at two sizes and beside a peer."""

import json
import random
import subprocess
from pathlib import Path

from harness import Bench, Command, plain_bwrap, program, row, target

TRUE = "/usr/bin/true"
IDENTITY = "-c user.name=Bench -c user.email=b@example.com"


def shell(script: str, folder: Path) -> None:
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True)


def quiet(*argv: str) -> Command:
    return Command(["/bin/sh", "-c", 'exec "$@" >/dev/null 2>&1', "sh", *argv])


def script(text: str) -> Command:
    return Command(["/bin/sh", "-ec", f"exec >/dev/null 2>&1; {text}"])


def measure(bench: Bench, commands: dict[str, Command], rounds: int, tree: Path) -> list[float]:
    times = bench.medians(commands, rounds, tree)
    for label, milliseconds in times.items():
        row(label, milliseconds)
    return list(times.values())


def write_checks(folder: Path, stages: int) -> None:
    checks = {"stages": [{"name": f"s{number}", "run": "true"} for number in range(stages)]}
    (folder / "cordon.json").write_text(json.dumps(checks))


def project(bench: Bench, name: str, files: int) -> Path:
    folder = bench.repository(name)
    chance = random.Random(1)
    for number in range(files):
        path = folder / "src" / f"{number // 2500}" / f"{number // 50}" / f"{number}.c"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(chance.randbytes(chance.randint(50, 2000)).hex("\n", 20) + "\n")
    write_checks(folder, 1)
    return folder


def stages(bench: Bench) -> None:
    tree = project(bench, "stages", 50)
    shell(f"git add -A; git {IDENTITY} commit -qm first", tree)
    for count, rounds in ((1, 60), (10, 10), (100, 3)):
        write_checks(tree, count)
        each = f'for n in $(seq {count}); do "$@"; done' if count > 1 else 'exec "$@"'
        commands = {
            f"verify, 50 files, stages: {count}": quiet(bench.cordon, "verify"),
            "  bubblewrap, plain, as often": Command(["/bin/sh", "-c", each, "sh", *plain_bwrap(tree), TRUE]),
        }
        verify, bubblewrap = measure(bench, commands, rounds, tree)
        target("  verify against bubblewrap", verify / bubblewrap, most=4)


def trees(bench: Bench, files: int) -> None:
    tree = project(bench, f"tree-{files}", files)
    # The index alone: with its objects, .git would double the work of cp.
    shell("git ls-files -oz | git update-index --add --info-only -z --stdin", tree)
    commands = {
        f"{files:,} files: cp -a": script(f'cp -a . "$(mktemp -d -p {bench.scratch})"'),
        "  run in an overlay": quiet(bench.cordon, "run", "--workspace-mode", "copy", "--", TRUE),
        "  verify": quiet(bench.cordon, "verify"),
        "  find | sort | xargs sha256sum": script("find src -type f -print0 | sort -z | xargs -0 sha256sum"),
        "  fingerprint": quiet(bench.cordon, "fingerprint"),
    }
    cp, overlay, verify, sha256sum, fingerprint = measure(bench, commands, 3, tree)
    target("  an overlay, faster than cp -a", cp / overlay, files / 2000)
    target("  verify, faster than cp -a", cp / verify, 2)
    target("  fingerprint, faster than sha256sum", sha256sum / fingerprint, 2)


def real_copy(bench: Bench, tree: Path, files: int) -> None:
    options = ("--workspace-mode", "copy", "--backend", "landlock")
    commands = {
        f"{files:,} files: cp -a, then rm -r": script("cp -a . ../copy; rm -rf ../copy"),
        "  run in a real copy": quiet(bench.cordon, "run", *options, "--", TRUE),
    }
    cp, run = measure(bench, commands, 3, tree)
    row("  a real copy against cp -a", run / cp, "x")


def changes(bench: Bench, tree: Path, files: int) -> None:
    """Every file gains a line. A round applies that and then its reverse, to stay repeatable."""
    top = bench.scratch / f"kept-{files}"
    cordon, each = bench.cordon, "find src -type f -exec sed -i {} {{}} +"
    top.mkdir()
    shell(
        f"""cp -a src {top}/old
        {cordon} run --changes {top}/do -- {each.format("'$a more'")}; {cordon} apply {top}/do
        cp -a src {top}/new
        {cordon} run --changes {top}/undo -- {each.format("'$d'")}; {cordon} apply {top}/undo
        {cordon} diff {top}/do >{top}/patch""",
        tree,
    )
    rsync = f"{program('rsync')} -rI"
    commands = {
        f"{files:,} changed: git diff --no-index": script(f"cd {top}; ! git diff --no-index old new"),
        "  diff": quiet(cordon, "diff", f"{top}/do"),
        "  git apply, and back": script(f"git apply {top}/patch; git apply -R {top}/patch"),
        "  rsync, and back": script(f"{rsync} {top}/new/ src; {rsync} {top}/old/ src"),
        "  apply, and back": script(f"{cordon} apply {top}/do; {cordon} apply {top}/undo"),
    }
    git_diff, diff, git_apply, synced, apply = measure(bench, commands, 3, tree)
    row("  diff against git diff", diff / git_diff, "x")
    row("  apply against the faster peer", apply / min(git_apply, synced), "x")


def main(bench: Bench) -> None:
    stages(bench)
    for files in (300, 3_000):
        tree = project(bench, f"changed-{files}", files)
        real_copy(bench, tree, files)
        changes(bench, tree, files)
    for files in (10_000, 100_000):
        trees(bench, files)
