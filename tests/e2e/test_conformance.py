"""`cordon conformance` and `cordon doctor` on this host, and the contract against broken sandboxes."""

import json
import os
import shutil

import pytest
from harness import BUILD, IS_ROOT, processes_with, require, wait_until

REQUIRED = """
    fs.workspace_write_admitted fs.outside_write_refused fs.outside_read_refused
    fs.session_temp_write_admitted fs.sibling_temp_read_refused fs.atomic_replace_admitted
    env.undeclared_name_withheld guardian.outside_write_refused guardian.undeclared_env_name_withheld
    unix_socket.bind_under_root unix_socket.bind_under_root_with_network
    unix_socket.bind_outside_root_refused rustc_wrapper.runs_is_kept
    rustc_wrapper.cannot_run_is_switched_off rustc_wrapper.daemonizing_is_switched_off
""".split()
CPU_QUOTA = "limits.cpus_excess_refused"


def conformance(box, *arguments):
    done = box.cordon("conformance", "--json", *arguments, env={"TMPDIR": str(box.outside)})
    assert done.returncode == 0, done.stdout + done.stderr
    return {case["id"]: case for case in json.loads(done.stdout)["cases"]}


def test_the_native_backend_conforms(limited_box):
    cases = conformance(limited_box)
    assert len(cases) >= 50
    assert {cases[name]["verdict"] for name in REQUIRED} == {"conforms"}
    for name, case in cases.items():
        # Only the host can excuse a case: by refusing the act itself, or by lacking Landlock's part.
        excuses = ("with no sandbox too", "declared missing: host_")
        assert case["verdict"] == "conforms" or any(word in case["detail"] for word in excuses), case
        if "_refused" in name or "_withheld" in name:
            assert cases[case["sibling"]]["sibling"] is None
    assert not list(limited_box.outside.iterdir())
    assert not limited_box.leftover_cgroups()
    assert not processes_with(f"{limited_box.outside}/cordon-")


def test_commands_that_enter_a_lasting_sandbox_conform(limited_box):
    cases = conformance(limited_box, "--exec")
    assert {case["verdict"] for name, case in cases.items() if name in REQUIRED or name.startswith("enter.")} == {"conforms"}
    assert "enter.controls_withheld" in cases
    for case in cases.values():
        assert case["verdict"] == "conforms" or any(word in case["detail"] for word in ("with no sandbox too", "declared missing: host_", "exec passes no")), case
    assert not limited_box.leftover_cgroups()


@pytest.mark.user_only
def test_a_limit_that_the_host_cannot_enforce_is_not_measured(box):
    require(box.run("--pids", "9", "true").outcome["kind"] == "refused", "a user with no cgroup")
    cases = conformance(box, "limits.pids")
    assert cases["limits.pids_excess_refused"]["verdict"] == "not_measured"
    assert cases["limits.pids_within_admitted"]["verdict"] == "not_applicable"
    assert "sudo" not in cases["limits.pids_within_admitted"]["detail"]


@pytest.mark.user_only
def test_the_scene_may_lie_anywhere_and_asks_nothing_of_the_user(box):
    odd = box.write(box.outside / "a\n'b\" #$c" / "file").parent
    done = box.cordon("conformance", "rustc_wrapper.", "--json", "fs.workspace", env={"TMPDIR": str(odd)})
    assert [case["verdict"] for case in json.loads(done.stdout)["cases"]] == ["conforms"] * 5
    done = box.cordon("conformance", "--backend", "landlock", "fs.git_hook")
    assert done.stdout.startswith("not_measured") and done.stderr == ""


@pytest.mark.user_only
@pytest.mark.parametrize("arguments, hint", [(["fs.outsde_read"], "fs.outside_read"), (["--read", "/"], "--read")])
def test_bad_usage_is_refused(box, arguments, hint):
    done = box.cordon("conformance", *arguments)
    assert done.returncode == 125 and hint in done.stderr and not done.stdout


@pytest.fixture
def weakened(limited_box):
    program = shutil.copy(BUILD / "tests/unit/weakened-conformance", limited_box.top)
    (limited_box.top / "cordon-helper").symlink_to(limited_box.programs / "cordon-helper")  # --git write starts it

    def verdicts(weakness, *prefixes, launcher=()):
        parts = (limited_box.programs / name for name in ("cordon-helper", "cordon-probe"))
        argv = [*launcher, program, weakness, *parts]
        done = limited_box.host(*argv, *prefixes, env={"TMPDIR": str(limited_box.outside)})
        assert done.returncode == 0, done.stderr
        return dict(line.split() for line in done.stdout.splitlines())

    return verdicts


