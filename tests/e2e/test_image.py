"""The image store, and --image on the native backend."""

import gzip
import json
import os
import signal
import subprocess
import tarfile

import pytest
from harness import ended, wait_until
from images import (
    Image,
    add_blob,
    archive,
    busybox_layer,
    digest,
    entry,
    finish_layout,
    folder,
    hard_link,
    listed,
    store,
    symlink,
    tar,
    try_import,
)

BUSYBOX = busybox_layer()
SMALL = tar(entry("hello", "hello"))


def zstd(data):
    return subprocess.run(["zstd", "-1"], input=data, stdout=subprocess.PIPE, check=True).stdout


def imported(box, *layers, **settings):
    image = Image(BUSYBOX, *layers, **settings)
    done = try_import(box, image.saved())
    assert (done.returncode, done.stdout) == (0, image.reference + "\n"), done.stderr
    return ["--image", image.reference]


def assert_refused_cleanly(box, done, words):
    assert done.returncode == 125 and words in done.stderr, done.stderr
    assert [*store(box).glob("*/*")] == []


def test_the_root_is_the_images_and_read_only(box):
    image = imported(box, tar(entry("etc/secret", "kept", mode=0o600), entry("top", "file"), folder("mnt")))
    assert box.out("cat /etc/secret /top; echo made > made", *image) == "keptfile"
    assert (box.workspace / "made").stat().st_uid == box.uid
    assert box.fails("test -e /usr/lib", *image) and box.out("ls -A /mnt", *image) == ""
    for path in ("/new", "/etc/new", "/etc/secret", "/top", "/bin/sh", "/mnt/new"):
        assert box.fails(f"echo > {path}", *image)
    assert box.out("touch /tmp/a /var/tmp/a ~/a; id -un; hostname -i", *image).split()[0] == box.env["USER"]
    assert box.run(*image, "true").receipt["backend"] == {"name": "native", "image": image[1]}


def test_the_environment_is_the_images_beneath_the_policys(box):
    image = imported(box, Env=["PATH=/bin", "A=image", "B=image", "LANG=image", "HOME=/root"])
    seen = box.out("echo $PATH $A $B $LANG $HOME $CARGO_HOME", *image, "--env", "B=policy", env={"CARGO_HOME": "/x"})
    assert seen.split() == ["/bin", "image", "policy", "image", str(box.home)]


def test_grants_and_masks_go_where_the_image_has_no_folder_or_has_a_symlink(box):
    image = imported(box, tar(entry("opt/kept", "kept"), folder("srv/real"), symlink("data", "srv/real")))
    box.write(box.outside / "shown", "shown")
    box.write(box.outside / "hidden", "hidden")
    for at in ("/opt/new/deep", "/data/here", "/usr/bin/here", "/fresh"):
        options = [*image, "--read-at", box.outside, at, "--hide", box.outside / "hidden"]
        done = box.sh(f"cat {at}/shown {at}/hidden /opt/kept; ! touch {at}/../x /opt/x", *options)
        assert (done.returncode, done.stdout) == (0, "shownkept"), done.stderr
        assert len(done.receipt["enforced"]["masks"]) == 1
    assert not [*store(box).glob("*/*/rootfs/opt/new")]


def test_an_image_cannot_lay_a_private_folder_over_a_grant(box):
    image = imported(box, tar(symlink("run", "/data/inner")))
    assert box.out("echo ran", *image) == "ran\n"
    assert "leads to" in box.run(*image, "--write-at", box.outside, "/data", "true").outcome["reason"]


def test_an_image_cannot_put_a_mount_in_a_grant(box):
    grant = box.write(box.outside / "grant/kept", "kept").parent
    at = box.home / "p"  # beneath the private home
    options = ("--write-at", grant, at, "--write-at", grant, "/data")
    for links in (
        {"etc/hosts": at / "planted/file"},
        {"etc/group": at / "kept"},
        {"run": at},
        {"data": "/srv", "etc/hosts": "/srv/planted"},
        {"data": "/etc"},
    ):
        image = imported(box, tar(*(symlink(*link) for link in links.items())))
        done = box.run(*image, *options, "true")
        assert os.listdir(grant) == ["kept"]
        assert done.returncode == 125 and "leads to" in done.outcome["reason"], links
    harmless = {"etc/hosts": box.home / "beside", "data": "/srv", "var/tmp": "/tmp"}
    image = imported(box, tar(*(symlink(*link) for link in harmless.items())))
    assert box.out(f"grep -q localhost /etc/hosts && cat {at}/kept /srv/kept", *image, *options) == "keptkept"


