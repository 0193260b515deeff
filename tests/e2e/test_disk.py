"""`--disk`, and the part of the host's disk that copies leave free."""

import json

import pytest
from verifying import verify, with_mounts, write_checks

FULL = {"kind": "resource_exhausted", "resource": "disk"}
COPY = "--workspace-mode", "copy"
TIGHT, ROOMY = ("--disk", "4M"), ("--disk", "64M")


def check_bounded(box, script, *options):
    """The script passes a roomy limit, and is ended at a tight one while it still runs."""
    assert 4 << 20 < box.sh(script, *options, *ROOMY).receipt["usage"]["disk_bytes"] < 64 << 20
    done = box.sh(f"{script}; sleep 600", *options, *TIGHT)
    assert (done.returncode, done.outcome) == (137, FULL) and "--disk" in done.stderr
    assert done.receipt["enforced"]["limits"]["disk_bytes"] == 4 << 20


@pytest.mark.parametrize("options", [(), COPY], ids=["live", "copy"])
@pytest.mark.parametrize("folder", ["/tmp", "/dev/shm", "~", "~/.cache/pip", "built"])
def test_each_private_folder_counts(box, folder, options):
    box.write(box.home / ".cache/pip/old")
    check_bounded(box, f"head -c 8M /dev/zero >{folder}/a", "--tmpfs", "built", *options)


@pytest.mark.parametrize(
    "script",
    [
        "head -c 8M /dev/zero >a",
        "fallocate -l 8M a",
        "echo >>large",
        "mkdir -p a/b; exec 3>a/b/c; chmod 0 a/b a; head -c 8M /dev/zero >&3",
        "seq 6000 | xargs touch",
        "head -c 3M /dev/zero | tee a >/tmp/a",
    ],
)
def test_what_a_copy_gains_counts(box, script):
    box.write("large", b"x" * (8 << 20))
    if "large" in script and box.sh("true", *COPY).receipt["enforced"]["methods"]["copy"] != "overlay":
        script = "cp large again"
    check_bounded(box, script, *COPY)


@pytest.mark.parametrize("folder", [".", "/tmp"])
def test_a_deleted_file_counts_while_it_is_open(box, folder):
    script = f"exec 3>{folder}/a; rm {folder}/a; head -c 8M /dev/zero >&3"
    assert box.sh(f"{script}; sleep 600", *COPY, *TIGHT).outcome == FULL
    box.out(f"{script}; sleep 0.1", *COPY, *ROOMY)


def test_a_run_that_ends_before_it_is_caught_has_still_passed_its_limit(box):
    for _ in range(5):
        assert box.run(*COPY, *TIGHT, "--", "fallocate", "-l", "8M", "a").outcome == FULL


def test_what_takes_no_room_of_cordons_does_not_count(box):
    box.write("large", b"x" * (8 << 20))
    script = "head -c 1M /dev/zero >a; for n in $(seq 9); do ln a link$n; done; truncate -s 1G hole; cat large >/dev/null"
    box.out(script, *COPY, *TIGHT)
    box.out("for n in $(seq 9); do head -c 1M /dev/zero >a; rm a; done", *COPY, *TIGHT)
    # The host's own folders, also where they lie within a kept home.
    project = box.write(box.home / "project/file").parent
    script = f"head -c 8M /dev/zero | tee a >{box.outside}/a; exec 3<a; rm a; sleep 0.7"
    box.out(script, "--state", "s", "--write", box.outside, *TIGHT, cwd=project)


def test_only_the_growth_of_a_kept_home_counts(box):
    box.out("head -c 8M /dev/zero >~/old", "--state", "s")
    box.out("head -c 2M /dev/zero >~/new", "--state", "s", *TIGHT)
    assert box.sh("head -c 8M /dev/zero >~/more; sleep 600", "--state", "s", *TIGHT).outcome == FULL


