"""Under defaults, a run leaves the host its memory, and sees the limits that it was started under."""

import json
import shutil
import subprocess
import time

import pytest
from harness import SYSTEM_PATH, ended, require, wait_until
from outer_limits import cap  # noqa: F401

pytestmark = pytest.mark.needs_root
OUT_OF_MEMORY = {"kind": "resource_exhausted", "resource": "memory"}


def hog(megabytes):
    return f"python3 -c \"b'x' * ({megabytes} << 20)\""


def bystander(box, megabytes):
    code = f"held = b'x' * ({megabytes} << 20); print(flush=True); input()"
    process = box.popen("python3", "-c", code, stdin=subprocess.PIPE)
    process.stdout.readline()
    return ended(process)


def test_no_private_folder_takes_the_memory_of_a_bystander(box, cap):
    box.write(box.home / ".cache/pip/old")
    cap(200)
    with bystander(box, 100) as other:
        for folder in ("/tmp", "/var/tmp", "/dev/shm", "/run", "~", "built", "~/.cache/pip"):
            done = box.sh(f"head -c 300M /dev/zero >{folder}/a", "--tmpfs", "built", "--disk", "none")
            # Before Linux 6.6 an ordinary user's caches are written to disk.
            if done.returncode == 0 and "cache" in folder and not box.is_root:
                continue
            assert done.outcome == {"kind": "exited", "code": 1} and "No space left" in done.stderr, folder
            assert done.receipt["usage"]["private_full"] and "private folders are full" in done.stderr
            assert 20 << 20 < done.receipt["usage"]["private_bytes"] <= 50 << 20
        box.out("head -c 15M /dev/zero >/tmp/a")
        assert box.fails("for folder in /tmp /run /dev/shm ~; do head -c 15M /dev/zero >$folder/a || exit; done")
        assert other.poll() is None
    box.out("head -c 70M /dev/zero >/tmp/a")


@pytest.mark.parametrize("folder, options", [("/tmp", []), ("/dev/shm", ["--shm-size", "8M"])])
def test_nor_do_empty_files(box, cap, folder, options):
    cap(100)
    make = f"cd {folder}; python3 -c \"import os; [os.mknod(str(n)) for n in range(%d)]\""
    box.out(make % 2000, *options)
    done = box.sh(make % 1_000_000, *options)
    assert done.outcome == {"kind": "exited", "code": 1} and "No space left" in done.stderr


def test_a_memory_limit_that_fits_is_the_size_of_the_private_folders(box, cap):
    cap(200)
    assert box.fails("head -c 120M /dev/zero >/tmp/a")
    box.out("head -c 120M /dev/zero >/tmp/a", "--memory", "150M")
    assert box.fails("head -c 120M /dev/zero >/tmp/a", "--memory", "1G")


def test_cached_files_count_as_available(box, cap):
    cap(200)
    box.host_sh("head -c 190M /dev/zero >cached")
    assert box.sh("true").receipt["usage"]["private_bytes"] > 80 << 20


@pytest.mark.parametrize("options", [[], ["--memory", "1G"], ["--pids", "20"], ["--backend", "landlock"]], ids=" ".join)
def test_the_command_is_killed_before_a_larger_bystander_and_the_receipt_says_so(box, cap, options):
    cap(200)
    with bystander(box, 130) as other:
        box.out(hog(5), *options)
        done = box.sh(hog(150), *options)
        assert (done.returncode, done.outcome) == (137, OUT_OF_MEMORY)
        assert done.receipt["usage"]["outer_oom_kill"] and "memory limit of 200M" in done.stderr
        assert done.receipt["enforced"]["outer_limits"] == {"memory_bytes": 200 << 20}
        assert other.poll() is None


def test_only_a_kill_by_the_kernel_is_blamed_on_the_outer_limit(box, cap):
    cap(100)
    done = box.sh(f"{hog(150)} || exit 2")
    assert done.outcome == {"kind": "exited", "code": 2}
    assert done.receipt["usage"]["outer_oom_kill"] and "the kernel killed a process" in done.stderr
    for done in (box.sh("kill -9 $$"), box.sh("exit 137"), box.sh(hog(150), "--memory", "32M")):
        assert "outer_oom_kill" not in done.receipt["usage"]
    assert done.outcome == OUT_OF_MEMORY and "--memory" in done.stderr


def test_only_the_command_is_put_first(box):
    own = box.host_sh("cat /proc/self/oom_score_adj").strip()
    assert box.out("cat /proc/self/oom_score_adj /proc/1/oom_score_adj").split() == ["1000", own]


SHOWN = "cd /sys/fs/cgroup; cat memory/memory.limit_in_bytes $(ls cpu*/cpu.cfs_quota_us | head -1)"


@pytest.mark.parametrize("above", [False, True])
def test_the_tighter_of_the_outer_and_the_own_limit_is_shown(box, cap, above):
    assert box.fails(SHOWN)
    cap(512, 1, above)
    for options, megabytes, quota in (
        ([], 512, 100_000),
        (["--pids", "20"], 512, 100_000),
        (["--memory", "2G"], 512, 100_000),
        (["--memory", "64M", "--cpus", "0.5"], 64, 50_000),
    ):
        assert box.out(SHOWN, *options).split() == [str(megabytes << 20), str(quota)], options
    assert box.out("find /sys -type f -writable") == ""
    inner = f"{box.program} run -- cat /sys/fs/cgroup/memory/memory.limit_in_bytes"
    assert box.out(inner, "--nested", "--read", box.programs) == f"{512 << 20}\n"


@pytest.mark.root_only
@pytest.mark.parametrize("above", [False, True])
def test_runtimes_size_themselves_by_the_outer_limits(box, cap, above):
    for program in ("node", "java"):
        require(shutil.which(program, path=SYSTEM_PATH), program)
    java = "java -XshowSettings:system -XX:+PrintFlagsFinal -version 2>&1 | awk '/ MaxHeapSize/ {print $4} /CPU Count/ {print $4}'"
    assert int(box.out(java).split()[0]) > 128 << 20
    cap(512, 1, above)
    for options in ([], ["--pids", "99"]):
        assert box.out(java, *options).split() == [str(128 << 20), "1"]
    assert int(box.out("node -p 'v8.getHeapStatistics().heap_size_limit'")) < 512 << 20


def test_a_warm_sandbox_is_not_used_once_the_limits_have_changed(box, cap):
    with ended(box.popen(box.program, "batch", stdin=subprocess.PIPE)) as batch:

        def reply():
            print(json.dumps({"command": ["true"]}), file=batch.stdin, flush=True)
            return json.loads(batch.stdout.readline())

        wait_until(lambda: reply()["enforced"]["methods"]["start"] == "warm")
        time.sleep(0.3)
        cap(400)
        time.sleep(1.1)  # a sandbox that has waited less is taken as it is
        assert reply()["usage"]["private_bytes"] <= 200 << 20
