"""`cordon image pull`, from Debian's registry on loopback."""

import gzip
import json
import shutil

import pytest
from harness import require
from images import OCI, Image, add_blob, busybox_layer, digest, entry, image_command, listed, store, tar
from registry import local_registry
from verifying import with_mounts

pytestmark = pytest.mark.xdist_group("image-pull")
BUSYBOX = busybox_layer()
DOCKER = "application/vnd.docker."


def packed(data):
    return gzip.compress(data, 1, mtime=0)


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    require(shutil.which("skopeo"), "skopeo")
    with local_registry(tmp_path_factory.mktemp("registry")) as started:
        yield started


def pull(box, reference, *options):
    # Root's skopeo would keep a cache in /var/lib.
    private = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /var/lib && exec "$@"', "-"] if box.is_root else []
    return box.host(*private, box.program, "image", "pull", *options, reference, env={"XDG_RUNTIME_DIR": str(box.outside)})


def test_a_pull_fetches_only_the_layers_that_the_store_lacks(box, registry):
    def fetches():
        return [registry.fetches_of(digest(packed(layer))) for layer in (BUSYBOX, top)]

    top = tar(entry("top", "new"))
    base = registry.push_image("team/tools", "base", Image(BUSYBOX), compress=packed)
    more = registry.push_image("team/tools", "more", Image(BUSYBOX, top), compress=packed)
    before = fetches()
    for reference, fetched in ((base, [1, 0]), (more, [1, 1]), (more, [1, 1])):
        done = pull(box, reference, "--plain-http")
        assert done.returncode == 0 and done.stdout.strip() in listed(box), done.stderr
        assert [now - then for now, then in zip(fetches(), before)] == fetched
    assert box.out("cat /top", "--image", more) == "new"


@pytest.mark.user_only
def test_a_pull_keeps_the_registrys_digest_in_each_format(box, registry):
    files = {}
    choices = [Image(tar(entry("other")), architecture="s390x").add_manifest(files), Image(BUSYBOX).add_manifest(files, compress=packed)]
    index = add_blob(files, "index.v1+json", json.dumps({"schemaVersion": 2, "mediaType": OCI + "index.v1+json", "manifests": choices}).encode())
    text = files["blobs/sha256/" + choices[1]["digest"][7:]].decode()
    for ours, theirs in (("manifest.v1", "distribution.manifest.v2"), ("config.v1", "container.image.v1"), ("layer.v1.tar+", "image.rootfs.diff.tar.")):
        text = text.replace(OCI + ours, DOCKER + theirs)
    dockers = {**add_blob(files, "", text.encode()), "mediaType": DOCKER + "distribution.manifest.v2+json"}
    plain = Image(BUSYBOX).add_manifest(files, compress=bytes, kind="layer.v1.tar")
    for number, descriptor in enumerate((index, dockers, plain)):
        tagged = registry.push("formats", str(number), files, descriptor)
        pinned = f"{registry.host}/formats@{descriptor['digest']}"
        for reference in (tagged, pinned):
            done = pull(box, reference, "--plain-http")
            assert done.stdout == pinned + "\n" and "layer 1 of 1" in done.stderr, done.stderr
            assert box.out("echo ran", "--image", reference) == "ran\n"
            image_command(box, "remove", reference)


@pytest.mark.user_only
def test_a_pull_that_fails_says_why_and_leaves_nothing(box, registry):
    good = registry.push_image("good", "1", Image(tar(entry("a"))))
    lying = Image(tar(entry("promised")))
    lying.layers = [tar(entry("given"))]
    for reference, options, words in [
        (good, [], "add --plain-http"),
        (good + "0", ["--plain-http"], "manifest unknown"),
        (registry.push_image("lying", "1", lying), ["--plain-http"], "does not match its digest"),
        (registry.push_image("foreign", "1", Image(tar(entry("a")), architecture="s390x")), ["--plain-http"], "only for 'linux/s390x'"),
        ("a b", [], "not an image's name"),
    ]:
        done = pull(box, reference, *options)
        assert done.returncode == 125 and words in done.stderr, done.stderr
        assert [*store(box).glob("*/*")] == []
    policy = box.write(box.home / ".config/containers/policy.json", '{"default": [{"type": "reject"}]}')
    assert "rejected by policy" in pull(box, good, "--plain-http").stderr and listed(box) == []
    policy.unlink()
    assert pull(box, good, "--plain-http").returncode == 0


@pytest.mark.user_only
@pytest.mark.needs_root
def test_without_skopeo_the_refusal_says_how_to_install_it(box):
    box.write("skopeo", "#!/bin/sh\ntouch ran\n", mode=0o755)
    with_mounts(box, f"mount --bind {box.write(box.outside / 'empty')} {shutil.which('skopeo')}")
    done = box.cordon("image", "pull", "--plain-http", "127.0.0.1:1/a", env={"PATH": f"{box.workspace}:/usr/bin"})
    assert "apt-get install skopeo" in done.stderr and not (box.workspace / "ran").exists()