def test_the_stages_of_verify_share_the_limit(box):
    write_checks(box, *(f"head -c 1500K /dev/zero >{place}/a" for place in (".", "/tmp", "$CORDON_OUTPUT_DIR", "~")))
    report = verify(box, *TIGHT).expect("not_run", "resource_exhausted")
    assert report["resource"] == "disk" and report.statuses[:3] == ["pass", "pass", "not_run"]
    verify(box, *ROOMY).expect("pass")


def test_a_warm_run_and_a_ceiling_have_the_limit_too(box):
    ceiling = box.write(box.outside / "ceiling.json", '{"limits": {"disk": "4M"}}')
    requests = [{"command": ["fallocate", "-l", size, "/tmp/a"]} for size in 3 * ["1M", "8M"]]
    done = box.cordon("batch", "--ceiling", ceiling, "--jobs", "1", input="\n".join(map(json.dumps, requests)))
    assert [json.loads(line)["outcome"] for line in done.stdout.splitlines()] == 3 * [{"kind": "exited", "code": 0}, FULL]
    assert "beyond the ceiling" in box.sh("true", "--ceiling", ceiling, *ROOMY).stderr


def test_landlock_refuses_it_by_name(box):
    done = box.sh("touch ran", "--backend", "landlock", *TIGHT)
    assert done.outcome["kind"] == "refused" and "--disk" in done.stderr and not (box.workspace / "ran").exists()


@pytest.fixture
def small_disk(box):
    """Cordon's scratch folder on a file system of 64 MiB and 4,000 inodes. Returns its path."""
    scratch = f"/var/tmp/cordon-{box.uid}"
    options = f"size=64M,nr_inodes=4000,mode=700,uid={box.uid},gid={box.uid}"
    with_mounts(box, f"mkdir -p -m 700 {scratch}; chown {box.uid}:{box.uid} {scratch}; mount -t tmpfs -o {options} none {scratch}")
    return scratch


# Slowly, so that no load on the machine lets it fill so small a disk between two looks.
GROW = "for n in $(seq %d); do head -c 1M /dev/zero >>a || exit 0; sleep 0.01; done"
MULTIPLY = "for n in $(seq %d); do seq -f $n-%%g 50 | xargs touch || exit 0; sleep 0.01; done"


@pytest.mark.needs_root
@pytest.mark.parametrize("script", [GROW, MULTIPLY], ids=["bytes", "inodes"])
@pytest.mark.parametrize("backend", ["native", "landlock"])
def test_a_copy_stops_before_the_disk_is_full(box, small_disk, script, backend):
    box.out(script % 10, *COPY, "--backend", backend)
    done = box.sh(script % 100, *COPY, "--backend", backend)
    assert done.outcome == FULL and done.receipt["usage"]["host_disk_full"]
    assert "host's disk" in done.stderr and "No space left" not in done.stderr


@pytest.mark.needs_root
def test_the_changes_of_a_run_that_was_stopped_fit_on_the_same_disk(box, small_disk):
    script = f'''"$CORDON" run --changes {small_disk}/kept -- sh -c '{GROW % 100}' || echo $?
        "$CORDON" apply {small_disk}/kept >&2'''
    assert box.host_sh(script) == "137\n" and (box.workspace / "a").stat().st_size > 40 << 20


@pytest.mark.needs_root
def test_verify_stops_before_the_disk_is_full(box, small_disk):
    report = verify(box, "--", "sh", "-c", GROW % 100).expect("not_run", "resource_exhausted")
    assert report["resource"] == "disk" and "No space left" not in report["stages"][0]["stderr"]
    verify(box, "--", "sh", "-c", GROW % 10).expect("pass")


@pytest.mark.needs_root
def test_making_a_copy_stops_before_the_disk_is_full(box, small_disk):
    real_copy = *COPY, "--backend", "landlock"
    box.write("large", b"x" * (30 << 20))
    box.out("true", *real_copy)
    box.write("larger", b"x" * (40 << 20))
    done = box.sh("true", *real_copy)
    assert done.outcome == FULL and "No space left" not in done.stderr
    assert verify(box, "--backend", "landlock", "--", "true").expect("not_run", "resource_exhausted")["resource"] == "disk"
