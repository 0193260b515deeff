"""Policy files, options, `cordon policy`, receipts and their schemas."""

import json

import jsonschema
import pytest
from harness import TOP, ended

FULL = {
    "version": 1,
    "workspace": {"mode": "read", "git": "write"},
    "chdir": "/tmp",
    "state": "agent",
    "filesystem": {"read": ["~", {"path": "/usr/share", "at": "/data"}], "hide": [".env"], "tmpfs": ["/scratch"]},
    "user": "7:8",
    "environment": {"pass": ["CI"], "set": {"GRÜSSE": "schön🎉"}},
    "network": {"mode": "host"},
    "limits": {"memory": "2G", "cpus": 1.5, "pids": 256, "timeout": "10m", "output": "none", "rlimits": {"nofile": 64}},
    "syscalls": {"allow": ["@perf"], "deny": ["ptrace"], "nested": False},
    "backend": "native",
}


def schema(name):
    return json.loads((TOP / f"policies/{name}.schema.json").read_text())


def resolved(box, *options, **more):
    done = box.cordon("policy", *options, **more)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_resolved_policy_fits_the_schema_and_resolves_to_itself(box):
    jsonschema.validate(FULL, schema("policy"))
    policy = resolved(box, "--policy", box.write("p.json", json.dumps(FULL)))
    jsonschema.validate(policy, schema("policy"))
    assert policy["filesystem"]["read"][0] == str(box.home)
    assert resolved(box, "--policy", box.write("again.json", json.dumps(policy)), cwd="/") == policy


def test_options_are_the_same_fields(box):
    options = """--workspace-mode read --git write --chdir /tmp --state agent --read ~ --read-at /usr/share /data
    --hide .env --tmpfs /scratch --user 7:8 --env CI --env GRÜSSE=schön🎉 --net=host --memory 2048m --cpus 1.5 --pids 256
    --timeout 600 --max-output none --rlimit nofile=64 --allow-syscall @perf --deny-syscall ptrace --backend native"""
    from_file = resolved(box, "--policy", box.write("p.json", json.dumps(FULL)))
    del from_file["syscalls"]["nested"]
    assert resolved(box, *options.split()) == from_file


def test_lists_add_up_and_later_values_win(box):
    box.write(box.home / ".config/cordon/policies/team.json", '{"extends": "limited", "limits": {"pids": 9}, "environment": {"pass": ["A"]}}')
    box.write("conf/base.json", '{"extends": ["team"], "limits": {"cpus": 1}}')
    box.write("conf/top.json", '{"extends": "base.json", "environment": {"pass": ["B"]}}')
    policy = resolved(box, "--memory", "1G", "--policy", "conf/top.json", "--env", "C")
    assert policy["limits"] == {"memory": "1G", "cpus": 1, "pids": 9, "timeout": "10m"}
    assert policy["environment"]["pass"] == ["A", "B", "C"]


def test_relative_paths_start_at_the_workspace_in_a_file_and_here_in_an_option(box):
    box.write("sub/p.json", '{"filesystem": {"hide": ["a"]}}')
    box.git_init()
    policy = resolved(box, "--policy", "p.json", "--hide", "b", cwd=box.workspace / "sub")
    assert policy["filesystem"]["hide"] == [f"{box.workspace}/a", f"{box.workspace}/sub/b"]


@pytest.mark.user_only
@pytest.mark.parametrize("path", sorted((TOP / "policies/builtin").iterdir()), ids=lambda p: p.stem)
def test_built_in_policies_cannot_be_shadowed_by_the_workspace(box, path):
    box.write(path.stem, '{"chdir": "/shadow"}')
    policy = resolved(box, "--policy", path.stem)
    jsonschema.validate(policy, schema("policy"))
    assert "chdir" not in policy and policy != resolved(box)


TEXT = json.dumps(FULL, indent=2, ensure_ascii=False)


