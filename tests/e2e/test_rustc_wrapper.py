"""Cargo's compiler wrappers, with the real Cargo and the real sccache."""

import shutil

import pytest
from harness import SYSTEM_PATH, processes_with, require

WORKS = '#!/bin/sh\necho "$@" >>"$(dirname "$0")/calls"\nexec "$@"\n'


@pytest.fixture
def crate(box):
    require(shutil.which("cargo", path=SYSTEM_PATH), "cargo")
    box.write("Cargo.toml", '[package]\nname = "tiny"\nversion = "0.1.0"\n')
    box.write("src/lib.rs", "")
    return box


def decision(done):
    assert done.returncode == 0, done.stderr
    return done.receipt["enforced"].get("methods", {}).get("rustc_wrapper")


def test_a_wrapper_that_works_is_kept(crate):
    crate.git_init()
    crate.write("tools/wrap", WORKS, 0o755)
    crate.write(".cargo/config.toml", '[build]\r\nrustc-wrapper = "tools/wrap" # ours\r\n')
    assert decision(crate.run("cargo", "build", cwd=crate.workspace / "src")) == "kept"
    assert "--crate-name tiny" in (crate.workspace / "tools/calls").read_text()


@pytest.mark.user_only
@pytest.mark.parametrize("source", ["RUSTC_WRAPPER", "CARGO_BUILD_RUSTC_WRAPPER", "home", "project"])
def test_a_wrapper_that_cannot_run_is_switched_off(crate, source):
    wrapper = crate.write(crate.outside / "wrap", WORKS, 0o755)
    env = {source: str(wrapper)} if source.isupper() else {}
    if not env:
        crate.write(crate.top / source / ".cargo/config.toml", f"build.rustc-wrapper = '{wrapper}'\n")
    assert decision(crate.run("cargo", "build", env=env)) == "off_cannot_run"
    assert not (crate.outside / "calls").exists()
    assert decision(crate.run("--write", crate.outside, "cargo", "build", env=env)) == "kept"


@pytest.mark.user_only
def test_sccache_leaves_a_daemon_and_is_switched_off(crate):
    require(shutil.which("sccache", path=SYSTEM_PATH), "sccache")
    wrapper = crate.workspace / "sccache"
    wrapper.symlink_to(shutil.which("sccache", path=SYSTEM_PATH))
    assert decision(crate.run("cargo", "build", env={"RUSTC_WRAPPER": str(wrapper)})) == "off_daemon"
    assert (crate.workspace / "target/debug/libtiny.rlib").exists()
    assert not processes_with(str(wrapper))


@pytest.mark.user_only
def test_other_runs_do_not_try_the_wrapper(box):
    wrapper = box.write("wrap", WORKS, 0o755)
    assert decision(box.run("true")) is None
    assert decision(box.run("true", env={"RUSTC_WRAPPER": str(wrapper)})) == "off_untried"
    assert decision(box.run("--env", "RUSTC_WRAPPER=", "true")) == "off_as_asked"
    assert not (box.workspace / "calls").exists()
