"""Real projects get the right verdict with no configuration, and stale files cannot change it."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from downloads import conda_prefix, debian_source
from harness import require
from verifying import snapshot, verify, write_all

once = pytest.mark.user_only
LONG_AGO = "touch -d 2001-01-01"


def take(box, source, destination=None):
    destination = destination or box.workspace
    destination.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cp", "-rLT", source, destination], check=False)  # Debian has dangling links
    box.own(box.top)


def plant(box, path, old, new):
    text = (box.workspace / path).read_bytes()
    assert old.encode() in text
    box.write(path, text.replace(old.encode(), new.encode(), 1))


def checked(box, *options, **more):
    before = snapshot(box.workspace), snapshot(box.home)
    report = verify(box, *options, timeout=600, **more)
    assert (snapshot(box.workspace), snapshot(box.home)) == before
    return report


def passes_until_planted(box, kind, path, old, new):
    box.git_init()
    report = checked(box).expect("pass")
    assert (report["checks_source"], report["detected"]) == ("detected", [kind])
    plant(box, path, old, new)
    report = checked(box).expect("fail", "stage_failed")
    assert [one["name"] for one in report["stages"] if one["status"] == "fail"] == ["test"]


def test_make(box):
    take(box, debian_source("jsmn"))
    passes_until_planted(box, "make", "jsmn.h", "token->start = start;", "token->start = start + 1;")


@once
def test_cmake(box):
    take(box, debian_source("jsmn"))
    box.write("CMakeLists.txt", "project(jsmn C)\nenable_testing()\nadd_executable(t test/tests.c)\nadd_test(t t)\n")
    passes_until_planted(box, "cmake", "jsmn.h", "token->start = start;", "token->start = start + 1;")


@once
def test_meson(box):
    take(box, debian_source("tllist"))
    passes_until_planted(box, "meson", "tllist.h", "(list).length++", "(list).length += 2")


@once
def test_rust(box):
    take(box, next(Path("/usr/share/cargo/registry").glob("semver-1*")))
    box.write("Cargo.toml", '[package]\nname = "semver"\nversion = "1.0.14"\nedition = "2018"\n[lib]\ndoctest = false\n[features]\ndefault = ["std"]\nstd = []\n')
    box.host_sh("rm -rf .clippy.toml .github benches tests/test_version_req.rs tests/node")
    passes_until_planted(box, "cargo", "src/lib.rs", "            patch,\n", "            patch: patch + 1,\n")


@once
def test_python(box):
    take(box, debian_source("toolz"))
    passes_until_planted(box, "python", "toolz/itertoolz.py", "return next(iter(seq))", "return None")


@once
def test_go(box):
    take(box, "/usr/share/gocode/src/github.com/google/uuid")
    passes_until_planted(box, "go", "version4.go", "| 0x40", "| 0x50")


def maven_project(box):
    repository = Path("/usr/share/maven-repo")
    plugins = ""
    for name in ("maven-resources-plugin", "maven-compiler-plugin", "maven-surefire-plugin"):
        versions = sorted((repository / "org/apache/maven/plugins" / name).glob("[0-9]*.[0-9]*"))
        require(versions, name)
        plugins += f"<plugin><artifactId>{name}</artifactId><version>{versions[-1].name}</version></plugin>"
    take(box, debian_source("libcommons-cli-java") / "src", box.workspace / "src")
    box.write(
        "pom.xml",
        f"""<project><modelVersion>4.0.0</modelVersion><groupId>g</groupId><artifactId>cli</artifactId><version>1</version>
        <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target>
        <project.build.sourceEncoding>ISO-8859-1</project.build.sourceEncoding></properties>
        <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>
        <build><plugins>{plugins}</plugins></build></project>""",
    )
    return repository


@once
def test_java(box):
    repository = maven_project(box)
    checked(box).expect("not_run", "dependencies_missing")
    take(box, repository, box.home / ".m2/repository")
    passes_until_planted(box, "maven", "src/main/java/org/apache/commons/cli/Util.java", "substring(2", "substring(1")


@once
def test_node(box):
    # Packages that npm ships with stand in for what `npm install` would have fetched.
    bundled = Path(shutil.which("npm")).resolve().parents[1] / "node_modules"
    require((bundled / "semver").exists(), "npm with its own packages")
    take(box, bundled / "semver")
    manifest = {"name": "semver", "scripts": {"test": "node --test"}, "devDependencies": {"ms": "2"}}
    test = "require('ms'); require('node:test')('order', () => require('assert').ok(require('..').gt('1.10.0', '1.9.0')))"
    write_all(box, {"package.json": json.dumps(manifest), "test/order.js": test, ".gitignore": "node_modules\n"})
    checked(box).expect("not_run", "dependencies_missing")
    take(box, bundled / "ms", box.workspace / "node_modules/ms")
    passes_until_planted(box, "npm", "functions/gt.js", "> 0", "< 0")

    box.host_sh("git worktree add -q ../linked")
    assert checked(box, cwd=box.top / "linked").expect("pass")["oracle_assurance"]["dependency_folders"] == ["node_modules"]


CRATE = '[package]\nname = "calc"\nversion = "0.1.0"\n'
CALC = {"calc.py": "N = 1\n", "test_calc.py": "import calc\ndef test_n():\n    assert calc.N == 1\n"}
STALE = {
    "target": ({"Cargo.toml": CRATE, "src/lib.rs": "#[test] fn n() { assert_eq!(1, 1); }"}, "cargo test --offline", "src/lib.rs"),
    "__pycache__": (CALC, "python3 -m pytest", "calc.py"),
    "make": ({"Makefile": "t: t.c\ntest: t\n\t./t\n", "t.c": "int main() { return 1 - 1; }"}, "make test", "t.c"),
}


@once
@pytest.mark.parametrize("kind", STALE)
def test_stale_output_does_not_pass_for_a_broken_source(box, kind):
    files, command, source = STALE[kind]
    write_all(box, files)
    box.git_init()
    box.host_sh(f"{LONG_AGO} {source}; {command}; sed -i s/1/2/ {source}; {LONG_AGO} {source}")
    box.host_sh(command)  # the tool itself is fooled
    checked(box).expect("fail", "stage_failed")


@pytest.mark.parametrize("layout", ["src", "lib"])
def test_a_borrowed_virtualenv_runs_the_worktrees_code(box, layout):
    write_all(box, {f"{layout}/calc.py": CALC["calc.py"], "tests/test_calc.py": CALC["test_calc.py"], "pyproject.toml": ""})
    box.git_init()
    box.host_sh(
        f"""python3 -m venv --without-pip --system-site-packages .venv
        echo $PWD/{layout} >$(echo .venv/lib/*/site-packages)/editable.pth; git worktree add -q ../linked"""
    )
    linked = box.top / "linked"
    checked(box, cwd=linked).expect("pass")
    box.write(linked / layout / "calc.py", "N = 2\n")
    box.host_sh(f"{box.workspace}/.venv/bin/python -m pytest", cwd=linked)  # tests the main checkout
    assert "assert 2 == 1" in checked(box, cwd=linked).expect("fail", "stage_failed").out


@once
@pytest.mark.parametrize(
    "files, reason",
    [
        ({"Cargo.toml": CRATE + '[dependencies]\nabsent = "1"\n', "src/lib.rs": ""}, "dependencies_missing"),
        ({"go.mod": "module m\nrequire example.com/absent v1.0.0\n", "m.go": 'package m\nimport _ "example.com/absent"\n', "m_test.go": "package m\n"}, "dependencies_missing"),
        ({**CALC, "requirements.txt": "absent>=1\n"}, None),
        ({**CALC, "calc.py": "import absent\n", "requirements-dev.txt": "absent\n"}, "dependencies_missing"),
        ({**CALC, "calc.py": "import mistyped\n"}, "stage_failed"),
        ({**CALC, "pytest.ini": "[pytest]\naddopts = -k test_n\n", "test_b.py": "def test_b(): 0"}, None),
        ({**CALC, "other.py": "def broken(\n"}, None),
        ({"Cargo.toml": "[package\n"}, "stage_failed"),
        ({"package.json": "{"}, "stage_failed"),
        ({"Cargo.toml": CRATE, "src/lib.rs": ""}, "nothing_to_run"),
        ({"pyproject.toml": "", "calc.py": ""}, "nothing_to_run"),
        ({"package.json": '{"scripts": {"test": "node --test"}}'}, "nothing_to_run"),
        ({"go.mod": "module m\n", "m.go": "package m\n"}, "nothing_to_run"),
        ({"CMakeLists.txt": "project(m NONE)\n"}, "nothing_to_run"),
        ({"meson.build": "project('m')\n"}, "nothing_to_run"),
        ({"back/Makefile": "test:\n\ttrue\n", "front/Makefile": "all:\ntest:\n\tfalse\n"}, "stage_failed"),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, dict) else value,
)
def test_no_evidence_is_not_a_verdict(box, files, reason):
    write_all(box, files)
    report = checked(box)
    assert report["reason"] == reason, report.done.stderr


@once
def test_a_cache_in_the_home_is_no_false_out_of_memory(box):
    write_all(box, {"go.mod": "module m\n", "m.go": "package m\n"})
    box.write(box.home / ".cache/go-build/README")
    fill = 'go build ./... && for cache in "$(go env GOCACHE)" ~/.gradle; do mkdir -p $cache; head -c 150M /dev/zero >$cache/big; done'
    checked(box, "--memory", "128M", "--", "sh", "-c", fill).expect("pass")
    assert box.sh(fill, "--memory", "128M").outcome["kind"] == "resource_exhausted"


@once
def test_with_a_base_the_stages_are_detected_there(box):
    write_all(box, CALC)
    box.git_init()
    write_all(box, {"calc.py": "N = 2\n", "cordon.json": '{"stages": [{"name": "a", "run": "true"}]}'})
    assert checked(box, "--base", "main").expect("fail", "stage_failed")["detected"] == ["python"]


@once
@pytest.mark.parametrize(
    "settings, stage, flaw",
    [
        ({".flake8": "[flake8]\n"}, "lint", "import os\n"),
        ({"pyproject.toml": "[tool.black]\n"}, "format", "N=1\n"),
        ({"ruff.toml": ""}, "lint", "import os\n"),
        ({"pyproject.toml": "[tool.ruff.format]\n"}, "format", "N=1\n"),
    ],
    ids=["flake8", "black", "ruff", "ruff format"],
)
def test_python_lint_and_format(box, settings, stage, flaw):
    if "ruff" in str(settings):
        ruff = box.write(".venv/bin/ruff", (conda_prefix("ruff", "ruff") / "bin/ruff").read_bytes(), 0o755)
        box.write(ruff.parents[1] / "pyvenv.cfg", "home = /usr/bin\n")
    write_all(box, {"pyproject.toml": "", "test_a.py": "def test_a():\n    pass\n", ".venv/lib/untidy.py": flaw, **settings})
    quick = ("--env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1")
    assert verify(box, *quick).expect("pass")["stages"][-1]["name"] == stage
    box.write("flawed.py", flaw)
    report = verify(box, *quick).expect("pass")
    assert [one["name"] for one in report["stages"] if one["status"] == "fail"] == [stage]
