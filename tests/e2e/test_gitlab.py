"""The custom executor, driven as GitLab Runner's documentation says that it is."""

import json
import os
import shutil
import signal
import tomllib

import pytest
import yaml
from harness import TOP, ended
from images import Image, busybox_layer, try_import
from manual import blocks, example

BUILD_FAILURE, SYSTEM_FAILURE = 41, 42


class Runner:
    """It follows the configuration in the manual, moved into the box."""

    def __init__(self, box, job=7, *backend):
        self.box, self.folder = box, box.outside
        (ceiling,) = (block.text for block in blocks(TOP / "docs/gitlab-runner.md") if block.language == "json")
        config, ceiling = (text.replace("/var/lib/cordon-gitlab", str(self.folder)) for text in (example("gitlab-config"), ceiling))
        self.settings = tomllib.loads(config)["runners"]["custom"]
        self.ceiling = ["--ceiling", box.write(box.home / "ceiling.json", ceiling)]
        self.program = shutil.copy(TOP / "integrations/gitlab/cordon-gitlab", box.top)
        self.env = {
            "PATH": f"{box.programs}:/usr/bin:/bin",
            "BUILD_FAILURE_EXIT_CODE": str(BUILD_FAILURE),
            "SYSTEM_FAILURE_EXIT_CODE": str(SYSTEM_FAILURE),
            "BUILD_EXIT_CODE_FILE": str(box.home / "code"),
            "JOB_RESPONSE_FILE": str(box.write(box.home / f"job{job}.json", json.dumps({"id": job, "job_info": {"project_id": 3}}))),
            "CUSTOM_ENV_CI_JOB_ID": "../../elsewhere",
            "RUNNER_SECRET": "canary",
        }
        self.config = json.loads(self.call("config", *backend).stdout)
        assert self.call("prepare").returncode == 0

    def argv(self, stage, *more):
        return [self.program, *self.settings[f"{stage}_args"], *more]

    def call(self, stage, *more, **variables):
        return self.box.host(*self.argv(stage, *more), env={**self.env, **variables})

    def run(self, script, *options, stage="step_script", **variables):
        return self.call("run", *self.ceiling, *options, self.box.write("script", script), stage, **variables)


@pytest.fixture
def runner(limited_box):
    job = Runner(limited_box)
    yield job
    job.call("cleanup")


def test_a_job_from_its_clone_to_its_removal(runner):
    builds, cache = runner.config["builds_dir"], runner.config["cache_dir"]
    assert (builds, cache) == ("/builds", f"{runner.folder}/cache/3")
    for stage, script in {
        "get_sources": f"git init -q {builds}/group/p && cd {builds}/group/p && git config a.b c",
        "step_script": f'cd {builds}/group/p && git config a.d e && mkdir -m0 closed && ! ls {cache} && test -z "$RUNNER_SECRET"',
        "archive_cache": f"cp {builds}/group/p/.git/config {cache}",
    }.items():
        done = runner.run(script, stage=stage)
        assert done.returncode == 0, done.stderr
    assert runner.call("cleanup").returncode == 0
    assert os.listdir(runner.folder / "jobs") == [] and os.listdir(cache) == ["config"]


def test_the_stages_share_a_sandbox_and_the_jobs_a_path(runner):
    other, cache = Runner(runner.box, 8), runner.config["cache_dir"]
    for job, stage, script in (
        (runner, "step_script", "python3 -m venv --without-pip venv; echo home >~/file; sleep 1000 &"),
        (other, "get_sources", "! pgrep sleep && test ! -e venv"),
        (runner, "after_script", "pgrep sleep && cat ~/file"),
        (runner, "archive_cache", f"tar cf {cache}/kept.tar venv"),
        (other, "restore_cache", f"tar xf {cache}/kept.tar"),
        (other, "step_script", '. venv/bin/activate; test "$(command -v python)" = "$PWD/venv/bin/python"'),
    ):
        done = job.run(script, stage=stage)
        assert done.returncode == 0, (stage, done.stderr)
    assert other.call("cleanup").returncode == runner.call("cleanup").returncode == 0
    assert str(runner.folder) not in runner.box.cordon("ps").stdout


def test_a_job_whose_sandbox_has_timed_out_fails_by_its_own_fault(runner):
    for script in ("sleep 1000", "true"):
        done = runner.run(script, "--timeout", "1s")
        assert done.returncode == BUILD_FAILURE and "timed out" in done.stderr


