"""What Cordon says after a failure is true, misses nothing, and works when it is followed."""

import json
import shlex
import socket

import pytest
from images import Image, archive, busybox_layer, entry, folder, tar


def python(code):
    return f"python3 -c {shlex.quote(code)}"


def denials(box, script, *options, **settings):
    return box.sh(script, "--explain", *options, **settings).receipt["denials"]


def followed(box, script, *options, **settings):
    """The options that --explain prints for a script that fails. It has to pass with them."""
    failed = box.sh(script, "--explain", *options, **settings)
    assert failed.returncode != 0 and ", add: " in failed.stderr, failed.stderr
    added = shlex.split(failed.stderr.rpartition(", add: ")[2].partition("\n")[0])
    box.out(script, *options, *added, **settings)
    return added


def named_without_a_fix(box, name, script, *options, **settings):
    done = box.sh(script, "--explain", *options, **settings)
    assert done.returncode != 0 and "refused nothing" not in done.stderr and str(name) in done.stderr, done.stderr
    assert [d["fix"] for d in done.receipt["denials"]] == [""]
    return done.receipt["denials"][0]["what"]


def listening(box, path):
    server = socket.socket(socket.AF_UNIX)
    server.bind(str(path))
    server.listen()
    if not str(path).startswith("\0"):
        box.own(path)
    return server


def connect(path):
    return python(f"import socket; socket.socket(socket.AF_UNIX).connect({str(path)!r})")


@pytest.fixture
def image(box):
    made = Image(busybox_layer(), tar(folder("app"), entry("app/main", "main"), folder("data")))
    box.host_sh(f"$CORDON image import {box.write(box.outside / 'image.tar', archive(made.saved()))}")
    return ["--image", made.reference]


def test_a_failing_npm_test_is_not_blamed_on_the_network(box):
    box.write("package.json", '{"scripts": {"test": "sleep 1; exit 1"}}')
    done = box.sh("npm test")
    assert done.returncode == 1 and "cordon:" not in done.stderr
    assert "--allow registry.npmjs.org" in box.sh("npm view left-pad").stderr


def test_telemetry_is_not_blamed_and_hides_no_other_host(box):
    assert box.sh("getent hosts telemetry.example.com").stderr == ""
    said = box.sh("for name in telemetry a b; do getent hosts $name.example.com; done").stderr
    assert said.endswith(" with --allow a.example.com --allow b.example.com\n")


@pytest.mark.parametrize("script", [
    "mkdir a/b; mkdir -p a/b",
    "echo > a/b; mkdir a",
    "rm -f ../outside/absent; unlink ../outside/absent",
    "cat ../outside/.env",
    python("import socket; s = socket.socket(socket.AF_UNIX); s.bind('own'); s.listen(); socket.socket(socket.AF_UNIX).connect('own')"),
])  # fmt: skip
def test_what_would_happen_outside_too_is_no_refusal(box, script):
    done = box.sh(script + "; false", "--explain")
    assert done.receipt["denials"] == [] and "refused nothing" in done.stderr


def test_a_folder_that_is_made_at_the_second_try_is_no_refusal(box):
    box.write(box.home / ".tool/old")
    assert denials(box, "mkdir ~/.tool/new || mkdir ~/.tool ~/.tool/new") == []
    assert followed(box, "mkdir ~/.tool/new") == ["--write", str(box.home / ".tool")]


@pytest.mark.user_only
def test_what_the_user_may_not_do_outside_is_no_refusal(box):
    closed = box.write(box.outside / "closed", mode=0)
    assert denials(box, f"cat {closed}; touch /etc/new") == []
    closed.chmod(0o600)
    assert followed(box, f"cat {closed}") == ["--read", str(closed)]


def test_a_server_of_the_commands_own_is_not_the_hosts(box):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        wait = f"import socket; socket.socket().connect_ex({address})"
        assert denials(box, python(f"{wait}; socket.create_server({address})")) == []
        assert len(denials(box, python(wait))) == 1


