"""--explain in a run that has the relay."""

import pytest
from lab import lab, shared_lab  # noqa: F401


@pytest.mark.parametrize("curl", ["curl", "curl --noproxy '*'"])
def test_it_names_the_denied_hosts_and_not_the_relay(box, lab, curl):
    script = f"{curl} http://allowed.test/hello http://allowed.test:8080/hello"
    denials = box.sh(script, "--explain", "--allow", "allowed.test").receipt["denials"]
    assert [d["fix"] for d in denials if d["kind"] == "host"] == ["--allow allowed.test:8080"]
