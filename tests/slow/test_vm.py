"""Cgroup v2 and Debian's kernels, as most users have them: first with no systemd, then under it."""

import json

import pytest
from engines import RIG, unpacked_packages
from harness import IS_ROOT, require
from images import Image, archive, busybox_layer, entry, folder, tar
from lasting import TWENTY_STEPS, TWENTY_STEPS_PRINT
from rigs.vm_kernel import SERIES
from rigs.vm_machine import Machine

LIMITS = "--memory 64M --cpus 1 --pids 32"
HOG = "cordon-probe touch-megabytes"
# Lets the tests run the commands of a refusal word for word.
SUDO = """cp /usr/bin/setpriv /usr/local/bin/as-root && chmod u+s /usr/local/bin/as-root
    echo 'exec as-root --reuid 0 --regid 0 --clear-groups "$@"' >/usr/local/bin/sudo
    chmod +x /usr/local/bin/sudo"""
WAIT_UNTIL = """wait_until() { for _ in $(seq 600); do ! eval "$1" || return 0; sleep 0.1; done; false; }
"""


@pytest.fixture(scope="module", params=[pytest.param(s, marks=pytest.mark.xdist_group(f"vm-{s}")) for s in SERIES])
def machine(request):
    require(IS_ROOT, "root, to make the guest's disk")
    with Machine(request.param, shares=[unpacked_packages()]) as booted:
        assert booted.out("uname -r").startswith(request.param + ".")
        booted.out(SUDO, user="root")
        yield booted


def receipt(vm, arguments, user="tester", prefix=""):
    script = f"{prefix} cordon run --receipt receipt.json {arguments} >/dev/null || :; cat receipt.json; rm receipt.json"
    return json.loads(vm.out(script, user=user))


def fix_of(refused):
    assert refused["outcome"]["kind"] == "refused"
    return refused["outcome"]["fix"].removeprefix("run: ")


def verdicts(vm, user, prefix="", cases=""):
    done = vm.sh(f"{prefix} cordon conformance --json {cases}", user=user)
    assert done.stdout, done.stderr
    cases = json.loads(done.stdout)["cases"]
    excuses = ("with no sandbox too", "declared missing: host_", "--nested for root")
    unexcused = [c for c in cases if c["verdict"] != "conforms" and not any(e in c["detail"] for e in excuses)]
    assert (done.returncode, unexcused) == (0, [])
    return {case["id"]: case["verdict"] for case in cases}


# An emulated engine is slow, so it runs on one kernel.
on_one_kernel = pytest.mark.parametrize(
    "machine", [pytest.param(SERIES[0], marks=pytest.mark.xdist_group(f"vm-{SERIES[0]}"))], indirect=True
)


def check_engine_limits(vm, user, kind, prepare, options=""):
    """`prepare` is a script that leaves $client ready, with IMAGE loaded."""
    image = Image(busybox_layer(), Env=["PATH=/bin"])
    (vm.exchange / "image.tar").write_bytes(archive(image.saved()))
    out = vm.out(WAIT_UNTIL + prepare.replace("IMAGE", "/vm/exchange/image.tar") + f"""
        run() {{ cordon run --backend {kind} {options} --image {image.reference} {LIMITS} --receipt r.json "$@" || :; }}
        run sh -c 'cd /sys/fs/cgroup; cat memory.max memory.swap.max cpu.max; tail /dev/zero; sleep 999'
        tr -d '\\n' <r.json; echo
        mkdir ~/lax; echo '#!/bin/bash
            exec '$client' "${{@/--memory-swap=*/--memory-swap=1g}}"' >~/lax/{kind}; chmod +x ~/lax/{kind}
        PATH=~/lax:$PATH run echo ran 2>&1; rm r.json""", user=user, timeout=1200)
    *seen, text, refusal = out.splitlines()
    assert seen == ["67108864", "0", "100000 100000"], out
    stopped = json.loads(text)
    assert stopped["outcome"] == {"kind": "resource_exhausted", "resource": "memory"}
    assert stopped["enforced"]["cgroup"] == "v2"
    assert stopped["enforced"]["limits"] == {"memory_bytes": 64 << 20, "swap_bytes": 0, "cpus": 1, "pids": 32}
    assert "did not apply the limits" in refusal


