"""`cordon verify` with a cordon.json or a command: verdicts, the tree, identity and reports."""

import hashlib
import json
import os
import signal
from xml.etree import ElementTree

import pytest
from harness import ended, processes_with, wait_until
from verifying import commit, snapshot, verify, write_all, write_checks

once = pytest.mark.user_only


def test_stages_share_a_copy_and_stop_at_the_first_failure(box):
    box.write("sub/x")
    write_checks(
        box,
        "echo tree >made; echo home >~/made; echo tmp >/tmp/made; rm sub/x",
        {"name": "read", "dir": "sub", "run": "cat ../made ~/made /tmp/made; ls; echo $A"},
        "echo no >&2; exit 3",
        "echo never",
        env={"A": "it's $set"},
    )
    before = snapshot(box.top)
    report = verify(box).expect("fail", "stage_failed")
    assert report.statuses == ["pass", "pass", "fail", "not_run"]
    assert report.out == "tree\nhome\ntmp\nit's $set\n"
    assert report["stages"][2]["outcome"] == {"kind": "exited", "code": 3}
    assert report["checks_source"] == "workspace" and "exit status" in report["oracle_assurance"]["note"]
    limits = {"memory_bytes": 2 << 30, "swap_bytes": 0, "cpus": 2, "pids": 256, "timeout_ms": 600_000}
    assert report["enforced"]["limits"].items() >= limits.items()
    assert snapshot(box.top) == before and not box.leftover_cgroups()


@pytest.mark.parametrize(
    "script, options, verdict, reason, resource",
    [
        ("exit 137", (), "fail", "stage_failed", None),
        ("kill -SEGV $$", (), "fail", "stage_failed", None),
        ("no-such-program", (), "fail", "stage_failed", None),
        ("echo No space left on device; exit 1", (), "fail", "stage_failed", None),
        ("tail /dev/zero; true", ("--memory", "32M"), "not_run", "resource_exhausted", "memory"),
        ("for i in $(seq 30); do sleep 9 & done; exit 1", ("--pids", "10"), "not_run", "resource_exhausted", "pids"),
        ("sleep 60", ("--stage-timeout", "200ms"), "not_run", "timed_out", None),
        ("sleep 60", ("--timeout", "300ms"), "not_run", "timed_out", None),
        ("head -c 70M /dev/zero | tee ~/big >/tmp/big", ("--memory", "64M"), "pass", None, None),
        ("true", ("--cgroup-parent", "/nowhere"), "not_run", "backend_unavailable", None),
        ("true", ("--secret", "UNSET"), "not_run", "missing_credential", None),
        ("true", ("--no-such-option",), "not_run", "config_error", None),
        ("true", ("--read", "/nowhere"), "not_run", "config_error", None),
        ("true", ("--base", "main"), "not_run", "config_error", None),
    ],
)
def test_verdicts(box, script, options, verdict, reason, resource):
    assert verify(box, *options, "--", "sh", "-c", script).expect(verdict, reason)["resource"] == resource


@pytest.mark.root_only
def test_a_full_disk_and_a_failed_clean_up_are_no_verdict(box):
    box.delegate_cgroups()
    private = 'unshare -m sh -c \'mkdir -p -m 700 /var/tmp/cordon-0; mount -t tmpfs -o size=8M,mode=700 none /var/tmp/cordon-0; %s\''
    full = box.host_sh(private % '"$CORDON" verify --json -- dd if=/dev/zero of=big bs=1M count=20; true')
    assert (json.loads(full)["reason"], json.loads(full)["resource"]) == ("resource_exhausted", "disk")
    box.write(
        box.outside / "jam.sh",
        """cd /var/tmp/cordon-0; until [ -e */output/ready ]; do sleep 0.02; done
        cd */output; mkdir stuck; mount -t tmpfs none stuck; touch go""",
    )
    box.write("wait.sh", 'cd $CORDON_OUTPUT_DIR; touch ready; until [ -e go ]; do sleep 0.02; done')
    jammed = box.host_sh(private % 'sh ../outside/jam.sh & "$CORDON" verify --json -- sh wait.sh; true')
    assert json.loads(jammed)["reason"] == "cleanup_failed"
    assert json.loads(jammed)["stages"][0]["status"] == "pass"


@once
def test_a_stage_can_only_lower_its_timeout(box):
    for asked, applied in (("5h", 600_000), ("1m", 60_000)):
        write_checks(box, {"name": "t", "run": "true", "timeout": asked})
        assert verify(box)["enforced"]["limits"]["timeout_ms"] == applied


