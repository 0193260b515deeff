"""On an engine too, a copy never writes the real tree."""

from containers import engine, there  # noqa: F401
from copying import changed_paths
from verifying import keep, snapshot, write_all


def test_grants_show_the_copy(box, there):
    write_all(box, {"src/a": "old\n", "top": "old\n", "docs/a": "old\n", ".env": "canary", "a.pem": "canary"})
    before = snapshot(box.workspace)
    options = ("--write", "src", "--read", "docs", "--write-at", ".", "/testbed", "--tmpfs", "src/new/cache", "--hide", "*.pem")
    script = """echo new >src/a; echo new >/testbed/top; echo new >/testbed/docs/a; grep -q new docs/a
        touch docs/b && exit 1; grep -rs canary . /testbed && exit 1; true"""
    assert changed_paths(keep(box, script, *there, *options)) == {"src/a", "top", "docs/a"}
    assert snapshot(box.workspace) == before
