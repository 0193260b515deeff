import subprocess

from harness import TOP


def test_every_fuzz_target_survives_a_short_seeded_run():
    # The fuzzer learns from the addresses that the code compares, so those have to stay the same too.
    done = subprocess.run(["setarch", "-R", TOP / "tools/fuzz", "-runs=20000"], capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-2000:]
    assert done.stdout.count("Done 20000 runs") == len(list((TOP / "tests/fuzz").glob("*_fuzz.cpp")))
