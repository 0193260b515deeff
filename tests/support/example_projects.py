"""What the reader of the manual has in front of them: a small project, or Cordon's own source."""

import base64
import hashlib
import json
import os

from harness import TOP
from lab_packages import tarball
from packages import call

MAKEFILE = """all test check:
\t@echo made $@
fetch:
\tcurl --fail --silent --cacert lab.pem https://files.example.com/hello
"""
# For the page about a build that the sandbox is in the way of.
NEEDY_MAKEFILE = """all:
\t@ls /opt/sdk/include; found=$$?; curl --fail --silent http://registry.example.com/hello && exit $$found
"""


def add_npm_project(box, lab):
    """Its one dependency is installed, and the lab's registry has it too."""
    library = {"package.json": '{"name": "answer", "version": "1.0.0"}', "index.js": "module.exports = 42"}
    packed = tarball("package", library)
    (lab.www / "answer.tgz").write_bytes(packed)
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(packed).digest()).decode()
    locked = {"version": "1.0.0", "resolved": "https://registry.npmjs.org/answer.tgz", "integrity": integrity}
    manifest = {"name": "app", "dependencies": {"answer": "1.0.0"}}
    scripts = dict.fromkeys(("test", "dev"), "node -e \"require('answer')\"")
    box.write("package.json", json.dumps({**manifest, "scripts": scripts}))
    box.write("package-lock.json", json.dumps({"lockfileVersion": 3, "packages": {"": manifest, "node_modules/answer": locked}}))
    box.write(".npmrc", "audit=false\nupdate-notifier=false\n")
    box.env["NODE_EXTRA_CA_CERTS"] = str(lab.certificate)
    for name, text in library.items():
        box.write(f"node_modules/answer/{name}", text)


def add_project(machine, page_text=""):
    """A repository with make, npm and an agent, on a branch that is ahead of main."""
    box = machine.box
    box.write("lab.pem", machine.lab.certificate.read_text())
    add_npm_project(box, machine.lab)
    box.write("Makefile", NEEDY_MAKEFILE if "/opt/sdk" in page_text else MAKEFILE)
    box.write("agent", "#!/bin/sh\necho fixed >> notes.txt\n", 0o755)
    box.write("answer.sh", "echo 42\n")
    box.write("tests/answer.sh", 'test "$(sh answer.sh)" = 42\n')
    box.write(".gitignore", "node_modules\n.env\n")
    if "run --backend landlock" not in page_text:  # which refuses a workspace that has one
        box.write(".env", "TOKEN=canary\n")
    box.git_init()
    box.write("notes.txt", "changed\n")
    box.host_sh("""git update-ref refs/remotes/origin/main main && git checkout -qb change
        git add -A && git commit -qm change && mkdir -p ~/datasets ~/.local/bin""")
    machine.as_root("""mkdir -p /datasets /builds /opt/sdk/include /var/lib/cordon-gitlab/{jobs,cache}
        echo 'gitlab-runner:*:54322:54322::/:/bin/sh' >> /etc/passwd""")
    box.env.update(NPM_TOKEN="canary-one", CI_NPM_TOKEN="canary-two")


def add_source(machine, folder):
    """A clone of the working tree. It borrows the build's compiler cache, so there is little left to compile."""
    box = machine.box
    folder.mkdir(parents=True, exist_ok=True)
    copy = 'git -c safe.directory="$PWD" ls-files -zco --exclude-standard | tar -c --null -T - --ignore-failed-read | tar -xC "$1"'
    call("bash", "-ec", copy, "-", folder, cwd=TOP)
    box.own(folder)
    box.git_init(folder)
    machine.as_root('mkdir -p "$1" /ccache && mount --bind -r "$1" /ccache', call("ccache", "-k", "cache_dir").strip())
    box.env.update(CCACHE_DIR="/ccache", CCACHE_READONLY="1", CCACHE_TEMPDIR="/tmp", CCACHE_NOSTATS="1")
    del box.env["LANG"]  # ccache hashes the locale
    box.env.update({name: value for name, value in os.environ.items() if name.startswith(("LANG", "LC_"))})
