"""GNU make 4.4 keeps its job slots in a FIFO."""

import pytest
from downloads import conda_prefix


@pytest.mark.parametrize("options", ["", "--backend landlock"])
def test_make_shares_its_job_slots_through_a_fifo(box, options):
    path = f"{conda_prefix('make', 'make>=4.4')}/bin:/usr/bin"
    # Each job waits for the other, so they end only if they run side by side.
    box.write("inner.mk", "all: a b\na:\n\t@echo $(findstring fifo:,$(MAKEFLAGS)) > meeting\nb:\n\t@cat meeting\n")
    box.write("Makefile", f"all:\n\t@$(CORDON) run --timeout 60s {options} -- make -f inner.mk\n")
    assert box.host_sh("mkfifo meeting; make -s -j2", env={"PATH": path}) == "fifo:\n"
