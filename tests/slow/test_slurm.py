"""The job-array recipe on a one-node Slurm, which has its own mounts, network and processes."""

import json
import shutil

import pytest
from harness import TOP
from manual import example
from manual_runner import assert_shows, transcript
from packages import debian_root, in_private_mounts

pytestmark = pytest.mark.user_only

SETTINGS = """ClusterName=test
SlurmctldHost=node(127.0.0.1)
SlurmUser=root
AuthInfo=socket=/run/munge/socket
StateSaveLocation=/run/slurm
SlurmdSpoolDir=/run/slurm
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName=node NodeAddr=127.0.0.1 CPUs=8 RealMemory=16000 State=IDLE
PartitionName=all Nodes=node Default=YES
"""


def on_slurm(box, script):
    slurm = debian_root("bookworm", "slurmctld", "slurmd", "slurm-client", "munge")
    box.env["SLURM_CONF"] = str(box.write(box.top / "slurm.conf", SETTINGS))
    box.env["PATH"] = f"{box.programs}:{box.top}:{box.env['PATH']}"
    shutil.copy(TOP / "integrations/slurm/cordon-slurm", box.top)
    start = f"""overlay /usr {slurm}/usr; overlay /etc; mount -t tmpfs -o mode=755 run /run
        hostname node && ip link set lo up && ip address add 192.0.2.1/32 dev lo
        echo 'tester:x:{box.uid}:{box.uid}::{box.home}:/bin/sh' >> /etc/passwd
        mkdir /run/munge /run/slurm && mungekey --keyfile /run/munge/key
        munged --force --key-file /run/munge/key --socket /run/munge/socket --log-file /run/munge/log \\
            --seed-file /run/munge/seed
        ln -s slurmstepd-wlm /usr/sbin/slurmstepd
        slurmctld-wlm -D >&2 & slurmd-wlm -D >&2 &
        timeout 60 sh -c 'until sinfo -ho %t | grep -qx idle; do sleep 0.2; done' """
    namespaces = ["--net", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child"]
    return in_private_mounts(box, start, script, namespaces)


def add_project(box, name, command):
    box.write(f"{name}/cordon.json", json.dumps({"stages": [{"name": "test", "run": command}]}))


def test_reports_are_gathered(limited_box):
    box = limited_box
    add_project(box, "good one", "true")
    add_project(box, "$(bad)", "false")
    box.write("list", "\ufeffgood one\r\n\r\n$(bad)\r\nabsent")
    shown = on_slurm(box, "timeout 120 cordon-slurm list results || echo $?")
    assert [line.split("\t")[0] for line in shown.splitlines()] == ["pass", "fail", "not_run", "2"]
    results = json.loads((box.workspace / "results/summary.json").read_text())["results"]
    assert [result["workspace"] for result in results] == [f"{box.workspace}/{n}" for n in ("good one", "$(bad)", "absent")]
    assert results[1]["reason"] == "stage_failed"
    assert json.loads(open(results[0]["report"]).read())["enforced"]["limits"]["memory_bytes"] == 2 << 30


def test_the_manuals_example(limited_box):
    add_project(limited_box, "submissions/a", "true")
    add_project(limited_box, "submissions/b", "false")
    commands, shown = zip(*transcript(example("slurm")))
    assert_shows(on_slurm(limited_box, "set +e\n" + "".join(commands) + "true"), sum(shown, []), "slurm.md")


def test_a_signal_cancels_the_tasks(limited_box):
    add_project(limited_box, "slow", "sleep 600")
    script = """echo slow > list; cordon-slurm list results &
        timeout 60 sh -c 'until squeue -ho %T | grep -q RUNNING; do sleep 0.2; done'
        kill $!; wait $! || echo $?
        timeout 60 sh -c 'while squeue -ho %T | grep -q RUNNING; do sleep 0.2; done'"""
    assert on_slurm(limited_box, script) == "2\n"


def test_a_mistake_leaves_no_folder_in_the_way_of_the_next_try(limited_box):
    script = """echo . > list; touch empty
        for list in absent empty; do cordon-slurm $list results || echo $?; done
        SBATCH_PARTITION=absent cordon-slurm list results || echo $?
        ls"""
    assert on_slurm(limited_box, script).split() == ["2", "2", "2", "empty", "list"]
