"""--writable-root and --save-image."""

import io
import json
import os
import stat
import tarfile

import pytest
from images import Image, busybox_layer, entry, exported_layers, folder, image_command, listed, store, symlink, tar, try_import, write_first_format

BUSYBOX = busybox_layer()
BASE = tar(*(entry(f"data/{name}", "old") for name in ("kept", "edited", "gone", "tree/a", "swapped/a")), entry("etc/group", "root:x:0:\n"))
ROOT = ["--image", "base", "--writable-root"]
ALONE = ["--workspace-mode", "none"]


@pytest.fixture
def base(box):
    done = try_import(box, Image(BUSYBOX, BASE, name="base", WorkingDir="/data", Env=["FROM=base"]).saved())
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def save(box, script, name, *options, image="base", **more):
    done = box.sh(script, "--image", image, "--writable-root", "--save-image", name, *options, **more)
    assert done.returncode == 0, done.stderr
    assert done.receipt["backend"]["saved_image"] in done.stderr
    return done.receipt["backend"]["saved_image"]


def top_layer(box, name):
    with tarfile.open(fileobj=io.BytesIO(exported_layers(box, name)[-1])) as layer:
        return {info.name: info for info in layer}


def test_the_whole_root_can_be_written_and_is_thrown_away(box, base):
    script = "for f in /new /data/edited /etc/hosts /tmp/a /var/tmp/a /run/a ~/a; do echo new >> $f || exit; done; rm /bin/ls; echo $(id -u) $USER $HOME"
    assert box.out(script, *ROOT) == "0 root /root\n"
    assert box.out("cat /data/edited; ls /new /tmp/a 2>&-; ls -A /tmp", *ROOT) == "old"
    assert box.fails("echo > /new", "--image", "base")
    done = box.sh("stat -fc %t /tmp ~ /run; echo made > made; ! touch /dev/new /sys/new", *ROOT)
    assert done.stdout.split() == ["794c7630"] * 3  # overlayfs
    assert done.returncode == 0 and (box.workspace / "made").stat().st_uid == box.uid
    assert done.receipt["enforced"]["methods"]["writable_root"] == "overlay"
    assert box.out("id -u; touch /data/kept ~/a; id -un", *ROOT, "--user", "1234") == "1234\nuser\n"


def test_root_inside_gains_nothing_over_the_host(box, base):
    closed = box.write(box.outside / "closed", "canary", mode=0)
    status = box.out("cat /proc/self/status", *ROOT)
    assert "CapEff:\t0000000000000000" in status and "CapBnd:\t0000000000000000" in status and "Seccomp:\t2" in status
    for script in (f"cat {closed}", f"touch {box.outside}/new", "mount -t tmpfs none /tmp", "mknod /null c 1 3", "unshare -U true"):
        assert box.fails(script, *ROOT, "--read", box.outside), script
    box.out("cp /bin/busybox planted; chmod 6755 planted; chown 1:1 planted", *ROOT)
    planted = (box.workspace / "planted").stat()
    assert planted.st_uid == box.uid and not (box.is_root and planted.st_mode & (stat.S_ISUID | stat.S_ISGID))


def test_what_installers_do_succeeds(box, base):
    script = """set -e; (cat /etc/passwd; echo someone:x:7:7::/tmp:/bin/sh) > /etc/passwd+; mv /etc/passwd+ /etc/passwd
        touch /tool; chown someone /tool; chmod 4750 /tool; stat -c %A /tool | tr s x; $BECOME someone -x /bin/echo became"""
    become = ["--env", "BECOME=start-stop-daemon -S -c"]
    assert box.out(script, *ROOT, *become) == "-rwxr-x---\nbecame\n"
    assert box.fails("$BECOME 7:7 -x /bin/echo", "--image", "base", "--user", "0", *become)


def test_with_no_workspace_it_starts_in_the_images_folder(box, base):
    assert box.out("pwd; echo new > kept; cat kept", *ROOT, *ALONE) == "/data\nnew\n"
    assert box.out("pwd", "--image", "base", *ALONE) == "/data\n"
    assert box.out("pwd", *ROOT) == f"{box.workspace}\n"
    assert box.out("pwd", *ROOT, *ALONE, "--chdir", "/etc") == "/etc\n"


def test_it_is_under_the_disk_limit(box, base):
    for script in ("head -c 40000000 /dev/zero > /big", "exec 3> /tmp/big; rm /tmp/big; head -c 40000000 /dev/zero >&3; sleep 20"):
        done = box.sh(script, *ROOT, "--disk", "8M", "--save-image", "big")
        assert (done.outcome["kind"], done.outcome["resource"]) == ("resource_exhausted", "disk")
    assert listed(box) == [base]
    box.out("head -c 4000000 /dev/zero > /big", *ROOT, "--disk", "8M")


def test_a_saved_image_has_the_changes_and_each_fork_is_its_own(box, base):
    script = """set -e; echo new > edited; rm gone; rm -r tree swapped; mkdir swapped; echo new > swapped/b
        echo linked > one; ln one two; ln -s kept link; mkfifo fifo; truncate -s 100G sparse; echo x >> sparse
        mkdir closed; echo in > closed/file; chmod 0 closed/file closed; touch ~/home /tmp/temp"""
    saved = save(box, script, "ready:1", *ALONE)
    assert saved.startswith("ready@sha256:") and len(os.listdir(store(box) / "layers")) == 3
    look = "echo $FROM $(ls); ls swapped /root /tmp | xargs; cat kept edited closed/file; stat -c %h one; stat -c %s sparse; tail -c2 sparse"
    expected = f"base closed edited kept link one sparse swapped two\n/root: home /tmp: temp swapped: b\noldnew\nin\n2\n{100 * 2**30 + 2}\nx\n"
    options = ["--writable-root", *ALONE]
    assert box.out(look, "--image", "ready:1", *options) == expected
    for fork in "ab":
        save(box, f"echo {fork} >> edited", fork, *ALONE, image="ready:1")
    assert [box.out("cat /data/edited", "--image", name) for name in ("a", "b", "ready:1", "base")] == ["new\na\n", "new\nb\n", "new\n", "old"]

    file, elsewhere = box.outside / "ready.tar", {"XDG_DATA_HOME": str(box.outside / "data")}
    image_command(box, "export", saved, file)
    assert file.stat().st_size < len(BUSYBOX) + 2**20 and image_command(box, "import", file, env=elsewhere) == saved
    assert box.out(look, "--image", saved, *options, env=elsewhere) == box.out(look, "--image", saved, *options)