def test_a_job_runs_in_its_image_or_fails_with_the_reason(runner):
    box = runner.box
    try_import(box, Image(busybox_layer(), name="tools", Env=["FROM=image"]).saved())

    def job(script, ceiling=(), **keys):
        box.write(runner.env["JOB_RESPONSE_FILE"], json.dumps({"id": 7, "job_info": {"project_id": 3}, **keys}))
        box.write(runner.ceiling[1], json.dumps({**usual, **dict(ceiling)}))
        assert runner.call("cleanup").returncode == runner.call("prepare").returncode == 0
        clone = runner.run("git init -q cloned", stage="get_sources")
        return runner.run(script) if clone.returncode == 0 else clone

    usual, image = json.loads(runner.ceiling[1].read_text()), {"name": "tools"}
    assert job("echo $FROM $PWD *; ! touch /new", image=image).stdout == "image /builds cloned\n"
    assert job("touch /new", image=image).returncode == BUILD_FAILURE
    assert job("touch /new", {"writable_root": True}, image=image).returncode == runner.run("ls /new", stage="after_script").returncode == 0
    for done, words in (
        (job("true", image={"name": "absent:1"}), "cordon image pull absent:1"),
        (job("true", services=[{"name": "tools"}]), "services"),
    ):
        assert done.returncode == BUILD_FAILURE and words in done.stderr, done.stderr


def test_another_backend(runner):
    ceiling = runner.box.write(runner.box.home / "weak.json", json.dumps({"backend": "landlock", "workspace": {"path": str(runner.folder)}}))
    weak = Runner(runner.box, 8, "--backend", "landlock")
    for job in (runner, weak):
        job.ceiling, job.settings["run_args"] = ["--ceiling", ceiling], ["run", runner.folder, "--backend", "landlock"]
    assert "config_args" in runner.run("true").stderr
    assert weak.run("pwd").stdout == weak.config["builds_dir"] + "\n"


@pytest.mark.parametrize("code", [1, SYSTEM_FAILURE, 125, 127])
def test_any_exit_of_the_script_is_a_build_failure(runner, code):
    assert runner.run(f"exit {code}").returncode == BUILD_FAILURE
    assert (runner.box.home / "code").read_text() == f"{code}\n"


def test_a_job_may_ask_for_what_the_ceiling_allows(runner):
    def ask(policy, script="true"):
        assert runner.call("cleanup").returncode == runner.call("prepare").returncode == 0
        return runner.run(script, CUSTOM_ENV_CORDON_POLICY=policy).returncode

    job = yaml.safe_load(example("gitlab-job"))["test"]
    assert ask(job["variables"]["CORDON_POLICY"], "getent hosts registry.example.com") == 0
    assert ask("{}", "getent hosts registry.example.com") == BUILD_FAILURE
    assert ask('{"limits": {"memory": "32M"}}', "python3 -c 'bytearray(200 << 20)'") == BUILD_FAILURE
    other_cache = json.dumps({"filesystem": {"write": [f"{runner.folder}/cache"]}})
    for policy in ('{"network": {"mode": "host"}}', '{"limits": {"memory": "none"}}', other_cache, "{", "[]"):
        assert ask(policy) == BUILD_FAILURE


def test_the_runners_own_faults_are_system_failures(runner):
    assert runner.run("true", "--net", "bad").returncode == SYSTEM_FAILURE
    assert runner.run("true", "--net", "bad", CUSTOM_ENV_CORDON_POLICY="{}").returncode == SYSTEM_FAILURE
    assert runner.call("prepare", JOB_RESPONSE_FILE="/dev/null").returncode == SYSTEM_FAILURE
    runner.ceiling = []
    done = runner.run("echo ran")
    assert (done.returncode, done.stdout) == (SYSTEM_FAILURE, "") and "ceiling" in done.stderr


def test_a_cancelled_job_ends(runner):
    argv = runner.argv("run", *runner.ceiling, runner.box.write("script", "echo ready; sleep 600"), "step_script")
    with ended(runner.box.popen(*argv, env=runner.env, start_new_session=True)) as process:
        assert process.stdout.readline() == "ready\n"
        os.killpg(process.pid, signal.SIGTERM)
        assert process.wait(60) == BUILD_FAILURE
