"""The system looks inside as it does outside, on ordinary hosts and on odd ones."""

import platform
import shutil

import pytest
from harness import require
from scenes import in_mount_namespace

SSH_SETTING = "ssh -G example.test | grep '^connecttimeout'"


def with_ssh_files(box, files, script):
    """/etc/ssh as Fedora and Ubuntu have it, with `files` made by a script in its folder of drop-ins."""
    require(shutil.which("ssh"), "ssh")
    prepare = f"""for d in /etc/ssh /usr/local/games; do mount -t tmpfs -o mode=755 none $d; done
        (cd /etc/ssh; echo 'Include /etc/ssh/ssh_config.d/*.conf' > ssh_config; mkdir ssh_config.d; cd ssh_config.d; {files})
        (cat /etc/passwd; echo tester:x:{box.uid}:{box.uid}::{box.home}:/bin/sh) > ../passwd; mount --bind ../passwd /etc/passwd"""
    return in_mount_namespace(box, prepare, script)


SSH_LAYOUTS = {
    "drop-in": "echo ConnectTimeout 17 > a.conf",
    "linked, as on Ubuntu": "echo ConnectTimeout 17 > /usr/local/games/a; ln -s /usr/local/games/a a.conf",
    "included twice, as on Fedora": r"printf 'Match final all\n\tInclude /usr/local/games/a\n' > a.conf; echo ConnectTimeout 17 > /usr/local/games/a",
    "relative and quoted": """echo 'include="none" b.*' > a.conf; echo ConnectTimeout 17 > ../b.cfg""",
}


@pytest.mark.parametrize("layout", SSH_LAYOUTS)
def test_ssh_takes_the_systems_configuration(box, layout):
    done = with_ssh_files(box, SSH_LAYOUTS[layout], f"{SSH_SETTING}; $CORDON run -- {SSH_SETTING}")
    assert done.stdout == "connecttimeout 17\n" * 2, done.stderr


def test_no_private_or_hidden_file_of_ssh_is_copied_in(box):
    files = "echo '# canary' > a.conf; chmod 600 a.conf; echo '# public' > b.conf"
    read = "cat /etc/ssh/ssh_config.d/a.conf /etc/ssh/ssh_config.d/b.conf || true"
    masks = ["", "--hide /etc/ssh", "--hide /etc/ssh/ssh_config.d/b.conf"]
    done = with_ssh_files(box, files, "; ".join(f"$CORDON run {mask} -- {read}" for mask in masks))
    assert done.stdout == "# public\n", done.stderr


@pytest.mark.parametrize("options", [[], ["--nested"], ["--user", "77:78"], ["--device", "/dev/null"], ["--allow", "a.test"]], ids=str)
def test_ping_reaches_the_loopback(box, options):
    require(shutil.which("ping"), "ping")
    assert "1 received" in box.out("ping -c1 127.0.0.1", *options)


def test_only_uid_zero_serves_on_a_low_port(box):
    serve = """python3 -c 'import socket; socket.create_server(("127.0.0.1", 80))'"""
    box.out(serve, "--user", "0:0")
    assert box.fails(serve, "--user", "77:77")


@pytest.mark.parametrize(
    "script",
    [
        "cat /sys/kernel/mm/transparent_hugepage/enabled /sys/kernel/mm/transparent_hugepage/hpage_pmd_size",
        "ls /sys/kernel/mm/hugepages",
        "lscpu | grep -E '^(CPU.s|NUMA|L1d|Thread)'",
        "cat /sys/devices/system/clocksource/clocksource0/current_clocksource",
        "cd /sys/class/net/lo && cat address flags mtu operstate type",
        "getconf _NPROCESSORS_CONF; getconf _PHYS_PAGES; head -1 /proc/meminfo",
        "cat /proc/sys/kernel/random/boot_id /proc/sys/fs/inotify/max_user_watches /proc/sys/vm/overcommit_memory",
        "df --output=size . && test -s /etc/mtab",
    ],
)
def test_what_programs_read_about_the_machine(box, script):
    assert box.sh(script).stdout == box.host("sh", "-c", script).stdout != ""


def test_sys_lists_the_interfaces_that_the_command_has(box):
    script = "grep . /sys/class/net/*/mtu /dev/null"
    assert box.out(script) == "/sys/class/net/lo/mtu:65536\n"
    assert box.out(script, "--net", "host") == box.out(script, "--read", "/sys") == box.host_sh(script)
    assert box.fails(script, "--hide", "/sys/class")
    assert box.out("ls /sys/class /sys/kernel; find /sys -writable") == "/sys/class:\nnet\n\n/sys/kernel:\nmm\n"


def test_shell_names_one_that_runs(box):
    script = '"$SHELL" -c "echo $SHELL"'
    own = box.write(box.home / "bin/shell", '#!/bin/sh\nexec sh "$@"\n', 0o755)
    assert box.out(script, env={"SHELL": "/bin/bash"}) == "/bin/bash\n"
    assert box.out(script, env={"SHELL": str(own), "PATH": f"{own.parent}:/usr/bin"}) == f"{own}\n"
    assert box.out(script, env={"SHELL": str(own)}) == "/bin/sh\n"


# Each job waits for the other, so they end only if they run side by side.
MEETING = "all: a b\na:\n\t@echo met > fifo\nb:\n\t@cat fifo\n"


@pytest.mark.parametrize("options", ["", "--backend landlock"])
def test_make_shares_its_job_slots(box, options):
    box.write("inner.mk", MEETING)
    box.write("Makefile", f"all:\n\t@$(CORDON) run --timeout 60s {options} -- $(MAKE) -f inner.mk\n")
    assert box.host_sh("mkfifo fifo; make -s -j2") == "met\n"


