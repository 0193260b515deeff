"""The settings of Gradle, Maven, Java, Yarn 1 and Bundler, and the folders that settings name."""

import shlex
import shutil

import pytest
from harness import SYSTEM_PATH, require
from toolchains import on_path, program

GRADLE = r"""# canary
! canary
org.gradle.jvmargs = -Xmx1g -Down.password="a -Xcanary -Xmxcanary" \
    -Dfile.encoding=UTF-8 -javaagent:/canary.jar
org.gradle.parallel: true
nexusPassword=one\
org.gradle.console=canary
nexusUrl=https\://me:canary@mirror.example/a
repoHookUrl=https://example.com/canary
mavenUrl=https://me:canary\u0040mirror.example/a
systemProp.https.proxyHost proxy.example
systemProp.https.proxyPassword=canary
systemProp.javax.net.ssl.keyStorePassword=canary
"""
KEPT = "org.gradle.jvmargs=-Xmx1g -Dfile.encoding=UTF-8\norg.gradle.parallel=true\nnexusUrl=https://mirror.example/a\n"


def grants(done):
    return [word for line in done.stderr.splitlines() if line.startswith("cordon: ") and " add --" in line for word in shlex.split(line.rpartition(" add ")[2])]


def local_repository(box, path, folder=None):
    return box.write((folder or box.home / ".m2") / "settings.xml", f"<settings><localRepository>{path}</localRepository></settings>")


@pytest.mark.parametrize("start, end", [("", "\n"), ("\ufeff", "\r\n")])
def test_gradles_properties(box, start, end):
    box.write(box.home / ".gradle/gradle.properties", start + GRADLE.replace("\n", end))
    show = "cat ~/.gradle/gradle.properties"
    assert box.out(show) == box.out(show, "--read", box.home) == KEPT
    assert box.out(show, "--net", "host") == KEPT + "systemProp.https.proxyHost=proxy.example\n"


def test_gradles_home_elsewhere(box):
    box.write(box.home / ".gradle/gradle.properties", "org.gradle.caching=true")
    box.write(box.outside / "gradle.properties", GRADLE)
    assert box.out("cat $GRADLE_USER_HOME/gradle.properties; ls -A ~", env={"GRADLE_USER_HOME": str(box.outside)}) == KEPT


@pytest.mark.parametrize("mark, name, granted", [
    ("build.gradle.kts", ".gradle/gradle.properties", None),
    ("settings.gradle", ".gradle/init.gradle", None),
    ("build.gradle", ".gradle/init.d/a.gradle", ".gradle/init.d"),
    ("pom.xml", ".mavenrc", None),
])
def test_a_failure_in_the_tools_project_names_what_stayed_out(box, mark, name, granted):
    script = f"grep -qs canary {box.write(box.home / name, 'own=canary')}"
    assert box.sh(script).stderr == ""
    box.write(mark)
    done = box.sh(script)
    assert done.returncode != 0 and grants(done) == ["--read", str(box.home / (granted or name))]
    assert box.sh(f"{script} && exit 3", *grants(done)).stderr == box.sh("true").stderr == ""
    box.out(script, *grants(done))


@pytest.mark.parametrize("name, text", [
    (".gradle/gradle.properties", "org.gradle.java.home={}"),
    (".gradle/gradle.properties", "org.gradle.java.installations.paths=/absent, {}"),
    (".m2/toolchains.xml", "<toolchains><toolchain><type>jdk</type><configuration><jdkHome>{}</jdkHome></configuration></toolchain></toolchains>"),
])
def test_a_jdk_that_a_setting_names(box, name, text):
    java = program(box, box.outside / "jdk/bin/java")
    box.write(box.home / name, text.format(box.outside / "jdk"))
    assert box.fails(str(java))
    box.write(box.outside / "jdk/release")
    assert box.out(f"grep -q {box.outside}/jdk ~/{name} && {java}") == "ran\n"


@pytest.mark.parametrize("name, text, part", [
    (".m2/settings.xml", "<settings><localRepository>{}</localRepository></settings>", "."),
    (".npmrc", "cache={}", "_cacache"),
    (".yarnrc", 'yarn-offline-mirror "{}"', "."),
    (".bundle/config", '---\nBUNDLE_PATH: "{}"', "ruby"),
    (".config/go/env", "GOPATH={}", "pkg/mod"),
])
def test_a_cache_that_a_setting_has_moved(box, name, text, part):
    top = box.outside / "cache"
    box.write(box.home / name, text.format(top))
    box.out(f"grep -q {top} ~/{name} && mkdir -p {top}/{part}/new")
    old = box.write(top / part / "old", "old")
    assert box.out(f"cat {old} && echo new > {old}") == old.read_text() == "old"


def test_a_cache_that_cannot_be_shown_is_not_named_inside(box):
    for folder in (box.home, box.workspace):
        box.write(folder / ".npmrc", f"cache={box.outside}\nfund=false\n")
    assert box.out("cat .npmrc") == "fund=false\n"
    (box.workspace / ".npmrc").unlink()
    assert box.out("cat ~/.npmrc", "--backend", "landlock") == "fund=false\n"
    box.out("grep cache ~/.npmrc")


