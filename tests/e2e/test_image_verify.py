"""`cordon verify` and its services on a writable image."""

import json

import pytest
from images import Image, busybox_layer, entry, tar, try_import
from verifying import verify, write_checks

ROOT = ["--image", "base", "--writable-root"]


@pytest.fixture
def base(box):
    done = try_import(box, Image(busybox_layer(), tar(entry("opt/old/a"), entry("opt/gone"), entry("www/page", "image")), name="base").saved())
    return done.stdout.strip()


def test_setup_installs_into_the_root_and_the_cache_keeps_that(box, base):
    setup = "echo 'echo installed' > /bin/tool; chmod +x /bin/tool; rm -r /opt/gone /opt/old; mkdir /opt/old; touch /opt/old/b"
    write_checks(box, "tool; pwd; find /opt -type f; touch /left", "ls /left", setup=[{"name": "install", "run": setup}])
    for is_cached in (False, True):
        report = verify(box, *ROOT, "--workspace-at", "/testbed")
        assert report["verdict"] == "pass" and report["cache"]["setup"] == is_cached, report.done.stderr
        assert "installed\n/testbed\n/opt/old/b\n" in report.out
        assert base in json.dumps(report["identity"])
    assert verify(box, "--image", "base")["verdict"] != "pass"


def test_a_service_has_a_root_of_its_own(box, base):
    serve = "echo $(cat /www/page) $(id -u) > /www/page; exec httpd -f -p 80 -h /www"
    services = [{"name": "same", "run": serve, "port": 80}, {"name": "own", "image": base, "run": serve, "port": 80}]
    fetch = "unset http_proxy; wget -qO- same/page own/page; cat /www/page"
    write_checks(box, fetch, setup=[{"name": "install", "run": "echo setup > /www/page"}], services=services)
    report = verify(box, *ROOT)
    assert report.out == "setup 1000\nimage 1000\nsetup\n", report.done.stderr


@pytest.mark.user_only
def test_under_a_ceiling_that_does_not_allow_it_a_services_image_is_read_only(box, base):
    serve = "touch /www/new; exec httpd -f -p 80 -h /www"
    write_checks(box, "curl -s -o /dev/null -w %{http_code} http://own/new", services=[{"name": "own", "image": base, "run": serve, "port": 80}])
    for ceiling, status in (({}, "404"), ({"writable_root": True}, "200")):
        assert verify(box, "--ceiling", box.write(box.outside / "ceiling.json", json.dumps(ceiling))).out == status
