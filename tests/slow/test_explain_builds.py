"""Real builds that fail under the default policy pass with what --explain printed, and no less."""

import functools
import http.server
import shlex
import threading

import pytest

pytestmark = pytest.mark.user_only


def passes_once_explained(box, script, expected):
    failed = box.sh(script, "--explain")
    assert failed.returncode != 0
    options = shlex.split(failed.stderr.rpartition(", add: ")[2].partition("\n")[0])
    assert options == list(map(str, expected)), failed.stderr
    box.out(script, *options)


def test_c_with_headers_outside_the_project(box):
    include = box.write(box.outside / "sdk/include/sdk.h", '#include "more.h"\n').parent
    box.write(include / "more.h", "#define ANSWER 0\n")
    box.write("app.c", "#include <sdk.h>\nint main(void) { return ANSWER; }\n")
    box.write("Makefile", f"CPPFLAGS = -I{include}\ncheck: app\n\t./app\n")
    passes_once_explained(box, "make check", ["--read", include])


def test_make_writing_a_report_outside_the_project(box):
    box.write("app.c", "int main(void) { return 0; }\n")
    box.write("Makefile", f"report: app\n\tsize app > {box.outside}/size.txt\n")
    passes_once_explained(box, "make report", ["--write", box.outside])
    assert "app" in (box.outside / "size.txt").read_text()


def test_npm_installing_from_a_server_on_the_host(box):
    box.write(box.outside / "package/package.json", '{"name": "dep", "version": "1.0.0"}')
    box.host_sh("tar -czf dep.tgz package", cwd=box.outside)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=box.outside)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        port = server.server_port
        box.write("package.json", f'{{"dependencies": {{"dep": "http://localhost:{port}/dep.tgz"}}}}')
        script = "npm install --fetch-retries 0 --no-audit --no-update-notifier && test -d node_modules/dep"
        passes_once_explained(box, script, ["--allow-private", f"localhost:{port}"])
        server.shutdown()


def test_a_release_step_that_commits(box):
    box.write("Makefile", "release:\n\techo 2 > VERSION\n\tgit add VERSION\n\tgit commit -qm release\n")
    box.git_init()
    passes_once_explained(box, "make release", ["--git", "write"])


def test_a_suite_that_needs_a_refused_system_call(box):
    box.write("check.c", """#include <sys/syscall.h>
#include <unistd.h>
int main(void) { return syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, getpid(), 0), 1, 0) < 0; }
""")
    passes_once_explained(box, "make check && ./check", ["--allow-syscall", "pidfd_getfd"])


def test_a_suite_that_starts_a_sandbox_of_its_own(box):
    box.write("Makefile", "check:\n\tbwrap --unshare-user --ro-bind / / true\n")
    passes_once_explained(box, "make check", ["--nested"])
