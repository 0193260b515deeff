"""Real version and package managers give the same answers inside as outside, with no options and no network."""

import json
import subprocess
import tarfile
import zipfile

import pytest
from downloads import cached, conda_prefix, npm_managers
from harness import require


@pytest.fixture(scope="session")
def conda():
    return conda_prefix("managers", "--no-deps", "mise", "uv", "fnm", "gradle")


@pytest.fixture(scope="session")
def npm_programs():
    return npm_managers()


def use(box, *programs):
    box.host_sh(f"mkdir -p ~/.local/bin; ln -s {' '.join(map(str, programs))} ~/.local/bin")
    box.env["PATH"] = f"{box.home}/.local/bin:{box.env['PATH']}"


def same(box, script, expected):
    assert expected in box.host_sh(script)
    assert expected in box.out(script)
    assert box.out("! grep -rs canary ~") == ""


def node(box, root, version):
    box.write(root / "bin/node", f"#!/bin/sh\necho v{version}\n", 0o755)


def test_mise(box, conda):
    use(box, conda / "bin/mise")
    for version in ("1.0.0", "2.0.0", "3.0.0", "4.0.0"):
        node(box, box.home / ".local/share/mise/installs/node" / version, version)
    box.write(box.home / ".config/mise/config.toml", '[tools]\nnode = "1.0.0"\n[env]\nTOKEN = "canary"\n')
    box.env |= {"MISE_OFFLINE": "1", "PATH": f"{box.home}/.local/share/mise/shims:{box.env['PATH']}"}
    box.host_sh("mise reshim")
    same(box, "node", "v1.0.0")
    box.write(box.top / "mise.toml", '[tools]\nnode = "2.0.0"\n')
    box.host_sh(f"mise trust {box.top}/mise.toml")
    same(box, "node", "v2.0.0")
    box.write("mise.toml", '[tools]\nnode = "3.0.0"\n[env]\nA = "b"\n')
    box.host_sh("mise trust mise.toml")
    same(box, "node", "v3.0.0")
    box.env["MISE_NODE_VERSION"] = "4.0.0"
    same(box, "node", "v4.0.0")


def test_fnm(box, conda):
    use(box, conda / "bin/fnm")
    node(box, box.home / ".local/share/fnm/node-versions/v1.0.0/installation", "1.0.0")
    box.write(".node-version", "1.0.0")
    same(box, 'eval "$(fnm env --shell bash)"; fnm use > /dev/null; node -v', "v1.0.0")


def package(box):
    index = box.write(box.outside / "package/index.js", "console.log('loaded')")
    box.write(index.parent / "package.json", '{"name": "a", "version": "1.0.0"}')
    with tarfile.open(box.workspace / "a.tgz", "w:gz") as archive:
        archive.add(index.parent, "package")
    box.write("package.json", json.dumps({"name": "p", "dependencies": {"a": "file:a.tgz"}, "scripts": {"test": "node -e \"require('a')\""}}))


def test_pnpm(box, npm_programs):
    box.env["PATH"] += f":{npm_programs}"
    package(box)
    box.write(box.home / ".npmrc", "registry=http://127.0.0.1:9/\n//127.0.0.1:9/:_authToken=canary\nupdate-notifier=false\n")
    box.host_sh("pnpm install --offline")
    same(box, "pnpm config get registry", "127.0.0.1:9")
    same(box, "pnpm add --offline ./a.tgz && pnpm test", "loaded")
    assert not (box.workspace / ".pnpm-store").exists()


def test_yarn(box, npm_programs):
    use(box, npm_programs / "yarn")
    package(box)
    box.write(box.home / ".yarnrc.yml", "npmRegistryServer: https://127.0.0.1:9\nnpmAuthToken: canary\nenableTelemetry: false\n")
    box.host_sh("yarn install")
    same(box, "yarn test && yarn config get npmRegistryServer", "loaded\nhttps://127.0.0.1:9")


