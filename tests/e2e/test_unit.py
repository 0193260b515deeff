"""Each doctest program that the build made in tests/unit, case by case."""

import subprocess

import pytest
from harness import BUILD

PROGRAMS = sorted(path for path in (BUILD / "tests/unit").glob("test-*") if path.is_file())


def cases(program):
    listing = subprocess.check_output([program, "--list-test-cases", "--no-version"], text=True)
    return [line for line in listing.splitlines() if not line.startswith(("[doctest]", "====="))]


def test_the_unit_tests_were_built():
    assert PROGRAMS


@pytest.mark.parametrize(
    "program, case",
    [pytest.param(p, case, id=f"{p.name}: {case}") for p in PROGRAMS for case in cases(p)],
)
def test_unit(program, case):
    done = subprocess.run(
        [program, "--test-case=" + case.replace(",", "\\,")],
        capture_output=True,
        text=True,
        errors="replace",
        env={"RC_PARAMS": "seed=1", "PATH": "/usr/bin:/bin"},
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert " 1 passed" in done.stdout
