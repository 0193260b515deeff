"""libcordon and its test client under ThreadSanitizer. The helper has one thread, and stays as built."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import TOP, copy_programs

pytestmark = [pytest.mark.user_only, pytest.mark.xdist_group("races")]


@pytest.fixture(scope="module")
def client():
    top = Path(tempfile.mkdtemp(prefix="test-races-", dir="/var/tmp"))
    options = ["-Db_sanitize=thread", "-Doptimization=0", "-Dwerror=false", "-Dtests=false", "-Dcpp_args=-w"]
    build, env = TOP / "build-races", os.environ | {"CXX": "ccache c++", "CCACHE_BASEDIR": str(TOP)}
    if not (build / "build.ninja").exists():
        subprocess.run(["meson", "setup", *options, build, TOP], env=env, check=True)
    subprocess.run(["meson", "compile", "-C", build, "cordon:shared_library"], env=env, check=True)
    library = shutil.copy(build / "libcordon.so.1", top)
    copy_programs(top)
    source = ["-std=c++20", "-I", TOP / "include", TOP / "tests/support/library_client.cpp"]
    subprocess.run(["c++", "-fsanitize=thread", *source, library, f"-Wl,-rpath,{top}", "-o", top / "client"], check=True)
    # GCC 12's runtime cannot find room in the address space that newer kernels randomise.
    yield ["setarch", "--addr-no-randomize", top / "client"]
    shutil.rmtree(top)


@pytest.mark.parametrize("case", "bytes streams waiting refusals threads sharing outliving warm signals".split())
def test_no_race(box, client, case):
    box.write("../ceiling.json", "{}")
    done = box.host(*client, case)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_race_in_the_library_would_be_reported(box, client):
    done = box.host(*client, "racing")
    assert done.returncode == 66 and "data race" in done.stderr and "#0 cordon_output" in done.stderr
