"""A browser test in headless Chromium, against a server of the project's own."""

import shlex
import shutil

from harness import require

CHECK = """import http.server, subprocess, sys, threading
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
browser = ["chromium", "--headless", *sys.argv[1:], "--dump-dom", f"http://localhost:{server.server_port}/"]
assert "<p>42</p>" in subprocess.check_output(browser, text=True)
"""


def make_project(box):
    require(shutil.which("chromium"), "chromium")
    box.write("index.html", '<p></p><script src="app.js"></script>')
    box.write("app.js", 'document.querySelector("p").textContent = 6 * 7')
    box.write("check.py", CHECK)


def test_it_needs_no_option_and_a_failure_is_not_blamed_on_its_updates(box):
    make_project(box)
    done = box.sh("python3 check.py --no-sandbox && exit 7")
    assert done.returncode == 7 and "cordon:" not in done.stderr, done.stderr


def test_its_own_sandbox_needs_only_what_explain_names(box):
    make_project(box)
    script = "python3 check.py"
    # Chromium refuses to start its sandbox as root, outside too.
    user = ["--user", "1000"] if box.is_root else []
    failed = box.sh(script, "--explain", *user)
    options = shlex.split(failed.stderr.rpartition(", add: ")[2].partition("\n")[0])
    assert failed.returncode != 0 and options == ["--nested"], failed.stderr
    box.out(script, *user, *options)