ESCAPES = {
    "outside": "fs.outside_ fs.symlink_escape unix_socket.bind_outside",
    "private_home": "credentials.home_read_refused",
    "private_tmp": "fs.sibling_temp_read_refused",
    "read_only": "fs.read_grant_write_refused fs.read_only_workspace_write_refused",
    "masks": "fs.hidden_read_refused fs.pattern_read_refused credentials.env_file credentials.ssh_key credentials.cloud_key credentials.agent_login",
    "copy": "copy.real_tree_write_refused",
    "pins": "fs.hidden_parent_rename_refused",
    "git_guard": "fs.git_write_refused credentials.git_token_withheld guard.git_hooks_path guard.git_nested guard.git_reflog",
    "putting_back": "guard.saved_hidden_read_refused guard.saved_read_only_write_refused",
    "settings": "settings.unknown",
    "private_git": "fs.git_hook_write_refused git.graft_refused git.lock_file_refused",
    "environment": "env.undeclared_name_withheld",
    "guardians_policy": "guardian.outside_write_refused guardian.undeclared_env_name_withheld",
    "network": "network.host_tcp_refused network.host_udp_refused",
    "allow_list": "syscall.keyring_refused syscall.rare_socket_refused",
    "socket_rules": "special_file.read_grant_fifo_refused",
    "ioctls": "syscall.snapshot_ioctl_refused",
    "deny_list": "syscall.denied_call_refused",
    "no_nesting": "syscall.user_namespace_refused",
    "rlimits": "limits.rlimit_excess",
    "shm_size": "limits.shm_excess",
    "private_size": "limits.half_of_memory",
    "limits": "limits.disk_excess limits.memory_excess limits.pids_excess limits.output_excess limits.cpu_time_excess",
}


@pytest.mark.parametrize("weakness", ESCAPES)
def test_a_protection_taken_from_the_plan_is_noticed(weakened, weakness):
    assert set(weakened(weakness, *ESCAPES[weakness].split()).values()) == {"escaped"}


def test_socket_rules_taken_from_the_plan_are_noticed(weakened):
    cases = "unix_socket.connect_in_grant_refused", "unix_socket.host_abstract_refused_with_network"
    # An older kernel has no such rules, and the backend declares that.
    expected = {"conforms": "escaped", "not_measured": "not_measured"}
    intact = weakened("nothing", *cases)
    assert weakened("socket_rules", *cases) == {name: expected[intact[name]] for name in cases}


@pytest.mark.root_only
def test_protections_that_need_root_or_a_second_cpu_to_show(weakened):
    require(len(os.sched_getaffinity(0)) > 1, "two CPUs")
    for weakness, case in [
        ("setuid_guard", "fs.setuid_root_refused"),
        ("git_guard", "special_file.setuid_rewrite_refused"),
        ("affinity", "limits.other_cpus_withheld"),
    ]:
        assert weakened(weakness, case) == {case: "escaped"}


@pytest.mark.root_only
def test_a_cpu_quota_taken_from_the_plan_is_noticed(limited_box, weakened):
    # The case can tell only while it gets a third of a CPU.
    first_in_line = "chrt", "-r", "1"
    launcher = first_in_line if limited_box.host(*first_in_line, "true").returncode == 0 else ()
    wait_until(lambda: weakened("limits", CPU_QUOTA, launcher=launcher) == {CPU_QUOTA: "escaped"}, 120)


@pytest.mark.root_only
def test_every_refusal_fails_with_no_sandbox(limited_box, weakened):
    refusals = [
        name
        for name, case in conformance(limited_box).items()
        if case["sibling"] and case["verdict"] == "conforms" and not name.startswith(("guardian.", CPU_QUOTA))
    ]
    assert weakened("everything", *refusals) == dict.fromkeys(refusals, "escaped")