def test_udp_gets_no_option_that_is_for_tcp(box):
    code = "import socket; socket.socket(type=socket.SOCK_{}).connect(('192.0.2.1', 443))"
    assert "UDP" in named_without_a_fix(box, "192.0.2.1", python(code.format("DGRAM")))
    assert denials(box, python(code.format("STREAM")))[0]["fix"]


def test_a_hidden_file_is_named_only_if_it_was_opened(box):
    box.write(".env", "canary")
    (box.workspace / "settings").symlink_to(".env")
    assert ".env" not in box.sh("false", "--explain").stderr
    for name in (".env", "settings"):
        assert "add --read .env" in box.sh(f"grep -q canary {name}", "--explain").stderr


@pytest.mark.parametrize("script, path", [("echo > /app/main", "/app/main"), ("touch /etc/new", "/etc/new"), ("rm /app/main", "/app/main")])
def test_a_write_to_an_image_is_named(box, image, script, path):
    assert "image" in named_without_a_fix(box, path, script, *image)


@pytest.mark.parametrize("script, place", [("mkdir -p /app/out/a", "/app/out"), ("echo > /data/a", "/data"), ("mkdir /data/a", "/data")])
def test_a_private_folder_is_suggested_where_it_covers_nothing_of_the_image(box, image, script, place):
    assert followed(box, script + " && cat /app/main", *image) == ["--tmpfs", place]


@pytest.mark.parametrize("script", ["mkdir -p /scratch", "test -d /scratch || mkdir /scratch", python("import os; os.makedirs('/scratch', exist_ok=True)")])
def test_a_private_folder_is_suggested_to_a_command_that_takes_one_that_is_there(box, script):
    assert followed(box, script) == ["--tmpfs", "/scratch"]


def test_a_bare_mkdir_gets_no_folder_in_its_way(box, image):
    assert "mkdir -p" in named_without_a_fix(box, "/scratch", "mkdir /scratch")
    assert "mkdir -p" in named_without_a_fix(box, "/app/out", "mkdir /app/out", *image)
    assert followed(box, "mkdir /var/lib/scratch") == ["--tmpfs", "/var/lib"]
    assert denials(box, f"mkdir {box.outside}") == []  # it is there on the host, so that fails too


def test_git_write_is_advised_in_the_list_alone(box):
    box.git_init()
    script = "git commit -q --allow-empty -m second"
    said = box.sh(script, "--explain").stderr
    assert said.count("--git write") == 2 and said.endswith("these, add: --git write\n")  # its row, and the sum
    assert followed(box, script) == ["--git", "write"]


@pytest.mark.root_only
@pytest.mark.parametrize("change", [
    "chmod {:o} file",
    python("import os; os.chmod('file', {})"),
    python("import os; os.fchmod(os.open('file', 0), {})"),
])  # fmt: skip
def test_a_refused_setuid_or_setgid_mode_is_named(box, change):
    file = box.write("file")
    assert "u+s" in named_without_a_fix(box, file, change.format(0o4755))
    assert followed(box, change.format(0o2755)) == ["--allow-syscall", "@setgid"]
    file.unlink()
    file.mkdir()
    assert denials(box, change.format(0o2755) + " && false") == []
    assert "u+s" in named_without_a_fix(box, file, change.format(0o6755))


@pytest.mark.parametrize("name", ["docker.sock", "crio.sock", "tmux-1/default"])
def test_a_socket_that_controls_the_host_is_named_and_not_suggested(box, name):
    path = box.write(box.outside / name)
    path.unlink()
    with listening(box, path):
        assert "control of the host" in named_without_a_fix(box, path, connect(path))
        box.out(connect(path), "--socket", path)
        assert denials(box, connect(path) + "; false", "--socket", path) == []


