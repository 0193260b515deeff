"""Ceilings, on real paths. tests/unit/ceiling_test.cpp has the properties."""

import json
import socket

import pytest

IMAGE = "base@sha256:" + "0" * 64


def ceiling(box, name="ceiling.json", **fields):
    return "--ceiling", box.write(box.top / "etc" / name, json.dumps(fields))


def is_beyond(box, *options, **keywords):
    done = box.cordon("policy", *options, **keywords)
    assert done.returncode == 0 or "beyond the ceiling" in done.stderr, done.stderr
    return done.returncode == 125


@pytest.mark.user_only
@pytest.mark.parametrize(
    "options, allows, forbids",
    [
        ("--read ../outside", {"filesystem": {"write": ["~/.."]}}, {}),
        ("--write ../outside", {"filesystem": {"write": ["../outside"]}}, {"filesystem": {"read": ["/"]}}),
        ("--device /dev/null", {"filesystem": {"devices": ["/dev/null"]}}, {}),
        ("--socket ../outside", {"filesystem": {"sockets": ["../outside"]}}, {}),
        ("--read /sys/kernel", {"filesystem": {"read": ["/sys"]}}, {"filesystem": {"read": ["/"]}}),
        ("--env USER", {"environment": {"pass": ["USER"]}}, {"environment": {"secrets": ["USER"]}}),
        ("--secret A=HOME", {"environment": {"secrets": ["HOME"]}}, {"environment": {"secrets": ["A"]}}),
        ("--env A=1", {}, {"environment": {"set": {"A": "2"}}}),
        ("--net host", {"network": {"mode": "host"}}, {}),
        ("--allow A.b.test:443", {"network": {"allow": ["*.b.test"]}}, {"network": {"allow": ["b.test"]}}),
        ("--allow-private a.test:80", {"network": {"allow_private": ["a.test:80"]}}, {"network": {"allow": ["a.test"]}}),
        ("--proxy http://a.test:1", {"network": {"proxy": "http://a.test:1"}}, {}),
        ("--allow-syscall keyctl", {"syscalls": {"allow": ["@keyring"]}}, {}),
        ("--nested", {"syscalls": {"nested": True}}, {}),
        ("--git write", {"workspace": {"git": "write"}}, {}),
        ("--state mine", {"state": "mine"}, {"state": "theirs"}),
        ("--workspace-mode write", {}, {"workspace": {"mode": "copy"}}),
        ("--workspace ../outside", {}, {"workspace": {"path": "~/../project"}}),
        ("--workspace ../home", {"workspace": {"path": "~"}}, {}),
        ("--memory 2G", {"limits": {"memory": "2G"}}, {"limits": {"memory": "1G"}}),
        ("--timeout none", {}, {"limits": {"timeout": "1h"}}),
        ("--rlimit nofile=99", {"limits": {"rlimits": {"nofile": 99}}}, {"limits": {"rlimits": {"nofile": 98}}}),
        ("--backend landlock", {"backend": "landlock"}, {}),
        ("--backend native", {}, {"backend": "landlock"}),
        ("--user 7", {"user": 7}, {"user": 8}),
        ("--cgroup-parent /a/b", {"cgroup_parents": ["/a"]}, {"cgroup_parents": []}),
    ],
)
def test_a_request_beyond_the_ceiling_is_refused(box, options, allows, forbids):
    assert not is_beyond(box, *options.split(), *ceiling(box, **allows))
    assert is_beyond(box, *options.split(), *ceiling(box, **forbids))


@pytest.mark.user_only
def test_images_ports_and_descriptors_can_be_bound(box):
    assert is_beyond(box, "--image", IMAGE.replace("0", "1"), *ceiling(box, image=IMAGE))
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    listed = ceiling(box, network={"publish": [port]})
    assert not is_beyond(box, "--publish", f"{port}:80", *listed)
    assert is_beyond(box, "--publish", f"{port + 1}:{port}", *listed)
    script = f"$CORDON run --keep-fd 3 --ceiling {ceiling(box, keep_fds=[3])[1]} true 3<&0; "
    assert "beyond" in box.host_sh(script + "! " + script.replace("3", "4", 1).replace("3<&0;", "4<&0 2>&1"))


def test_masks_and_limits_apply_unasked_and_the_tightest_wins(box):
    box.write(".key", "token")
    first = ceiling(box, filesystem={"hide": [".key"]}, limits={"timeout": "1h"}, workspace={"mode": "read"})
    second = ceiling(box, "second.json", limits={"timeout": "1m"}, syscalls={"deny": ["flock"]})
    script = "cat .key; touch new || echo read-only; flock /tmp true || echo denied"
    done = box.sh(script, *first, *second)
    assert done.stdout == "read-only\ndenied\n"
    assert done.receipt["enforced"]["limits"]["timeout_ms"] == 60_000
    assert box.out(script) == "token"
    assert box.out("cat .key", *first, "--read", ".key", "--timeout", "1m") == ""