def test_the_store_is_hidden_from_commands(box):
    imported(box)
    assert box.out(f"ls {box.home}/.local/share; ls {box.home}/.local/share/cordon", "--write", box.home) == "cordon\n"


@pytest.mark.user_only
def test_every_format_imports(box):
    image = Image(BUSYBOX)

    def as_folder(files):
        for name, content in files.items():
            box.write(box.outside / digest(archive(files))[7:] / name, content)
        return box.cordon("image", "import", "--name", image.name, box.outside / digest(archive(files))[7:])

    def check(done, reference):
        assert done.stdout == reference + "\n", done.stderr
        assert "layer 1 of 1" in done.stderr
        assert listed(box) == [reference]
        assert box.out("echo ran", "--image", reference) == "ran\n"
        assert box.cordon("image", "remove", reference).returncode == 0
        assert [*store(box).glob("*/*")] == []

    for compress in (lambda data: gzip.compress(data, 1), zstd, bytes):
        files, reference = image.layout(compress=compress)
        check(try_import(box, files), reference)
    check(as_folder(files), reference)
    check(try_import(box, gzip.compress(archive(image.saved()), 1)), image.reference)
    done = box.cordon("image", "import", "-", input=archive(image.saved()), text=False)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    check(done, image.reference)
    skopeo = {name.removeprefix("blobs/sha256/"): data for name, data in files.items() if "/" in name}
    skopeo["manifest.json"] = skopeo.pop(reference[-64:])
    check(as_folder(skopeo), reference)


@pytest.mark.user_only
def test_an_index_pins_this_machines_image(box):
    files = {}
    foreign = Image(SMALL, architecture="s390x")
    choices = [foreign.add_manifest(files), Image(BUSYBOX).add_manifest(files, compress=bytes)]
    assert_refused_cleanly(box, try_import(box, foreign.saved()), "only for 'linux/s390x'")
    files, reference = with_index(files, *choices)
    assert try_import(box, files).stdout == reference + "\n"
    for pinned in (reference, "other:tag@" + choices[1]["digest"]):
        assert box.run("--image", pinned, "true").returncode == 0


def with_index(files, *choices):
    return finish_layout(files, add_blob(files, "index.v1+json", json.dumps({"manifests": choices}).encode()), "tools")


@pytest.mark.user_only
def test_of_several_variants_the_plainest_that_is_there_is_taken(box):
    files, choices = {}, {}
    for variant in ("v9", "v3", ""):
        image = Image(SMALL, Env=[f"BUILT_FOR={variant}"])
        image.platform["variant"] = variant
        choices[variant] = image.add_manifest(files)
    files, reference = with_index(files, *choices.values())
    # An engine saves only the platforms that it has pulled.
    for variant in ("", "v3", "v9"):
        assert try_import(box, files).stdout == reference + "\n"
        settings = store(box) / "digests" / reference[-64:] / "settings.json"
        assert json.loads(settings.read_text()) == {"Env": [f"BUILT_FOR={variant}"]}
        assert box.cordon("image", "remove", reference).returncode == 0
        del files["blobs/sha256/" + choices[variant]["digest"][7:]]
    assert "lacks the blob" in try_import(box, files).stderr


@pytest.mark.user_only
def test_an_import_never_moves_a_pin(box):
    files, images = {}, [Image(BUSYBOX, Env=[f"WHICH={name}"]) for name in "AB"]
    first, second = (image.add_manifest(files, compress=bytes) for image in images)
    files, pin = with_index(files, first, second)
    assert try_import(box, files).stdout == pin + "\n"
    del files["blobs/sha256/" + first["digest"][7:]]
    other = try_import(box, files).stdout.strip()
    assert [box.out("echo $WHICH", "--image", name) for name in (pin, other)] == ["A\n", "B\n"]
    assert other == "tools@" + second["digest"]
    assert listed(box) == sorted([pin, other])
    # A store that has the pin on record for both lists each by a digest that leads to it.
    (store(box) / "digests" / other[-64:] / "references").write_text(pin + "\n")
    by_id = "tools@" + digest(images[1].config)
    assert listed(box) == sorted([pin, by_id])
    assert box.cordon("image", "remove", by_id).returncode == 0
    assert box.out("echo $WHICH", "--image", pin) == "A\n"
    # As a removal that was killed leaves it.
    (store(box) / "digests" / pin[-64:]).resolve().rename(box.outside / "removed")
    assert try_import(box, files).stdout == pin + "\n"
    assert box.out("echo $WHICH", "--image", pin) == "B\n"


