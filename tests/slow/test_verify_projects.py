"""Real projects get the right verdict with no configuration, and stale files cannot change it."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from downloads import cached, conda_prefix, debian_source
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
    """Verifies, and leaves the project and the home as they were, apart from verify's own cache."""

    def state():
        cache = Path(".cache/cordon/verify")
        home = {name: entry for name, entry in snapshot(box.home).items() if not (cache.is_relative_to(name) or Path(name).is_relative_to(cache))}
        return snapshot(box.workspace), home

    before = state()
    report = verify(box, *options, timeout=600, **more)
    assert state() == before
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


# A Debian source package, its kind, and a bug that its tests catch.
SOURCES = {
    "libxdg-basedir": ("autotools", "src/basedir.c", '".local"', '".lokal"'),
    "python-cachetools": ("python", "src/cachetools/__init__.py", "next(iter(self.__order))", "next(reversed(self.__order))"),
    "ruby-diff-lcs": ("ruby", "lib/diff/lcs.rb", "next if matches[i].nil?", "next"),
    "libtry-tiny-perl": ("perl", "lib/Try/Tiny.pm", "$wantarray = wantarray", "$wantarray = 0"),
    "bats-support": ("bats", "src/error.bash", "return 1", "return 0"),
    "inflection": ("python", "inflection.py", "if not word or", "if word or"),
    "python-tomli": ("python", "src/tomli/_parser.py", 'if char != ".":', 'if char == ".":'),
    "ruby-hashdiff": ("ruby", "lib/hashdiff/util.rb", "if res == false", "if res != false"),
    "libclass-tiny-perl": ("perl", "lib/Class/Tiny.pm", "@_ == 2", "@_ != 2"),
    "lua-inspect": ("lua", "inspect.lua", "puts('{')", "puts('[')"),
}


@once
@pytest.mark.parametrize("package", SOURCES)
def test_debian_source(box, package):
    take(box, debian_source(package))
    passes_until_planted(box, *SOURCES[package])


MINITEST = "require 'minitest/autorun'\nrequire 'calc'\nclass CalcTest < Minitest::Test\n  def test_n = assert_equal(42, N)\nend\n"
RAKEFILE = "require 'rake/testtask'\nRake::TestTask.new { |task| task.pattern = 'test/*_test.rb' }\n"


@once
@pytest.mark.parametrize("gem", ["minitest", "absent_linter"])
def test_minitest_runs_with_or_without_the_other_gems(box, gem):
    gems = "".join(f"gem '{name}'\n" for name in {"rake", "minitest", gem})
    write_all(box, {"Gemfile": gems, "Rakefile": f"require '{gem}'\n{RAKEFILE}", "lib/calc.rb": "N = 42\n", "test/calc_test.rb": MINITEST})
    assert checked(box).expect("pass")["stages"][-1]["tests"]["passed"] == 1
    box.write("lib/calc.rb", "require 'absent_linter'\n")
    assert checked(box)["reason"] == ("stage_failed" if gem == "minitest" else "dependencies_missing")


@once
def test_php(box):
    test = "<?php class CalcTest extends PHPUnit\\Framework\\TestCase { function testN() { $this->assertSame(42, App\\Calc::N); } }"
    write_all(box, {"src/Calc.php": "<?php namespace App; class Calc { const N = 42; }", "tests/CalcTest.php": test})
    manifest = {"autoload": {"psr-4": {"App\\": "src"}}, "require-dev": {"phpunit/phpunit": "^4.8", "phpstan/phpstan": "^1"}}
    box.write("composer.json", json.dumps(manifest))
    assert "PHPUnit 4.*" in checked(box).expect("not_run", "dependencies_missing")["detail"]
    plant(box, "composer.json", "^4.8", "^9 || ^10 || ^11")
    box.write("phpunit.xml", '<phpunit><testsuites><testsuite name="all"><directory>tests</directory></testsuite></testsuites></phpunit>')
    plant(box, "composer.json", "phpstan/phpstan", "absent/tool")
    passes_until_planted(box, "php", "src/Calc.php", "42", "41")
    plant(box, "src/Calc.php", "class Calc", "class Calc extends \\Absent\\Tool")
    checked(box).expect("not_run", "dependencies_missing")


@once
def test_django(box):
    box.host_sh("python3 -m django startproject site_ . && python3 manage.py startapp shop")
    box.write("shop/tests.py", "from django.test import TestCase\nclass Admin(TestCase):\n    def test_login(self):\n        self.assertContains(self.client.get('/admin/login/'), 'Log in')\n")
    passes_until_planted(box, "python", "site_/urls.py", "admin/", "staff/")


@pytest.fixture(scope="session")
def managers():
    def make(folder):
        require(shutil.which("npm"), "npm")
        subprocess.run(["npm", "install", "--silent", "--prefix", folder, "bun@1", "@yarnpkg/cli-dist@4"], check=True)

    return cached("bun-and-yarn", make) / "node_modules/.bin"


@once
@pytest.mark.parametrize(
    "kind, files",
    [("bun", {"bunfig.toml": "", "package.json": "{}"}), ("yarn", {"package.json": '{"packageManager": "yarn@4.0.0", "scripts": {"test": "node --test"}}'})],
)
def test_other_package_managers(box, managers, kind, files):
    box.env["PATH"] = f"{managers}:{box.env['PATH']}"
    test = f"require('{'bun' if kind == 'bun' else 'node'}:test').test('n', () => require('assert').equal(require('./calc').n, 42))"
    write_all(box, {**files, "calc.js": "exports.n = 42", "calc.test.js": test})
    passes_until_planted(box, kind, "calc.js", "42", "41")


@once
def test_cargo_builds_no_benchmark(box):
    write_all(box, {"Cargo.toml": CRATE, "src/lib.rs": "#[test] fn n() { assert_eq!(42, 6 * 7); }", "benches/b.rs": "#![feature(test)]\n"})
    passes_until_planted(box, "cargo", "src/lib.rs", "42", "41")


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
        ({"go.mod": "module m\n", "m_test.go": "package m\n", "untested/a.go": "package a\nvar A = absent\n"}, "stage_failed"),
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
