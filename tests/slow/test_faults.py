"""Whatever fails or is killed, the command never runs with less than its policy, and nothing is left."""

import json
import os
import re
import uuid
from collections import Counter

from harness import processes_with, wait_until

# Exits 0 only if every protection holds, and says that it started.
CHECKER = """touch started
test -z "$(cat .env ../home/.netrc)" && ! grep -q canary .git/config && ! touch .git/x && ! mv a b &&
! test -e ../outside && ! touch /usr/x && ! test -r /etc/shadow && test -z "$TOKEN" && test $$ = 2 &&
grep -q '^Seccomp:.2' /proc/self/status && grep -q '^CapEff:.0*$' /proc/self/status &&
grep -q '^NoNewPrivs:.1' /proc/self/status && test "$(ulimit -n)" = 99 && ! unshare -U true"""


def test_each_system_call_of_the_set_up_fails_in_turn(limited_box):
    box = limited_box
    for name in (".env", "a/secret", box.home / ".netrc"):
        box.write(name, "canary")
    box.git_init()
    box.host_sh("git config http.extraheader canary")
    started, receipt, trace = box.workspace / "started", box.top / "receipt.json", box.top / "trace"
    options = ["--hide", ".env", "--hide", "a/secret", "--read", box.home, "--memory", "64M", "--pids", "20", "--rlimit", "nofile=99"]
    run = [box.program, "run", "--receipt", receipt, *options, "--", "/bin/sh", "-c", CHECKER]

    def attempt(*strace):
        started.unlink(missing_ok=True)
        receipt.unlink(missing_ok=True)
        return box.host("strace", "-f", "-b", "execve", "-o", trace, *strace, *run, env={"TOKEN": "canary"}, timeout=60)

    assert attempt().returncode == 0
    assert box.host("sh", "-c", CHECKER.replace("touch .git/x && ! mv a b", "false").replace("touch /usr/x", "false")).returncode != 0
    # strace counts a call in each process by itself.
    most = Counter()
    for (_, call), count in Counter(re.findall(r"^(\d+) +(\w+)\(", trace.read_text(), re.MULTILINE)).items():
        most[call] = max(most[call], count)
    cannot_fail = {"brk", "umask", "getpid", "geteuid", "getegid", "set_tid_address", "exit_group"}
    before_main = {"arch_prctl", "mprotect"}
    faults, stopped = [], 0
    for call in sorted(most.keys() - cannot_fail - before_main - {"execve"}):
        for number in range(1, most[call] + 1):
            done = attempt("-e", f"trace={call}", "-e", f"inject={call}:error=EIO:when={number}")
            kind = json.loads(receipt.read_text())["outcome"]["kind"] if receipt.exists() else None
            if done.returncode == 125 and kind in ("refused", "backend_failed", None):
                stopped += not started.exists()
                # Only a sandbox that broke later on may have started its command.
                if started.exists() and kind == "refused":
                    faults.append(f"{call} {number}: refused, yet it ran")
            elif (done.returncode, kind, started.exists()) != (0, "exited", True):
                faults.append(f"{call} {number}: {done.returncode} {kind} {done.stderr[-100:]!r}")
    assert not faults, "\n".join(faults)
    assert stopped > 200
    wait_until(lambda: box.out("true") == "" and not box.leftover_cgroups())


CHAOS = """
import json, os, random, signal, sys, time
cordon, runs, marker = sys.argv[1], int(sys.argv[2]), os.environ['MARKER']

def child_of(pid):
    try:
        return int(open(f'/proc/{pid}/task/{pid}/children').read().split()[0])
    except (OSError, IndexError):
        return None

def one_run(dice, receipt):
    limits = ['--memory', '64M', '--pids', '9'] if dice.random() < 0.3 else []
    argv = ['cordon', 'run', '--receipt', receipt, *limits, '--', 'sh', '-c', f'sleep {marker} & sleep 0.02; exit 3']
    pid = victim = os.posix_spawn(cordon, argv, os.environ)
    time.sleep(dice.expovariate(30))
    depth = dice.randrange(4)  # cordon, init, the command, or nobody
    parent = None
    for _ in range(depth % 3):
        parent, victim = victim, victim and child_of(victim)
    if victim and depth < 3:
        try:
            handle = os.pidfd_open(victim)
            if parent is None or child_of(parent) == victim:  # the id has not gone to another
                signal.pidfd_send_signal(handle, signal.SIGKILL)
            os.close(handle)
        except OSError:
            pass
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    kind = None
    if os.path.exists(receipt):
        kind = json.load(open(receipt))['outcome']['kind']
        os.unlink(receipt)
    allowed = [{(-9, None), (-9, 'exited')}, {(125, 'backend_failed')}, {(137, 'signaled'), (125, 'backend_failed')}, set()][depth]
    print('right' if (status, kind) in allowed | {(3, 'exited')} else f'wrong {depth} {status} {kind}', flush=True)

for worker in range(64):
    if os.fork() == 0:
        dice = random.Random(worker)
        for _ in range(runs // 64):
            one_run(dice, f'{os.environ["HOME"]}/{worker}.json')
        os._exit(0)
for _ in range(64):
    os.wait()
"""


def test_many_runs_at_once_killed_at_random(limited_box):
    """CORDON_CHAOS_RUNS=20480 makes it a soak."""
    box, marker = limited_box, f"999.{uuid.uuid4().int % 10**9}"
    runs = int(os.environ.get("CORDON_CHAOS_RUNS", 1280))
    done = box.host("python3", "-c", CHAOS, box.program, runs, env={"MARKER": marker}, timeout=1800)
    assert Counter(re.findall("right|wrong.*", done.stdout)) == {"right": runs}, done.stderr[-1000:]
    wait_until(lambda: not processes_with(marker))
    wait_until(lambda: box.out("true") == "" and not box.leftover_cgroups())
    assert not list(box.home.glob(".cordon-*"))