def test_a_signal_cancels_even_a_stage_that_takes_it(limited_box):
    box = limited_box
    marker = f"{box.top.name}-ready"
    write_checks(box, f"trap 'exit 0' TERM; sh -c 'sleep 60; : {box.top.name}'-ready & wait", "true")
    with ended(box.popen(box.program, "verify", "--json")) as run:
        wait_until(lambda: processes_with(marker))
        run.send_signal(signal.SIGTERM)
        report = json.loads(run.stdout.read())
    assert report["reason"] == "cancelled" and report["stages"][1]["outcome"] is None


@pytest.mark.parametrize(
    "text, told",
    [
        ('{"stage": []}', "'stages'"),
        ('{"stages": [{"name": "a"}]}', "'run' is missing"),
        ('{"stages": [{"name": "a", "run": "true", "dir": "../x"}]}', "stages[0].dir"),
        ('{"stages": [{"name": "a", "run": "true", "timeout": "soon"}]}', "stages[0].timeout"),
        ('{"stages": [{"name": "a", "run": "true"}, {"name": "a", "run": "true"}]}', "is taken"),
        ('{"env": {"https_proxy": "x"}}', "env.https_proxy"),
        ('{"env": {"CORDON_CHANGED_FILES": "x"}}', "env.CORDON"),
        ('{"filesystem": {"read": ["/"]}}', "unknown key"),
        (r'{"tests": ["cases\\**"]}', "write /"),
        (r'{"stages": [{"name": "a", "run": "true", "dir": "a\\b"}]}', "write /"),
        ('{"stages": [{"name": "a", "run": "true", "dir": "Sub"}]}', "'Sub', does not exist"),
        ('{"version": 2}', "version"),
        pytest.param(json.dumps({"stages": [{"name": f"{n}", "run": "true"} for n in range(257)]}), "256", id="many"),
    ],
)
@once
def test_mistakes_in_cordon_json_are_named(box, text, told):
    box.write("cordon.json", text)
    assert told in verify(box).expect("not_run", "config_error")["detail"]


@once
def test_profiles_and_the_operators_command(box):
    text = '// checks\r\n{"stages": [{"name": "a", "run": "false"}], "env": {"N": 1},\r\n"profiles": {"quick": {"stages": [{"name": "b", "run": "echo $N"}]}}}'
    box.write("cordon.json", b"\xef\xbb\xbf" + text.encode())
    verify(box).expect("fail", "stage_failed")
    assert verify(box, "--profile", "quick").expect("pass").out == "1\n"
    assert verify(box, "--profile", "quick", "--env", "N=2").out == "2\n"
    assert "quick" in verify(box, "--profile", "slow").expect("not_run", "config_error")["detail"]
    assert verify(box, "--", "true").expect("pass")["checks_source"] == "operator"


@once
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_cordon_json_as_windows_saves_it(box, encoding):
    box.write("cordon.json", '{\r\n"stages": [{"name": "a", "run": "echo é"}]\r\n}\r\n'.encode(encoding))
    assert verify(box).expect("pass").out == "é\n"


def test_the_path_of_cordon_json_grants_nothing(box):
    box.write(box.outside / "bin/canary", "#!/bin/sh\n", 0o755)
    path = f"{box.outside}/bin:/usr/bin"
    write_checks(box, "canary", env={"PATH": path})
    verify(box).expect("fail", "stage_failed")
    verify(box, env={"PATH": path}).expect("pass")


def test_setup_that_fails_is_a_missing_dependency(box):
    write_checks(box, "true", setup=[{"name": "fetch", "run": "false"}])
    assert verify(box).expect("not_run", "dependencies_missing").statuses == ["not_run", "not_run"]


def test_ignored_files_are_left_out_and_dependencies_stay(box):
    write_all(box, {".gitignore": "out/\n*.log\nnode_modules\n", "d/kept.log": ""})
    box.git_init()
    box.host_sh("git add -f d/kept.log")
    write_all(box, {"out/stale": "", "d/x.log": "", "new": "", "node_modules/m/i.js": "", "d/__pycache__/m.pyc": ""})
    before = snapshot(box.workspace)
    report = verify(box, "--", "sh", "-c", "find * -type f | sort; rm -r node_modules; mkdir out; ls out")
    assert report.expect("pass").out.split() == ["d/kept.log", "new", "node_modules/m/i.js"]
    assert snapshot(box.workspace) == before


