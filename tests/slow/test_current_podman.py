"""The podman backend on conda-forge's Podman, which is years newer than Debian's."""

import pytest
from containers import HOG, fake_client, there  # noqa: F401
from downloads import conda_prefix
from engines import private_engine
from harness import IS_ROOT, ORDINARY_UID, require
from images import busybox_layer

pytestmark = pytest.mark.xdist_group("current_podman")


@pytest.fixture(scope="module")
def engine():
    require(IS_ROOT, "root, to start an engine")
    with private_engine("podman", conda_prefix("podman", "podman>=5.8")) as started:
        started.admit(ORDINARY_UID)
        yield started


def test_the_sandbox_is_the_policys(box, there):
    box.write(".env", "canary")
    script = """set -e; cat .env; touch made /tmp/a; if touch /new 2>/dev/null; then exit 1; fi
        cp /bin/busybox /dev/shm/true; /dev/shm/true; head -c 9000000 /dev/zero >/dev/shm/a || echo full"""
    done = box.sh(script, *there, "--hide", ".env", "--shm-size", "8M", "--pids", "40", "--allow", "allowed.test")
    assert (done.returncode, done.stdout) == (0, "full\n"), done.stderr
    assert (box.workspace / "made").stat().st_uid == box.uid


@pytest.mark.user_only
def test_running_out_of_memory(box, there):
    assert box.sh(HOG, *there, "--memory", "32M").outcome["resource"] == "memory"


@pytest.mark.user_only
def test_shared_memory_can_be_granted(box, there):
    box.out("touch /dev/shm/made", *there, "--write-at", box.outside, "/dev/shm")
    assert (box.outside / "made").exists()


@pytest.mark.user_only
def test_read_only_shared_memory_runs_nothing(box, there, engine):
    done = box.run(*there, "echo", "ran", env=fake_client(box, engine, 'set -- "${@/--tmpfs=*size=/--shm-size=}"'))
    assert (done.outcome["kind"], done.stdout) == ("refused", "") and "a writable /dev/shm" in done.stderr


def save_and_import(box, engine, image):
    engine.call("save", "--format", "oci-archive", "-o", box.outside / "saved", image[-64:])
    box.own(box.outside)
    return box.cordon("image", "import", box.outside / "saved").stdout.strip()


def test_podman_runs_what_an_import_of_its_archive_prints(box, there, engine):
    made = engine.call("import", "-q", "-c", "ENV=PATH=/bin", box.write("root.tar", busybox_layer())).strip()
    assert box.out("echo ran", *there, "--image", save_and_import(box, engine, made)) == "ran\n"


@pytest.mark.user_only
def test_an_image_that_saving_has_converted_has_to_be_loaded(box, there, engine):
    printed = save_and_import(box, engine, engine.image)
    assert "podman load" in box.run(*there, "--image", printed, "true").outcome["fix"]
    engine.call("load", "-i", box.outside / "saved")
    assert box.out("echo $FROM_IMAGE", *there, "--image", printed) == "yes\n"