@pytest.mark.user_only
@pytest.mark.parametrize(
    "saved",
    [("\ufeff" + TEXT.replace("\n", "\r\n")).encode(), TEXT.encode("utf-16"), b"\xfe\xff" + TEXT.encode("utf-16-be"), ("// note\n" + TEXT + " /* end */").encode()],
    ids=["bom-crlf", "utf-16", "utf-16-be", "comments"],
)
def test_files_as_people_save_them(box, saved):
    assert resolved(box, "--policy", box.write("a.json", saved)) == resolved(box, "--policy", box.write("b.json", TEXT))


def assert_refused(box, *options, says):
    done = box.run(*options, "--", "touch", "ran")
    assert (done.returncode, done.outcome["kind"]) == (125, "refused")
    assert done.stderr == f"cordon: {done.outcome['reason']}; {done.outcome['fix']}\n"
    assert all(part in done.stderr for part in says), done.stderr
    assert not (box.workspace / "ran").exists()
    jsonschema.validate(done.receipt, schema("receipt"))


@pytest.mark.user_only
@pytest.mark.parametrize(
    "text, says",
    [
        ('{"limits": {"memroy": "1G"}}', ["limits.memroy", "'memory'"]),
        ('{"limits": {"pids": 1, "pids": 2}}', ["limits.pids", "repeated"]),
        ('{"filesystem": {"read": "/usr"}}', ["filesystem.read", "a list"]),
        ('{"filesystem": {"hide": ["a", 7]}}', ["filesystem.hide[1]", "a string"]),
        ('{"filesystem": {"hide": ["a\\u0000b"]}}', ["NUL"]),
        ('{"limits": {"memory": "lots"}}', ["limits.memory", "512M"]),
        ('{"limits": {"memory": -1}}', ["limits.memory"]),
        ('{"version": 2}', ["version"]),
        ('{\n"state": "a",\n}', ["line 3", "trailing comma"]),
        ('{"extends": "p.json"}', ["extends itself"]),
        ("{}\0{}", ["NUL"]),
        ('{"chdir": "C:\\é"}'.encode("utf-16"), ["backslash"]),
        ("", ["p.json"]),
        ("[]", ["an object"]),
    ],
)
def test_a_bad_file_names_the_place_and_the_fix(box, text, says):
    assert_refused(box, "--policy", box.write("p.json", text), says=says)


@pytest.mark.parametrize(
    "options, says",
    [
        (["--read", "absent"], ["absent", "No such file"]),
        (["--memory", "12X"], ["--memory", "512M"]),
        (["--memroy", "1G"], ["--memory"]),
        (["--cpus", "0"], ["--cpus"]),
        (["--policy", "nameless"], ["built-in"]),
        (["--net", "host", "--allow", "example.com"], ["--net host"]),
        (["--chdir", "/absent"], ["--chdir"]),
        (["--keep-fd", "99"], ["99"]),
        (["--hide", "."], ["workspace"]),
        (["--read-at", "/usr", "/etc/absent"], ["/etc/absent"]),
    ],
)
def test_a_bad_option_is_refused_with_a_receipt(box, options, says):
    assert_refused(box, *options, says=says)


def test_a_receipt_is_written_even_after_a_bad_option_before_it(box):
    box.cordon("run", "--memroy", "1G", "--receipt", "r.json", "--", "true")
    assert json.loads((box.workspace / "r.json").read_text())["outcome"]["kind"] == "refused"


@pytest.mark.user_only
@pytest.mark.parametrize(
    "text, says",
    [
        (lambda: " " * (17 << 20), "16 MiB"),
        (lambda: "[" * 1_000_000, "64 deep"),
        (lambda: json.dumps({"filesystem": {"hide": [str(n) for n in range(20_001)]}}), "20000"),
        (lambda: json.dumps({"network": {"allow": [f"h{n}.example.com" for n in range(10_001)]}}), "10000"),
    ],
)
def test_input_past_a_stated_limit_is_refused_within_little_memory(box, text, says):
    box.write("p.json", text())
    done = box.host("prlimit", "--as=200000000", "--cpu=5", box.program, "run", "--policy", "p.json", "--", "true")
    assert done.returncode == 125 and says in done.stderr


