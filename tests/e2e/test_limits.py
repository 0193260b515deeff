"""Limits hold for the whole tree, and the receipt says what was applied."""

import re

import pytest
from harness import ended

SPIN = "while :; do :; done"


def test_a_kill_in_a_cgroup_that_the_command_made_ends_the_run(limited_box):
    box = limited_box
    box.write("hog", """mkdir /tmp/c && mount -t cgroup -o memory none /tmp/c && mkdir /tmp/c/own && echo 0 > /tmp/c/own/tasks || exit 9
        echo $$ > /tmp/c/own/tasks; python3 -c "b'x' * ($1 << 20)" || sleep 100""")  # fmt: skip
    small, large = (box.run("--nested", "--memory", "64M", "--", "unshare", "-UrmC", "sh", "hog", size) for size in (1, 200))
    if small.outcome != {"kind": "exited", "code": 9}:  # else the cgroups are not this user's, or not v1
        assert small.returncode == 0 and large.outcome == {"kind": "resource_exhausted", "resource": "memory"}
        assert large.receipt["usage"]["wall_ms"] < 90_000
    else:
        assert box.is_root or small.receipt["enforced"]["cgroup"] == "v2"
        assert large.outcome == small.outcome and re.search("mkdir: .*Permission denied|mount: ", small.stderr)


def test_the_receipt_holds_what_was_applied(limited_box):
    options = ["--memory", "1.5G", "--cpus", "0.5", "--pids", "32", "--timeout", "1h30m", "--shm-size", "1M"]
    receipt = limited_box.sh("true", *options).receipt
    assert receipt["enforced"]["limits"] == {"memory_bytes": 3 << 29, "swap_bytes": 0, "cpus": 0.5, "pids": 32, "timeout_ms": 5_400_000, "shm_bytes": 1 << 20}
    assert receipt["enforced"]["cgroup"] in ("v1", "v2")
    assert receipt["usage"]["peak_memory_bytes"] > 0
    lifted = limited_box.sh("true", "--memory", "1G", "--memory", "none").receipt
    assert (lifted["enforced"]["limits"], lifted["usage"]["peak_memory_bytes"]) == ({}, None)


def test_pids(limited_box):
    script = "for i in $(seq 20); do sleep 0.3 & done; wait"
    done = limited_box.sh(script, "--pids", "8")
    assert done.returncode != 0 and done.receipt["usage"]["pids_limit_hit"] and "--pids" in done.stderr
    assert limited_box.sh(script, "--pids", "64").receipt["usage"]["pids_limit_hit"] is False


def test_cpus_cap_the_whole_tree(limited_box):
    usage = limited_box.sh(f"({SPIN}) & {SPIN}", "--cpus", "0.1", "--timeout", "1s").receipt["usage"]
    assert 0 < usage["cpu_ms"] <= usage["wall_ms"] * 0.1 + 60


def test_cpu_time_counts_children_that_nobody_waits_for(limited_box):
    done = limited_box.sh(f"(setsid sh -c '{SPIN}' &); sleep 600", "--cpu-time", "200ms")
    assert (done.returncode, done.outcome) == (137, {"kind": "resource_exhausted", "resource": "cpu_time"})
    assert done.receipt["usage"]["cpu_ms"] >= 200 and "--cpu-time" in done.stderr
    assert limited_box.out("sleep 0.4; echo idle", "--cpu-time", "300ms") == "idle\n"


def test_files_in_memory_count_as_memory(limited_box):
    fill = "head -c 100M /dev/zero > /tmp/big"
    assert limited_box.sh(fill, "--memory", "32M").outcome["resource"] == "memory"
    limited_box.out(fill, "--memory", "256M")


def test_the_command_cannot_lift_its_limits(limited_box):
    assert limited_box.out("find /sys -type f -writable 2>/dev/null; true", "--memory", "64M", "--pids", "9") == ""


def test_output(box):
    done = box.sh("yes", "--max-output", "1K")
    assert (done.returncode, done.outcome) == (137, {"kind": "resource_exhausted", "resource": "output"})
    assert len(done.stdout) == 1024 and "--max-output" in done.stderr
    assert box.sh("head -c 600 /dev/zero; head -c 600 /dev/zero >&2", "--max-output", "1K").returncode == 137
    assert len(box.out("head -c 1024 /dev/zero", "--max-output", "1K")) == 1024


def test_a_reader_that_stops_does_not_stop_the_clock(box):
    with ended(box.popen(box.program, "run", "--max-output", "1G", "--timeout", "300ms", "--", "yes")) as process:
        assert process.wait(60) == 124


def test_rlimits(box):
    assert box.out("ulimit -n; ulimit -Hn; ulimit -c", "--rlimit", "nofile=77", "--rlimit", "RLIMIT_CORE=0").split() == ["77", "77", "0"]
    done = box.sh("touch ran", "--rlimit", "nofile=9G")
    assert done.outcome["kind"] == "refused" and not (box.workspace / "ran").exists()


def test_shm_is_large_unless_limited(box):
    fill = "head -c 100M /dev/zero > /dev/shm/big"
    box.out(fill)
    assert box.fails(fill, "--shm-size", "1M")


@pytest.mark.user_only
@pytest.mark.needs_root
def test_a_limit_that_cannot_be_applied_is_a_refusal(box):
    done = box.sh("touch ran", "--memory", "64M")
    assert done.outcome["kind"] == "refused" and not (box.workspace / "ran").exists()
    assert done.receipt["enforced"]["limits"] == {}
    box.delegate_cgroups()
    box.out("true", "--memory", "64M")


@pytest.mark.root_only
def test_a_real_time_caller_does_not_carry_the_command_past_its_cpu_limit(box):
    done = box.host("chrt", "-r", "1", box.program, "run", "--cpus", "1", "--", "sh", "-c", "chrt -p $$; ulimit -r")
    assert "SCHED_OTHER" in done.stdout and done.stdout.endswith("\n0\n"), done.stderr
