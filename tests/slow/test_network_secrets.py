"""Real clients use a token that they never hold, under download-only rules and with no set-up for trust."""

import json
import shutil
import subprocess
import zipfile

import pytest
from downloads import conda_prefix, npm_managers
from lab_api import TOKEN, api, shared_api  # noqa: F401
from lab_packages import copy_cargo, publish_crate, publish_npm_package, publish_wheel

# What a client trusts and sends does not depend on who runs it.
pytestmark = [pytest.mark.xdist_group("network_secrets"), pytest.mark.user_only]
HOST = "registry.npmjs.org"
OPTIONS = ("--policy", "npm", "--secret-for", HOST, "TOKEN")
PRIVATE = f"https://{HOST}/private"
WITH_LOGIN = f"https://me:$TOKEN@{HOST}/private"


@pytest.fixture
def private(api):
    (api.www / "private").mkdir(exist_ok=True)
    return api.www / "private"


def check(box, script, expected, *options):
    done = box.sh(script, *OPTIONS, *options)
    assert done.returncode == 0 and expected in done.stdout, done.stdout + done.stderr
    assert "cordon:" not in done.stderr and done.receipt["network"]["denied"] == [], done.stderr
    assert sum(one["with_secret"] for one in done.receipt["network"]["requests"]) > 0


def use(box, program):
    box.host_sh(f"mkdir -p ~/.local/bin; ln -s {program} ~/.local/bin")
    box.env["PATH"] = f"{box.home}/.local/bin:{box.env['PATH']}"


def npm_project(box, private):
    publish_npm_package(private, "greeting", "module.exports = 'from npm'", PRIVATE)
    box.write("package.json", json.dumps({"name": "app", "version": "1.0.0", "dependencies": {"greeting": "1.0.0"}}))
    box.write(".npmrc", f"audit=false\nregistry={PRIVATE}/npm/\n//{HOST}/private/npm/:_authToken=${{TOKEN}}\n")


SEARCH = """
import os, pathlib, re, sys
wanted = bytes.fromhex(sys.argv[1])[::-1]
files = [pathlib.Path(top, name) for root in (".", os.environ["HOME"], "/tmp", "/run", "/dev/shm") for top, _, names in os.walk(root) for name in names]
found, searched = [str(file) for file in files if file.is_file() and wanted in file.read_bytes()], 0
for process in pathlib.Path("/proc").glob("[0-9]*"):
    if process.name in ("1", str(os.getpid())): continue  # init is closed, and a test in e2e reads it from outside
    if wanted in (process / "environ").read_bytes(): found.append("environment")
    with open(process / "mem", "rb") as memory:
        for start, end in re.findall(r"^(\\w+)-(\\w+) rw", (process / "maps").read_text(), re.M):
            searched += 1
            if wanted in os.pread(memory.fileno(), int(end, 16) - int(start, 16), int(start, 16)): found.append("memory")
print("found:", sorted(set(found)), searched > 0)
"""


def test_npm_installs_and_cannot_publish_and_its_scripts_find_no_token(box, api, private):
    npm_project(box, private)
    manifest = json.loads((box.workspace / "package.json").read_text())
    box.write("package.json", json.dumps({**manifest, "scripts": {"postinstall": f"python3 search.py {TOKEN[::-1].encode().hex()}"}}))
    box.write("search.py", SEARCH)
    check(box, "npm install && node -p 'require(`greeting`)'", "found: [] True")
    done = box.sh("npm publish --ignore-scripts", *OPTIONS)
    assert done.returncode != 0 and "403" in done.stderr and f"denied PUT {HOST}:443/private/npm/app" in done.stderr
    assert "PUT" not in [event["method"] for event in api.events("http")]
    # The controls: it can publish where that is allowed, and the search finds a token that is there.
    assert "+ app@1.0.0" in box.out("npm publish --ignore-scripts", *OPTIONS, "--allow", HOST)
    assert "found: ['environment', 'memory']" in box.out("npm run postinstall", "--env", "TOKEN")