def test_an_engine_that_the_host_lacks_too_is_said_to_be_absent(box):
    done = box.sh(connect(box.outside / "docker.sock"), "--explain")
    assert done.receipt["denials"] == [] and "the host has none there either" in done.stderr


def test_a_socket_in_a_cache_folder_is_suggested(box):
    path = box.write(box.home / ".cache/tool/log").with_name("daemon")
    with listening(box, path):
        assert followed(box, connect(path)) == ["--socket", str(path)]


def test_an_abstract_socket_of_the_hosts_is_named(box):
    name = "\0" + box.top.name
    assert denials(box, connect(name)) == []
    with listening(box, name):
        named_without_a_fix(box, "@" + box.top.name, connect(name))


def test_the_interpreter_of_a_script_is_suggested(box):
    shell = box.write(box.outside / "sh", open("/bin/sh", "rb").read(), 0o755)
    box.write("script", f"#!{shell} -e\ntrue\n", 0o755)
    assert followed(box, "./script") == ["--read", str(shell)]


def test_a_download_in_the_cache_is_suggested(box):
    program = box.write(box.home / ".cache/some-tool/run", "#!/bin/sh\n", 0o755)
    assert followed(box, str(program)) == ["--read", str(program)]


def test_a_check_for_write_access_is_explained(box):
    assert followed(box, f"test -w {box.outside}", "--read", box.outside) == ["--write", str(box.outside)]


def test_a_fifo_and_a_socket_that_cannot_be_made_are_explained(box):
    bind = python("import socket; socket.socket(socket.AF_UNIX).bind('../outside/socket')")
    for script in ("mkfifo ../outside/fifo", bind):
        assert followed(box, script, "--read", box.outside) == ["--write", str(box.outside)]


def test_a_file_that_cannot_be_replaced_is_named(box):
    box.write("file", "a")
    named_without_a_fix(box, "file", "sed -i s/a/b/ file", "--read", "file")
    box.out("sed -i s/a/b/ file")


@pytest.mark.root_only
def test_what_only_root_may_do_outside_is_named(box):
    named_without_a_fix(box, "/new-file", "echo > /new-file")
    named_without_a_fix(box, "/etc/security/opasswd", ": < /etc/security/opasswd")


def test_variables_are_named_and_their_values_are_not(box):
    box.write("check", '#!/bin/sh\ntest "$BUILD_FLAVOUR" = canary-1\n', 0o755)
    env = {"BUILD_FLAVOUR": "canary-1", "UNRELATED": "canary-2", "SHLVL": "1"}
    assert followed(box, "./check", env=env) == ["--env", "BUILD_FLAVOUR"]
    done = box.sh("./check", "--explain", env=env)
    assert [(d["kind"], d["what"]) for d in done.receipt["denials"]] == [("variable", "BUILD_FLAVOUR"), ("variable", "UNRELATED")]
    assert "UNRELATED" in done.stderr and "canary" not in done.stderr + json.dumps(done.receipt)
    assert denials(box, "true", env=env) == []


@pytest.mark.parametrize("name, value", [("API_TOKEN", "canary"), ("DATABASE_URL", "postgres://me:canary@db/app")])
def test_a_variable_that_holds_a_credential_is_not_suggested(box, name, value):
    named_without_a_fix(box, name, f'test "${name}"', env={name: value})
    box.out(f'test "${name}"', "--secret", name, env={name: value})


def test_nothing_is_suggested_that_a_ceiling_refuses(box):
    allowed, other = box.write(box.outside / "allowed"), box.write(box.outside / "other")
    ceiling = box.write(box.top / "ceiling.json", json.dumps({"filesystem": {"read": [str(allowed)], "write": [str(box.workspace)]}}))
    assert followed(box, f"cat {other}; cat {allowed}", "--ceiling", ceiling) == ["--read", str(allowed)]
    assert "ceiling" in named_without_a_fix(box, other, f"cat {other}", "--ceiling", ceiling)
