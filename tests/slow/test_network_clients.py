"""Real clients reach an allowed host and fail on another, whether or not they use the proxy."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import ended
from lab import lab, shared_lab  # noqa: F401
from lab_packages import copy_cargo, publish_crate, publish_npm_package, publish_wheel

pytestmark = pytest.mark.xdist_group("network_clients")
NO_PROXY = "unset http_proxy https_proxy HTTP_PROXY HTTPS_PROXY; "


def check_client(box, script, expected, *options, port=443, ways=("", NO_PROXY), **more):
    """`script` talks to $HOST. Both hosts are the same server."""
    for way in ways:
        allow = ("--allow", f"allowed.test:{port}", *options)
        done = box.sh(way + script, *allow, "--env", "HOST=other.test", **more)
        assert done.returncode != 0 and done.receipt["network"]["reached"] == []
        assert "other.test" in str(done.receipt["network"]["denied"]), done.stderr
        done = box.sh(way + script, *allow, "--env", "HOST=allowed.test", **more)
        assert done.returncode == 0 and expected in done.stdout, done.stdout + done.stderr
        assert done.receipt["network"] == {"reached": [f"allowed.test:{port}"], "denied": []}


def test_git(box, lab):
    box.write("file", "cloned")
    box.git_init()
    shutil.copytree(box.workspace / ".git", lab.www / "project.git", dirs_exist_ok=True)
    subprocess.run(["git", "-C", lab.www / "project.git", "update-server-info"], check=True)
    clone = "git -c http.sslCAInfo=$PWD/lab.pem clone -q https://$HOST/project.git /tmp/copy"
    check_client(box, f"{clone} && cat /tmp/copy/file", "cloned")


def test_npm(box, lab):
    publish_npm_package(lab.www, "greeting", "module.exports = 'from npm'", "https://allowed.test")
    install = "npm install --no-audit --no-update-notifier --fetch-retries 0 --cafile $OLDPWD/lab.pem"
    script = f"cd /tmp && {install} --registry https://$HOST/npm/ greeting"
    check_client(box, f"""{script} && node -p 'require("greeting")'""", "from npm")


@pytest.mark.parametrize("host", ["other.test", "allowed.test:81"], ids=["denied", "down"])
def test_npm_gives_up_on_more_packages_than_it_has_sockets(box, lab, host):
    wanted = {f"p{n}": "1.0.0" for n in range(40)}
    locked = {f"node_modules/{name}": {"version": "1.0.0", "resolved": f"https://{host}/{name}.tgz"} for name in wanted}
    box.write("package.json", json.dumps({"dependencies": wanted}))
    box.write("package-lock.json", json.dumps({"lockfileVersion": 3, "packages": {"": {"dependencies": wanted}, **locked}}))
    # npm's own waits add up to 70 seconds. A host that is only down gets them, as it does outside.
    retries = "" if host == "other.test" else "--fetch-retries 0"
    script = f"npm ci --no-audit --no-update-notifier {retries}"
    done = box.sh(script, "--allow", "allowed.test:81", "--timeout", "60s")
    assert done.outcome == {"kind": "exited", "code": 1} and host in done.stderr, done.stderr


def test_pip(box, lab):
    publish_wheel(lab.www, "greeting", "print('from pip')")
    pip = "python3 -m pip --isolated install -q --retries 0 --disable-pip-version-check"
    script = f"{pip} --cert lab.pem -i https://$HOST/simple/ -t /tmp/site greeting"
    check_client(box, f"{script} && python3 /tmp/site/greeting.py", "from pip")


def test_cargo(box, lab):
    own = copy_cargo(box)
    publish_crate(box, lab.www, "https://allowed.test")
    script = f"""export PATH={own}/bin:$PATH CARGO_HOME=/tmp/cargo CARGO_HTTP_CAINFO=$PWD/lab.pem
        export CARGO_NET_RETRY=0 CARGO_REGISTRIES_LAB_INDEX=sparse+https://$HOST/crates/
        cp -r app /tmp && cd /tmp/app && cargo fetch && cat /tmp/cargo/registry/src/*/*/src/lib.rs"""
    check_client(box, script, "from cargo", "--read", own)


def test_nodes_fetch(box, lab):
    fetch = "fetch(`https://${process.env.HOST}/hello`).then(r => r.text()).then(console.log)"
    script = f"NODE_EXTRA_CA_CERTS=lab.pem node -e '{fetch}'"
    check_client(box, script, "hello from allowed.test", ways=[""])


def test_java(box, lab):
    source = """
        import java.net.http.*;
        public class Get {
          public static void main(String[] urls) throws Exception {
            var request = HttpRequest.newBuilder(java.net.URI.create(urls[0])).build();
            var handler = HttpResponse.BodyHandlers.ofString();
            System.out.print(HttpClient.newHttpClient().send(request, handler).body());
          }
        }"""
    box.write("Get.java", source)
    box.host_sh("javac Get.java; keytool -importcert -noprompt -file lab.pem -keystore trust -storepass public")
    java = "java -Djavax.net.ssl.trustStore=trust -Djavax.net.ssl.trustStorePassword=public Get"
    check_client(box, f"{java} https://$HOST/hello", "hello from allowed.test", ways=[""])
    check_client(box, f"{java} http://$HOST/hello", "hello from allowed.test", ways=[""], port=80)


def test_psql(box, lab):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    box.write("key.pem", (lab.folder / "key.pem").read_text(), 0o600)
    start = f"""{programs}/initdb -NU tester -A trust /tmp/db >/dev/null
        echo host all all all trust > /tmp/db/pg_hba.conf
        exec {programs}/postgres -D /tmp/db -h '*' -k /tmp -l \
            --ssl_cert_file=$PWD/lab.pem --ssl_key_file=$PWD/key.pem"""
    server = (box.program, "run", "--net", "host", "--user", "1000", "sh", "-ec", start)
    with ended(box.popen(*server)) as database:
        assert any("ready to accept" in line for line in database.stderr)
        for mode in ("disable", "verify-full sslrootcert=lab.pem"):
            script = f"""psql "host=$HOST dbname=postgres sslmode={mode}" -U tester -Atc 'select 6 * 7'"""
            check_client(box, script, "42", port=5432, ways=[""])
