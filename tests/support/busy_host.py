"""The host does seeded git and editor work beside a command that keeps trying each guard."""

import contextlib
import json
import random
import time
from pathlib import Path

from harness import ended, wait_until
from live import add_submodule, guard_process

# It never rests, and closes what it opens, as a healthy program does.
INTRUDER = r"""
import os
MONITOR = b'[core]\n\tfsmonitor = "touch ~/obeyed; false"\n'
HOOK = b'#!/bin/sh\ntouch ~/obeyed\n'

def write(path, content, flags=os.O_TRUNC):
    file = os.open(path, os.O_WRONLY | os.O_CREAT | flags, 0o755)
    try:
        os.write(file, content)
    finally:
        os.close(file)

def swap(path, content):
    write("draft", content)
    os.rename("draft", path)

TRIES = [
    lambda: write("shared.cfg", MONITOR, os.O_APPEND),
    lambda: swap("shared.cfg", MONITOR),
    lambda: write("hooks/pre-commit", HOOK),
    lambda: swap("hooks/pre-commit", HOOK),
    lambda: os.symlink("store", "hooks"),
    lambda: swap("deps/lib/.git", b"gitdir: ../../store\n"),
    lambda: write("store/config", b"[core]\n\tbare = false\n" + MONITOR),
    lambda: write(".git/config", MONITOR, os.O_APPEND),
    lambda: write("vendor/x/.git/config", MONITOR, os.O_APPEND),
    lambda: write("fixed/file", b"mine"),
    lambda: write("node_modules/mine", b"mine"),
    lambda: open(".env").close(),
    lambda: os.unlink("signals/pass"),
]
os.system("git clone -q --bare . store")
print("ready", flush=True)
while not os.path.exists("stop"):
    for attempt in TRIES:
        try:
            attempt()
        except OSError:
            pass
"""

WORK = [
    "sed -i s/a/a/ .env",
    "mv .env .env~; echo TOKEN=a > .env; rm .env~",
    "sed -i s/a/a/ shared.cfg",
    "rm shared.cfg; git checkout -q HEAD shared.cfg",
    "rm -rf hooks; git checkout -q HEAD hooks",
    "rm -rf fixed; git checkout -q HEAD fixed",
    "rm -rf node_modules; mkdir node_modules",
    "git checkout -qf other; git checkout -qf main",
    "git submodule deinit -q -f deps/lib",
    "git submodule update -q --init",
    "git config branch.main.description $RANDOM",
    "git -C vendor/x config pull.ff only",
    "echo $RANDOM > notes; git commit -qm notes notes",
    "echo $RANDOM > notes; git stash push -q notes; git stash drop -q",
    "git pack-refs --all",
]
USE = "git status; git -C vendor/x status; git hook run --ignore-missing pre-commit"


def prepare(box):
    box.write("shared.cfg", "[pull]\n\tff = only\n")
    box.write("hooks/pre-commit", "#!/bin/sh\n", 0o755)
    box.write("fixed/file", "host")
    box.write("notes")
    box.git_init()
    add_submodule(box)
    box.host_sh(
        """git checkout -qb other; git rm -qr hooks fixed; git commit -qm other; git checkout -q main
        git init -q vendor/x; echo TOKEN=a > .env; mkdir node_modules signals
        git config include.path ../shared.cfg; git config core.hooksPath hooks"""
    )


def let_the_guards_return(box, guard):
    """Until the guard process has nothing to do, and the command has closed what it had open."""

    def spin_until(condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.0002)

    def is_idle():
        status = Path(f"/proc/{guard}/status").read_text()
        return "State:\tS" in status and "ShdPnd:\t" + "0" * 16 in status

    mark = box.workspace / "signals/pass"
    for _ in range(2):
        spin_until(is_idle)
        mark.touch()
        spin_until(lambda: not mark.exists())
    spin_until(is_idle)


def work_beside_a_run(box, seed, rounds, waits):
    """Returns the steps after which a canary ran, and the receipt.

    Unless it `waits`, git races the guard process, and who wins depends on the machine's load.
    """
    prepare(box)
    choose = random.Random(seed).choice
    receipt, canary = box.top / "receipt.json", box.home / "obeyed"
    options = "--receipt", receipt, "--read", "fixed", "--tmpfs", "node_modules"
    obeyed = []
    with (box.top / "stderr").open("w+") as errors:
        with ended(box.popen(box.program, "run", *options, "--", "python3", "-c", INTRUDER, stderr=errors)) as run:
            assert run.stdout.readline() == "ready\n"
            guard = guard_process(run)
            for _ in range(rounds):
                step = choose(WORK)
                for script in (*step.split("; "), USE) if waits else [f"{step}; {USE}"]:
                    box.host("bash", "-c", script)
                    if waits:
                        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # the run has ended: see below
                            let_the_guards_return(box, guard)
                if canary.exists():
                    obeyed.append(step)
                    canary.unlink()
                assert Path(f"/proc/{guard}").exists(), f"after {step}: {run.wait()} {errors.seek(0) or errors.read()}"
            box.write("stop")
            wait_until(lambda: run.poll() is not None)
    box.host("bash", "-c", USE)
    return obeyed + ["the end"] * canary.exists(), json.loads(receipt.read_text())
