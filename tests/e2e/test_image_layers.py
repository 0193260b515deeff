"""The store's shared layers, its names and tags, and what goes in and out of it."""

import gzip
import json
import os
import random
import subprocess
import tarfile

import pytest
from harness import ended
from images import (
    Image,
    archive,
    busybox_layer,
    entry,
    exported_layers,
    folder,
    hard_link,
    image_command,
    listed,
    store,
    symlink,
    tar,
    try_import,
    write_first_format,
)

BUSYBOX = busybox_layer()
LIST_FILES = "cd /t && find . | sort && find . -type f | sort | xargs grep -H . /dev/null; true"


def add(box, *layers, **options):
    done = try_import(box, Image(*layers, **options).saved())
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def layer_count(box):
    return len(os.listdir(store(box) / "layers"))


@pytest.mark.user_only
def test_images_share_layers_until_the_last_one_goes(box):
    mine = tar(folder("t"), entry("t/mine", "1"))
    first, second = add(box, BUSYBOX, mine, name="first"), add(box, BUSYBOX, tar(entry("other")), mine, name="second")
    assert layer_count(box) == 3
    image_command(box, "remove", second)
    assert layer_count(box) == 2 and box.out("cat /t/mine", "--image", first) == "1"
    image_command(box, "remove", first)
    assert [*store(box).glob("*/*")] == []


@pytest.mark.user_only
def test_a_layer_that_depends_on_those_beneath_is_not_shared_with_other_ones(box):
    top = tar(entry("t/way/file", "x"))
    linked = add(box, BUSYBOX, tar(folder("t/real"), symlink("t/way", "real")), top, name="linked")
    plain = add(box, BUSYBOX, tar(folder("t/real"), folder("t/way", mode=0o750)), top, name="plain")
    assert box.out("ls /t/real", "--image", linked) == "file\n"
    assert box.out("ls /t/real; stat -c %a /t/way; ls /t/way", "--image", plain) == "750\nfile\n"


def random_layer(chance, number):
    def path():
        return "t/" + "/".join(chance.choice("abc") for _ in range(chance.randint(1, 3)))

    def one():
        place = path()
        above, name = place.rsplit("/", 1)
        parents = [folder("/".join(place.split("/")[:end])) for end in range(1, place.count("/") + 1)]
        return parents + chance.choice([
            [entry(place, f"{number}{place}")],
            [entry(place, f"{number}{place}"), hard_link(f"{above}/link", place)],
            [folder(place)],
            [symlink(place, "nowhere")],
            [entry(f"{above}/.wh.{name}")],
            [entry(f"{above}/.wh..wh..opq")],
            [entry(place, kind=tarfile.FIFOTYPE)],
        ])

    return tar(*(item for _ in range(chance.randint(1, 8)) for item in one()))


@pytest.mark.user_only
def test_stacked_layers_show_what_one_tree_of_them_would_and_export_as_they_came(box):
    for seed in range(12):
        chance = random.Random(seed)
        layers = [BUSYBOX, *(random_layer(chance, number) for number in range(6))]
        # An image of more than 128 layers is unpacked into one tree.
        stacked, flat = add(box, *layers), add(box, *layers, *[b""] * 128)
        assert (store(box) / "digests" / flat[-64:] / "rootfs").exists()
        assert box.out(LIST_FILES, "--image", stacked) == box.out(LIST_FILES, "--image", flat), seed
        assert exported_layers(box, stacked) == layers, seed


@pytest.mark.parametrize("count", [127, 600])
def test_an_image_of_hundreds_of_layers_starts(box, count):
    image = add(box, BUSYBOX, *(tar(folder("t"), entry(f"t/{n}", "x"), entry(f"t/.wh.{n - 2}")) for n in range(count)))
    assert box.out("ls /t", "--image", image).split() == [str(count - 2), str(count - 1)]


@pytest.mark.user_only
def test_an_image_may_have_a_layer_twice(box):
    twice = tar(folder("t"), entry("t/a", "twice"))
    image = add(box, BUSYBOX, twice, tar(folder("t"), entry("t/a", "once")), twice)
    assert box.out("cat /t/a", "--image", image) == "twice"


@pytest.mark.root_only
def test_a_store_on_an_overlay_keeps_its_images_flat(box):
    box.write("image.tar", archive(Image(BUSYBOX, tar(entry("t/a"), entry("t/b")), tar(entry("t/.wh.a")), name="tools").saved()))
    script = f"""(cd {box.outside}; mkdir lower upper work data; mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work none data)
        export XDG_DATA_HOME={box.outside}/data
        $CORDON image import image.tar >&2; $CORDON run --image tools ls /t; ls $XDG_DATA_HOME/cordon/images/v1/layers"""
    done = box.host("unshare", "--mount", "bash", "-ec", script, env={"CORDON": box.program})
    assert (done.returncode, done.stdout) == (0, "b\n"), done.stderr