def limits_on_command(vm, start, user="tester"):
    """Each limit on the cgroup of a run's command or above it. `start` ends in `cordon run OPTIONS`."""
    out = vm.out(WAIT_UNTIL + f"""
        ({start} sleep 4444) &
        wait_until 'pgrep -fx "sleep 4444" >pid'
        at=/sys/fs/cgroup$(cut -d: -f3 /proc/$(cat pid)/cgroup)
        while [ $at != /sys/fs/cgroup ]; do (cd $at; grep -s . *.max *.high || :); at=${{at%/*}}; done
        kill $(cat pid); wait; rm pid""", user=user)
    return set(out.splitlines())


@pytest.mark.parametrize("user", ["root", "tester"])
def test_layers_stack_and_a_writable_root_is_saved(machine, user):
    steps = (tar(folder("t"), folder("t/old"), entry(f"t/{n}"), entry(f"t/old/{n}"), entry(f"t/.wh.{n - 2}")) for n in range(30))
    (machine.exchange / "deep.tar").write_bytes(archive(Image(busybox_layer(), *steps, name="deep").saved()))
    out = machine.out("""cordon image import /vm/exchange/deep.tar >&2
        cordon run --image deep --writable-root --save-image saved sh -ec 'cd /t; rm -r 28 old; mkdir old; touch old/new; chmod 4755 29'
        cordon run --image saved find /t -type f | sort""", user=user)
    assert out.split() == ["/t/29", "/t/old/new"]


# What 200M of memory.high, no swap and half a CPU look like there.
OUTER = {"memory.high:209715200", "memory.swap.max:0", "cpu.max:50000 100000"}


class Limits:
    """What holds however the cgroup was come by."""

    def test_a_memory_hog_is_stopped_although_swap_is_free(self, vm):
        assert int(vm.out("awk '/SwapFree/ {print $2}' /proc/meminfo")) > 500_000
        stopped = receipt(vm, f"--memory 64M {HOG} 150")
        assert stopped["outcome"] == {"kind": "resource_exhausted", "resource": "memory"}
        assert stopped["enforced"]["cgroup"] == "v2"
        assert receipt(vm, f"{HOG} 150")["outcome"] == {"kind": "exited", "code": 0}

    def test_a_fork_bomb_is_held(self, vm):
        script = """cordon run --pids 20 --receipt r.json bash -c 'b() { b | b & }; b 2>/dev/null; read -t 3 <> <(:)' || :
            cat r.json"""
        assert json.loads(vm.out(script))["usage"]["pids_limit_hit"]
        # One place is the probe's own.
        assert vm.out("cordon run --pids 20 cordon-probe start-children 19") == "done\n"
        assert vm.out("cordon run --pids 20 cordon-probe start-children 20").startswith("refused")

    def test_cpu_time_stays_within_a_tenth_of_the_quota(self, vm):
        # Timed inside, since an emulated set-up is a large part of a short run.
        spin = "TIMEFORMAT=%P; time { timeout 6 yes & timeout 6 yes; wait; } >/dev/null"
        assert float(vm.out(f"cordon run --cpus 0.25 bash -c '{spin}' 2>&1")) == pytest.approx(25, rel=0.1)

    def test_sigkill_leaves_no_process_and_no_cgroup(self, vm):
        vm.out(WAIT_UNTIL + f"""
            cordon run {LIMITS} sh -c 'setsid sleep 7777 & sleep 7777' &
            wait_until '[ $(pgrep -cfx "sleep 7777") = 2 ]'
            kill -9 $!
            wait_until '! pgrep -fx "sleep 7777" && ! pgrep -r R,S,D cordon'
            cordon run {LIMITS} true
            wait_until '! find /sys/fs/cgroup -name "cordon-*" | grep .'""")

    def test_runs_at_once_disturb_neither_each_other_nor_the_caller(self, vm):
        out = vm.out(f"""
            before=$(cat /proc/self/cgroup)
            for size in 10 150 10 10 150 10; do
              (cordon run {LIMITS} sh -c "sleep 1; {HOG} $size" >/dev/null && echo $size 0 || echo $size $?) &
            done
            wait
            [ "$before" = "$(cat /proc/self/cgroup)" ]""")
        assert sorted(out.splitlines()) == 4 * ["10 0"] + 2 * ["150 137"]

    @pytest.mark.parametrize("user", ["tester", "root"])
    def test_programs_see_limits_that_they_cannot_change(self, vm, user):
        script = "cd /sys/fs/cgroup; cat memory.max memory.swap.max cpu.max pids.max; ! echo 99 >pids.max"
        assert vm.out(f"cordon run {LIMITS} sh -ec '{script}'", user=user) == "67108864\n0\n100000 100000\n32\n"

    @pytest.mark.parametrize("user", ["tester", "root"])
    def test_each_command_of_a_lasting_sandbox_has_its_own_limits(self, vm, user):
        out = vm.out(WAIT_UNTIL + f"""
            for options in "{LIMITS}" "--pids 32"; do
              cordon start box $options; cordon exec box sh -c 'sleep 6666 & mkdir /tmp/d; chmod g+s /tmp/d'
              cordon exec box --memory 32M {HOG} 40 || echo $?
              cordon exec box {HOG} 80 || echo $?
              cordon exec box pgrep -c sleep; cordon stop box
            done
            wait_until '! find /sys/fs/cgroup -name "cordon-*" | grep .'""", user=user)
        assert out.split() == ["137", "137", "1", "137", "done", "1"]