def test_make_passes_its_switches_and_no_variable(box):
    box.write("Makefile", "all:\n\t+@$(CORDON) run $(OPTIONS) -- sh -c 'echo $$MAKEFLAGS; ls /proc/self/fd | wc -l'\n")
    flags, descriptors = box.host_sh("make -ks -j2 'TOKEN=canary -j9'").splitlines()
    assert flags.startswith("ks -j2 --jobserver-auth=") and len(flags.split()) == 3 and descriptors == "6"
    ceiling = box.write(box.outside / "ceiling.json", "{}")
    assert box.host_sh(f"make -j2 'OPTIONS=--ceiling {ceiling}'") == "\n4\n"
    assert box.out("echo $MAKEFLAGS", env={"MAKEFLAGS": "-j8"}) == "-j8\n"


def test_makeflags_grants_nothing_but_a_pipe_or_a_fifo(box):
    file = box.write(box.outside / "file", "canary")
    script = f"""for place in 3,4 fifo:{file} fifo:{box.outside}; do
        MAKEFLAGS="-j2 --jobserver-auth=$place" $CORDON run -- sh -c 'echo "[$MAKEFLAGS]"; cat /dev/fd/3 {file}; true' 3<{file} 4<{file}; done"""
    assert box.host_sh(script) == "[]\n" * 3


HOSTS = {
    **{f"/proc is {flags}": f"mount -t proc -o {flags} proc /proc" for flags in ("noatime", "strictatime", "nodiratime", "hidepid=2")},
    "/sys is noatime": "mount -o remount,bind,ro,noatime /sys",
    "no /sys": "mount -t tmpfs -o mode=755 none /sys",
    "WSL's resolv.conf": """mount -t tmpfs -o mode=755 none /mnt; mkdir /mnt/wsl /mnt/upper /mnt/work; touch /mnt/wsl/resolv.conf
        ln -s /mnt/wsl/resolv.conf /mnt/upper; mount -t overlay -o lowerdir=/mnt/upper:/etc none /etc""",
    "WSL's PATH": """mount -t ramfs -o mode=777 none /mnt; mkdir -p '/mnt/c/Program Files (x86)/bin'; PATH="$PATH:/mnt/c/Program Files (x86)/bin" """,
    "WSL's drivers": "mount -t ramfs -o noatime,mode=555 none /usr/local/games",
    "an engine's files in /etc": "for f in hosts resolv.conf hostname; do cp /etc/$f ..; mount --bind -o ro ../$f /etc/$f; done",
    "a /dev with no tty": """mount -t tmpfs -o mode=755 none /mnt; cp -a /dev/{null,zero,random,urandom,fd} /mnt; mount --bind /mnt /dev""",
}


@pytest.mark.parametrize("host", HOSTS)
def test_a_run_starts_where(box, host):
    done = in_mount_namespace(box, HOSTS[host], "$CORDON run -- sh -c 'cat /proc/self/comm /etc/resolv.conf; touch made'")
    assert done.stdout == "cat\nnameserver 127.0.0.53\n" and done.returncode == 0, done.stderr


@pytest.mark.root_only
@pytest.mark.parametrize("backend", ["native", "landlock"])
def test_root_of_a_container_that_denies_setgroups(box, backend):
    script = f"""mkfifo ../made ../mapped
        setpriv --groups 0,70000 unshare -Um sh -c 'echo > ../made; read x < ../mapped; exec $CORDON run --backend {backend} -- id -u' &
        read x < ../made; echo deny > /proc/$!/setgroups
        for map in uid_map gid_map; do echo 0 0 65536 > /proc/$!/$map; done
        echo > ../mapped; wait $!"""
    assert box.host_sh(script) == "0\n"


SOCKETCALL = """#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static unsigned words[4];
static int ends[2];
static int socketcall(int call) {
  int result = 102;
  __asm__ volatile("int $0x80" : "+a"(result) : "b"(call), "c"(words) : "memory");
  return result;
}
int main(int count, char **given) {
  for (int i = 0; i < 3; ++i) words[i] = atoi(given[i + 2]);
  words[3] = (unsigned long)ends;
  const int call = atoi(given[1]), made = socketcall(call);
  char letter = 0;
  if (made < 0) return printf("%d", made) < 0;
  if (call == 8) return write(ends[0], "p", 1) + read(ends[1], &letter, 1) != 2 || putchar(letter) < 0;
  dup2(made, 0);
  return system("python3 -c 'import socket; s = socket.socket(fileno=0); s.bind((\\"127.0.0.53\\", 5353)); print(s.getsockopt(1, 71, 8) == socket.socket().getsockopt(1, 71, 8))'") != 0;
}"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="this ABI is x86's")
def test_32bit_programs_make_sockets_under_the_same_rules(box):
    box.write("call.c", SOCKETCALL)
    box.host_sh("cc -no-pie call.c -o call")
    require(box.host("./call", 8, 1, 1, 0).stdout == "p", "a kernel with the i386 ABI")
    abi = ["--allow-syscall", "@32bit"]
    assert box.out("./call 8 1 1 0; ./call 1 2 1 0", *abi) == "pTrue\n"  # in the sandbox's network
    assert box.out("./call 1 16 3 15", *abi).startswith("-")
    assert not box.sh("./call 1 16 3 15", *abi, "--allow-syscall", "@any_socket").stdout.startswith("-")
    assert box.out("./call 1 2 1 0", *abi, "--deny-syscall", "socket").startswith("-")
    for call, fixes in ("1 16 3 15", ["--allow-syscall @any_socket"]), ("8 1 1 0", []):
        assert [d["fix"] for d in box.sh(f"./call {call}; false", *abi, "--explain").receipt["denials"]] == fixes