@pytest.mark.user_only
def test_names_and_tags_lead_to_a_digest(box):
    def which(name):
        done = box.sh("echo $WHICH", "--image", name)
        return done.stdout.strip() or done.outcome["reason"]

    def named(name, value):
        return try_import(box, Image(BUSYBOX, Env=[f"WHICH={value}"]).saved(), "--name", name).stdout.strip()

    old = named("docker.io/library/tools:1", "old")
    assert [which(name) for name in ("tools:1", "tools", "docker.io/library/tools:1")] == ["old"] * 3
    assert box.run("--image", "tools:1", "true").receipt["backend"]["image"] == old
    assert json.loads(box.cordon("policy", "--image", "tools:1").stdout)["image"] == old
    assert "not in the store" in which("tools:2")
    new = named("tools:1", "new")
    assert (which("tools:1"), which(old)) == ("new", "old") and "several images" in which("tools")
    assert image_command(box, "tag", old, "tools") == "tools@" + old[-71:]
    image_command(box, "tag", "tools", "kept:0")
    assert which("tools") == which("kept:0") == "old"

    rows = {row["reference"]: row for row in json.loads(image_command(box, "list", "--json"))}
    assert (rows[old]["tags"], rows[new]["tags"], rows[new]["size_bytes"]) == ([], ["tools:1"], len(BUSYBOX))
    (line,) = (line.split() for line in image_command(box, "list").splitlines() if line.startswith(new))
    assert line[1] == "tools:1" and abs(float(line[2].removesuffix("M")) - len(BUSYBOX) / 2**20) < 0.1 and line[3].endswith("s")

    image_command(box, "remove", "kept:0")
    assert "not in the store" in which("kept:0") and which("tools") == "old"
    image_command(box, "remove", "tools")
    assert listed(box) == [new]
    for bad in ("a b", "a:", "../a", "a@sha256:" + "0" * 64, "a" * 250 + ":" + "b" * 10):
        assert "not an image's name" in box.cordon("image", "tag", new, bad).stderr, bad
    assert "does not take --name" in box.cordon("image", "list", "--name", "a").stderr


def test_a_plain_root_file_system_imports(box):
    tree = box.outside / "tree"
    box.host_sh(f"mkdir {tree} && tar -xC {tree} && mkfifo {tree}/fifo && ln {tree}/etc/passwd {tree}/linked", input=BUSYBOX, text=False)
    sources = [(box.write(box.outside / "a.tar", BUSYBOX), {}), (tree, {}), ("-", {"input": gzip.compress(BUSYBOX, 1), "text": False})]
    references = []
    for number, (source, options) in enumerate(sources):
        references.append(os.fsdecode(image_command(box, "import", source, "--name", f"plain:{number}", **options)))
        assert box.out("readlink /usr/bin; ! test -e /fifo", "--image", f"plain:{number}") == "../bin\n"
    assert references[0] == references[2] != references[1] == image_command(box, "import", tree, "--name", "plain")
    assert "holds the image store" in box.cordon("image", "import", box.home, "--name", "home").stderr
    # What has no system folder is taken for a root only if it is given a name.
    assert "neither index.json" in try_import(box, tar(entry("app"))).stderr
    assert try_import(box, tar(entry("app")), "--name", "app").returncode == 0


@pytest.mark.user_only
def test_an_export_is_whole_and_checked(box):
    image = Image(BUSYBOX, tar(entry("t/a", "first"), entry("t/a", "second")), name="tools", Env=["A=b"])
    try_import(box, image.layout()[0])
    file = box.outside / "out.tar"
    image_command(box, "export", "tools", file)
    elsewhere = {"XDG_DATA_HOME": str(box.outside / "data")}
    image_command(box, "import", file, env=elsewhere)
    for name in ("tools:latest", image.reference):
        assert box.out("cat /t/a; echo $A", "--image", name, env=elsewhere) == "secondb\n"
    before = file.read_bytes()
    next(store(box).glob("layers/*/rootfs/t/a")).write_text("SECOND")
    assert "has been changed" in box.cordon("image", "export", "tools", file).stderr
    assert file.read_bytes() == before and sorted(os.listdir(box.outside)) == ["data", "image.tar", "out.tar"]


def test_a_store_of_the_first_format_opens_and_becomes_layers_when_it_has_to(box):
    reference, unpacked = write_first_format(box)
    assert listed(box) == [reference] and box.out("echo $A", "--image", "old") == "b\n"
    with ended(box.popen(box.program, "run", "--image", reference, "sh", "-c", "echo; read _; ls /etc/passwd", stdin=subprocess.PIPE)) as run:
        run.stdout.readline()
        layers = exported_layers(box, reference)
        assert run.communicate("\n")[0] == "/etc/passwd\n"
    image_command(box, "remove", add(box, tar(entry("other"))))
    assert not (unpacked / "rootfs").exists() and layer_count(box) == 1
    assert listed(box) == [reference] and box.out("echo $A", "--image", reference) == "b\n"
    assert exported_layers(box, reference) == layers


def killed_at(box, call, count, *words):
    """Runs cordon, and kills it as it makes that call for that time. Returns whether it got there."""
    done = box.host("strace", "-o/dev/null", f"-etrace={call}", f"-einject={call}:signal=KILL:when={count}", box.program, *words, text=False)
    assert done.returncode in (0, -9), done.stderr
    return done.returncode != 0


@pytest.mark.user_only
def test_a_kill_at_any_step_of_that_change_loses_nothing(box):
    kills = 0
    for call in ("rename", "fsync", "unlinkat"):
        for count in range(1, 6):
            reference, _ = write_first_format(box)
            kills += killed_at(box, call, count, "image", "export", reference, "-")
            assert box.out("echo $A", "--image", reference) == "b\n"
            assert len(exported_layers(box, reference)) == 1
            image_command(box, "remove", reference)
            assert [*store(box).glob("*/*")] == [], (call, count)
            (store(box) / "digests").rmdir()
    assert kills >= 12
