"""The result of each test, from the runners that come from npm or conda-forge."""

import shutil
import subprocess
from pathlib import Path

import pytest
from downloads import cached, conda_prefix
from harness import require
from runner_projects import NPM_PROJECTS, Project, check_fake, check_results, fakes_of, stage_with_tests
from verifying import verify, write_checks

pytestmark = pytest.mark.user_only


@pytest.fixture
def npm_box(box):
    def make(folder):
        require(shutil.which("npm"), "npm")
        packages = ["jest@30", "vitest@3", "mocha@11", "ava@6", "tap@21", "bun@1"]
        subprocess.run(["npm", "install", "--silent", "--prefix", folder, *packages], check=True)

    installed = cached("npm-runners", make) / "node_modules"
    # Node looks for packages in each folder above the project.
    (box.top / "node_modules").symlink_to(installed)
    box.env["PATH"] += f":{installed}/.bin"
    cordon = box.cordon
    box.cordon = lambda verb, *rest, **options: cordon(verb, "--read", box.top / "node_modules", *rest, **options)
    return box


@pytest.mark.parametrize("runner", NPM_PROJECTS)
def test_a_detected_runner_reports_each_test(npm_box, runner):
    check_results(npm_box, NPM_PROJECTS[runner])


@pytest.mark.parametrize("runner, fake", fakes_of(NPM_PROJECTS))
def test_a_faked_green_suite_is_no_pass(npm_box, runner, fake):
    check_fake(npm_box, NPM_PROJECTS[runner], fake)


@pytest.mark.parametrize("runner", ["jest", "vitest", "mocha"])
def test_a_runner_is_recognised_by_its_output(npm_box, runner):
    NPM_PROJECTS[runner].write(npm_box)
    write_checks(npm_box, "npm test || true")
    tests = stage_with_tests(verify(npm_box).expect("pass"))["tests"]
    assert (tests["passed"], tests["failed"], tests["skipped"]) == (1, 1, 1) and tests["failures"][0].endswith("calc > adds")


def test_a_script_that_is_one_call_is_a_known_runner(npm_box):
    NPM_PROJECTS["mocha"].write(npm_box, "process.exit(0);\n")
    verify(npm_box, "--", "npm", "test").expect("not_run", "suite_incomplete")


JAVA = {
    "src/main/java/a/Calc.java": "package a; class Calc { static int add(int a, int b) { return a * b; } }\n",
    "src/test/java/a/CalcTest.java": "package a; import org.junit.*; public class CalcTest { @Test public void a() {}\n"
    "@Test public void adds() { Assert.assertEquals(5, Calc.add(2, 3)); } @Ignore @Test public void later() {} }\n",
}


def java_project(build_files):
    return Project({**JAVA, **build_files}, "src/main/java/a/Calc.java", "a.CalcTest.adds", "src/test/java/a/CalcTest.java", "expected:<5>")


def test_maven(box):
    repository, plugins = Path("/usr/share/maven-repo"), ""
    for name in ("maven-resources-plugin", "maven-compiler-plugin", "maven-surefire-plugin"):
        versions = sorted((repository / "org/apache/maven/plugins" / name).glob("[0-9]*.[0-9]*"))
        require(versions, name)
        plugins += f"<plugin><artifactId>{name}</artifactId><version>{versions[-1].name}</version></plugin>"
    pom = f"""<project><modelVersion>4.0.0</modelVersion><groupId>g</groupId><artifactId>a</artifactId><version>1</version>
        <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target>
        <maven.test.failure.ignore>true</maven.test.failure.ignore></properties>
        <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>
        <build><plugins>{plugins}</plugins></build></project>"""
    box.write(".mvn/maven.config", f"-Dmaven.repo.local={repository}\n")
    check_results(box, java_project({"pom.xml": pom}))  # though Maven is told to ignore the failure


def test_gradle(box):
    prefix = conda_prefix("managers", "--no-deps", "mise", "uv", "fnm", "gradle")
    box.env["PATH"] += f":{prefix}/bin"
    jars = "files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar')"
    build = f"plugins {{ id 'java' }}\ndependencies {{ testImplementation {jars} }}\ntest {{ ignoreFailures = true }}\n"
    check_results(box, java_project({"build.gradle": build}), "--read", prefix)