def test_rev_verifies_a_commit_with_the_installed_dependencies(box):
    write_all(box, {".gitignore": "node_modules\n", "d/v": "old\n"})
    write_checks(box, "cat d/v node_modules/m; touch node_modules/cache; git log -1 --format=%s; ls")
    box.git_init()
    write_all(box, {"d/v": "new\n", "untracked": "", "node_modules/m": "module\n"})
    before = snapshot(box.workspace)
    report = verify(box, "--rev", "main").expect("pass")
    assert report.out.split() == ["old", "module", "first", "cordon.json", "d", "node_modules"]
    assert report["commits"]["rev"] == report["commits"]["head"] == box.host_sh("git rev-parse main").strip()
    assert snapshot(box.workspace) == before


def test_a_kept_home_and_a_toolchains_cache_are_shared_and_thrown_away(box):
    box.out("echo kept >~/note", "--state", "s")
    box.write(box.home / ".npm/_cacache/old", "cached\n")
    write_checks(box, "echo more >>~/note", "cat ~/note")
    before = snapshot(box.home)
    assert verify(box, "--state", "s").expect("pass").out == "kept\nmore\n"
    write_checks(box, "echo fetched >>~/.npm/_cacache/old", "cat ~/.npm/_cacache/old")
    assert verify(box).expect("pass").out == "cached\nfetched\n"
    assert snapshot(box.home) == before


def test_a_grant_of_the_home_is_not_replaced(box):
    note = box.write(box.home / "note")
    verify(box, "--", "cat", note).expect("fail", "stage_failed")
    verify(box, "--read", box.home, "--", "cat", note).expect("pass")


@once
@pytest.mark.needs_root
def test_a_file_of_another_group_can_be_changed(box):
    os.chown(box.write("deep/shared"), box.uid, box.uid + 1)
    assert verify(box, "--", "sh", "-c", "echo x >>deep/shared").expect("pass")["enforced"]["methods"]["copy"] != "overlay"


def test_the_repositorys_settings_run_nothing_on_the_host(box):
    write_all(box, {".gitattributes": "* filter=f diff=f\n", "tests/t": "1"})
    write_checks(box, "true")
    box.git_init()
    canary = box.outside / "ran"
    hook = box.write("hook", f"#!/bin/sh\ntouch {canary}\n", 0o755)
    box.write("tests/t", "2")
    for key in ("core.fsmonitor", "filter.f.clean", "filter.f.smudge", "diff.f.textconv", "core.pager"):
        box.host_sh(f"git config {key} {hook}")
    box.write("git", hook.read_text(), 0o755)
    for options in ((), ("--base", "main"), ("--rev", "main")):
        verify(box, *options, env={"PATH": f"{box.workspace}:.:/usr/bin"}).expect("pass")
    assert not canary.exists()
    box.host("git", "status")
    assert canary.exists()


def test_identity_follows_the_inputs_and_not_the_folder(box):
    write_checks(box, "true", profiles={"p": {"env": {"A": "1"}}})
    box.write("secret")
    box.git_init()
    identity = verify(box, "--hide", "secret")["identity"]
    text = json.dumps(identity["dimensions"], sort_keys=True, separators=(",", ":"))
    assert identity["digest"] == "sha256:" + hashlib.sha256(f"cordon-identity-1\n{text}".encode()).hexdigest()
    assert set(identity["dimensions"]) == {"cordon", "workspace", "checks", "policy", "backend", "toolchains"}
    box.host_sh("git clone -q . ../clone")
    assert verify(box, "--hide", "secret", "--report", "r.json", cwd=box.top / "clone")["identity"] == identity

    plain = verify(box)["identity"]["dimensions"]
    assert plain["workspace"] == box.cordon("fingerprint").stdout.strip()

    def differing(*options, **more):
        return {k for k, v in verify(box, *options, **more)["identity"]["dimensions"].items() if plain[k] != v}

    assert differing("--pids", "99") == {"policy"}
    assert differing("--profile", "p") == {"checks"}
    box.write(box.outside / "bin/cc", "#!/bin/sh\n", 0o755)
    assert differing(env={"PATH": f"{box.outside}/bin:{box.env['PATH']}"}) == {"toolchains"}
    box.write("secret", "changed")
    assert differing() == {"workspace"}


