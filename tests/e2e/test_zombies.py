"""Cordon reaps all that it starts, so it needs no PID 1 that would."""

import pytest

# Adopts every orphan and reaps none, as `sleep` does in a container. Prints how many it has.
ADOPTER = """
import ctypes, os, subprocess, sys
assert ctypes.CDLL(None).prctl(36, 1, 0, 0, 0) == 0  # PR_SET_CHILD_SUBREAPER
for _ in range(3):
    status = subprocess.call(sys.argv[1], shell=True, stdout=sys.stderr)
print(status, len(open(f"/proc/self/task/{os.getpid()}/children").read().split()))
"""
BWRAP = "cordon-bwrap --dev-bind / / --unshare-all"
REQUESTS = """yes '{"command": ["true"]}' | head -9"""


def orphans(box, script, status=0):
    done = box.host("python3", "-c", ADOPTER, script, env={"PATH": f"{box.programs}:{box.env['PATH']}"})
    assert done.stdout.split()[0] == str(status), done.stderr
    return int(done.stdout.split()[1])


def test_an_orphan_would_be_counted(box):
    assert orphans(box, "true & exec true") == 3


@pytest.mark.parametrize(
    "script, status",
    [
        ("cordon run true", 0),
        ("cordon run sh -c 'sleep 600 & exit 3'", 3),
        ("cordon run absent", 127),
        ("cordon run --read absent true", 125),
        ("cordon run --timeout 100ms sleep 600", 124),
        ("cordon run --memory 64M true", 0),
        ("cordon run --allow example.com sh -c 'getent hosts example.org; true'", 0),
        ("cordon run --workspace-mode copy --disk 1G true", 0),
        ("cordon run --hide secret --git write true", 0),
        ("cordon run --explain true", 0),
        ("cordon run --backend landlock true", 0),
        ("cordon verify -- true", 0),
        (f"{REQUESTS} | cordon batch", 0),
        (f"{REQUESTS} | cordon batch --allow example.com", 0),
        (f"{BWRAP} true", 0),
        (f"{BWRAP} absent", 1),
        (f"{BWRAP} --die-with-parent sh -c 'sleep 600 &'", 0),
        (f"{BWRAP} --timeout 1m sh -c 'sleep 600 &'", 0),
    ],
)
def test_nothing_is_left_for_pid_1(limited_box, script, status):
    limited_box.write("secret")
    limited_box.git_init()
    assert orphans(limited_box, script, status) == 0
