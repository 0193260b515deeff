"""Programs see the CPUs and the memory that they have, and cannot change them."""

import os
import shutil
import subprocess
from contextlib import ExitStack

import pytest
from harness import SYSTEM_PATH, ended, require

LIMITS = "--memory", "512M", "--cpus", "1", "--pids", "200"


@pytest.fixture(autouse=True)
def two_cpus():
    require(len(os.sched_getaffinity(0)) > 1, "two CPUs")


def test_the_shell_and_python_see_the_limits(limited_box):
    script = """nproc; getconf _NPROCESSORS_ONLN
        python3 -c 'import os; print(os.cpu_count(), len(os.sched_getaffinity(0)))'
        free -m | awk '/Mem/ {print $2}'"""
    assert limited_box.out(script, *LIMITS).split() == ["1", "1", "1", "1", "512"]
    assert limited_box.out(script) == limited_box.host_sh(script)
    assert limited_box.out("nproc", "--cpus", "0.5") == "1\n"
    assert limited_box.out("nproc", "--cpus", "1.5") == "2\n"


@pytest.mark.root_only
def test_runtimes_size_themselves_by_the_limits(limited_box):
    box = limited_box
    for program in ("node", "java", "go", "rustc"):
        require(shutil.which(program, path=SYSTEM_PATH), program)
    box.write("A.java", """class A { public static void main(String[] words) { var r = Runtime.getRuntime();
        System.out.println(r.availableProcessors() + " " + (r.maxMemory() >> 20)); } }""")
    box.write("a.go", 'package main\nimport "runtime"\nfunc main() { println(runtime.GOMAXPROCS(0)) }')
    box.write("a.rs", 'fn main() { println!("{}", std::thread::available_parallelism().unwrap()); }')
    box.host_sh("go build -o in-go a.go && rustc -o in-rust a.rs")
    assert box.out("./in-go 2>&1; ./in-rust", *LIMITS) == "1\n1\n"
    cpus, heap = map(int, box.out("java A.java", *LIMITS).split())
    assert cpus == 1 and 64 < heap <= 128
    script = "node -p '[os.availableParallelism(), os.totalmem() / 2**20, v8.getHeapStatistics().heap_size_limit / 2**20].join()'"
    cpus, memory, heap = map(float, box.out(script, *LIMITS).split(","))
    assert (cpus, memory) == (1, 512) and heap < 512


@pytest.mark.user_only
def test_concurrent_runs_get_different_cpus(limited_box):
    # In a network namespace of their own, where the runs of other tests hold no CPUs.
    script = f"""for n in $(seq $((2 * $(nproc)))); do
        mkfifo said$n; $0 run --cpus 1 sh -c 'grep Cpus_allowed_list /proc/self/status; exec cat' >said$n <&3 &
        head -n1 said$n; done 3<&0; echo end; wait"""
    with ExitStack() as stack:
        argv = "unshare", "-cn", "sh", "-c", script, limited_box.program
        process = stack.enter_context(ended(limited_box.popen(*argv, stdin=subprocess.PIPE)))
        chosen = [int(line.split()[1]) for line in iter(process.stdout.readline, "end\n")]
    assert sorted(chosen) == sorted(2 * list(os.sched_getaffinity(0)))


def test_the_cgroup_is_shown_read_only_whatever_the_umask(limited_box):
    file = "$(find /sys/fs/cgroup -name pids.max)"
    assert limited_box.out(f"cat {file}", *LIMITS, umask=0o077) == "200\n"
    assert limited_box.fails(f"echo 300 >{file}", *LIMITS)


@pytest.mark.user_only
def test_a_nested_command_that_mounts_its_cgroup_cannot_lift_the_limit(limited_box):
    script = """mkdir /tmp/own; mount -t cgroup -o pids none /tmp/own || mount -t cgroup2 none /tmp/own
        echo max >/tmp/own/pids.max; mkdir /tmp/own/left; cat /tmp/own/pids.max
        for n in $(seq 20); do sleep 30 & done; echo started"""
    command = "--", "unshare", "-rmC", "sh", "-c", script
    assert limited_box.run("--nested", "--pids", "40", *command).stdout.endswith("started\n")
    done = limited_box.run("--nested", "--pids", "10", *command)
    assert "started" not in done.stdout and done.receipt["usage"]["pids_limit_hit"]
    assert not limited_box.leftover_cgroups()


def test_a_nested_run_still_reports_memory_and_mounts_proc(limited_box):
    assert limited_box.out("unshare -rpf --mount-proc nproc", "--nested", *LIMITS) == "1\n"
    done = limited_box.run("--nested", "--memory", "32M", "python3", "-c", "b'x' * 10**8 and b'x' * len(dir()) * 10**7")
    assert done.outcome == {"kind": "resource_exhausted", "resource": "memory"}