def test_bun(box):
    use(box, conda_prefix("bun", "bun") / "bin/bun")
    box.write(box.home / ".bunfig.toml", '[install]\nregistry = {url = "http://127.0.0.1:9/", token = "canary"}\nlinker = "isolated"\n')
    package(box)
    same(box, "rm -rf node_modules bun.lock; bun install --silent && bun run test && ls -A node_modules", "loaded\n.bun\n")


def test_playwright_finds_its_browser(box, npm_programs):
    box.env["PATH"] += f":{npm_programs}"
    where = f"node -p \"require('{npm_programs.parent}/playwright-core').chromium.executablePath()\""
    box.write(box.host_sh(where).strip(), "#!/bin/sh\necho browser\n", 0o755)
    same(box, f"$({where})", "browser")


def test_uv(box, conda):
    use(box, conda / "bin/uv")
    wheel = box.write(box.outside / "a-1-py3-none-any.whl")
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("a.py", "def main(): print('loaded')")
        for name, text in {"METADATA": "Metadata-Version: 2.1\nName: a\nVersion: 1\n", "WHEEL": "Wheel-Version: 1.0\n", "RECORD": "", "entry_points.txt": "[console_scripts]\na = a:main\n"}.items():
            archive.writestr(f"a-1.dist-info/{name}", text)
    box.write(box.home / ".config/uv/uv.toml", 'offline = true\n[[index]]\nurl = "http://127.0.0.1:9/mirror"\ndefault = true\n')
    box.host_sh(f"uv tool install {wheel}")
    same(box, "a; uv tool list", "loaded\na v1")
    same(box, "echo | uv pip compile --emit-index-url -", "127.0.0.1:9/mirror")


def test_poetry(box):
    use(box, conda_prefix("poetry", "poetry") / "bin/poetry")
    box.write("pyproject.toml", '[project]\nname = "p"\nversion = "1"\nrequires-python = ">=3.8"\n[tool.poetry]\npackage-mode = false\n')
    box.write(box.home / ".config/pypoetry/config.toml", "[virtualenvs.options]\nno-pip = true\n")
    box.write(box.home / ".config/pypoetry/auth.toml", '[pypi-token]\npypi = "canary"\n')
    box.host_sh("poetry run python -c \"import site; open(site.getsitepackages()[0] + '/a.py', 'w').write('print(42)')\"")
    assert box.out("poetry run python -c 'import a' && poetry config virtualenvs.options.no-pip && ! grep -rs canary ~/.config") == "42\ntrue\n"


def test_maven_accepts_offline_what_came_from_a_mirror(box):
    name = "<groupId>g</groupId><artifactId>parent</artifactId><version>1</version>"
    pom = "<project><modelVersion>4.0.0</modelVersion>{}<packaging>pom</packaging></project>"
    box.write(box.outside / "g/parent/1/parent-1.pom", pom.format(name))
    box.write("pom.xml", pom.format(f"<parent>{name}<relativePath/></parent><artifactId>a</artifactId>"))
    mirror = f"<mirrors><mirror><id>own</id><mirrorOf>*</mirrorOf><url>file://{box.outside}</url></mirror></mirrors>"
    box.write(box.home / ".m2/settings.xml", f"<settings>{mirror}<servers><server><id>own</id><password>canary</password></server></servers></settings>")
    # Java takes its home from the user database, and not from HOME.
    box.host_sh("MAVEN_OPTS=-Duser.home=$HOME mvn validate")
    assert "BUILD SUCCESS" in box.out("mvn -o validate && ! grep -r canary ~")


def test_gradle_with_its_home_elsewhere(box, conda):
    use(box, conda / "bin/gradle")
    box.env["GRADLE_USER_HOME"] = f"/var/cache/{box.top.name}"
    box.write("settings.gradle", "")
    assert "BUILD SUCCESSFUL" in box.out("gradle --offline --no-daemon help")


