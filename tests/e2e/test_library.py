"""libcordon and the examples, built and run against installed files."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, TOP, require

pytestmark = pytest.mark.xdist_group("library")


@pytest.fixture(scope="module")
def installed():
    """The prefix, with the examples and the test client built in it, and the variables to use it."""
    top = Path(tempfile.mkdtemp(prefix="test-installed-", dir="/var/tmp"))
    top.chmod(0o755)
    subprocess.run(["meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--destdir", top], check=True)
    library = next(top.glob("**/libcordon.so.1"))
    search = {**os.environ, "PKG_CONFIG_PATH": str(library.parent / "pkgconfig"), "PKG_CONFIG_SYSROOT_DIR": str(top)}
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "cordon"], env=search, text=True).split()
    for compiler, standard, source in (
        ("cc", "c99", "examples/run.c"),
        ("c++", "c++17", "examples/run.cpp"),
        ("c++", "c++20", "tests/support/library_client.cpp"),
    ):
        strict = [f"-std={standard}", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-pthread"]
        subprocess.run([compiler, *strict, TOP / source, "-o", top / Path(source).name, *flags], check=True)
    for name in ("run.py", "run.mjs"):
        shutil.copy(TOP / "examples" / name, top)
    programs = next(top.glob("**/bin/cordon")).parent
    yield top, {"LD_LIBRARY_PATH": str(library.parent), "PATH": f"{programs}:/usr/bin:/bin"}
    shutil.rmtree(top)


@pytest.mark.parametrize("case", "bytes streams waiting refusals threads sharing starved outliving warm signals lasting".split())
def test_client(box, installed, case):
    top, env = installed
    box.write("../ceiling.json", "{}")
    done = box.host(top / "library_client.cpp", case, env=env)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize(
    "runner, name, more",
    [([], "run.c", ""), ([], "run.cpp", "cancelled\n"), (["python3"], "run.py", ""), (["node"], "run.mjs", "")],
)
def test_example(box, installed, runner, name, more):
    top, env = installed
    require(all(shutil.which(program, path=env["PATH"]) for program in runner), runner)
    done = box.host(*runner, top / name, env=env)
    assert (done.returncode, done.stdout, done.stderr) == (0, "exited: HELLO\n" + more, "")


def test_only_the_api_is_exported(installed):
    library = next(installed[0].glob("**/libcordon.so.1"))
    listing = subprocess.check_output(["nm", "-D", "--defined-only", "-j", library], text=True)
    functions = "version pool_new pool_error pool_free spawn spawn_argv wait fd cancel reply receipt outcome status output run_free"
    assert set(listing.split()) == {"CORDON_1", *(f"cordon_{name}@@CORDON_1" for name in functions.split())}
    assert "soname: [libcordon.so.1]" in subprocess.check_output(["readelf", "-d", library], text=True)


def test_a_missing_helper_is_a_refusal(box, installed):
    top, env = installed
    shutil.copy(Path(env["LD_LIBRARY_PATH"], "libcordon.so.1"), box.outside)
    done = box.host(top / "run.c", env={"LD_LIBRARY_PATH": str(box.outside)})
    assert (done.returncode, done.stdout, done.stderr) == (125, "refused: ", "")
