import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from harness import IS_ROOT, ORDINARY_UID, Box, copy_programs


# Under nohup or in the background these are ignored, and every child would inherit that.
for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, signal.SIG_DFL)


@pytest.fixture(scope="session")
def programs():
    folder = Path(tempfile.mkdtemp(prefix="test-programs-", dir="/var/tmp"))
    copy_programs(folder)
    yield folder
    shutil.rmtree(folder)


def pytest_generate_tests(metafunc):
    """Each test that takes a `box` runs as root and as an ordinary user."""
    if "who" in metafunc.fixturenames:
        marked = metafunc.definition.get_closest_marker
        users = ["root"] if marked("root_only") else ["user"] if marked("user_only") else ["root", "user"]
        metafunc.parametrize("who", users if IS_ROOT else [] if marked("needs_root") else [u for u in users if u == "user"])


@pytest.fixture
def box(who, programs):
    uid = 0 if who == "root" else ORDINARY_UID if IS_ROOT else os.geteuid()
    scene = Box(Path(tempfile.mkdtemp(prefix="test-", dir="/var/tmp")), programs, uid)
    yield scene
    scene.remove()


@pytest.fixture
def limited_box(box):
    """A box whose runs can have cgroup limits."""
    box.delegate_cgroups()
    return box


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and not hasattr(config, "workerinput"):
        passed, failed, errors, skipped = (
            len(reporter.stats.get(key, [])) for key in ("passed", "failed", "error", "skipped")
        )
        print(f"{passed} passed, {failed + errors} failed" + (f", {skipped} skipped" if skipped else ""))