def test_a_cache_that_an_installations_settings_name(box):
    top = box.home / "maven"
    program(box, top / "bin/mvn", f"cat {box.write(box.outside / 'old', 'old')}")
    box.write(top / "boot/a")
    local_repository(box, box.outside, top / "conf")
    assert box.out("mvn", env=on_path(box, top / "bin")) == "old"


@pytest.mark.parametrize("way", ["home", "checkout", "link in the workspace", "variable"])
def test_a_setting_shows_no_folder_that_is_more_than_a_cache(box, way):
    folder = box.home if way == "home" else box.outside
    file = box.write(folder / "private", "canary")
    (box.workspace / "link").symlink_to(folder)
    box.write(box.outside / (".git/HEAD" if way == "checkout" else "other"))
    local_repository(box, {"home": "${user.home}", "checkout": folder, "variable": "${env.OUT}"}.get(way, box.workspace / "link"))
    assert box.fails(f"cat {file} || grep env.OUT ~/.m2/settings.xml", env={"OUT": str(folder)})


def test_settings_that_a_command_could_have_edited_only_suggest_their_cache(box):
    file = box.write(box.outside / "old")
    local_repository(box, box.outside, box.home / "dotfiles")
    box.host_sh("ln -s dotfiles ~/.m2")
    box.out(f"cat {file}")
    assert box.fails(f"cat {file}", "--write", box.home / "dotfiles")
    box.git_init(box.home / "dotfiles")
    done = box.sh(f"cat {file}")
    assert done.returncode != 0 and grants(done) == ["--read", str(box.outside)]
    box.out(f"cat {file}", *grants(done))


def test_mavens_repository_in_a_variable(box):
    old = box.write(box.outside / "old", "old")
    option = f"-Dmaven.repo.local={box.outside}"
    assert box.out(f"echo $MAVEN_OPTS; cat {old}; rm {old}", env={"MAVEN_OPTS": option}) == f"{option}\n{old.read_text()}"


def test_javas_proxy_comes_only_with_the_hosts_network(box):
    env = {"JAVA_TOOL_OPTIONS": "-Dhttps.proxyHost=proxy.example -Dhttps.proxyPassword=canary"}
    assert box.out("echo $JAVA_TOOL_OPTIONS", env=env) == "\n"
    assert box.out("echo $JAVA_TOOL_OPTIONS", "--net", "host", env=env) == "-Dhttps.proxyHost=proxy.example\n"


def test_yarn_1(box):
    box.write(box.home / ".yarnrc", '# canary\r\nregistry "https://me:canary@mirror.example/"\r\n"@own:registry" "https://mirror.example/b" # canary\n'
              '"//mirror.example/:_authToken" canary\n--install.ignore-engines true\n--otp canary\nenv:\n  registry canary\nproxy "me:canary\n')
    assert box.out("cat ~/.yarnrc") == '"registry" "https://mirror.example/"\n"@own:registry" "https://mirror.example/b"\n"--install.ignore-engines" true\n'


def test_bundler(box):
    require(shutil.which("bundle", path=SYSTEM_PATH), "bundler")
    spec = 'Gem::Specification.new { |s| s.name = "a"; s.version = "1"; s.summary = "a"; s.authors = ["a"]; s.files = ["lib/a.rb"] }'
    box.write(box.outside / "a.gemspec", spec)
    box.write(box.outside / "lib/a.rb", "puts 'loaded'")
    box.write("Gemfile", 'gem "a"')
    box.write(box.home / ".bundle/config", '---\nBUNDLE_MIRROR__HTTPS://RUBYGEMS__ORG/: "http://me:canary@127.0.0.1:9/"\nBUNDLE_GEMS__EXAMPLE: "me:canary"\nBUNDLE_PATH: "~/.bundle"\n')
    box.write(".bundle/config", '---\nBUNDLE_JOBS: "3"\nBUNDLE_OWN__EXAMPLE: "me:canary"\n')
    box.host_sh(f"mkdir -p vendor/cache; gem build -q -C {box.outside} a.gemspec -o $PWD/vendor/cache/a-1.gem; bundle install --local; rm -r vendor")
    ask = "require 'a'; puts Bundler.settings.mirror_for('https://rubygems.org'), Bundler.settings[:jobs]"
    assert box.out(f'bundle exec ruby -e "{ask}" && ! grep -r canary ~ .') == "loaded\nhttp://127.0.0.1:9/\n3\n"


def test_go_env(box):
    require(shutil.which("go", path=SYSTEM_PATH), "go")
    box.host_sh(f"go env -w GOMODCACHE={box.outside}/modules GOCACHE={box.outside}/built")
    box.write(box.outside / "modules/old", "old")
    assert box.out("cat $(go env GOMODCACHE)/old && touch $(go env GOCACHE)/new") == "old"


def test_npms_cache(box):
    require(shutil.which("npm", path=SYSTEM_PATH), "npm")
    box.write(box.home / ".npmrc", f"cache={box.outside}/cache\nupdate-notifier=false")
    box.write("package.json", '{"name": "a", "version": "1.0.0"}')
    listed = box.host_sh("npm cache add ./$(npm pack --silent); npm cache ls")
    assert "a-1.0.0" in listed and box.out("npm cache ls") == listed
