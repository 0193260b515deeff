"""The seccomp filter, as a program inside meets it."""

import errno
import platform

import pytest
from harness import require

X86 = platform.machine() == "x86_64"
NUMBERS = {
    "io_uring_setup": 425,
    "clone3": 435,
    "close_range": 436,
    "unknown": 1000,
    "keyctl": 250 if X86 else 219,
    "bpf": 321 if X86 else 280,
    "perf_event_open": 298 if X86 else 241,
    "userfaultfd": 323 if X86 else 282,
    "ioctl": 16 if X86 else 29,
    "socket": 41 if X86 else 198,
    "unshare": 272 if X86 else 97,
    "personality": 135 if X86 else 92,
    "rseq": 334 if X86 else 293,
    "pkey_alloc": 330 if X86 else 289,
}


def call(box, name, *arguments, options=None):
    """The errno of a raw system call: in a sandbox, or with no options on the host."""
    words = ", ".join(f"c_long({n})" for n in (NUMBERS[name], *arguments, *[0] * (6 - len(arguments))))
    code = f"from ctypes import *; r = CDLL(None, use_errno=True).syscall({words}); print(get_errno() if r < 0 else 0)"
    argv = ["/usr/bin/python3", "-c", code]
    return int((box.host(*argv) if options is None else box.run(*options, "--", *argv)).stdout)


@pytest.mark.parametrize(
    "name, arguments, error, allow",
    [
        ("io_uring_setup", [], errno.ENOSYS, "@io_uring"),
        ("keyctl", [0, -3, 0], errno.ENOSYS, "@keyring"),
        ("bpf", [9999], errno.EPERM, "bpf"),
        ("perf_event_open", [], errno.EPERM, "@perf"),
        ("userfaultfd", [1], errno.EPERM, "userfaultfd"),
        ("socket", [16, 3, 4], errno.EPROTONOSUPPORT, "@any_socket"),
    ],
)
def test_refused_until_allowed(box, name, arguments, error, allow):
    assert call(box, name, *arguments, options=[]) == error
    assert call(box, name, *arguments, options=["--allow-syscall", allow]) == call(box, name, *arguments)


@pytest.mark.parametrize("family", [17, 38, 40, 1 << 32 | 40, 5])
def test_rare_socket_families(box, family):
    assert call(box, "socket", family, 1, options=[]) == errno.EAFNOSUPPORT


@pytest.mark.parametrize("request_", [0x5412, 0x541C, 1 << 32 | 0x5412])
def test_terminal_injection(box, request_):
    assert call(box, "ioctl", 0, request_, options=[]) == errno.EPERM
    assert call(box, "ioctl", 0, request_) == errno.ENOTTY


def test_what_runtimes_probe_for_answers_enosys(box):
    assert call(box, "clone3", options=[]) == call(box, "unknown", options=[]) == errno.ENOSYS


@pytest.mark.parametrize(
    "name, arguments",
    [("rseq", []), ("close_range", [900, 901]), ("pkey_alloc", []), ("personality", [0x40000]), ("socket", [16, 3, 0]), ("socket", [1, 1]), ("socket", [10, 1])],
)
def test_what_runtimes_need_works_as_outside(box, name, arguments):
    assert call(box, name, *arguments, options=[]) == call(box, name, *arguments)


def test_user_namespaces_need_nested(box):
    assert call(box, "unshare", 0x10000000, options=[]) == errno.EPERM
    assert call(box, "unshare", 0x10000000, options=["--nested"]) == 0
    assert box.sh("true", "--allow-syscall", "clone3").outcome["fix"] == "use --nested for that"


def test_deny(box):
    assert box.fails("mkdir a", "--deny-syscall", "mkdir", "--deny-syscall", "mkdirat")
    assert box.fails("strace true", "--deny-syscall", "@debug", "--allow-syscall", "ptrace")
    box.out("mkdir a", "--deny-syscall", "@debug", "--deny-syscall", "chdir", "--deny-syscall", "prctl")
    assert "mkdir" in box.sh("true", "--deny-syscall", "mkdri").outcome["fix"]
    assert box.sh("true", "--deny-syscall", "execve").outcome["kind"] == "refused"


@pytest.mark.skipif(not X86, reason="these ABIs are x86's")
def test_foreign_abis(box):
    box.write("abi.c", """#include <stdlib.h>
#include <unistd.h>
int main(int count, char **words) {
  long result = atol(words[2]);
  if (words[1][0] == 'x') return syscall(0x40000000 | result) < 0;
  __asm__ volatile("int $0x80" : "+a"(result) : "b"(0x10000000));
  return result < 0;
}""")
    box.host_sh("cc abi.c -o abi")
    require(box.host("./abi", "i386", 20).returncode == 0, "a kernel with the i386 ABI")
    for abi, getpid in (("i386", 20), ("x32", 39)):
        assert box.run("--", "./abi", abi, getpid).outcome == {"kind": "signaled", "signal": 31}
    assert box.run("--allow-syscall", "@32bit", "--", "./abi", "i386", 20).returncode == 0
    unshare = 310
    assert box.run("--allow-syscall", "@32bit", "--", "./abi", "i386", unshare).returncode == 1


def test_sandboxes_nest_and_masks_stay_locked(box):
    box.write("a/secret", "canary")
    options = ["--nested", "--hide", "a/secret", "--read", box.programs]
    bwrap = "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev"
    assert box.out(f"{bwrap} echo bwrap; {box.program} run -- echo cordon", *options) == "bwrap\ncordon\n"
    unmask = "unshare -Urm sh -c 'umount a/secret; umount -l a; mount --bind . /tmp; cat a/secret /tmp/a/secret'"
    assert "canary" not in box.sh(unmask, *options).stdout
    done = box.sh(f"{box.program} run -- true", "--read", box.programs)
    assert done.returncode == 125 and "--nested" in done.stderr
