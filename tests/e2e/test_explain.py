"""--explain: what it reports, what it leaves out, and that it changes nothing."""

import json
import shlex
import socket

import pexpect
import pytest


def fixes(done):
    return [denial["fix"] for denial in done.receipt["denials"]]


def python(code):
    return f"python3 -c {shlex.quote(code)}"


def test_a_missing_path_is_named_and_stays_missing(box):
    data = box.write(box.outside / "it's here", "canary")
    done = box.sh(f'cat "{data}" {box.outside}/absent', "--explain")
    assert done.returncode == 1 and done.stdout == ""
    assert [(d["kind"], d["what"], shlex.split(d["fix"])) for d in done.receipt["denials"]] == [
        ("path", str(data), ["--read", str(data)])
    ]


def test_a_symlink_out_of_the_workspace_is_explained_by_its_target(box):
    data = box.write(box.outside / "data", "canary")
    (box.workspace / "link").symlink_to(data)
    assert fixes(box.sh("cat link", "--explain")) == [f"--read {data}"]


def test_folders_on_the_way_to_a_file_are_not_suggested(box):
    data = box.write(box.outside / "a/b/data")
    done = box.sh(python(f"import os; open(os.path.realpath({str(data)!r}))"), "--explain")
    assert fixes(done) == [f"--read {data}"]


def test_writes(box):
    data = box.write(box.outside / "data")
    assert fixes(box.sh(f"echo x >> {data}", "--explain", "--read", box.outside)) == [f"--write {data}"]
    assert fixes(box.sh(f"echo x > {box.outside}/new", "--explain")) == [f"--write {box.outside}"]
    assert fixes(box.sh("mkdir -p /scratch/deep", "--explain")) == ["--tmpfs /scratch"]
    assert box.sh("mkdir -p /scratch/deep", "--tmpfs", "/scratch").returncode == 0


def test_hosts_and_sockets(box):
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket(socket.AF_UNIX) as local:
        port, path = server.getsockname()[1], box.outside / "db.sock"
        local.bind(str(path))
        code = f"""import socket
socket.socket().connect_ex(('127.0.0.1', {port}))
socket.socket(socket.AF_UNIX).connect_ex({str(path)!r})
own = socket.create_server(('127.0.0.1', 0))
socket.create_connection(own.getsockname())
socket.gethostbyname('registry.example.com')"""
        assert fixes(box.sh(python(code), "--explain")) == [
            f"--socket {path}",
            f"--allow-private localhost:{port}",
            "--allow registry.example.com",
        ]


def test_a_host_is_advised_once(box):
    said = box.sh("getent hosts registry.example.com", "--explain").stderr
    assert "--allow registry.example.com" in said and "looked up" not in said


def test_system_calls_get_the_same_answers_as_without_it(box):
    script = "unshare -U true; chroot / true; kill -0 1; echo $?"
    plain, explained = box.sh(script), box.sh(script, "--explain")
    assert explained.stderr.startswith(plain.stderr) and plain.stdout == explained.stdout
    assert fixes(explained) == ["--nested"]
    assert plain.receipt["enforced"] == explained.receipt["enforced"]


def test_ordinary_searches_are_not_reported(box):
    box.write("main.c", "#include <stdio.h>\nint main(void) { return puts(\"x\"); }\n")
    box.write(box.home / ".bashrc")
    box.write(box.home / ".cache/tool/entry")
    box.git_init()
    done = box.sh("git status && cc main.c && python3 -c 'import json, ssl' && bash -lc id && exit 1", "--explain")
    assert done.receipt["denials"] == [] and "refused nothing" in done.stderr


def test_credentials_and_what_the_policy_forbids_are_never_suggested(box):
    paths = [box.home / ".ssh/id", box.home / ".aws/config", box.outside / "deploy.pem", box.outside / "hidden"]
    for path in paths:
        box.write(path, "canary")
    (box.outside / "innocent").symlink_to(paths[0])
    box.git_init()
    script = f"cat {' '.join(map(str, paths))} {box.outside}/innocent; ls {box.home}/..; touch .git/hooks/x; sync; false"
    done = box.sh(script, "--explain", "--hide", paths[-1], "--deny-syscall", "sync")
    assert fixes(done) == [""] * 7 and "canary" not in done.stdout


def test_no_folder_that_holds_the_hosts_programs_or_hooks_is_suggested(box):
    box.write(box.outside / "tool/bin/program")
    box.write(box.outside / "other/.git/config")
    script = "cd ../outside; touch tool/new; touch other/.git/new"
    options = ["--explain", "--read", box.outside]
    assert fixes(box.sh(script, *options)) == [f"--write {box.outside}/tool", ""]
    assert fixes(box.sh(script, *options, env={"PATH": f"/usr/bin:{box.outside}/tool/bin"})) == ["", ""]


def test_a_policy_is_not_saved_through_a_symlink_out_of_the_workspace(box):
    (box.workspace / "out").symlink_to(box.outside)
    assert box.sh("true", "--save-policy", "out/p.json").outcome["kind"] == "refused"
    assert not list(box.outside.iterdir())
    box.out("true", "--save-policy", box.outside / "p.json")


def test_the_commands_text_stays_text(box):
    done = box.sh('mkdir "/$KEY" "/$(printf "a\\033[2J\\n::error::x")"', "--explain", "--secret", "KEY",
                  env={"KEY": "canary-value"})
    assert len(fixes(done)) == 2 and "canary-value" not in done.stderr + json.dumps(done.receipt)
    assert "\033" not in done.stderr and "\n::error" not in done.stderr


def test_saved_policies_add_up_and_lose_nothing(box):
    first, second = box.write(box.outside / "1", "a"), box.write(box.outside / "2", "b")
    script = f"cat {first} && cat {second}"
    assert box.fails(script, "--save-policy", "p.json")
    assert box.fails(script, "--save-policy", "p.json", "--policy", "p.json")
    assert box.out(script, "--policy", "p.json") == "ab"
    written = box.write("mine.json", "// why\n{}")
    assert box.sh(script, "--save-policy", written).outcome["kind"] == "refused"
    assert written.read_text() == "// why\n{}"


@pytest.mark.parametrize("command, hints", [("false", 1), ("true", 0)])
def test_a_failure_on_a_terminal_points_to_it(box, command, hints):
    shown = pexpect.run(f"{box.program} run -- {command}", cwd=box.workspace, env=box.env, preexec_fn=box.become)
    assert shown.count(b"--explain") == hints
