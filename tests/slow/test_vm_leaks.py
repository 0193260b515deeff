"""Ways out that depend on the kernel or the file system, on Debian's kernels."""

import json

import pytest
from harness import IS_ROOT, require
from rigs.vm_kernel import SERIES
from rigs.vm_machine import Machine

BTRFS = """modprobe btrfs; modprobe loop; truncate -s 200M /btrfs.disk; mkfs.btrfs -q /btrfs.disk
    mkdir /btrfs; mount -o loop /btrfs.disk /btrfs; chmod 777 /btrfs"""
pytestmark = pytest.mark.parametrize("user", ["root", "tester"])


@pytest.fixture(scope="module", params=[pytest.param(s, marks=pytest.mark.xdist_group(f"vm-leaks-{s}")) for s in SERIES])
def vm(request):
    require(IS_ROOT, "root, to make the guest's disk")
    with Machine(request.param) as booted:
        booted.out(BTRFS, user="root")
        yield booted


def test_a_snapshot_shows_no_masked_file(vm, user):
    script = """cd $(mktemp -d -p /btrfs); btrfs -q subvolume create work; btrfs -q subvolume create grant
        cd work; echo canary | tee secret >../grant/secret; seq 9999 >file
        try() {
          cordon run --hide secret --hide ../grant/secret --read ../grant "$@" -- sh -c '
            btrfs -q subvolume snapshot . a; btrfs -q subvolume snapshot ../grant b
            cat a/secret b/secret; cp --reflink=always file clone && echo cloned' || :
        }
        try; try --device /dev/null; echo allowed; try --allow-syscall @any_ioctl"""
    refused, allowed = vm.out(script, user=user).split("allowed\n")
    assert refused == "cloned\ncloned\n" and "canary" in allowed


def test_tmux_is_out_of_reach(vm, user):
    script = """tmux -f /dev/null new-session -d cat; trap 'tmux kill-server' EXIT
        try() { cordon run "$@" -- tmux -S /tmp/tmux-$UID/default run-shell 'echo >~/escaped' || :; rm ~/escaped 2>/dev/null && echo out || echo in; }
        cd /tmp; try; try --workspace /tmp
        cd tmux-$UID; try; try --socket default"""
    assert vm.out(script, user=user).split() == ["in", "in", "in", "out"]


def test_a_fifo_takes_no_write_through_a_read_grant(vm, user):
    script = """cd $(mktemp -d -p ~); data=$(mktemp -d -p /btrfs); mkdir sub; mkfifo $data/fifo sub/fifo
        exec 3<>$data/fifo 4<>sub/fifo
        cordon run --read $data --read sub -- sh -c "! echo no >$data/fifo && ! echo no >sub/fifo"
        cordon run --read $data -- sh -c 'mkdir a b; echo >a/f; ln a/f b/f; echo >/dev/null >/tmp/f'
        cordon run --write $data -- sh -c "echo yes | tee $data/fifo >sub/fifo"
        head -n1 <&3; head -n1 <&4"""
    assert vm.out(script, user=user) == "yes\nyes\n"


def test_the_cases_for_special_files_conform(vm, user):
    cases = "special_file. syscall.snapshot terminal.c unix_socket.connect_in"
    found = {case["id"]: case["verdict"] for case in json.loads(vm.out(f"cordon conformance --json {cases}", user=user))["cases"]}
    assert set(found.values()) == {"conforms"}
    assert ("special_file.setuid_rewrite_refused" in found) == (user == "root")