@pytest.mark.parametrize(
    "meanwhile, reason",
    [
        ("cp -p d/f ../f; echo new >d/f; cp -p ../f d/f", "environment_unattestable"),
        ("touch d/conftest.py; rm d/conftest.py", "environment_unattestable"),
        ("git status", None),
    ],
)
def test_a_tree_that_changes_during_the_run_is_unattestable(limited_box, meanwhile, reason):
    box = limited_box
    box.write("d/f", "old\n")
    box.git_init()
    script = f"cd {box.outside}; touch ready; until [ -e go ]; do sleep 0.02; done"
    with ended(box.popen(box.program, "verify", "--json", "--write", box.outside, "--", "sh", "-c", script)) as run:
        wait_until((box.outside / "ready").exists)
        box.host_sh(f"{meanwhile}; touch ../outside/go")
        assert json.loads(run.stdout.read())["reason"] == reason


@once
def test_output_keeps_its_head_and_tail_and_stays_inert(box):
    write_checks(box, r"seq 100000; printf '\033]0;title\007<&\0\377\357\277\277\n::error::x ##[error]y\n' >&2; exit 1")
    report = verify(box, "--junit", "junit.xml", "--report", "report.json").expect("fail", "stage_failed")
    (stage,) = report["stages"]
    head, _, tail = stage["stdout"].partition(f"\n[cordon: {stage['dropped_bytes']} bytes dropped]\n")
    whole = "".join(f"{n}\n" for n in range(1, 100001))
    assert whole.startswith(head) and whole.endswith(tail) and len(stage["stdout"]) <= 65536
    assert len(head) + len(tail) + stage["dropped_bytes"] == len(whole)
    shown = report.done.stderr
    assert all(line.startswith("cordon: ") for line in shown.splitlines())
    assert "\033" not in shown and "##[error]y" not in shown.split("\n", 2)[2]
    assert json.loads((box.workspace / "report.json").read_text()) == report
    assert ElementTree.parse(box.workspace / "junit.xml").find(".//testcase/failure").get("type") == "stage_failed"


def test_reports_are_hidden_and_never_green_without_a_pass(limited_box):
    box = limited_box
    box.host_sh('"$CORDON" verify --report r.json -- sh -c "! test -s r.json" 2>log >out')
    verify(box, "--junit", "j.xml").expect("not_run", "nothing_to_run")
    assert ElementTree.parse(box.workspace / "j.xml").getroot().get("errors") == "1"


@once
def test_a_deleted_working_folder_is_refused_by_every_command(box):
    for command, status in (("verify --report r.json -- true", 2), ("fingerprint", 125), ("apply kept", 125), ("diff kept", 125)):
        told = box.host_sh(f'mkdir gone; cd gone; rmdir ../gone; "$CORDON" {command} 2>&1 || echo $?')
        assert told.startswith("cordon: ") and told.endswith(f"\n{status}\n") and "'/r.json'" not in told


def test_artifacts_are_regular_files_within_the_limits(box):
    canary = box.write(box.outside / "canary", "canary")
    box.write("out/hidden", "canary")
    write_checks(
        box,
        f"echo a >out/a; ln -s {canary} out/link; mkfifo out/pipe; truncate -s 51M out/big; echo b >$CORDON_OUTPUT_DIR/b; false",
        artifacts=["out/**"],
    )
    kept = box.outside / "kept"
    artifacts = verify(box, "--artifacts", kept, "--hide", "out/hidden").expect("fail", "stage_failed")["artifacts"]
    assert [file["path"] for file in artifacts["files"]] == ["out/a", "b"] and artifacts["omitted"] == 3
    assert set(snapshot(kept)) == {"out", "out/a", "b"} and (kept / "out/a").read_text() == "a\n"
    many = verify(box, "--", "sh", "-c", "cd $CORDON_OUTPUT_DIR; touch $(seq 205)")["artifacts"]
    assert (len(many["files"]), many["omitted"], many["truncated"]) == (200, 5, True)


def test_lists_of_changed_files(box):
    write_checks(box, 'for f in $CORDON_CHANGED_FILES; do echo "$f"; done', 'xargs -0r echo <"$CORDON_CHANGED_TEST_FILES_LIST"')
    write_all(box, {"same": "", "edited": "1", "deleted": ""})
    box.git_init()
    assert verify(box, "--base", "main").expect("not_run", "nothing_changed").statuses == ["skipped"] * 2
    box.host_sh("git update-index --assume-unchanged edited; echo 2 >edited; rm deleted; touch ./-rf")
    report = verify(box, "--base", "main").expect("pass")
    assert report.statuses == ["pass", "skipped"] and report.out == "./-rf\nedited\n"
    box.write("tests/new")
    assert verify(box, "--base", "main").expect("pass")["stages"][1]["stdout"] == "tests/new\n"
    box.write("two\nlines")
    commit(box)
    assert "_LIST" in verify(box, "--base", "main~").expect("not_run", "config_error")["detail"]