def test_a_refusal_is_in_the_receipt_and_nothing_runs(box):
    policy = box.write(box.outside / "wide.json", '{"extends": "./net.json"}')
    box.write(box.outside / "net.json", '{"network": {"mode": "host"}}')
    done = box.sh("touch ran", "--policy", policy, *ceiling(box))
    assert done.returncode == 125 and "network.mode" in done.outcome["fix"]
    assert not (box.workspace / "ran").exists()


def test_paths_are_compared_after_they_are_opened(box):
    box.write(box.top / "shared/data/file")
    box.host_sh("ln -s ../outside ../shared/out; ln -s shared ../alias; ln -s ../outside cache")
    shared = ceiling(box, filesystem={"read": [str(box.top / "alias"), "cache"]})
    assert not is_beyond(box, "--read", "../shared/data", *shared)
    assert is_beyond(box, "--read", "../shared/out", *shared)
    # The ceiling's "cache" is a symlink of the workspace's making.
    assert is_beyond(box, "--read", "../outside", *shared)


@pytest.mark.parametrize("bound", [True, False])
def test_a_symlink_left_in_another_workspace_voids_an_entry(box, bound):
    data = box.write("data/file").parent
    workspace = {"path": str(box.workspace)} if bound else {}
    most = ceiling(box, workspace=workspace, filesystem={"read": [str(data)]})
    elsewhere = ("--workspace-mode", "none", *most)
    assert not is_beyond(box, "--read", data, *elsewhere)
    box.out(f"rm -r data; ln -s {box.top} data", *most)
    assert is_beyond(box, "--read", box.outside, *elsewhere)


def test_a_symlink_left_in_a_write_grant_voids_an_entry(box):
    public = box.write(box.top / "share/pub/file").parent
    writable = [str(public.parent), str(public)]
    most = ceiling(box, workspace={"path": str(box.workspace)}, filesystem={"write": writable})
    box.out(f"rm -r {public}; ln -s {box.outside} {public}", "--write", public.parent, *most)
    assert is_beyond(box, "--write", box.outside, *most)
    # The same symlink, where no run can have made it.
    most = ceiling(box, workspace={"path": str(box.workspace)}, filesystem={"write": [str(public)]})
    assert not is_beyond(box, "--write", box.outside, *most)


@pytest.mark.parametrize("anchor", ["workspace.path", "default", "repository"])
@pytest.mark.parametrize("mask", ["hide", "protect"])
def test_moving_the_workspace_does_not_move_a_mask(box, anchor, mask):
    key = box.write("app/conf/secrets/key", "canary")
    app = box.workspace / "app"
    bound = {"workspace": {"path": str(app)}} if anchor == "workspace.path" else {}
    if anchor == "repository":
        box.git_init(app)
        box.git_init(app / "conf")
    start = app if anchor == "default" else box.outside
    for workspace in [key.parent, app / "conf", *([box.workspace] if anchor == "default" else [])]:
        for masks, shown in (([], "canary"), (["conf/secrets"], "")):
            most = ceiling(box, filesystem={mask: masks}, **bound)
            done = box.run("--workspace", workspace, "--chdir", workspace, *most, "cat", key, cwd=start)
            assert done.stdout == shown, done.stderr


def test_a_run_that_could_rewrite_its_ceiling_is_refused(box):
    def is_refused(file, *options):
        done = box.run("--ceiling", file, *options, "true")
        assert done.returncode == 0 or "could rewrite the ceiling" in done.stderr, done.stderr
        return done.returncode == 125

    text = json.dumps({"filesystem": {"write": [str(box.outside)]}})
    inside, granted = box.write("ceiling.json", text), box.write(box.outside / "ceiling.json", text)
    assert is_refused(inside) and not is_refused(inside, "--workspace-mode", "read")
    assert is_refused(granted, "--write", box.outside) and is_refused(granted, "--write", granted)
    assert not is_refused(granted, "--read", box.outside)
    box.host_sh("ln -s ../outside link")
    assert is_refused("link/ceiling.json")
    extending = ceiling(box, extends=str(granted))[1]
    assert is_refused(extending, "--write", box.outside) and not is_refused(extending)
    # A file there would take the place of the built-in policy.
    named = box.write(box.top / "etc/policies/other.json").parent
    extending = ceiling(box, extends="npm", filesystem={"write": [str(named)]})[1]
    assert is_refused(extending, "--write", named) and not is_refused(extending)


def test_a_folder_in_the_ceiling_does_not_open_what_is_guarded_inside_it(box):
    key = box.write(box.home / ".ssh/keys/id")
    box.write("src/file")
    box.git_init()
    home = ceiling(box, filesystem={"read": ["~"]})
    assert not is_beyond(box, "--read", box.home, "--write", "src", *home)
    for options in (["--read", key], ["--workspace", key.parent], ["--write", ".git/hooks"], ["--workspace", ".git"]):
        assert is_beyond(box, *options, *home)
    assert not is_beyond(box, "--read", key, *ceiling(box, filesystem={"read": ["~/.ssh"]}))


