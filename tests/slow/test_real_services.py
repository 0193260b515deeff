"""`cordon verify` with real databases and a real package manager."""

import json
import re
from contextlib import ExitStack

from harness import TOP, ended
from lab import lab, shared_lab  # noqa: F401
from lab_packages import publish_npm_package

SUITE = """set -e
psql "$DATABASE_URL" -qc "create table marks as select '$MARK' as mark"
redis-cli -h cache append marks "$MARK" >/dev/null
# Both runs are at this point before either reads back.
touch "$MEET/$MARK"; until [ -e "$MEET/left" -a -e "$MEET/right" ]; do sleep .05; done
psql "$DATABASE_URL" -Atc 'select * from marks'; redis-cli -h cache get marks"""


def test_postgresql_and_redis_in_two_runs_at_once(limited_box):
    box = limited_box
    manual = (TOP / "docs/services.md").read_text()
    box.write("ci/postgres.sh", re.search(r"```sh file=ci/postgres.sh\n(.*?)```", manual, re.DOTALL)[1])
    # Debian's redis-server package holds only this link and a host service.
    redis = "ln -s /usr/bin/redis-check-rdb /tmp/redis-server; exec /tmp/redis-server"
    checks = {
        "services": [
            {"name": "db", "run": "sh ci/postgres.sh", "port": 5432},
            {"name": "cache", "run": f"{redis} --protected-mode no", "port": 6379},
        ],
        "env": {"DATABASE_URL": "postgres://tester@db/postgres", "MEET": str(box.outside)},
        "stages": [{"name": "test", "run": SUITE}],
    }
    box.write("cordon.json", json.dumps(checks))
    command = (box.program, "verify", "--json", "--stage-timeout", "2m", "--write", box.outside)
    with ExitStack() as stack:
        runs = {
            mark: stack.enter_context(ended(box.popen(*command, "--env", f"MARK={mark}")))
            for mark in ("left", "right")
        }
        for mark, run in runs.items():
            report = json.loads(run.stdout.read())
            assert report["verdict"] == "pass", report["detail"]
            assert report["stages"][0]["stdout"].split() == [mark, mark]


def test_a_change_that_adds_a_dependency_verifies_from_a_fresh_clone(limited_box, lab):
    box = limited_box
    publish_npm_package(lab.www, "answer", "module.exports = 42", "http://allowed.test")
    manifest = {"name": "app", "version": "1.0.0", "scripts": {"test": "node test.js"}}
    box.write("package.json", json.dumps(manifest))
    box.write(".npmrc", "registry=http://allowed.test/npm/\n")
    box.write(".gitignore", "node_modules\n")
    box.write("index.js", "module.exports = 42")
    test = """require('assert').equal(require('.'), 42)
        fetch('http://allowed.test/hello').then(() => process.exit(1), () => console.log('offline'))"""
    box.write("test.js", test)
    box.git_init()
    box.write("index.js", "module.exports = require('answer')")
    box.host_sh("npm install --no-audit answer && git add -A && git commit -qm 'Use a dependency'")
    clone = box.outside / "clone"
    box.host_sh(f"rm -r ~/.npm; git clone -q . {clone}")

    def verify(*options):
        return json.loads(box.cordon("verify", "--json", "--base", "HEAD~", *options, cwd=clone).stdout)

    assert verify()["reason"] == "dependencies_missing"
    report = verify("--setup-allow", "allowed.test")
    assert report["verdict"] == "pass", report
    assert "offline" in report["stages"][-1]["stdout"]
    assert report["network"]["reached"] == ["allowed.test:80"]
    assert not (clone / "node_modules").exists()
