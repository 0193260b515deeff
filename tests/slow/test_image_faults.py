"""Kills and a full disk in the middle of a pull, a snapshot and a removal, beside running sandboxes."""

import gzip
import random
import subprocess
import time
from contextlib import contextmanager

import pytest
from harness import ended
from images import Image, busybox_layer, entry, exported_layers, folder, image_command, listed, store, tar, try_import
from lab import enter_namespaces
from registry import local_registry

pytestmark = [pytest.mark.xdist_group("image-pull"), pytest.mark.user_only]
BUSYBOX = busybox_layer()
MANY = tar(folder("many"), *(entry(f"many/{n}", f"{n}\n") for n in range(150)))
SAVE = ["run", "--image", "base", "--writable-root", "--save-image", "saved", "sh", "-c", "mkdir /many; cd /many; for n in $(seq 0 149); do echo $n > $n; done"]
WATCH = "echo; read _; sha256sum /bin/busybox"


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    with local_registry(tmp_path_factory.mktemp("registry")) as registry:
        yield registry.push_image("pulled", "1", Image(BUSYBOX, MANY), compress=lambda data: gzip.compress(data, 1))


class Scene:
    """A store whose base image is in use all the while."""

    def __init__(self, box, remote):
        self.box = box
        self.base = try_import(box, Image(BUSYBOX, name="base").saved()).stdout.strip()
        self.adders = [["image", "pull", "--plain-http", remote], SAVE]
        self.env = {"XDG_RUNTIME_DIR": str(box.outside)}

    def others(self):
        return [reference for reference in listed(self.box) if reference != self.base]

    def check_whole(self):
        assert self.base in listed(self.box)
        for reference in self.others():
            assert self.box.out("cat /many/* | sort -n | xargs", "--image", reference).split() == [str(n) for n in range(150)]
            assert len(exported_layers(self.box, reference)) == 2

    def check_nothing_is_left(self):
        assert self.box.cordon(*SAVE).returncode == 0
        for reference in self.others():
            image_command(self.box, "remove", reference)
        assert self.box.host_sh(f"cd {store(self.box)}; for part in layers unpacked drafts; do ls $part | wc -l; done").split() == ["1", "1", "0"]


@contextmanager
def scene(box, remote):
    made = Scene(box, remote)
    expected = box.out("sha256sum /bin/busybox", "--image", "base")
    with ended(box.popen(box.program, "run", "--image", "base", "--writable-root", "sh", "-c", WATCH, stdin=subprocess.PIPE)) as run:
        run.stdout.readline()
        yield made
        assert run.communicate("\n")[0] == expected


def test_kills_at_random_points(box, remote):
    with scene(box, remote) as played:
        chance, killed = random.Random(1), 0
        for words in played.adders:
            began = time.monotonic()
            assert box.cordon(*words, env=played.env).returncode == 0
            takes = time.monotonic() - began
            for _ in range(8):
                removals = [["image", "remove", reference] for reference in played.others()]
                # The removal of an image runs beside the adding of one that has the same layers.
                runs = [box.popen(box.program, *one, env=played.env) for one in (words, *removals[:1])]
                for run in reversed(runs):
                    time.sleep(chance.uniform(0, takes if run is runs[0] else takes / 8))
                    run.kill()
                    run.communicate()
                    killed += run.returncode == -9
                played.check_whole()
        assert killed > 0
        played.check_nothing_is_left()


@pytest.mark.needs_root
def test_a_disk_that_fills_at_any_point(box, remote):
    data = box.home / ".local"
    data.mkdir()
    with ended(subprocess.Popen(["unshare", "--mount", "sh", "-c", f"mount -t tmpfs -o uid={box.uid} none {data}; echo; exec cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)) as holder:
        holder.stdout.readline()
        inside = ["nsenter", "--mount", f"--target={holder.pid}"]
        become = box.become
        box.become = lambda: (enter_namespaces(holder.pid), become())

        def leave_room(blocks, files):
            used = subprocess.check_output([*inside, "stat", "-fc", "%b %f %c %d", data]).split()
            size, count = int(used[0]) - int(used[1]) + blocks, int(used[2]) - int(used[3]) + files
            subprocess.run([*inside, "mount", "-o", f"remount,nr_blocks={size},nr_inodes={count}", data], check=True)

        with scene(box, remote) as played:
            chance, outcomes = random.Random(2), set()
            for words in played.adders:
                for room in [(0, 999), (999, 0), *(chance.choice([(chance.randrange(400), 999), (999, chance.randrange(180))]) for _ in range(5)), (999, 999)]:
                    leave_room(*room)
                    done = box.cordon(*words, env=played.env)
                    assert done.returncode == 0 or "no room for the image" in done.stderr, done.stderr
                    outcomes.add(done.returncode)
                    leave_room(0, 0)
                    played.check_whole()
                    for reference in played.others():
                        image_command(box, "remove", reference)
            assert outcomes == {0, 125}
            leave_room(999, 999)
            played.check_nothing_is_left()
