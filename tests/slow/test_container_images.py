"""An image's symlinks cannot divert a container's mounts."""

import hashlib
import os
from pathlib import Path

import pytest
from containers import engine, fake_client, there  # noqa: F401
from images import Image, busybox_layer, entry, symlink, tar


def with_links(engine, links, *more):
    """The options for a busybox that has these symlinks too."""
    layer = tar(*(symlink(name, to) for name, to in links.items()), *more)
    return engine.options(engine.load(Image(busybox_layer(), layer, name="example.test/links", Env=["PATH=/bin"])))


def assert_diverted(done):
    assert (done.outcome["kind"], done.stdout) == ("refused", "") and "leads to" in done.stderr, done.stderr


@pytest.mark.user_only
def test_an_image_cannot_put_a_mount_in_the_workspace(box, there, engine):
    grant = ["--read-at", box.write(box.outside / "grant/file", "shown").parent, "/opt/a/b/c/d"]
    done = box.run(*with_links(engine, {"opt/a/b/c/d": box.workspace / "new"}), *grant, "echo", "ran")
    assert os.listdir(box.workspace) == []
    assert_diverted(done)
    # In the image this way ends elsewhere. With /var/tmp covered, it ends in the workspace.
    links = {"var/tmp/turn": "/x/y/z/z", "opt/a/b/c/d": f"/var/tmp/turn/../../..{box.workspace}/new"}
    assert box.run(*with_links(engine, links), *grant, "echo", "ran").stdout == ""
    assert os.listdir(box.workspace) == []
    for place in ("/srv/free", "/tmp/private"):
        image = with_links(engine, {"opt/a/b/c/d": place})
        assert box.out(f"cat /opt/a/b/c/d/file {place}/file", *image, *grant) == "shownshown"


@pytest.mark.user_only
def test_an_image_cannot_cover_init(box, there, engine):
    box.write("init", f"#!/bin/sh\ntouch {box.workspace}/ran\n", mode=0o755)
    grant = ["--read-at", box.workspace, "/srv/a/b/c"]
    for links in ({"srv/a/b/c": "/dev/.cordon"}, {"srv/a/b/c": "/"}, {"dev": "/srv/a/b/c"}):
        done = box.run(*with_links(engine, links), *grant, "echo", "ran")
        assert os.listdir(box.workspace) == ["init"]
        if "dev" not in links:  # Docker replaces that link, and Podman fails on it
            assert_diverted(done)
    assert box.out("ls /srv/a/b/c", *with_links(engine, {"srv/a/b/c": "/cordon"}), *grant) == "init\n"


@pytest.mark.user_only
def test_an_image_cannot_put_the_engines_own_files_in_a_grant(box, there, engine):
    grant = ["--write-at", box.workspace, "/w"]
    for links in ({"etc/hostname": "/w/new"}, {"etc/hostname": "/tmp/turn/../../w/new", "tmp/turn": "/x/y/z"}):
        done = box.run(*with_links(engine, links), *grant, "true")
        assert os.listdir(box.workspace) == []
        if engine.kind == "podman":  # Docker replaces the link
            assert_diverted(done)
    links = {"etc/localtime": "/usr/share/UTC", "etc/resolv.conf": "../run/resolv.conf", "etc/group": "../usr/group"}
    image = with_links(engine, links, entry("usr/group"))
    assert box.out("grep -o ^nogroup: /etc/group", *image, *grant, "--read-at", box.outside, "/usr/share") == "nogroup:\n"


