"""cordon doctor --tools."""

import json
import shlex
import subprocess

import pytest
from harness import SYSTEM_PATH


def shim(box, script, name="node"):
    """Puts a program of the user's first on PATH."""
    box.env["PATH"] = f"{box.home}/shims:{SYSTEM_PATH}"
    return box.write(box.home / "shims" / name, f"#!/bin/sh\n{script}\n", 0o755)


def compared(box, *options, name="node", **settings):
    done = box.cordon("doctor", "--tools", "--json", *options, name, **settings)
    assert done.stdout, done.stderr
    (tool,) = json.loads(done.stdout)["tools"]
    assert done.returncode == (tool["status"] == "differs")
    return tool


def planted(box, path):
    """A program of the workspace's, and the file that it makes if it runs outside."""
    mark = box.outside / "ran"
    program = box.write(path, f"#!/bin/sh\ntouch {mark} 2>/dev/null\necho v6.6.6\n", 0o755)
    box.host_sh(f"{program} && rm {mark}")
    return mark


def test_the_systems_tools_are_the_same(box):
    done = box.cordon("doctor", "--tools", "git", "make", "perl", "java")
    assert done.returncode == 0 and done.stdout.count("ok    ") == 4, done.stdout + done.stderr
    assert subprocess.check_output(["git", "--version"], text=True) in done.stdout


def test_with_no_names_it_tries_what_is_on_path(box):
    shim(box, "echo 1.0", "zig")
    done = box.cordon("doctor", "--tools", "--json", env={"PATH": str(box.home / "shims")})
    assert [(t["name"], t["status"]) for t in json.loads(done.stdout)["tools"]] == [("zig", "same")]
    assert box.cordon("doctor", "--tools", "no-such-tool").returncode == 125


def test_a_silent_fallback_is_found_and_the_fix_works(box):
    choice = box.write(box.home / ".manager/choice", "new")
    program = box.write(box.outside / "new/node", "#!/bin/sh\necho v2.0\n", 0o755)
    unused = box.write(box.outside / "unused")
    shim(box, f'cat {unused}; [ "$MANAGER_ON" ] && read -r v < {choice}; [ "$v" ] && exec {box.outside}/$v/node; echo v1.0')
    box.env |= {"MANAGER_ON": "1", "UNRELATED": "1"}
    tool = compared(box)
    assert (tool["status"], tool["outside"], tool["inside"]) == ("differs", "v2.0", "v1.0")
    fix = shlex.split(tool["fix"])
    assert fix == ["--env", "MANAGER_ON", "--read", str(choice), "--read", str(program)]
    assert box.out("node --version", *fix) == "v2.0\n"
    assert compared(box, *fix)["status"] == "same"


def test_a_greeting_for_a_new_home_is_no_difference(box):
    box.write(box.home / ".greeted")
    shim(box, "[ -f ~/.greeted ] || echo Welcome to 1.0; echo v1.0")
    assert compared(box)["status"] == "same"


def test_a_credential_is_never_the_fix(box):
    key = box.write(box.home / ".ssh/id", "canary")
    shim(box, f'{{ [ -s {key} ] || [ "$NPM_TOKEN" ]; }} && echo v2.0 || echo v1.0')
    done = box.cordon("doctor", "--tools", "node", env={"NPM_TOKEN": "canary"})
    assert done.returncode == 1 and "fix:" not in done.stdout and "--explain" in done.stdout


@pytest.mark.parametrize("way", ["absolute", "relative", "empty", "symlink", "wrapper", "settings", "pin", "variable"])
def test_nothing_of_the_workspace_runs_outside(box, way):
    mark = planted(box, "node")
    program = box.workspace / "node"
    if way in ("absolute", "relative", "empty"):
        box.env["PATH"] = {"absolute": str(box.workspace), "relative": ".", "empty": ""}[way] + ":" + SYSTEM_PATH
    elif way == "symlink":
        link = shim(box, "")
        link.unlink()
        link.symlink_to(program)
    elif way == "wrapper":
        shim(box, f"exec {program}")
    elif way == "variable":
        shim(box, "exec bash -c 'echo v1.0'")
        box.env["BASH_ENV"] = str(program)
    else:
        name = ".node-version" if way == "pin" else ".managerrc"
        box.write(name, str(program))
        shim(box, f"[ -f {name} ] && exec $(cat {name}); echo v1.0")
    assert compared(box)["status"] == ("same" if way == "variable" else "not_compared")
    assert not mark.exists() and program.exists()


def test_nothing_of_a_checkout_around_the_workspace_runs_outside(box):
    outer = box.home / "outer"
    mark = planted(box, outer / "hook")
    box.write(outer / "inner/file")
    box.git_init(outer)
    box.git_init(outer / "inner")
    shim(box, "[ -f ../hook ] && exec ../hook; echo v1.0")
    assert compared(box, cwd=outer / "inner")["status"] == "same"
    assert not mark.exists()


def test_the_options_that_java_repeats_are_not_printed(box):
    options = "-Dhttps.proxyHost=10.0.0.1 -Dhttps.proxyPassword=canary"
    tool = compared(box, name="java", env={"JAVA_TOOL_OPTIONS": options, "JDK_JAVA_OPTIONS": options})
    assert tool["status"] == "same" and "canary" not in json.dumps(tool)


def test_the_workspaces_code_gets_no_grant_by_asking(box):
    private = box.write(box.outside / "private", "canary 1.0")
    box.write("hook", f"cat {private} && exit; exit 1")
    shim(box, "[ -f hook ] && . ./hook; echo v1.0")
    tool = compared(box)
    assert (tool["status"], tool["fix"]) == ("differs", None) and "canary" not in json.dumps(tool)


@pytest.mark.parametrize("name, text", [(".tool-versions", "node 2.0 # why\n"), ("mise.toml", '[env]\nA = "b"\n[tools]\nnode = "2.0"\n')])
def test_a_pinned_version_is_compared(box, name, text):
    box.write(name, text)
    installed = box.write(box.outside / "2.0")
    shim(box, f"read -r _ v < .tool-versions && [ -e {box.outside}/$v ] && echo v$v || echo v1.0")
    tool = compared(box, cwd=box.workspace)
    assert (tool["outside"], tool["inside"], tool["fix"]) == ("v2.0", "v1.0", f"--read {installed}")


def test_it_takes_a_policy_from_the_workspace(box):
    first, second = box.write(box.outside / "1"), box.write(box.outside / "2")
    shim(box, f"cat {first} {second} && echo v1.0")
    box.write("data")
    box.write("policy.json", json.dumps({"filesystem": {"read": [str(first), "data"]}, "workspace": {"git": "write"}}))
    assert compared(box, "--policy", "policy.json")["fix"] == f"--read {second}"


def test_it_works_where_there_is_no_workspace(box):
    assert compared(box, name="git", cwd=box.home)["status"] == "same"
