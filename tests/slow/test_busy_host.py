import os

from busy_host import work_beside_a_run

ROUNDS = int(os.environ.get("CORDON_BUSY_ROUNDS", 1001))  # for root, and again for a user
WAITS = not os.environ.get("CORDON_BUSY_RACE")


def test_no_canary_runs_and_the_run_goes_on(box):
    obeyed, receipt = work_beside_a_run(box, seed=box.uid, rounds=ROUNDS, waits=WAITS)
    assert obeyed == []
    assert receipt["outcome"] == {"kind": "exited", "code": 0}
    put_back = {os.path.relpath(event["path"], box.workspace) for event in receipt["guard_events"] if event["kind"] == "put_back"}
    assert put_back >= {".env", "shared.cfg", "hooks", "fixed", "node_modules", "deps/lib", "deps/lib/.git"}
