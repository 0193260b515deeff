"""Nothing of Cordon's command line shows inside, and a proxy's password shows nowhere."""

import json

import pytest

URL = "http://bob:canary@proxy.test:3128"
SHOW = "cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ"


@pytest.mark.parametrize("options", [[], ["--allow", "a.test"], ["--nested"], ["--backend", "landlock"]], ids=str)
@pytest.mark.parametrize("proxy", [["--proxy", URL], ["--proxy=bob:canary@proxy.test"]], ids=["apart", "attached"])
def test_no_process_shows_it(box, options, proxy):
    password = box.top.name + "@"
    shown = box.sh(SHOW, *options, *(word.replace("canary@", password) for word in proxy)).stdout
    assert SHOW in shown and password not in shown


def test_init_shows_no_command_line(box):
    assert box.out("cat /proc/1/cmdline", "--hide", "private") == "cordon\0"
    assert URL in box.run("--", "sh", "-c", SHOW + "; :", URL).stdout


def test_a_printed_policy_has_it_only_if_asked(box):
    printed = box.cordon("policy", "--proxy", URL).stdout
    assert json.loads(printed)["network"]["proxy"] == "http://bob:***@proxy.test:3128"
    assert "--show-password" in box.sh("true", "--policy", box.write(box.outside / "p.json", printed)).outcome["fix"]
    whole = box.cordon("policy", "--show-password", "--proxy", URL).stdout
    assert json.loads(whole)["network"]["proxy"] == URL
    box.out("true", "--policy", box.write(box.outside / "p.json", whole))
    assert "canary" not in box.cordon("policy", "--proxy", "canary@proxy.test").stdout


def test_a_digest_confirms_no_guess(box):
    def digest(url):
        return box.sh("true", "--proxy", url).receipt["policy_digest"]

    assert digest(URL) == digest(URL.replace("canary", "guess")) != digest(URL.replace("bob", "eve"))


@pytest.mark.user_only
@pytest.mark.parametrize("mistake", [["--allow", URL], [f"--prxy={URL}"], ["--prxy", URL], ["--proxy", URL + "x"], ["--policy", URL]], ids=lambda words: words[0][:7])
def test_no_message_repeats_it(box, mistake):
    done = box.sh("true", *mistake)
    assert done.outcome["kind"] == "refused" and "canary" not in done.stderr + json.dumps(done.receipt)


@pytest.mark.user_only
def test_nor_does_one_about_a_broken_file(box):
    broken = box.write(box.outside / "p.json", '{"network": {"proxy": "%s\n}}' % URL)
    done = box.sh("true", "--policy", broken)
    assert done.outcome["kind"] == "refused" and "canary" not in done.stderr