class TestDelegated(Limits):
    @pytest.fixture
    def vm(self, machine):
        return machine

    def test_conformance(self, vm):
        assert verdicts(vm, "tester")["unix_socket.connect_in_grant_refused"] == "conforms"

    def test_conformance_of_what_differs_for_root(self, vm):
        verdicts(vm, "root", cases="fs. process. descriptor. limits.memory limits.pids")

    def test_conformance_where_root_cannot_be_mapped(self, vm):
        vm.out("mkdir /unmappable; mount -t ramfs ramfs /unmappable", user="root")
        shielded = receipt(vm, "--workspace /unmappable true", user="root")
        assert shielded["enforced"]["methods"]["root"] == "shielded"
        verdicts(vm, "root", "TMPDIR=/unmappable", "fs.outside fs.workspace fs.git fs.hidden fs.setuid credentials.")

    @pytest.mark.parametrize("options, method", [("", "mapped"), ("--device /dev/kmsg", "shielded")])
    def test_root_has_none_of_roots_power(self, vm, options, method):
        script = "echo canary >/etc/private; chmod 600 /etc/private; echo canary >/etc/public"
        vm.out(script, user="root")
        tries = "cat /etc/public; ! cat /etc/private; ! echo vm >/proc/sys/kernel/core_pattern; touch made"
        done = receipt(vm, f"{options} sh -c '{tries.replace(';', ' &&')}'", user="root")
        assert (done["outcome"]["code"], done["enforced"]["methods"]["root"]) == (0, method)
        assert vm.out("stat -c %u made; rm made", user="root") == "0\n"

    @pytest.mark.parametrize("user, options", [("tester", ""), ("root", ""), ("root", "--device /dev/kmsg")])
    def test_caches_take_writes_and_stay_as_they_were(self, vm, user, options):
        out = vm.out(f"""
            cache=~/.cache/pip; mkdir -p $cache/old; echo old >$cache/old/file; echo old >$cache/gone
            cordon run {options} sh -ec "cd $cache; echo new >>old/file; mkdir new; rm gone; cat old/file; rm -r old; mkdir old; ls old"
            cat $cache/old/file $cache/gone""", user=user)
        assert out.split() == ["old", "new", "old", "old"]

    @pytest.mark.parametrize("user, options", [("tester", ""), ("root", ""), ("root", "--device /dev/kmsg")])
    def test_git_follows_the_host_but_for_its_credentials(self, vm, user, options):
        out = vm.out(WAIT_UNTIL + f"""
            cd $(mktemp -d -p ~); git init -q -b main; git config http.extraheader CANARY; mkfifo go
            cordon run {options} bash -c "$(declare -f wait_until)"'
                cat .git/HEAD; touch up; read x
                wait_until "grep other .git/HEAD"; grep -r CANARY .git; ! touch .git/x' <>go &
            wait_until '[ -e up ]'
            git config a.b c; cp .git/config .git/config.lock; git symbolic-ref HEAD refs/heads/other
            echo >go; wait $!""", user=user)
        assert out == "ref: refs/heads/main\nref: refs/heads/other\n"

    @on_one_kernel
    @pytest.mark.parametrize("user", ["tester", "root"])
    def test_twenty_steps_in_a_lasting_sandbox(self, vm, user):
        assert vm.out(f"cd $(mktemp -d -p ~); NAME=steps OPTIONS='--memory 400M'\n{TWENTY_STEPS}", user=user, timeout=900) == TWENTY_STEPS_PRINT

    def test_entering_conforms(self, vm):
        verdicts(vm, "tester", cases="--exec enter. process. limits.memory limits.pids")

    def test_a_nested_command_cannot_lift_its_limit(self, vm):
        script = "mount -t cgroup2 none /tmp; echo max >/tmp/pids.max; mkdir /tmp/left; cordon-probe start-children 20"
        assert vm.out(f"cordon run --nested --pids 30 unshare -rmC sh -ec '{script}'") == "done\n"
        assert vm.out(f"cordon run --nested --pids 10 unshare -rmC sh -ec '{script}'").startswith("refused")
        assert vm.out("find /sys/fs/cgroup -name 'cordon-*'") == ""

    def test_the_commands_of_the_refusal_get_a_stranger_a_cgroup(self, vm):
        fix = fix_of(receipt(vm, f"{LIMITS} true", user="stranger"))
        vm.out(f"{fix}\ncordon run {LIMITS} true", user="stranger")

    def test_the_commands_of_the_refusal_work_in_a_container(self, vm):
        def in_container(script):
            return f"""mkdir -p /sys/fs/cgroup/container; echo $$ >/sys/fs/cgroup/container/cgroup.procs
                exec unshare -mC bash -e <<'END'
                umount /sys/fs/cgroup; mount -t cgroup2 none /sys/fs/cgroup
                {script}\nEND"""

        refused = vm.sh(in_container(f"cordon run {LIMITS} true; false"), user="root")
        fix = refused.stderr.partition("; run: ")[2]
        vm.out(in_container(f"{fix}\ncordon run {LIMITS} true"), user="root")

    def test_doctor_names_apparmor(self, vm):
        # Debian's kernels lack Ubuntu's sysctl, so a file stands in for it, and a chroot for its effect.
        script = """mount -t tmpfs none /proc/sys/kernel; echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
            mkdir -p /jail; mount --rbind / /jail
            exec chroot /jail setpriv --reuid 1000 --regid 1000 --clear-groups cordon doctor"""
        jailed = vm.sh(f"unshare -m sh -ec '{script}'", user="root")
        assert "cause: AppArmor" in jailed.stdout

    def test_a_run_stays_beneath_the_limits_of_its_caller(self, vm):
        enter = "own=/sys/fs/cgroup/tester/capped; mkdir -p $own; echo 200M >$own/memory.max; echo $$ >$own/cgroup.procs; "
        assert "none has been delegated" in vm.sh(enter + f"cordon run {LIMITS} true; false").stderr
        # Alone in it, cordon can make room.
        assert vm.sh(enter + f"exec cordon run --memory 600M {HOG} 1").returncode == 0
        assert vm.out("ls -d /sys/fs/cgroup/tester/capped/*/") == "/sys/fs/cgroup/tester/capped/supervisor/\n"

    @staticmethod
    def enter(name, settings, leaf=""):
        """A script that sets limits on a new cgroup, and enters it, or `leaf` beneath it."""
        return f"""own=/sys/fs/cgroup/tester/{name}; mkdir -p $own/{leaf}; (cd $own; {settings})
            echo 0 >$own/{leaf}/cgroup.procs; """

    def test_outer_limits_stay_in_force(self, vm):
        settings = "echo 200M >memory.high; echo 0 >memory.swap.max; echo 50000 >cpu.max"
        vm.out("mkdir /sys/fs/cgroup/tester/elsewhere")
        assert not OUTER & limits_on_command(vm, "cordon run --pids 64")
        given = "cordon run --pids 64 --memory 300M --cgroup-parent /sys/fs/cgroup/tester/elsewhere"
        assert OUTER | {"pids.max:64", "memory.max:314572800"} <= limits_on_command(vm, self.enter("high", settings) + given)
        # Beside the caller would be outside its limits. The fix makes room beneath them.
        enter = self.enter("high-only", "echo 200M >memory.high")
        refused = receipt(vm, "--pids 64 true", prefix=enter)
        assert "memory.high" in refused["outcome"]["reason"]
        fixed = f"{enter} me=$BASHPID; {fix_of(refused).replace('$$', '$me')}; cordon run --pids 64"
        assert {"memory.high:209715200", "pids.max:64"} <= limits_on_command(vm, fixed)

    def test_an_outer_limit_that_cannot_go_along_is_a_refusal(self, vm):
        enter = """cd /sys/fs/cgroup; echo +cpuset >cgroup.subtree_control; mkdir -p pinned far/away
            echo +pids >far/cgroup.subtree_control; echo $$ >pinned/cgroup.procs; cd ~/project;"""
        options = "--pids 9 --cgroup-parent /sys/fs/cgroup/far/away true"
        assert receipt(vm, options, "root", enter)["outcome"]["kind"] == "exited"
        vm.out("echo 0 >/sys/fs/cgroup/pinned/cpuset.cpus", user="root")
        assert "cpuset.cpus" in receipt(vm, options, "root", enter)["outcome"]["reason"]
        vm.out("cd /sys/fs/cgroup; rmdir pinned far/away far; echo -cpuset >cgroup.subtree_control", user="root")

    @pytest.mark.parametrize("leaf", ["", "leaf"])
    def test_outer_limits_are_visible(self, vm, leaf):
        enter = self.enter(f"seen-{leaf}", "echo 512M >memory.max; echo 90000 >cpu.max", leaf)
        show = "cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/cpu.max"
        assert vm.sh(f"cordon run {show}").returncode == 1
        assert vm.out(f"{enter} cordon run {show}") == "536870912\n90000 100000\n"
        heap = "java -XX:+PrintFlagsFinal -version 2>&1 | awk '/ MaxHeapSize/ {print $4}'"
        assert vm.out(f"{enter} cordon run {heap}") == f"{128 << 20}\n"
        if leaf:  # so there is room for a cgroup of the run's own
            for options, seen in (("--pids 64", 512 << 20), ("--memory 900M", 512 << 20), ("--memory 64M", 64 << 20)):
                assert vm.out(f"{enter} cordon run {options} {show}") == f"{seen}\n90000 100000\n"

    def test_a_bystander_under_the_same_limit_outlives_the_command(self, vm):
        enter = self.enter("shared", "echo 200M >memory.max; echo 0 >memory.swap.max")
        out = vm.out(WAIT_UNTIL + enter + f"""
            python3 -c "import time; held = b'x' * (110 << 20); open('holds', 'w'); time.sleep(600)" &
            wait_until '[ -e holds ]'; rm holds
            run() {{ cordon run --receipt r.json "$@" >/dev/null || :; tr -d '\\n' <r.json; echo; }}
            run sh -c 'head -c 1G /dev/zero >/tmp/a'; run {HOG} 150; run {HOG} 5
            kill $!""")
        filled, killed, modest = map(json.loads, out.splitlines())
        assert filled["outcome"] == {"kind": "exited", "code": 1} and filled["usage"]["private_full"]
        assert killed["outcome"] == {"kind": "resource_exhausted", "resource": "memory"} and killed["usage"]["outer_oom_kill"]
        assert modest["outcome"] == {"kind": "exited", "code": 0}

    @pytest.mark.parametrize("user", ["tester", "root"])
    def test_disk_counts_caches_closed_folders_and_deleted_files(self, vm, user):
        vm.out("mkdir -p ~/.cache/pip", user=user)
        for script in ("exec 3>~/.cache/pip/a", "mkdir d; exec 3>d/a; chmod 0 d", "exec 3>a; rm a"):
            run = f"--workspace-mode copy --disk 4M sh -c '{script}; head -c %dM /dev/zero >&3; sleep %d'"
            assert receipt(vm, run % (1, 0), user)["outcome"] == {"kind": "exited", "code": 0}
            assert receipt(vm, run % (8, 60), user)["outcome"] == {"kind": "resource_exhausted", "resource": "disk"}

    def test_cgroup_parent(self, vm):
        vm.out("mkdir /sys/fs/cgroup/tester/pool; echo 5 >/sys/fs/cgroup/tester/pool/pids.max")
        run = "cordon run --pids 99 --cgroup-parent /sys/fs/cgroup/{} cordon-probe start-children 9"
        assert vm.out(run.format("tester")) == "done\n"
        assert vm.out(run.format("tester/pool")).startswith("refused")
        assert vm.sh(run.format("tester/shell")).returncode == 125

    @on_one_kernel
    def test_docker_is_held_to_the_limits(self, vm):
        (vm.exchange / "engine").write_bytes(RIG.read_bytes())
        # Docker applies a swap limit only if its own cgroup could have one, which the top one cannot.
        prepare = """mkdir -p /opt /var/tmp/docker /sys/fs/cgroup/engine/daemon; cd /sys/fs/cgroup/engine
            echo +cpu +memory +pids >cgroup.subtree_control; echo $$ >daemon/cgroup.procs; cd ~/project
            install /vm/exchange/engine ~; coproc ~/engine docker /var/tmp/docker
            trap "exec ${COPROC[1]}>&-; wait" EXIT; read -u ${COPROC[0]}
            client=/var/tmp/docker/bin/docker; PATH=${client%/*}:$PATH
            docker -H unix:///var/tmp/docker/socket load -qi IMAGE >&2"""
        check_engine_limits(vm, "root", "docker", prepare, "--engine-socket /var/tmp/docker/socket")

    def test_the_system_ceiling_binds_every_user_unasked(self, vm):
        vm.out("""mkdir -p /etc/cordon; echo '{"limits": {"pids": 9}}' >/etc/cordon/ceiling.json""", user="root")
        try:
            assert receipt(vm, "true")["enforced"]["limits"]["pids"] == 9
            assert "beyond the ceiling" in receipt(vm, "--net host true", user="root")["outcome"]["reason"]
            vm.out("chmod 600 /etc/cordon/ceiling.json", user="root")
            assert receipt(vm, "true")["outcome"]["kind"] == "refused"
        finally:
            vm.out("rm /etc/cordon/ceiling.json", user="root")

    @pytest.mark.parametrize("sysctl", ["kernel.unprivileged_userns_clone", "user.max_user_namespaces"])
    def test_doctor_names_the_sysctl_and_its_fix_works(self, vm, sysctl):
        vm.out(f"sysctl -w {sysctl}=0", user="root")
        done = vm.sh("cordon doctor --json")
        found = json.loads(done.stdout)["mechanisms"][0]
        vm.out(found["fix"].removeprefix("run: ").split("; or ")[0])
        assert done.returncode == 1 and sysctl in found["detail"]
        assert "\nok    user_namespaces" in vm.out("cordon doctor")


