import subprocess
import sys

from harness import TOP


def test_lint():
    done = subprocess.run([TOP / "tools/lint"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_layering_check_sees_an_upward_include(tmp_path):
    def check(folder, header):
        (tmp_path / header / folder).mkdir(parents=True)
        (tmp_path / header / folder / "a.cpp").write_text(f'#include "{header}/b.hpp"\n')
        argv = [sys.executable, TOP / "tools/check_layers.py", tmp_path / header]
        return subprocess.run(argv, capture_output=True).returncode

    assert check("plan", "base") == 0
    assert check("plan", "runner") != 0
    assert check("network", "image") != 0
