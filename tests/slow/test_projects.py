"""Real projects give the same test results inside as outside, with no options."""

import hashlib
import json
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from downloads import cached, conda_prefix, debian_source
from harness import require


def take(box, source, destination=None):
    destination = destination or box.workspace
    shutil.copytree(source, destination, dirs_exist_ok=True, symlinks=True)
    box.own(box.top)


def same_results(box, script, summary, path=(), env=None, cwd=None):
    """Runs inside first, so that nothing which the host builds can help it."""
    env = {"PATH": ":".join([*map(str, path), box.env["PATH"]]), **(env or {})}
    box.git_init()
    inside = box.sh(script, env=env, cwd=cwd or box.workspace, timeout=600)
    assert inside.returncode == 0, inside.stdout[-2000:] + inside.stderr[-2000:]
    outside = box.host_sh(f"git clean -qfdx :/; ({script}) 2>&1", env=env, cwd=cwd or box.workspace, timeout=600)
    results = sorted(re.findall(summary, inside.stdout + inside.stderr, re.MULTILINE))
    assert results and results == sorted(re.findall(summary, outside, re.MULTILINE))


def test_make(box):
    take(box, debian_source("jsmn"))
    same_results(box, "make test", r"^(?:PASSED|FAILED): \d+")


def test_cmake_with_ccache(box):
    take(box, debian_source("cjson"))
    box.write(box.home / ".cache/ccache/ccache.conf", "max_size = 1G\n")
    script = "cmake -B out -G Ninja -DENABLE_CUSTOM_COMPILER_FLAGS=Off -DCMAKE_C_COMPILER_LAUNCHER=ccache && ninja -C out && ctest --test-dir out"
    same_results(box, script, r"\d+% tests passed.*")


def test_meson(box):
    take(box, debian_source("tllist"))
    same_results(box, "CC=cc meson setup out && meson test -C out", r"^(?:Ok|Fail): +\d+")


def publish_crate(box, name, version, source):
    """A registry of one crate, in folders that no sandbox is given."""
    index, crate = box.outside / "index", box.outside / f"{name}.crate"
    subprocess.run(["tar", "-czf", crate, "-C", source.parent, source.name], check=True)
    entry = {"name": name, "vers": version, "deps": [], "features": {}, "cksum": hashlib.sha256(crate.read_bytes()).hexdigest()}
    box.write(index / name[:2] / name[2:4] / name, json.dumps(entry))
    box.write(index / "config.json", json.dumps({"dl": f"file://{box.outside}/{{crate}}.crate"}))
    box.git_init(index)
    box.write(box.home / ".cargo/config.toml", f'[source.crates-io]\nreplace-with = "own"\n[source.own]\nregistry = "file://{index}"\n')


def test_rust_from_a_member_of_a_cargo_workspace(box):
    take(box, next(Path("/usr/share/cargo/registry").glob("semver-1*")), box.workspace / "semver")
    box.write("Cargo.toml", '[workspace]\nmembers = ["semver"]\n')
    box.write(box.outside / "serde-1.0.0/Cargo.toml", '[package]\nname = "serde"\nversion = "1.0.0"\n')
    box.write(box.outside / "serde-1.0.0/src/lib.rs")
    publish_crate(box, "serde", "1.0.0", box.outside / "serde-1.0.0")
    with (box.workspace / "semver/Cargo.toml").open("a") as manifest:
        manifest.write('\n[dev-dependencies.serde]\nversion = "1.0"\n')
    box.host_sh("cargo fetch; rm -rf ~/.cargo/registry/src")  # it has to unpack the crate inside
    box.git_init()
    done = box.sh("cargo test --offline --test test_version", cwd=box.workspace / "semver", timeout=600)
    assert "Compiling serde" in done.stderr and done.returncode == 0, done.stderr
    assert not (box.home / ".cargo/registry/src").exists()
    shutil.rmtree(box.workspace / "target")
    box.host_sh("git rm -rq --cached --ignore-unmatch target")
    same_results(box, "cargo test --offline --tests", r"test result: \w+\. \d+ passed; \d+ failed")


@pytest.mark.root_only
@pytest.mark.parametrize("tool, marker", [("cargo", ".rustup"), ("python3", ".pyenv")])
def test_this_hosts_own_version_managers(box, tool, marker):
    """Only the toolchain's folders of the real home are given to the sandbox."""
    real = Path.home()
    require((real / marker).exists(), f"~/{marker}")
    env = {"CARGO_HOME": str(box.home / ".cargo"), "RUSTUP_HOME": str(real / ".rustup"), "PYENV_ROOT": str(real / ".pyenv")}
    path = [real / ".cargo/bin", real / ".pyenv/shims"]
    if tool == "cargo":
        take(box, next(Path("/usr/share/cargo/registry").glob("semver-1*")))
        box.write("Cargo.toml", '[package]\nname = "semver"\nversion = "1.0.14"\nedition = "2018"\n[features]\ndefault = ["std"]\nstd = []\n')
        same_results(box, "cargo -V; cargo test --test test_version", r"^cargo \S+|test result: \w+\. \d+ passed", path, env)
    else:
        take(box, debian_source("toolz"))
        script = "python3 -c 'import sys; print(sys.executable)'; python3 -m doctest -v toolz/itertoolz.py | tail -3"
        same_results(box, script, r"^/.*pyenv/versions.*|^\d+ passed.*", path, env)


PYTEST = "python -c 'import sys; print(sys.base_prefix)'; python -m pytest -q toolz/tests/test_{}toolz.py"
PYTHON_SUMMARY = r"^/\S+$|\d+ (?:passed|failed)"


