"""The action, under act in its self-hosted mode."""

import hashlib
import json
import re
import shutil

import pytest
from downloads import conda_prefix
from example_projects import add_project, add_source
from harness import TOP, wait_until
from manual import example
from packages import make_packages
from throwaway import example_lab, machine, staged  # noqa: F401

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
    return conda_prefix("actions", "act", "actionlint") / "bin"


@pytest.fixture(scope="module")
def tarball(example_lab):
    """The lab serves it."""
    return make_packages(example_lab.www)[1]


def act(box, tools, *options, **variables):
    """Runs the box's workflows, which have to pass, and returns the log."""
    box.host_sh(f"{tools}/actionlint")
    # It has no use for an engine, a cache server or its check for updates.
    options += ("--env", "GITHUB_REPOSITORY=a/b", "--container-daemon-socket", "-", "--no-cache-server", "--json")
    quiet = {"ACT_DISABLE_VERSION_CHECK": "1", "DOCKER_HOST": f"unix://{box.top}/no-engine"}
    done = box.host(tools / "act", *options, env={**variables, **quiet}, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return "\n".join(json.loads(line)["msg"] for line in done.stdout.splitlines() if line.startswith("{"))


def test_the_manuals_workflow(machine, staged, tools):
    box = machine.box
    machine.install(staged)
    box.write(".github/workflows/test.yml", example("github-workflow"))
    add_project(machine)
    shutil.copytree(TOP / "integrations", box.outside / "integrations")
    log = act(box, tools, "push", "-P", "ubuntu-24.04=-self-hosted", "--local-repository", f"OWNER/cordon@REF={box.outside}")
    assert "added 1 package" in log and "verdict=pass" in log


def test_a_workflow_with_sandboxed_steps(limited_box, tools, tarball):
    box = limited_box
    canary, summary = box.write(box.outside / "canary"), box.outside / "summary"
    text = WORKFLOW.replace("TARBALL", str(tarball)).replace("CANARY", str(canary)).replace(" SUMMARY", f" {summary}")
    box.write(".github/workflows/test.yml", text)
    box.write("policy.json", "{}")
    shutil.copytree(TOP / "integrations/github", box.workspace / "action")
    box.own(box.workspace)
    box.git_init()
    log = act(box, tools, "-P", "self-hosted=-self-hosted", "-s", "DEPLOY=canary-value", OF_MACHINE="canary")
    assert "may not set BASH_ENV" in log and "may not set PATH" in log
    assert re.search(r"::error file=src/a.c,line=3,title=\S+::error: <b>100%", log)
    assert "fail (stage_failed)" in summary.read_text() and "&lt;b&gt;100%" in summary.read_text()


# They have the shape of GitHub's starter workflows, and need no registry.
STARTERS = {
    "python": """
      - run: |
          python3 -m venv --system-site-packages ~/venv
          echo ~/venv/bin >> "$GITHUB_PATH"
      - name: Install dependencies
        run: python -m pip install --no-index --no-build-isolation ./library
      - name: Lint with flake8
        run: python -m flake8 . --count --select=E9,F63,F7,F82 --show-source --statistics
      - name: Test with pytest
        run: python -m pytest
""",
    "node": """
      - run: npm ci
      - run: npm install --global --prefix ~/global ./library && echo ~/global/bin >> "$GITHUB_PATH"
      - run: npm run build --if-present
      - run: serve-it &
      - run: npm test
""",
}
STARTER_FILES = {
    "library/setup.py": "import setuptools\nsetuptools.setup(name='answer', py_modules=['answer'])\n",
    "library/answer.py": "VALUE = 42\n",
    "test_it.py": "import answer\n\n\ndef test_it():\n    assert answer.VALUE == 42\n",
    "library/package.json": '{"name": "library", "version": "1.0.0", "bin": {"serve-it": "serve.js"}}',
    "library/serve.js": "#!/usr/bin/env node\nrequire('http').createServer((_, reply) => reply.end(require('fs').readFileSync('/tmp/built'))).listen(8080)",
    "package.json": json.dumps({"scripts": {"build": "echo 1 passed >/tmp/built", "test": "curl -s --retry 9 --retry-connrefused localhost:8080"}}),
    "package-lock.json": '{"lockfileVersion": 3, "packages": {"": {}}}',
}


@pytest.mark.parametrize("language", STARTERS)
def test_a_starter_workflow_with_every_step_sandboxed(box, tools, language):
    head = """on: push
jobs:
  build:
    runs-on: self-hosted
    defaults:
      run:
        shell: cordon-shell {0}
    steps:
      - uses: actions/checkout@v4
      - uses: ./action"""
    for name, text in {**STARTER_FILES, ".github/workflows/test.yml": head + STARTERS[language]}.items():
        box.write(name, text)
    shutil.copytree(TOP / "integrations/github", box.workspace / "action")
    box.own(box.workspace)
    box.git_init()
    assert re.search("^(=+ )?1 passed", act(box, tools, "-P", "self-hosted=-self-hosted", PATH=f"{box.programs}:{box.env['PATH']}"), re.M)
    assert not (box.home / "venv").exists() and not (box.home / "global").exists()
    wait_until(lambda: str(box.top) not in box.cordon("ps").stdout)


def set_up(machine, action, package="", sha256=""):
    """The action's one step, as the runner starts it. Returns how it ended, and what it put on PATH."""
    box = machine.box
    path = box.write(box.outside / "path")
    env = {"CORDON_PACKAGE": str(package), "CORDON_SHA256": sha256, "CORDON_OPTIONS": "", "CORDON_EXPORT": "", "CORDON_JOB_ENV": "{}"}
    env.update(RUNNER_TEMP=str(box.outside), GITHUB_WORKSPACE=str(box.workspace), GITHUB_PATH=str(path))
    done = box.host(action / "set-up", 0, env={**env, "CURL_CA_BUNDLE": str(machine.lab.certificate)}, timeout=2400)
    return done, ":".join(path.read_text().splitlines())


def test_a_package_is_downloaded_and_checked(machine, tarball):
    box = machine.box
    action = shutil.copytree(TOP / "integrations/github", box.top / "action")
    url, digest = f"https://files.example.com/{tarball.name}", hashlib.sha256(tarball.read_bytes()).hexdigest()
    for package, sha256, complaint in [
        (url, "", "needs the sha256"),
        (url, "0" * 64, "does not have the digest"),
        (url + ".absent", digest, "could not be downloaded"),
        (url.replace("https", "http"), digest, "neither a file nor an https URL"),
        (box.write("text"), "", "not a whole .tar.gz"),
    ]:
        done, path = set_up(machine, action, package, sha256)
        assert (done.returncode, path) == (1, "") and re.match(f"::error title=Cordon::.*{complaint}", done.stdout)
        assert not (box.outside / "cordon/installed/bin").exists()
    for sha256 in (digest, f"sha256:{digest}", f"{digest.upper()}  {tarball.name}\n"):
        done, path = set_up(machine, action, url, sha256)
        assert done.returncode == 0, done.stdout + done.stderr
        assert box.host_sh(f"PATH={path}:$PATH; cordon run -- echo ran") == "ran\n"


def test_without_a_package_it_builds_its_own_source(machine):
    source = machine.box.top / "source"
    add_source(machine, source)
    done, path = set_up(machine, source / "integrations/github")
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr
    machine.box.host_sh(f"PATH={path}:$PATH; cordon verify -- true")
