"""The arm64 cross-build. Emulation has no seccomp or namespaces, so it is asked for plans only."""

import pytest
from harness import TOP
from manual import example
from packages import call, unpack


@pytest.mark.root_only
def test_it_builds_packages_and_plans_like_this_one(box):
    build = TOP / "build-arm64"
    # The manual's commands keep these settings, which compile faster.
    call(TOP / "packaging/cross-build", build, "-Doptimization=0", "-Dcpp_args=-U_FORTIFY_SOURCE")
    call("bash", "-ec", example("arm64"), cwd=TOP)
    deb, tarball = (max(build.glob(f"dist/*.{ending}")) for ending in ("deb", "tar.gz"))
    assert call("dpkg-deb", "--field", deb, "Architecture") == "arm64\n"
    helper = unpack(tarball, box.outside / "tree") / "libexec/cordon/cordon-helper"
    assert "AArch64" in call("readelf", "-h", helper)

    def mounts(*program):
        plan = box.host(*program, "policy", "--plan")
        assert plan.returncode == 0, plan.stderr
        return [line for line in plan.stdout.splitlines() if line.startswith(("read", "write", "private", "filter"))]

    assert mounts("qemu-aarch64", helper) == mounts(box.program) != []