@pytest.mark.parametrize("name", ["config.json", "sha256:{}", "blobs/sha256/{}"], ids=["jib", "crane", "docker"])
def test_a_saved_configuration_may_have_any_name(box, name):
    image = Image(SMALL)

    def saved(digits):
        manifest = [{"Config": name.format(digits), "RepoTags": [image.name], "Layers": ["layer.tar.gz"]}]
        return {name.format(digits): image.config, "layer.tar.gz": gzip.compress(SMALL), "manifest.json": json.dumps(manifest).encode()}

    if "{}" in name:
        assert_refused_cleanly(box, try_import(box, saved("0" * 64)), "does not match")
    assert try_import(box, saved(image.reference[-64:])).stdout == image.reference + "\n"


@pytest.mark.user_only
def test_signatures_and_other_artifacts_beside_an_image_are_passed_over(box):
    files, reference = Image(SMALL).layout()
    index = json.loads(files["index.json"])
    empty = {**add_blob(files, "", b"{}"), "mediaType": "application/vnd.oci.empty.v1+json"}
    for config in (empty, add_blob(files, "config.v1+json", b'{"os": "", "architecture": ""}')):
        artifact = {"config": config, "layers": [{"digest": digest(b"not fetched")}]}
        index["manifests"].append(add_blob(files, "manifest.v1+json", json.dumps(artifact).encode()))
    index["manifests"].append({**add_blob(files, "", b"<xml/>"), "mediaType": "application/xml"})
    only_those = {**files, "index.json": json.dumps({"manifests": index["manifests"][1:]}).encode()}
    assert_refused_cleanly(box, try_import(box, only_those), "application/xml")
    done = try_import(box, {**files, "index.json": json.dumps(index).encode()})
    assert done.stdout == reference + "\n", done.stderr


@pytest.mark.user_only
def test_what_the_specification_rules_out_is_refused(box):
    other = Image(SMALL)
    other.config = other.config.replace(b'"layers"', b'"flat"')
    files = {}
    sealed = Image(SMALL).add_manifest(files, kind="layer.v1.tar+gzip+encrypted")
    damaged = tar(entry("long" * 40)).replace(b" path=", b"_path=")
    for data, words in [
        (other.saved(), "unknown type 'flat'"),
        (finish_layout(files, sealed, "tools")[0], "encrypted"),
        ({"manifest.json": b'{"schemaVersion": 1, "fsLayers": []}'}, "schema 1"),
        (Image(damaged).saved(), "pax"),
        (Image(SMALL).layout(compress=lambda data: gzip.compress(gzip.compress(data)))[0], "twice"),
    ]:
        assert_refused_cleanly(box, try_import(box, data), words)


def unpacked(box, *layers, **options):
    files, reference = Image(*layers).layout(**options)
    done = try_import(box, files)
    assert done.returncode == 0, done.stderr
    keys = (store(box) / "digests" / reference[-64:] / "layers").read_text().split()[::3]
    return [store(box) / "layers" / key / "rootfs" for key in keys]


@pytest.mark.user_only
def test_each_kind_of_tar_unpacks_as_gnu_tar_packed_it(box):
    tree = box.outside / "tree"
    names = [b"new\nline", b"caf\xe9", "e\u0301 \u00e9".encode(), b"-rf", b"._fork", b"a\\b", b"n" * 255, b"deep/" * 60 + b"end"]
    for name in names:
        box.write(tree / os.fsdecode(name), name)
    with open(tree / "sparse", "wb") as sparse:
        for place in (1 << 16, 1 << 20):
            sparse.seek(place)
            sparse.write(b"island")
        sparse.truncate(1 << 22)
    (tree / "far").symlink_to("far/" * 100)
    os.link(tree / ("n" * 255), tree / "linked")
    os.mkfifo(tree / "fifo")
    os.link(tree / "fifo", tree / "fifo too")
    subprocess.run(["find", tree, "-exec", "touch", "-hd", "@1234567890", "{}", "+"], check=True)

    def listing(top):
        paths = [path for path in top.rglob("*") if not path.is_fifo()]
        content = {p: os.readlink(p) if p.is_symlink() else p.is_dir() or p.read_bytes() for p in paths}
        return {p.relative_to(top): (content[p], p.lstat().st_mtime, p.lstat().st_nlink) for p in paths}

    for options in (["-Hgnu"], ["-Hposix", "--xattrs"], *(["-Hposix", f"--sparse-version={v}"] for v in ("0.0", "0.1"))):
        # What is named twice becomes a link to itself.
        (root,) = unpacked(box, subprocess.check_output(["tar", "-cSC", tree, *options, ".", "./linked", "./sparse"]))
        assert listing(root) == listing(tree), options
        assert (root / "sparse").stat().st_blocks < 1024


