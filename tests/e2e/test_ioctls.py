"""Only the ioctls that act on their own descriptor reach the kernel."""

import errno

import pytest

# On a closed descriptor, a request that reaches the kernel fails with EBADF.
ASK = """import ctypes, sys
for request in sys.argv[1:]:
    ctypes.CDLL(None, use_errno=True).ioctl(-1, ctypes.c_ulong(int(request)), 0)
    print(ctypes.get_errno())"""
PAST_MOUNTS = {
    "btrfs snapshot": 0x50009401,
    "btrfs snapshot v2": 0x50009417,
    "btrfs snapshot with a disguised number": 1 << 32 | 0x50009417,
    "btrfs tree search": 0xD0009411,
    "btrfs send": 0x40489426,
    "btrfs names of subvolumes": 0xD000943E,
    "bcachefs snapshot": 0x4020BC10,
    "xfs open by handle": 0xC038586B,
    "xfs bulkstat": 0x8040587F,
    "xfs exchange": 0x40285881,
    "ext4 move extents": 0xC028660F,
    "fscrypt remove key": 0xC0406618,
    "f2fs move range": 0xC020F509,
    "zfs snapshot": 0x5A23,
    "ocfs2 reflink": 0x40186F04,
}
HARMLESS = {"TCGETS": 0x5401, "FIONREAD": 0x541B, "SIOCGIFCONF": 0x8912, "FICLONE": 0x40049409, "FIEMAP": 0xC020660B, "GETFLAGS": 0x80086601}
OF_DRIVERS = {"DRM": 0xC0406400, "KVM": 0xAE00, "NVIDIA": 0xC020462A, "NVIDIA's memory": 0x30000001 + 36, "FUSE": 0x8004E500}


def answers(box, requests, *options):
    done = box.run(*options, "--", "/usr/bin/python3", "-c", ASK, *requests.values())
    return {errno.errorcode[int(word)] for word in done.stdout.split()}


@pytest.mark.parametrize("options", [[], ["--nested"], ["--backend", "landlock"], ["--device", "/dev/null"], ["--allow-syscall", "@perf"]], ids=str)
def test_file_systems_requests_are_refused(box, options):
    assert answers(box, PAST_MOUNTS, *options) <= {"ENOTTY", "EACCES"} and "ENOTTY" in answers(box, PAST_MOUNTS, *options)
    assert answers(box, HARMLESS, *options) == {"EBADF"}


def test_a_device_brings_drivers_requests(box):
    assert answers(box, OF_DRIVERS) == {"ENOTTY"}
    assert answers(box, OF_DRIVERS, "--device", "/dev/null") == {"EBADF"}


def test_all_but_typing_can_be_allowed(box):
    assert answers(box, PAST_MOUNTS, "--allow-syscall", "@any_ioctl") == {"EBADF"}
    assert answers(box, {"TIOCSTI": 0x5412, "TIOCLINUX": 0x541C}, "--allow-syscall", "@any_ioctl") == {"EPERM"}
