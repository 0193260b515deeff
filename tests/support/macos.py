"""Gives a box a /usr/bin/sandbox-exec that enforces its profile: see seatbelt_stand_in.py."""

import compileall
import ctypes
import shutil
from pathlib import Path

import pytest
from harness import TOP

BACKEND = ["--backend", "sandbox-exec"]
CLONE_NEWNS, MS_REC_PRIVATE = 0x20000, 0x44000


def install_stand_in(box, weakness=None):
    """For all that the box starts from now on. It needs root. Returns the file of the stand-in's notes."""
    yama = Path("/proc/sys/kernel/yama/ptrace_scope")
    if not box.is_root and yama.exists() and yama.read_text() != "0\n":
        pytest.skip("Yama keeps an ordinary user's stand-in from reading the command's calls")
    folder, notes = box.top / "stand-in", box.write(box.top / "notes")
    script = f"""#!/usr/bin/python3 -IS
import sys
sys.path.insert(0, "{folder}")
import seatbelt_stand_in
seatbelt_stand_in.main("{notes}", {weakness!r})
"""
    box.write(folder / "bin/sandbox-exec", script, mode=0o755)
    for name in ("seatbelt.py", "seatbelt_stand_in.py"):
        shutil.copy(TOP / "tests/support" / name, folder)
    compileall.compile_dir(folder, quiet=1)
    libc, become = ctypes.CDLL(None), box.become

    def mount_and_become():
        assert libc.unshare(CLONE_NEWNS) == 0 and libc.mount(None, b"/", None, MS_REC_PRIVATE, None) == 0
        assert libc.mount(b"bin", b"/usr/bin", b"overlay", 0, f"lowerdir={folder}/bin:/usr/bin".encode()) == 0
        become()

    box.become = mount_and_become
    return notes