@pytest.mark.user_only
def test_empty_layers_and_layers_in_several_frames_import(box):
    def frames(data):
        skippable = bytes.fromhex("502a4d1804000000") + b"note"  # as zstd:chunked has
        return zstd(data[:700]) + skippable + zstd(data[700:]) + skippable

    def members(data):
        return gzip.compress(data[:700]) + gzip.compress(data[700:])

    for compress in (frames, members, bytes):
        _, root, _ = unpacked(box, b"", tar(entry("hello", compress.__name__)), bytes(1024), compress=compress)
        assert (root / "hello").read_text() == compress.__name__
    assert unpacked(box) == []


@pytest.mark.user_only
def test_whiteouts_beneath_a_folder_that_the_layer_replaced_remove_nothing_else(box):
    lower = tar(entry("lib/a"), entry("usr/lib/a"), entry("conf/a"))
    upper = tar(symlink("lib", "usr/lib"), entry("lib/.wh.a"), entry("conf", "file"), entry("conf/.wh.a"))
    assert box.out("ls /usr/lib; cat /conf", *imported(box, lower, upper)) == "a\nfile"


@pytest.mark.user_only
def test_bombs_and_endless_depth_are_refused(box):
    filler = zstd(bytes(1 << 25)) * 8192  # 256 GiB
    capped = ["prlimit", f"--as={1 << 30}", "--cpu=60", box.program, "image", "import"]
    hole = box.outside / "hole"
    for name, content in Image(SMALL).saved().items():
        box.write(hole / name, content)
    os.truncate(next(hole.glob("*/layer.tar")), 1 << 40)
    for data, words in [
        (zstd(archive(Image(SMALL).layout(compress=lambda data: zstd(data) + filler)[0])), "1,000 times"),
        (subprocess.check_output(["tar", "-cSC", hole, "."]), "1,000 times"),
        (archive(Image(tar(entry("d/" * 10_000 + "file"))).saved()), "1,024 parts"),
        (archive(Image(tar(*(folder("d/" * n) for n in range(1, 1100)))).saved()), "1,024 parts"),
        (archive(Image(tar(entry("n" * 256))).saved()), "too long"),
    ]:
        assert_refused_cleanly(box, box.host(*capped, box.write(box.outside / "bomb", data)), words)


@pytest.mark.root_only
def test_a_full_disk_refuses_an_import_and_still_lets_an_image_go(box):
    small, large = Image(SMALL, name="small"), Image(tar(entry("large", bytes(1 << 21))))
    for name, image in (("small", small), ("large", large)):
        box.write(f"{name}.tar", archive(image.saved()))
    script = f"""mount -t tmpfs -o size=1m,nr_inodes=64 none {box.outside}; export XDG_DATA_HOME={box.outside}
        $CORDON image import small.tar 2>/dev/null
        $CORDON image import large.tar || cat large.tar | $CORDON image import - || $CORDON image list --quiet
        ls {box.outside}/cordon/images/v1/drafts
        touch $(seq -f {box.outside}/%g 64) 2>/dev/null || $CORDON image remove small; $CORDON image list --quiet"""
    done = box.host("unshare", "--mount", "bash", "-ec", script, env={"CORDON": box.program})
    assert (done.returncode, done.stdout.split()) == (0, [small.reference] * 2), done.stderr
    assert done.stderr.count("no room for the image") == 2