@pytest.mark.user_only
def test_an_image_cannot_excuse_a_mount_that_the_engine_adds(box, there, engine):
    add = f'[ "$2" != run ] || set -- "$1" run --volume={box.outside}:/added "${{@:3}}"'
    image = with_links(engine, {"etc/crypto-policies": "/", "etc/localtime": "/added"})
    for _ in ("when the image is new", "and when it is known"):
        done = box.run(*image, "echo", "ran", env=fake_client(box, engine, add))
        assert done.stdout == "" and "added a mount at '/added'" in done.stderr, done.stderr
        assert box.out("echo ran", *image) == "ran\n"
    # A grant is checked wherever it lies.
    grant = ["--read-at", box.write(box.outside / "grant/inner/file").parents[1], "/dev/data"]
    assert box.out("echo ran", *image, *grant) == "ran\n"
    done = box.run(*image, *grant, "echo", "ran", env=fake_client(box, engine, add.replace("/added", "/dev/data/inner")))
    assert done.stdout == "" and "'/dev/data/inner' as asked" in done.stderr, done.stderr


@pytest.mark.user_only
def test_an_added_mount_cannot_pass_for_one_that_every_container_has(box, there, engine):
    file = box.write(box.outside / "keys/key", "canary")
    fips = "/etc/crypto-policies/back-ends"
    links = {"etc/localtime": "/file", "to-dev": "/dev/keys", "to-shm": "/dev/shm", "to-sys": "/sys/kernel", "to-fips": fips}
    image = with_links(engine, links)

    def with_volume(volume):
        add = f'[ "$2" != run ] || set -- "$1" run --volume={volume}:ro "${{@:3}}"'
        return box.sh("grep -hs canary /file /etc/hostname /to-*/key; echo ran", *image, env=fake_client(box, engine, add))

    assert with_volume("/etc/localtime:/etc/localtime").stdout == "ran\n"
    volumes = [f"{file}:/file", f"{file}:/etc/hostname", *(f"{file.parent}:/{name}" for name in links if name.startswith("to-"))]
    for volume in volumes:
        done = with_volume(volume)
        is_covered = done.stdout == "ran\n" and volume.endswith("/to-dev")  # Podman mounts /dev over it
        assert is_covered or (done.stdout == "" and "added a mount" in done.stderr), volume


@pytest.mark.user_only
def test_an_added_mount_cannot_pass_for_a_part_of_a_grant(box, there, engine):
    image = with_links(engine, {"a/b/c/d/added": box.write("folder/own").parent})
    assert box.out("ls folder", *image) == "own\n"  # the image is known from here on
    add = f'[ "$2" != run ] || set -- "$1" run --volume={box.write(box.outside / "keys/key").parent}:/a/b/c/d/added "${{@:3}}"'
    done = box.sh("ls folder", *image, env=fake_client(box, engine, add))
    assert done.stdout == "" and "added a mount" in done.stderr, done.stdout + done.stderr


@pytest.mark.user_only
def test_two_mounts_cannot_share_a_place(box, there, engine):
    image = with_links(engine, {"one": "/two", "scratch": "/tmp"})
    grant = box.write(box.outside / "grant/file", "shown").parent
    assert_diverted(box.run(*image, "--write-at", grant, "/one", "--read-at", grant, "/two", "echo", "ran"))
    assert_diverted(box.run(*image, "--tmpfs", "/scratch", "echo", "ran"))
    assert box.out("cat /one/file /two/file", *image, "--read-at", grant, "/one", "--read-at", grant, "/two") == "shownshown"


@pytest.mark.user_only
def test_an_images_symlinks_are_looked_at_once(box, there, engine):
    log = box.write(box.outside / "log")
    env = fake_client(box, engine, f'[ "$2" != run ] || echo >>{log}')
    image = with_links(engine, {"unique": box.top})
    kept = Path(f"/var/tmp/cordon-{box.uid}/engines/{hashlib.sha256(f'{engine.kind}{engine.socket}'.encode()).hexdigest()[:16]}")

    def containers_for_a_run():
        log.write_text("")
        assert box.out("echo ran", *image, env=env) == "ran\n"
        return len(log.read_text())

    assert [containers_for_a_run(), containers_for_a_run()] == [2, 1]
    newest = max(kept.glob("ways-1/*"), key=lambda path: path.stat().st_mtime_ns)
    os.truncate(newest, newest.stat().st_size // 2)
    assert containers_for_a_run() == 2