def test_a_host_without_user_namespaces(box):
    # The sysctl belongs to the new namespace, so the host's is untouched.
    script = f"echo 0 > /proc/sys/user/max_user_namespaces; exec {box.program} run --receipt ../r.json -- touch ran"
    done = box.host("unshare", "-Ur", "sh", "-c", script)
    assert done.returncode == 125 and "sysctl -w user.max_user_namespaces" in done.stderr
    assert json.loads((box.top / "r.json").read_text())["outcome"]["kind"] == "refused"
    assert not (box.workspace / "ran").exists()


def test_a_failed_mount_is_a_failure_of_the_sandbox(box):
    inject = ["strace", "-f", "-o", "/dev/null", "-e", "inject=move_mount:error=EIO:when=5"]
    done = box.host(*inject, box.program, "run", "--receipt", "../r.json", "--", "touch", "ran")
    assert done.returncode == 125 and not (box.workspace / "ran").exists()
    receipt = json.loads((box.top / "r.json").read_text())
    assert (receipt["outcome"]["kind"], receipt["enforced"]["namespaces"]) == ("backend_failed", [])


@pytest.mark.parametrize("arguments", [["--", "true"], ["--", "absent"], ["--timeout", "1ms", "--", "sleep", "9"], ["--memory", "64M", "--rlimit", "core=0", "--", "sh", "-c", "kill $$"]])
def test_receipts_fit_the_schema(limited_box, arguments):
    jsonschema.validate(limited_box.run(*arguments).receipt, schema("receipt"))


def test_the_digest_follows_the_policy(box):
    digests = [box.sh("true", *options).receipt["policy_digest"] for options in ([], ["--net", "none"], ["--env", "A"])]
    assert digests[0] == digests[1] != digests[2]


def test_the_command_cannot_forge_the_receipt(box):
    box.write("out/keep")
    forge = "echo forged > out/r.json; rm -f out/r.json; mkdir out/r.json; mv out old; echo ready; exec sleep 600"
    with ended(box.popen(box.program, "run", "--receipt", "out/r.json", "--", "sh", "-c", forge)) as process:
        assert process.stdout.readline() == "ready\n"
    assert json.loads((box.workspace / "out/r.json").read_text())["outcome"]["kind"] == "backend_failed"
    assert box.cordon("run", "--receipt", "out/r.json", "--", "true").returncode == 0
    assert json.loads((box.workspace / "out/r.json").read_text())["outcome"]["kind"] == "exited"


def test_a_receipt_is_not_written_through_a_symlink_of_the_workspace(box):
    canary = box.write(box.outside / "r.json", "canary")
    (box.workspace / "out").symlink_to(box.outside)
    (box.workspace / "r.json").symlink_to(canary)
    assert box.cordon("run", "--receipt", "out/r.json", "--", "true").returncode == 125
    assert box.cordon("run", "--receipt", "r.json", "--", "true").returncode == 0
    assert canary.read_text() == "canary"


def test_a_receipt_that_cannot_be_written_stops_the_run(box):
    done = box.cordon("run", "--receipt", "/absent/r.json", "--", "touch", "ran")
    assert done.returncode == 125 and not (box.workspace / "ran").exists()


def test_the_plan_lists_the_steps_and_does_nothing(box):
    box.write(".env")
    plan = box.cordon("policy", "--plan", "--hide", ".env", "--state", "new", "--pids", "9").stdout.splitlines()
    assert {f"mask {box.workspace}/.env", "proc /proc", "limit pids 9"} <= set(plan)
    assert not list(box.home.iterdir())