class TestSystemd(Limits):
    @pytest.fixture
    def vm(self, machine):
        if machine.sh("test -d /run/systemd/system", user="root").returncode != 0:
            machine.start_systemd()
        return machine

    def where(self, vm, user="tester", prefix=""):
        """The cgroup of a run's command, as the host sees it."""
        return vm.out(WAIT_UNTIL + f"""
            {prefix} cordon run {LIMITS} sleep 5555 &
            wait_until 'pgrep -fx "sleep 5555" >pid'
            cat /proc/$(cat pid)/cgroup; kill $(cat pid); wait""", user=user)

    def test_a_plain_login_gets_a_scope_from_its_own_manager(self, vm):
        assert "/session-" in vm.out("cat /proc/self/cgroup")
        assert "/user@1000.service/app.slice/cordon-" in self.where(vm)
        assert "/system.slice/cordon-" in self.where(vm, "root")

    def test_only_a_delegated_unit_is_used_as_it_is(self, vm):
        scope = "systemd-run -q --user --scope"
        assert "/given.scope/cordon-" in self.where(vm, prefix=f"{scope} -u given -p Delegate=yes")
        assert "/app.slice/cordon-" in self.where(vm, prefix=f"{scope} -u plain")

    @pytest.mark.parametrize("user, manager", [("tester", "--user"), ("root", "--system")])
    def test_outer_limits_go_along_to_the_scope(self, vm, user, manager):
        unit = f"systemd-run -q {manager} --scope -p MemoryHigh=200M -p MemorySwapMax=0 -p CPUQuota=50% -p TasksMax=77"
        assert not OUTER & limits_on_command(vm, "cordon run --pids 99", user)
        assert OUTER | {"pids.max:77", "pids.max:99"} <= limits_on_command(vm, f"{unit} cordon run --pids 99", user)

    @pytest.mark.parametrize("user, manager", [("tester", "--user"), ("root", "--system")])
    def test_a_sandbox_outlives_the_unit_that_started_it(self, vm, user, manager):
        out = vm.out(f"""
            systemd-run -q {manager} --wait --same-dir -p MemoryMax=70M cordon start lasts
            cordon exec lasts {HOG} 5; cordon exec lasts --pids 3 cordon-probe start-children 5
            cordon exec lasts cat /sys/fs/cgroup/memory.max; cordon stop lasts""", user=user)
        assert out.startswith("done\nrefused") and out.endswith(f"{70 << 20}\n")

    def test_limits_outlast_a_reload_of_systemd(self, vm):
        out = vm.out(WAIT_UNTIL + f"""
            mkfifo go
            cordon run {LIMITS} sh -c 'touch up; read x; cat /sys/fs/cgroup/cpu.max' <>go &
            wait_until '[ -e up ]'; systemctl --user daemon-reload; sudo systemctl daemon-reload
            echo >go; wait""")
        assert out == "100000 100000\n"

    def test_conformance(self, vm):
        verdicts(vm, "tester", cases="limits.memory limits.pids limits.cpu_time")

    @on_one_kernel
    def test_rootless_podman_is_held_to_the_limits(self, vm):
        vm.out(f"""ln -s {unpacked_packages()}/usr/bin/{{podman,conmon}} /usr/local/bin
            echo tester:200000:65536 | tee /etc/subuid >/etc/subgid; rm -rf /etc/containers; mkdir /etc/containers
            echo '{{"default": [{{"type": "insecureAcceptAnything"}}]}}' >/etc/containers/policy.json""", user="root")
        check_engine_limits(vm, "tester", "podman", "client=/usr/local/bin/podman; podman load -qi IMAGE >&2")

    def test_the_commands_of_the_refusals_work(self, vm):
        old_default = "/etc/systemd/system/user@.service.d"
        vm.out(f"mkdir -p {old_default}; printf '[Service]\\nDelegate=\\nDelegate=memory pids\\n' >{old_default}/0.conf; systemctl daemon-reload", user="root")
        # As after su, or under cron: no login, and so no manager.
        as_stranger = "cd /home/stranger/project; HOME=/home/stranger setpriv --reuid 1001 --regid 1001 --clear-groups"
        for hint in ("enable-linger", "Delegate="):
            fix = fix_of(receipt(vm, f"{LIMITS} true", "root", as_stranger))
            assert hint in fix
            vm.out(f"{as_stranger} sh -e <<'END'\n{fix}\nEND\n" + WAIT_UNTIL + "wait_until 'systemctl is-active user@1001'", user="root")
        assert receipt(vm, f"{LIMITS} true", "root", as_stranger)["outcome"]["kind"] == "exited"