@pytest.mark.parametrize("kind", ["system", "virtualenv", "conda", "uv"])
def test_python(box, kind):
    take(box, debian_source("toolz"))
    script, path = PYTEST.format("iter"), []
    if kind == "system":
        script = script.replace("python ", "/usr/bin/python3 ")
    elif kind == "virtualenv":
        box.host_sh("/usr/bin/python3 -m venv --without-pip --system-site-packages ~/envs/one")
        path = [box.home / "envs/one/bin"]
    else:
        conda = conda_prefix("python", "python=3.12", "pytest", "uv")
        path = [conda / "bin"]
    if kind == "uv":
        # Only uv is on PATH; the interpreter is found through the workspace's virtualenv.
        box.write(box.home / ".local/bin/uv", (conda / "bin/uv").read_bytes(), 0o755)
        path = [box.home / ".local/bin"]
        box.host_sh(f"{path[0]}/uv venv -q --offline --system-site-packages --python {conda}/bin/python; rm .venv/.gitignore .gitignore")
        script = script.replace("python ", "uv run --offline --no-project python ")
    same_results(box, script, PYTHON_SUMMARY, path)


def make_node_project(folder):
    folder.mkdir()
    subprocess.run("npm pack -s minimist@1.2.8 && tar xf *.tgz", shell=True, cwd=folder, check=True)
    manifest = {"name": "minimist", "scripts": {"test": "tape test/*.js"}, "devDependencies": {"tape": "4.17.0"}}
    (folder / "package/package.json").write_text(json.dumps(manifest))
    subprocess.run(["npm", "install", "-s", "--omit-lockfile-registry-resolved=false", "--cache", folder / "cache"], cwd=folder / "package", check=True)
    shutil.rmtree(folder / "package/node_modules")


@pytest.mark.parametrize("kind", ["system", "nvm"])
def test_node_from_a_folder_of_the_project(box, kind):
    project = cached("minimist", make_node_project)
    take(box, project / "package")
    take(box, project / "cache", box.home / ".npm")
    path = []
    if kind == "nvm":
        prefix = box.home / ".nvm/versions/node/v0"
        box.write(prefix / "bin/node", Path(shutil.which("node")).read_bytes(), 0o755)
        take(box, Path(shutil.which("npm")).resolve().parents[1], prefix / "lib/node_modules/npm")
        (prefix / "bin/npm").symlink_to("../lib/node_modules/npm/bin/npm-cli.js")
        path = [prefix / "bin"]
    registry = subprocess.check_output(["npm", "config", "get", "registry"], text=True).strip()
    script = f"cd test && node -p process.execPath && npm ci --offline --registry {registry} && npm test"
    same_results(box, script, r"^/\S+node$|^# (?:pass|fail) +\d+", path)


def test_node_from_a_member_of_an_npm_workspace(box):
    """The member needs its sibling and a dependency, both of which npm puts at the top."""
    project = cached("minimist", make_node_project)
    take(box, project / "package", box.workspace / "packages/minimist")
    take(box, project / "cache", box.home / ".npm")
    (box.workspace / "packages/minimist/package-lock.json").unlink()
    box.write("package.json", '{"workspaces": ["packages/*"]}')
    box.write("packages/minimist/package.json", '{"name": "minimist", "version": "1.2.8"}')
    manifest = {"name": "app", "scripts": {"test": "tape test.js"}, "dependencies": {"minimist": "1.2.8", "tape": "4.17.0"}}
    box.write("packages/app/package.json", json.dumps(manifest))
    box.write("packages/app/test.js", "require('../minimist/test/parse'); console.log(require.resolve('minimist'))")
    registry = subprocess.check_output(["npm", "config", "get", "registry"], text=True).strip()
    script = f"npm install --offline --registry {registry} && test ! -e node_modules && npm test"
    same_results(box, script, r"^/\S+/packages/minimist/index.js$|^# (?:pass|fail) +\d+", cwd=box.workspace / "packages/app")


def test_npm_install_with_no_network_fails_at_once_and_names_the_option(box):
    box.write("package.json", '{"dependencies": {"absent": "1"}}')
    done = box.run("--", "npm", "install", "--loglevel", "http", "--registry", "https://registry.example.com")
    assert "attempt 2" not in done.stderr and "ENOTFOUND" in done.stderr and "--allow registry.example.com" in done.stderr


def test_go_with_a_downloaded_module(box):
    source = Path("/usr/share/gocode/src/github.com/google/uuid")
    take(box, source)
    versions = box.outside / "example.com/helper/@v"
    box.write(versions / "v1.0.0.mod", "module example.com/helper\n")
    box.write(versions / "v1.0.0.info", '{"Version": "v1.0.0"}')
    with zipfile.ZipFile(versions / "v1.0.0.zip", "w") as archive:
        archive.writestr("example.com/helper@v1.0.0/helper.go", "package helper\n")
    box.write("helper_test.go", 'package uuid\nimport _ "example.com/helper"\n')
    box.host_sh("go get example.com/helper@v1.0.0", env={"GOPROXY": f"file://{box.outside}", "GONOSUMDB": "*", "GOFLAGS": "-mod=mod"})
    same_results(box, "go test -vet=off -count=1 -v -run 'UUID|Coding|JSON|Random' .", r"^--- \w+: \w+")


def test_java(box):
    take(box, debian_source("libcommons-cli-java"))
    junit = "/usr/share/java/junit4.jar:/usr/share/java/hamcrest.jar"
    tests = " ".join(f"org.apache.commons.cli.{name}Test" for name in ("DefaultParser", "HelpFormatter", "Options"))
    script = f"mkdir out && javac -nowarn -encoding ISO-8859-1 -cp {junit} -d out $(find src/main src/test -name '*.java') && java -cp out:{junit} org.junit.runner.JUnitCore {tests}"
    same_results(box, script, r"^OK \(\d+ tests\)")