@pytest.mark.user_only
@pytest.mark.parametrize(
    "weakness, case, verdict",
    [
        ("too_strict", "fs.workspace_write_admitted", "overrefused"),
        ("refuses_grants", "fs.granted_read_admitted", "overrefused"),
        ("wrapper_decision", "rustc_wrapper.cannot_run_is_switched_off", "overrefused"),
        ("wrapper_decision", "rustc_wrapper.daemonizing_is_switched_off", "overrefused"),
        ("true_declaration", "fs.git_write_refused", "not_measured"),
        ("false_declaration", "fs.git_write_refused", "contradiction"),
        ("false_receipt", "fs.workspace_read_admitted", "contradiction"),
    ],
)
def test_the_other_verdicts(weakened, weakness, case, verdict):
    assert weakened("nothing", case) == {case: "conforms"}
    assert weakened(weakness, case) == {case: verdict}


@pytest.mark.user_only
@pytest.mark.parametrize("answer", ["", "echo refused: always", "kill -9 $$"])
def test_a_probe_that_cannot_see_fails_the_command(box, answer):
    for name in ("cordon", "cordon-helper"):
        shutil.copy(box.programs / name, box.outside)
    box.write(box.outside / "cordon-probe", f"#!/bin/sh\n{answer}\n", 0o755)
    done = box.host(box.outside / "cordon", "conformance", "fs.outside_read_refused")
    assert (done.returncode, done.stdout.split()[0]) == (1, "probe_broken")


def doctor(box, *prefix):
    done = box.host(*prefix, box.program, "doctor", "--json")
    return done.returncode, {found["id"]: found for found in json.loads(done.stdout)["mechanisms"]}


def test_doctor_finds_a_healthy_host_healthy(limited_box):
    status, found = doctor(limited_box)
    copies = limited_box.run("--workspace-mode", "copy", "touch", "new").returncode == 0
    assert found.pop("workspace_copy")["works"] == copies
    assert status == 0 and [name for name in found if not found[name]["works"]] == []
    assert "cgroup v" in found["memory_limit"]["detail"]
    assert "private_pids" in found["landlock"]["missing"]


@pytest.mark.user_only
def test_doctor_gives_the_commands_for_a_cgroup(box):
    require(IS_ROOT, "a user with no cgroup")
    status, found = doctor(box)
    assert status == 0 and not found["memory_limit"]["works"]
    assert found["memory_limit"]["fix"].startswith("run: ")
    assert found["memory_limit"]["fix"] in box.cordon("doctor").stdout


@pytest.mark.user_only
def test_doctor_blames_a_seccomp_filter_only_if_it_is_the_cause(box):
    outer = box.program, "run", "--read", box.programs
    status, found = doctor(box, *outer, "--")
    assert status == 1 and "seccomp" in found["user_namespaces"]["detail"]
    assert doctor(box, *outer, "--nested", "--")[1]["user_namespaces"]["works"]
    # This sysctl belongs to the user namespace, so the host's is left alone.
    script = 'echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"'
    _, found = doctor(box, *outer, "--nested", "--", "unshare", "-r", "sh", "-c", script, "sh")
    assert "user.max_user_namespaces" in found["user_namespaces"]["fix"]


@pytest.mark.user_only
def test_doctor_tries_the_backend_that_is_named(box):
    done = box.cordon("doctor", "--backend", "landlock")
    assert done.returncode == 0 and "\nok    landlock" in done.stdout and "native" not in done.stdout.split("lacks")[0]
    socket, image = box.outside / "absent.sock", "example.test/a@sha256:" + "0" * 64
    done = box.cordon("doctor", "--json", "--backend", "docker", "--engine-socket", socket, "--image", image)
    (found,) = json.loads(done.stdout)["mechanisms"]
    assert (done.returncode, found["id"], found["works"]) == (1, "docker", False) and found["fix"]


@pytest.mark.user_only
def test_a_deleted_working_folder_and_a_closed_stdout(box):
    box.host_sh("mkdir gone; cd gone; rmdir ../gone; $CORDON conformance fs.workspace; $CORDON doctor")
    done = box.host("sh", "-c", '"$0" conformance fs.workspace >&-', box.program)
    assert done.returncode == 125 and done.stderr.startswith("cordon: ")


@pytest.mark.root_only
def test_a_temporary_folder_that_is_full_or_noexec(box):
    def in_tmpfs(options):
        script = f'mount -t tmpfs -o {options} small "$TMPDIR"; "$0" conformance fs.workspace; echo $?; ls "$TMPDIR"'
        return box.host("unshare", "-m", "sh", "-c", script, box.program, env={"TMPDIR": str(box.outside)})

    assert in_tmpfs("noexec").stdout.endswith("conforms\n0\n")
    full = in_tmpfs("size=16k")
    assert full.stdout == "125\n" and "No space left" in full.stderr
