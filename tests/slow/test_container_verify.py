"""`cordon verify` on the docker and podman backends."""

import pytest
from containers import HOG, engine, here, there  # noqa: F401
from images import Image, busybox_layer
from verifying import snapshot, verify, write_checks

VERDICTS = [
    ("exit 137", (), "fail", "stage_failed"),
    ("kill -SEGV $$", (), "fail", "stage_failed"),
    ("no-such-program", (), "fail", "stage_failed"),
    (f"{HOG}; true", ("--memory", "32M"), "not_run", "resource_exhausted"),
    ("for i in $(seq 60); do sleep 9 & done; exit 1", ("--pids", "30"), "not_run", "resource_exhausted"),
    ("sleep 60", ("--stage-timeout", "200ms"), "not_run", "timed_out"),
    ("true", ("--secret", "UNSET"), "not_run", "missing_credential"),
]


@pytest.mark.user_only
def test_verdicts_are_the_native_ones(box, there, here):
    for script, options, verdict, reason in VERDICTS:
        ours, theirs = (verify(box, *where, *options, "--", "sh", "-c", script) for where in (here, there))
        assert ours.expect(verdict, reason)["resource"] == theirs.expect(verdict, reason)["resource"]
    verify(box, *there, "--engine-socket", box.outside / "none", "--", "true").expect("not_run", "backend_unavailable")


def test_stages_share_a_copy_and_a_weakened_test_is_caught(box, there):
    box.write("tests/check.sh", "grep -q right answer")
    box.write("answer", "right")
    build = "echo built >made; echo home >~/made; echo out >$CORDON_OUTPUT_DIR/a"
    write_checks(box, build, "cat made ~/made; sh tests/check.sh", tests=["tests/**"])
    box.git_init()
    before = snapshot(box.workspace)
    assert verify(box, *there).expect("pass").out == "built\nhome\n"
    assert snapshot(box.workspace) == before
    box.write("answer", "wrong")
    box.write("tests/check.sh", "true")
    verify(box, *there, "--base", "HEAD").expect("fail", "masked_failure")


def test_services_run_in_containers_and_share_one_envelope(box, there, engine):
    serve = "mkdir /tmp/www; head -1 /proc/meminfo >/tmp/www/a; exec httpd -f -p 80 -h /tmp/www"
    own = Image(busybox_layer(), name="example.test/web", Cmd=["sh", "-c", "echo $WORD >/tmp/a; httpd -f -p 80 -h /tmp"], Env=["WORD=own"])
    services = [{"name": "one", "run": serve, "port": 80}, {"name": "two", "image": engine.load(own), "port": 80, "health": "/a"}]
    write_checks(box, "wget -qO- http://one/a http://two/a", services=services)
    assert verify(box, *there, "--memory", "128M").expect("pass").out == "MemTotal: 65536 kB\nown\n"