def test_pnpm(box, private):
    use(box, npm_managers() / "pnpm")
    npm_project(box, private)
    shutil.move(box.workspace / ".npmrc", box.workspace / "npmrc")
    check(box, "cp npmrc ~/.npmrc && pnpm install && node -p 'require(`greeting`)'", "from npm")


def test_git_clones_and_pushes_only_with_a_rule_for_it(box, private):
    box.write("file", "cloned")
    box.git_init()
    subprocess.run(["git", "-c", "safe.directory=*", "init", "-q", "--bare", "-b", "main", private / "project.git"], check=True)
    push = f"git push -q {WITH_LOGIN}/project.git main"
    done = box.sh(push, *OPTIONS)
    assert done.returncode != 0 and "git-receive-pack, which matches no rule" in done.stderr
    script = f"{push} && git clone -q {WITH_LOGIN}/project.git /tmp/copy && cat /tmp/copy/file"
    check(box, script, "cloned", "--rule", f"POST {HOST}/private/project.git/git-*-pack")


def test_pip_and_uv(box, private):
    publish_wheel(private, "greeting", "print('from the wheel')")
    use(box, conda_prefix("managers", "--no-deps", "mise", "uv", "fnm", "gradle") / "bin/uv")
    for install in ("python3 -m pip install --disable-pip-version-check", "uv pip install"):
        check(box, f"{install} -q -i {WITH_LOGIN}/simple/ --target /tmp/site greeting && python3 /tmp/site/greeting.py", "from the wheel")


def test_cargo(box, private):
    toolchain = copy_cargo(box)
    publish_crate(box, private, PRIVATE, needs_token=True)
    script = f"""export PATH={toolchain}/bin:$PATH CARGO_HOME=/tmp/cargo CARGO_REGISTRIES_LAB_INDEX=sparse+{PRIVATE}/crates/
        export CARGO_REGISTRIES_LAB_TOKEN=$TOKEN CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS=cargo:token
        cd app && cargo fetch && cat /tmp/cargo/registry/src/*/*/src/lib.rs"""
    check(box, script, "from cargo", "--read", toolchain)


def test_go(box, private):
    folder = private / "go/lab.test/greeting/@v"
    folder.mkdir(parents=True)
    (folder / "v1.0.0.info").write_text('{"Version": "v1.0.0"}')
    (folder / "v1.0.0.mod").write_text("module lab.test/greeting\n")
    with zipfile.ZipFile(folder / "v1.0.0.zip", "w") as module:
        module.writestr("lab.test/greeting@v1.0.0/a.go", "package greeting // from go\n")
    script = f"GOFLAGS=-modcacherw GOSUMDB=off GOPROXY={WITH_LOGIN}/go go mod download lab.test/greeting@v1.0.0"
    check(box, f"{script} && cat $(go env GOMODCACHE)/lab.test/*/a.go", "from go")


def test_maven(box, private):
    parent = "<groupId>lab</groupId><artifactId>parent</artifactId><version>1</version>"
    (private / "maven/lab/parent/1").mkdir(parents=True)
    (private / "maven/lab/parent/1/parent-1.pom").write_text(f"<project><modelVersion>4.0.0</modelVersion>{parent}<packaging>pom</packaging></project>")
    repository = f"<repositories><repository><id>central</id><url>{PRIVATE}/maven</url></repository></repositories>"
    box.write("pom.xml", f"<project><modelVersion>4.0.0</modelVersion><parent>{parent}</parent><artifactId>app</artifactId>{repository}</project>")
    box.write("login.xml", "<settings><servers><server><id>central</id><username>me</username><password>${env.TOKEN}</password></server></servers></settings>")
    check(box, "mvn -B -s login.xml validate", "BUILD SUCCESS")


@pytest.mark.parametrize(
    "script",
    [
        f"""python3 -c 'import os, requests; print(requests.get("{PRIVATE}/hello", auth=("me", os.environ["TOKEN"])).text)'""",
        f"node -e 'fetch(`{PRIVATE}/hello`, {{headers: {{authorization: process.env.TOKEN}}}}).then(r => r.text()).then(console.log)'",
        f"wget -qO- {WITH_LOGIN}/hello",
    ],
    ids=["requests", "fetch", "wget"],
)
def test_a_library(box, api, script):
    check(box, script, "hello")
