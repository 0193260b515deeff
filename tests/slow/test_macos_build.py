"""The macOS build compiles and links. Nothing here can run it."""

import shutil
import struct
import subprocess

from harness import TOP, require


def test_the_portable_core_links_for_macos(tmp_path):
    require(shutil.which("micromamba"), "micromamba, for zig")
    done = subprocess.run(
        [TOP / "tools/build-macos", tmp_path, "-Doptimization=0"], capture_output=True, text=True, timeout=3000
    )
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr
    programs = {name: (tmp_path / name).read_bytes() for name in ("cordon", "cordon-probe")}
    for program in programs.values():
        magic, processor, _, kind = struct.unpack_from("<4I", program)
        assert (magic, processor, kind) == (0xFEEDFACF, 0x0100000C, 2)  # a Mach-O executable for arm64
    # The profile, verify, batch, the relay and conformance.
    for part in (b"(deny default)", b"masked_failure", b"--jobs", b"http_proxy", b"fs.outside_read_refused"):
        assert part in programs["cordon"], part