def test_a_saved_image_has_nothing_that_cordon_put_there(box, base):
    box.write(box.home / ".gitconfig", "[user]\nname = Canary\n")
    box.write("hidden", "canary")
    box.write(box.outside / "granted", "canary")
    options = ["--read-at", box.outside, "/data/tree/grant", "--hide", "hidden", "--secret", "TOKEN", "--env", "A=canary", "--tmpfs", "/scratch"]
    script = "grep -q Canary ~/.gitconfig && touch ~/.gitconfig && echo canary | tee -a /etc/hosts /scratch/a made && cp /bin/busybox /made && chmod 4755 /made"
    save(box, script, "clean", *options, env={"TOKEN": "canary-token"})
    layer = top_layer(box, "clean")
    assert sorted(layer) == ["etc", "made", "root"] and (layer["made"].mode, layer["made"].uid) == (0o755, 0)
    assert b"canary" not in box.cordon("image", "export", "clean", "-", text=False).stdout.lower()


@pytest.mark.user_only
def test_the_digest_covers_the_content(box, base):
    def made(text):
        return save(box, f"echo {text} > /file; touch -r /data/kept /file", "made")

    assert made("a") == made("a") != made("b")


def test_what_a_command_wrote_leads_nowhere_outside(box, base):
    canary = box.write(box.outside / "canary", "canary")
    save(box, f"ln -s {canary} /link; rm -r /data; ln -s {box.outside} /data; ln -s {box.outside} /etc/apt", "hostile")
    assert all(info.size == 0 for info in top_layer(box, "hostile").values())
    save(box, "! cat /link && ! cat /data/canary", "again", *ALONE, image="hostile")
    assert sorted(os.listdir(box.outside)) == ["canary", "image.tar"]
    done = box.sh("touch /data/.wh.kept", *ROOT, "--save-image", "marked")
    assert done.returncode == 125 and ".wh.kept" in done.stderr and "not in the store" in box.run("--image", "marked", "true").stderr


@pytest.mark.user_only
def test_only_a_command_that_succeeds_is_saved(box, base):
    assert box.sh("exit 3", *ROOT, "--save-image", "failed").returncode == 3
    for options, words in [
        (["--image", "base", "--save-image", "a"], "--writable-root"),
        ([*ROOT, "--save-image", "a b"], "not an image's name"),
        (["--writable-root"], "--image"),
        ([*ROOT, "--state", "kept"], "--state"),
        *(([*ROOT, "--backend", backend], "--writable-root") for backend in ("landlock", "docker", "podman", "sandbox-exec")),
    ]:
        done = box.sh("touch ran", *options)
        assert done.outcome["kind"] == "refused" and words in done.stderr, options
    assert listed(box) == [base] and not (box.workspace / "ran").exists()


@pytest.mark.user_only
def test_a_ceiling_has_to_allow_it(box, base):
    def kind(ceiling, *options):
        return box.run("--ceiling", box.write(box.outside / "ceiling.json", json.dumps(ceiling)), *options, "true").outcome["kind"]

    assert [kind(ceiling, *ROOT) for ceiling in ({}, {"writable_root": False}, {"writable_root": True})] == ["refused", "refused", "exited"]
    other = try_import(box, Image(BUSYBOX, name="other").saved()).stdout.strip()
    assert [kind({"image": "any@" + base[-71:]}, "--image", name) for name in ("base", "other", other)] == ["exited", "refused", "refused"]
    assert kind({"image": "base"}, "--image", "base") == "refused"  # its tag could be moved
    policy = json.loads(box.cordon("policy", *ROOT, "--workspace-at", "/src").stdout)
    assert (policy["writable_root"], policy["workspace"]["at"]) == (True, "/src")


@pytest.mark.user_only
def test_a_long_line_of_snapshots_stays_within_what_an_engine_loads(box):
    steps = (tar(folder("t"), entry(f"t/{n}", "x"), entry(f"t/.wh.{n - 1}"), symlink(f"link{n}", "t")) for n in range(117))
    try_import(box, Image(BUSYBOX, BASE, *steps, name="line").saved())
    for step, count in (("rm /data/gone", 120), ("rm /data/tree/a /link3 /link99", 61), ("touch /t/last", 62)):
        save(box, step, "line", image="line")
        assert len(exported_layers(box, "line")) == count
    assert box.out("ls /t /data /data/tree | xargs; ls -d /link* | wc -l", "--image", "line") == "/data: edited kept swapped tree /data/tree: /t: 116 last\n115\n"


def test_an_image_of_the_first_format_can_be_built_on(box):
    reference, _ = write_first_format(box)
    save(box, "echo $A > /made; rm /bin/ls", "new", image=reference)
    image_command(box, "remove", reference)
    assert box.out("cat /made; echo $A; ! test -e /bin/ls", "--image", "new") == "b\nb\n"
