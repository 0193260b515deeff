"""The action, under act in its self-hosted mode."""

import json
import re
import shutil

import pytest
from harness import TOP
from packages import CACHE, call, make_packages

pytestmark = [pytest.mark.user_only, pytest.mark.xdist_group("github")]

WORKFLOW = r"""
on: push
env:
  PLAIN: visible
  DEPLOY: ${{ secrets.DEPLOY }}
  SOME_TOKEN: named-like-one
jobs:
  test:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - uses: ./action
        with:
          package: TARBALL
          options: --policy policy.json --env 'QUOTED=two words'
          export: ALLOWED
      - id: inside
        shell: cordon-shell {0}
        env:
          OF_STEP: step
        run: |
          test "$PLAIN $OF_STEP $QUOTED $CI" = "visible step two words true"
          test -z "$DEPLOY$SOME_TOKEN$OF_MACHINE$GITHUB_TOKEN$ACTIONS_RUNTIME_TOKEN"
          test ! -e CANARY
          echo '{"filesystem": {"read": ["CANARY"]}}' > policy.json
          echo "answer=42" >> "$GITHUB_OUTPUT"
          echo "touch $PWD/ran-on-host" > hook
          printf 'BASH_ENV=%s\nALLOWED<<END\none\nOTHER=two\nEND\n' "$PWD/hook" >> "$GITHUB_ENV"
          echo "$PWD/planted" >> "$GITHUB_PATH"
          printf '::%s name=forged::yes\n' set-output
          printf '::%s name=forged::yes' set-output >&2
      - shell: cordon-shell --secret DEPLOY {0}
        run: test "${#DEPLOY}" = 12 && test ! -e CANARY && test -n "$ALLOWED"
      - id: failing
        shell: cordon-shell {0}
        continue-on-error: true
        run: exit 3
      - id: verify
        continue-on-error: true
        run: |
          trap 'cp "$GITHUB_STEP_SUMMARY" SUMMARY' EXIT
          cordon-verify -- sh -c 'echo "src/a.c:3:1: error: <b>100%"; exit 1'
      - env:
          RESULTS: ${{ steps.inside.outputs.answer }}/${{ steps.inside.outputs.forged }}/${{ steps.failing.outcome }}/${{ steps.verify.outputs.verdict }}
        run: |
          test "$RESULTS" = 42//failure/fail
          test "$ALLOWED" = $'one\nOTHER=two' && test -z "$OTHER$BASH_ENV"
          test ! -e ran-on-host
          test -e CANARY
          test "$OF_MACHINE" = canary
          [[ $PATH != *planted* ]]
"""


@pytest.fixture(scope="module")
def tools():
    if not (CACHE / "actions/bin/actionlint").exists():
        call("micromamba", "create", "-y", "-p", CACHE / "actions", "-c", "conda-forge", "act", "actionlint")
    return CACHE / "actions/bin"


def test_the_manuals_workflow_passes_actionlint(tools):
    workflow = re.search(r"```yaml\n(.*?)```", (TOP / "docs/github-actions.md").read_text(), re.DOTALL)[1]
    call(tools / "actionlint", "-", input=workflow)


def test_a_workflow_with_sandboxed_steps(limited_box, tools):
    box = limited_box
    canary, summary = box.write(box.outside / "canary"), box.outside / "summary"
    tarball = make_packages(box.top / "dist")[1]
    text = WORKFLOW.replace("TARBALL", str(tarball)).replace("CANARY", str(canary)).replace(" SUMMARY", f" {summary}")
    box.write(".github/workflows/test.yml", text)
    box.write("policy.json", "{}")
    shutil.copytree(TOP / "integrations/github", box.workspace / "action")
    box.own(box.workspace)
    box.git_init()
    box.host_sh(f"{tools}/actionlint")
    options = ["-P", "self-hosted=-self-hosted", "-s", "DEPLOY=canary-value", "--env", "GITHUB_REPOSITORY=a/b"]
    # It has no use for an engine, a cache server or its check for updates.
    options += ["--container-daemon-socket", "-", "--no-cache-server", "--json"]
    quiet = {"ACT_DISABLE_VERSION_CHECK": "1", "DOCKER_HOST": f"unix://{box.top}/no-engine"}
    done = box.host(tools / "act", *options, env={"OF_MACHINE": "canary", **quiet}, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    log = "\n".join(json.loads(line)["msg"] for line in done.stdout.splitlines() if line.startswith("{"))
    assert "may not set BASH_ENV" in log and "may not set PATH" in log
    assert re.search(r"::error file=src/a.c,line=3,title=\S+::error: <b>100%", log)
    assert "fail (stage_failed)" in summary.read_text() and "&lt;b&gt;100%" in summary.read_text()
