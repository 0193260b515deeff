"""The chart of docs/performance.md shows that page's figures."""

import subprocess

from harness import TOP


def test_the_chart_is_up_to_date():
    drawn = subprocess.check_output([TOP / "tools/bench/chart"], text=True)
    assert drawn.count("<rect") > 5
    assert drawn == (TOP / "docs/start.svg").read_text(), "run: tools/bench/chart > docs/start.svg"