def test_a_symlink_shows_no_other_projects_virtualenv(box):
    other = box.write(box.outside / "venv/pyvenv.cfg").parent
    box.write(other / "bin/tool", "canary")
    (box.workspace / ".venv").symlink_to(other)
    script, path = "cat .venv/bin/tool", box.env["PATH"]
    assert box.out(script) == "canary"
    assert box.fails(script, *ceiling(box))
    assert box.fails(script, *ceiling(box), env={"PATH": f"{box.workspace}/.venv/bin:{path}"})
    assert box.out(script, *ceiling(box), env={"PATH": f"{other}/bin:{path}"}) == "canary"
    assert box.out(script, *ceiling(box, toolchains=[str(other)])) == "canary"


def test_a_grant_does_not_lift_the_guard_on_a_submodule_that_is_not_checked_out(box):
    box.write("plain/file")
    box.git_init()
    box.host_sh("git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub")
    box.write("sub/file")
    assert is_beyond(box, "--write", "sub", *ceiling(box))
    assert not is_beyond(box, "--write", "plain", *ceiling(box))
    assert not is_beyond(box, "--write", "sub", *ceiling(box, filesystem={"write": ["sub"]}))


def test_path_shows_no_toolchain_beyond_the_ceiling(box):
    tool = box.write(box.outside / "bin/tool", "#!/bin/sh\n", 0o755)
    path = f"{tool.parent}:/usr/bin"
    assert not box.fails("tool", "--env", f"PATH={path}")
    assert box.fails("tool", "--env", f"PATH={path}", *ceiling(box))
    assert not box.fails("tool", *ceiling(box), env={"PATH": path})
    assert box.fails("tool", *ceiling(box, toolchains=[]), env={"PATH": path})
    assert not box.fails("tool", "--env", f"PATH={path}", *ceiling(box, toolchains=[str(box.outside)]))


@pytest.mark.user_only
def test_a_ceiling_may_come_through_a_pipe(box):
    script = """$CORDON run --ceiling <(echo '{"environment": {"set": {"A": "b"}}}') --explain printenv A"""
    assert box.host_sh(script) == "b\n"


@pytest.mark.user_only
@pytest.mark.parametrize(
    "text, hint",
    [
        ('{"keep_fd": []}', "keep_fds"),
        ('{"toolchains": ["bin"]}', "absolute"),
        ('{"workspace": {"path": "."}}', "absolute"),
        ('{"extends": "mine"}', "no policy named"),
        ('{"workspace": {"path": "~builder"}}', "absolute"),
        ("", "ceiling.json"),
    ],
)
def test_a_bad_ceiling_refuses_the_run(box, text, hint):
    box.write(box.home / ".config/cordon/policies/mine.json", "{}")
    done = box.run("--ceiling", box.write(box.outside / "ceiling.json", text), "true")
    assert done.outcome["kind"] == "refused" and hint in done.stderr


@pytest.mark.user_only
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_ceiling_as_editors_save_it(box, encoding):
    text = '// at most\r\n{"limits": {"pids": 7}}\r\n'.encode(encoding)
    done = box.cordon("policy", "--ceiling", box.write(box.outside / "ceiling.json", text))
    assert json.loads(done.stdout)["limits"] == {"pids": 7}


@pytest.mark.user_only
def test_batch_and_verify_are_under_it_too(limited_box):
    box = limited_box
    most = ceiling(box, limits={"memory": "1G"})
    request = json.dumps({"id": 1, "command": ["true"], "policy": {"network": {"mode": "host"}}})
    assert json.loads(box.cordon("batch", input=request).stdout)["outcome"]["kind"] == "exited"
    assert json.loads(box.cordon("batch", *most, input=request).stdout)["outcome"]["kind"] == "refused"
    report = json.loads(box.cordon("verify", "--json", *most, "--", "true").stdout)
    assert (report["verdict"], report["enforced"]["limits"]["memory_bytes"]) == ("pass", 1 << 30)
    assert box.cordon("verify", *most, "--net", "host", "--", "true").returncode == 2


def test_a_request_extends_only_files_that_it_could_read(box):
    text = json.dumps({"environment": {"set": {"A": "canary"}}})
    places = ["own.json", "hidden.json", box.outside / "p.json", box.home / ".config/cordon/policies/named.json"]
    own, hidden, foreign, named = (box.write(place, text) for place in places)
    chain = box.write("chain.json", json.dumps({"extends": str(foreign)}))

    def shown(*options):
        files = map(str, [own, "named", named, hidden, foreign, chain, "/dev/stdin", "/dev/stdout"])
        lines = (json.dumps({"command": ["printenv", "A"], "policy": {"extends": file}}) + "\n" for file in files)
        done = box.cordon("batch", "--jobs", "1", *options, input="".join(lines))
        return [json.loads(reply)["stdout"] == "canary\n" for reply in done.stdout.splitlines()]

    assert shown() == [True] * 6 + [False] * 2
    assert shown(*ceiling(box, filesystem={"hide": ["hidden.json"]})) == [True] * 2 + [False] * 6