@pytest.mark.user_only
def test_an_import_that_is_asked_to_end_removes_its_draft(box):
    whole = archive(Image(BUSYBOX).saved())
    with ended(box.popen(box.program, "image", "import", "-", stdin=subprocess.PIPE, text=False)) as run:
        run.stdin.write(whole[: len(whole) // 2])
        run.stdin.flush()
        wait_until(lambda: "(sleeping)" in open(f"/proc/{run.pid}/status").read())
        run.terminate()
        assert run.wait() == -signal.SIGTERM
    assert [*store(box).glob("*/*")] == []


@pytest.mark.user_only
def test_an_import_needs_no_reader_and_lets_its_writer_finish(box):
    image = Image(SMALL)
    box.write("padded.tar", archive(image.saved()) + bytes(1 << 20))
    script = "set -o pipefail; exec 3> >(:); wait $!; cat padded.tar | $CORDON image import - 2>&3"
    assert box.host_sh(script) == image.reference + "\n"
    master, terminal = os.openpty()
    assert "from a terminal" in box.cordon("image", "import", "-", stdin=terminal).stderr
    os.close(master)
    os.close(terminal)


@pytest.mark.user_only
def test_every_digest_is_checked(box):
    image = Image(SMALL, Env=["A=hello"])
    for files in (image.saved(), image.layout(compress=bytes)[0], image.layout()[0]):
        for name in set(files) - {"manifest.json", "index.json", "oci-layout"}:
            data = files[name]
            # A gzip header's time, which decompression ignores.
            changed = data[:4] + b"1234" + data[8:] if data[:2] == b"\x1f\x8b" else data + b" "
            assert_refused_cleanly(box, try_import(box, {**files, name: changed}), "does not match its digest")
            assert_refused_cleanly(box, try_import(box, {k: v for k, v in files.items() if k != name}), "lacks")
    image.layers = [tar(entry("hello", "other"))]
    assert_refused_cleanly(box, try_import(box, image.layout()[0]), "does not match its digest")


@pytest.mark.user_only
def test_what_is_no_image_is_refused(box):
    whole = archive(Image(BUSYBOX).saved())
    for data in (b"", b"text" * 500, SMALL, whole[: len(whole) // 2], gzip.compress(whole, 1)[:9999]):
        assert_refused_cleanly(box, try_import(box, data), "cannot import the image")
    assert "cannot read" in box.cordon("image", "import", "missing.tar").stderr
    assert "the command that wrote it" in box.cordon("image", "import", "-", input="").stderr
    assert box.cordon("image", "list", "", "more").returncode == 125


@pytest.mark.user_only
def test_an_archive_of_several_images_imports_whole_or_not_at_all(box):
    def saved_together(*images):
        files = {name: data for image in images for name, data in image.saved().items()}
        return {**files, "manifest.json": json.dumps([json.loads(image.saved()["manifest.json"])[0] for image in images])}

    good, renamed, other = Image(SMALL, name="one"), Image(SMALL, name="two"), Image(tar(entry("b")), name="three")
    assert_refused_cleanly(box, try_import(box, saved_together(good, Image(tar(entry("../b"))))), "'..'")
    references = [image.reference for image in (good, renamed, other)]
    assert try_import(box, saved_together(good, renamed, other)).stdout.split() == references
    assert listed(box) == sorted(references)


def test_layers_apply_in_order(box):
    lower = tar(*(entry(f"d/{n}", "old") for n in ("gone", "kept", "sub/a", "opaque/a", "opaque/in/a", "swap")))
    upper = tar(
        entry("d/.wh.gone"),
        entry("d/.wh.sub"),
        entry("d/opaque/in/b", "new"),
        entry("d/opaque/.wh..wh..opq"),
        folder("d/swap", mode=0o500),
        entry("d/swap/é \n", "new", mode=0o4755),
        hard_link("d/linked", "d/kept"),
        entry("d/fifo", kind=tarfile.FIFOTYPE),
        entry("d/device", kind=tarfile.CHRTYPE),
        entry("usr/bin/through", "new"),
    )
    image = imported(box, lower, upper, tar(entry("d/kept", "new")))
    found = box.out("cd /d; find . ! -type d -print0", *image).split("\0")
    assert sorted(found) == ["", "./kept", "./linked", "./opaque/in/b", "./swap/é \n"]
    assert box.out("cat /d/kept /d/linked /bin/through; stat -c ' %a %Y' /d/swap/*", *image) == "newoldnew 755 1000000000\n"


def test_no_layer_reaches_outside_the_store(box):
    canary = box.write(box.outside / "safe/canary", "safe", mode=0o600)
    safe, up = canary.parent, "../" * 20

    def state():
        return [(p, p.lstat().st_mode, p.lstat().st_nlink, p.lstat().st_ctime_ns) for p in (safe, *safe.iterdir())]

    before = state()
    refused = [
        [entry(f"{up}{canary}", "lost")],
        [hard_link("link", f"{up}{canary}")],
        [hard_link("link", canary)],
        [symlink("way", safe), hard_link("link", "way/canary")],
        [entry("a/.wh...")],
        [entry("a/.wh.")],
        [symlink("loop", "loop"), entry("loop/a")],
    ]
    for entries in refused:
        assert_refused_cleanly(box, try_import(box, Image(tar(*entries)).saved()), "cannot import")
    for way in (safe, f"{up}{safe}"):
        contained = [
            [symlink("way", way), entry("way/canary", "lost"), entry("way/new")],
            [symlink("way", way), entry("way/.wh.canary"), entry("way/.wh..wh..opq")],
            [symlink("way", way), folder("way", mode=0o777)],
            [symlink("way", f"{way}/canary"), entry("way", "lost")],
            [symlink("way", f"{way}/canary"), hard_link("link", "way"), entry("link", "lost")],
            [symlink("etc", way), entry(str(canary), "lost")],
        ]
        for first, *rest in contained:
            for layers in ([tar(first, *rest)], [tar(first), tar(*rest)]):
                done = try_import(box, Image(*layers).saved())
                assert done.returncode == 0, done.stderr
    assert {p.read_text() for p in store(box).glob(f"layers/*/rootfs{canary}")} == {"lost"}
    assert state() == before and canary.read_text() == "safe"


@pytest.mark.user_only
def test_a_look_up_has_a_limit(box):
    def layer(depth, detours, links):
        deep = "d/" * depth
        chain = [symlink(f"{deep}s{n}", "x/../" * detours + f"s{n + 1}") for n in range(links)]
        return tar(folder(f"{deep}x"), *chain, symlink("way", f"{deep}s0"), entry("way/file", "found"))

    for shape in ((1000, 800, 38), (1, 300, 2), (1025, 0, 0)):
        assert_refused_cleanly(box, try_import(box, Image(layer(*shape)).saved()), "1,024 parts")
    assert box.out("cat /way/file", *imported(box, layer(400, 100, 3))) == "found"


@pytest.mark.user_only
def test_killed_and_concurrent_imports_leave_the_store_sound(box):
    image = Image(BUSYBOX, tar(*(entry(f"many/{n}", "x") for n in range(3000))))
    file = box.write(box.outside / "image.tar", archive(image.saved()))
    # With stderr full, it stops at its first line of progress.
    unread, full = os.pipe2(os.O_NONBLOCK)
    os.write(full, bytes(1 << 20))
    os.set_blocking(full, True)
    with ended(box.popen(box.program, "image", "import", file, stderr=full)) as stuck:
        wait_until(lambda: [*store(box).glob("drafts/*/spool")])
        stuck.send_signal(signal.SIGKILL)
    os.close(unread)
    os.close(full)
    assert listed(box) == []
    assert box.run("--image", image.reference, "true").outcome["kind"] == "refused"
    racers = [box.popen(box.program, "image", "import", file) for _ in range(3)]
    assert [racer.communicate()[0] for racer in racers] == [image.reference + "\n"] * 3
    assert listed(box) == [image.reference] and [*store(box).glob("drafts/*")] == []
    assert box.out("ls /many | wc -l", "--image", image.reference) == "3000\n"
    assert box.cordon("image", "import", file).stderr == ""


@pytest.mark.user_only
def test_an_image_in_use_is_not_removed(box):
    image = imported(box)
    with ended(box.popen(box.program, "run", *image, "sh", "-c", "echo; cat", stdin=subprocess.PIPE)) as run:
        run.stdout.readline()
        assert "in use" in box.cordon("image", "remove", image[1]).stderr
    wait_until(lambda: box.cordon("image", "remove", "example.test/tools").returncode == 0)
    assert "there is no image" in box.cordon("image", "remove", image[1]).stderr


@pytest.mark.user_only
def test_absent_images_and_bad_digests_are_refused(box):
    reference = "registry.test:5000/a/b@sha256:" + "0" * 64
    for text in (reference, "debian:12"):
        assert box.run("--image", text, "true").outcome["fix"].endswith(f"cordon image pull {text}")
    for text in ("debian@sha256:abc", "a;b@sha256:" + "0" * 64, "x@sha256:../" + "0" * 61):
        assert "not pinned" in box.run("--image", text, "true").outcome["reason"]