@pytest.mark.user_only
def test_gradles_properties(box, conda):
    use(box, conda / "bin/gradle")
    box.write(box.home / ".gradle/gradle.properties", "org.gradle.jvmargs=-Xmx300m\nmirrorUrl=http://127.0.0.1:9/\nmirrorPassword=canary\n")
    box.write("settings.gradle", 'println "$mirrorUrl ${Runtime.runtime.maxMemory() <= 300 << 20} ${hasProperty("mirrorPassword")}"')
    assert "http://127.0.0.1:9/ true false" in box.out("gradle -q --offline --no-daemon help")


@pytest.mark.user_only
def test_mavens_local_repository(box):
    name = "<groupId>g</groupId><artifactId>parent</artifactId><version>1</version>"
    pom = "<project><modelVersion>4.0.0</modelVersion>{}<packaging>pom</packaging></project>"
    box.write(box.home / "jars/g/parent/1/parent-1.pom", pom.format(name))
    box.write("pom.xml", pom.format(f"<parent>{name}<relativePath/></parent><artifactId>a</artifactId>"))
    box.write(box.home / ".m2/settings.xml", "<settings><localRepository>${user.home}/jars</localRepository></settings>")
    assert "BUILD SUCCESS" in box.out("mvn -o validate")


def test_yarn_1(box):
    folder = cached("yarn-classic", lambda to: subprocess.run(["npm", "install", "--silent", "--prefix", to, "yarn@1.22.22"], check=True))
    use(box, folder / "node_modules/.bin/yarn")
    box.write(box.home / ".yarnrc", 'registry "http://127.0.0.1:9/"\n"@own:registry" "http://127.0.0.1:9/own"\n"//127.0.0.1:9/:_authToken" canary\ndisable-self-update-check true\n')
    same(box, "yarn config get registry && yarn config get @own:registry", "http://127.0.0.1:9/\nhttp://127.0.0.1:9/own\n")


TRUSTED = """public class Trusted { public static void main(String[] words) throws Exception {
  var factory = javax.net.ssl.TrustManagerFactory.getInstance("PKIX");
  factory.init((java.security.KeyStore) null);
  for (var one : ((javax.net.ssl.X509TrustManager) factory.getTrustManagers()[0]).getAcceptedIssuers())
    System.out.println(one.getSubjectX500Principal());
} }"""


@pytest.mark.parametrize("kind", ["JKS", "PKCS12"])
def test_a_companys_truststore(box, kind):
    keys, store = box.outside / "keys", box.outside / "the store"
    box.write("Trusted.java", TRUSTED)
    tool = f"keytool -J-XX:TieredStopAtLevel=1 -storetype {kind} -storepass changeit -alias own -noprompt"
    box.host_sh(f"{tool} -keystore {keys} -genkeypair -keyalg EC -keypass changeit -dname CN=Company; {tool} -keystore {keys} -exportcert | {tool} -keystore '{store}' -importcert")
    options = '-Djavax.net.ssl.trustStore="{}" -Djavax.net.ssl.trustStorePassword={}'
    assert box.out("java Trusted.java", env={"JAVA_TOOL_OPTIONS": options.format(store, "changeit")}) == "CN=Company\n"
    assert box.fails(f"cat {keys}", env={"JAVA_TOOL_OPTIONS": options.format(keys, "changeit")})
    assert box.out(f"test -s '{store}' && echo $JAVA_TOOL_OPTIONS", env={"JAVA_TOOL_OPTIONS": options.format(store, "canary")}) == "\n"
    box.host_sh(f"mkdir -p ~/jdk/lib/security; ln -s '{store}' ~/jdk/lib/security/cacerts")
    box.out("test -s $JAVA_HOME/lib/security/cacerts", env={"JAVA_HOME": str(box.home / "jdk")})
    box.write(box.home / ".gradle/gradle.properties", f"systemProp.javax.net.ssl.trustStore={store}")
    box.out(f"grep trustStore ~/.gradle/gradle.properties && test -s '{store}'")
