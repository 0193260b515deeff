"""Which engine is used, and the ways in which one can be set up."""

import json
import os
import re
import socket

import pytest
from containers import HOG, engine, fake_client, there  # noqa: F401
from engines import private_engine
from harness import ORDINARY_UID
from images import archive


@pytest.mark.user_only
def test_only_the_named_engine_and_an_unchanged_client_are_used(box, there, engine):
    planted = box.write(f"bin/{engine.kind}", f"#!/bin/sh\ntouch {box.outside}/planted\n", mode=0o755)
    elsewhere = f"unix://{box.outside}/none"
    env = {"PATH": f"{planted.parent}:{engine.path}", "DOCKER_HOST": elsewhere, "CONTAINER_HOST": elsewhere}
    assert box.out("echo ran", *there, env={**env, "DOCKER_CONTEXT": "none"}) == "ran\n"
    assert not (box.outside / "planted").exists()
    # It changes itself while it is asked about an image.
    unknown = ["--image", "example.test/tools@sha256:" + "1" * 64]
    done = box.run(*there, *unknown, "true", env=fake_client(box, engine, 'echo >>"$0"'))
    assert "has changed" in done.outcome["reason"]


@pytest.mark.user_only
def test_a_socket_that_is_closed_to_the_user_names_the_fix(box, there):
    with socket.socket(socket.AF_UNIX) as closed:
        closed.bind(str(box.outside / "socket"))  # it is root's
        os.chmod(closed.getsockname(), 0o660)
        assert "join its group" in box.run(*there, "--engine-socket", closed.getsockname(), "true").outcome["fix"]


@pytest.mark.root_only
def test_the_default_engine_needs_no_socket(box, there, engine):
    argv = ["run", "--backend", engine.kind, "--image", engine.image, "--memory", "32M", "sh", "-c", HOG]
    done = box.host(*engine.enter(), "env", "-C", box.workspace, box.program, *argv)
    assert done.returncode == 137 and "--memory" in done.stderr, done.stderr
    assert [*box.workspace.iterdir()] == []


@pytest.mark.root_only
def test_an_engine_that_is_elsewhere_is_refused(box, there, engine):
    # To one that is remote, this host's folders do not exist.
    unseen = f"mount -t tmpfs none {box.outside}; mkdir {box.outside}/here; exec \"$@\" --read {box.outside}/here echo ran"
    done = box.host("unshare", "--mount", "sh", "-ec", unseen, "-", box.program, "run", *there)
    assert (done.returncode, done.stdout) == (125, "") and "or a remote one" in done.stderr, done.stderr
    # As from a container that has been given the engine's socket.
    done = box.host("unshare", "--pid", "--fork", "--mount-proc", box.program, "run", *there, "echo", "ran")
    assert (done.returncode, done.stdout) == (125, "") and "outside this PID namespace" in done.stderr, done.stderr


@pytest.mark.user_only
@pytest.mark.needs_root
def test_docker_with_other_users(box):
    with private_engine("docker", "remapped", owner=box.uid) as remapped:
        remapped.admit(box.uid)
        assert "userns" in remapped.call("info")
        assert box.out("id -u; touch made", *remapped.options(), env={"PATH": remapped.path}) == f"{box.uid}\n"
        assert (box.workspace / "made").stat().st_uid == box.uid
    with private_engine("docker", "rootless", owner=box.uid) as rootless:
        done = box.run(*rootless.options(), "echo", "ran", env={"PATH": rootless.path})
        assert (done.outcome["kind"], done.stdout) == ("refused", "") and "a rootless daemon" in done.stderr, done.stderr
        assert rootless.containers() == []


@pytest.mark.root_only
def test_podman_adds_none_of_the_hosts_secrets(box):
    box.write(box.outside / "keys/key", "canary")
    with private_engine("podman") as podman:
        script = f"""cd {box.workspace}
            echo {box.outside}/keys:/run/secrets >/etc/containers/mounts.conf
            podman run --rm --network=none --entrypoint=ls {podman.image[-64:]} /run/secrets
            "$@" sh -c 'ls /run/secrets; echo ran'
            echo {box.outside}/keys:/keys >/etc/containers/mounts.conf; "$@" ls /keys"""
        argv = [*podman.enter(), "sh", "-ec", script, "-", box.program, "run", *podman.options()]
        done = box.host(*argv, env={"PATH": podman.path})
    assert done.stdout == "key\nran\n" and "mounts.conf" in done.stderr, done.stderr


# Whatever rests on the engine's user, its store or its own mounts.
ROOTLESS_CASES = ["fs.workspace_", "fs.outside_", "fs.hidden_read", "credentials.ssh", "guardian.outside", "network.allowed", "limits.pids"]


@pytest.mark.root_only
def test_rootless_podman(box):
    uid = ORDINARY_UID
    box.write(box.home / ".config/containers/storage.conf", f'[storage]\ndriver = "vfs"\ngraphroot = "$HOME/store"\n')
    # The rig's /etc and /run are its own.
    script = f"""echo tester:x:{uid}:{uid}::{box.home}:/bin/sh >>/etc/passwd
        echo tester:200000:65536 | tee /etc/subuid >/etc/subgid
        install -d -o {uid} /run/user/{uid}; chown -R {uid}:{uid} {box.top}; cd {box.workspace}
        as() {{ USER=tester XDG_RUNTIME_DIR=/run/user/{uid} setpriv --reuid {uid} --regid {uid} --clear-groups "$@"; }}
        cordon() {{ as {box.program} $1 --backend podman --image $IMAGE "${{@:2}}"; }}
        as podman load -qi {box.outside}/image.tar >&2
        cordon run sh -c 'id -u; touch made'; cordon run --user 7 --allow-private 127.0.0.1:9 id -u
        cordon run --memory 64M echo unlimited || as podman ps -aq
        TMPDIR={box.workspace} cordon conformance --json "$@" """
    with private_engine("podman") as podman:
        box.write(box.outside / "image.tar", archive(podman.busybox.saved()))
        env = {"PATH": podman.path, "IMAGE": podman.image}
        done = box.host(*podman.enter(), "bash", "-ec", script, "-", *ROOTLESS_CASES, env=env, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    own, other, report = done.stdout.split(maxsplit=2)
    assert (own, other) == (str(uid), "7") and re.search("did not apply the limits.*, and said", done.stderr), done.stderr
    assert [(path.name, path.stat().st_uid) for path in box.workspace.iterdir()] == [("made", uid)]
    others = {case["id"]: case["verdict"] for case in json.loads(report)["cases"] if case["verdict"] != "conforms"}
    assert others == {"limits.pids_within_admitted": "not_applicable", "limits.pids_excess_refused": "not_measured"}
