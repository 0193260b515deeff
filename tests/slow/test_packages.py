"""Cordon as it is installed, and on the hosts that CI uses."""

import json
import os
import re
import shutil
import tempfile
from pathlib import Path

import pexpect
import pytest
from engines import private_engine
from harness import IS_ROOT, TOP, require
from packages import call, debian_13, in_private_mounts, make_packages, unpack
from rigs.vm_machine import Machine

pytestmark = [pytest.mark.user_only, pytest.mark.xdist_group("packages")]

MAINTAINER = "Build & Release"
WORKS = """
cordon run -- sh -c 'echo made > file; ! touch /usr/file 2>/dev/null'
cordon verify -- test -s file >&2
cordon verify -- test -s absent >&2 || status=$?
echo "$(cat file) $status"
"""


@pytest.fixture(scope="module")
def made():
    require(IS_ROOT, "root")
    with tempfile.TemporaryDirectory(prefix="test-packages-", dir="/var/tmp") as name:
        folder = Path(name)
        folder.chmod(0o755)
        deb, tarball = make_packages(folder, DEBFULLNAME=MAINTAINER, DEBEMAIL="cordon@example.org")
        yield {"folder": folder, "deb": deb, "tarball": tarball, "prefix": unpack(tarball, folder / "any place")}


def test_the_deb_is_lintian_clean(made):
    call("lintian", "--allow-root", "--fail-on", "error,warning", made["deb"])


def test_from_the_deb(made, limited_box):
    install = f"overlay /usr; overlay /etc; overlay /var/lib; overlay /var/cache; overlay /var/log\n"
    install += f"dpkg --no-triggers -i {made['deb']} >&2"
    script = WORKS + "command -v cordon; pkg-config --variable=prefix cordon | xargs realpath"
    assert in_private_mounts(limited_box, install, script) == "made 1\n/usr/bin/cordon\n/usr\n"


def test_from_the_tarball_on_another_release(made, limited_box):
    """Debian 13 with a shell and little else, so nothing of this host's can be relied on."""
    box, root = limited_box, limited_box.top / "root"
    unpack(made["tarball"], root / "usr/local")
    enter = f"""overlay {root} {debian_13()} && cd {root}
        cp /bin/busybox . && mkdir -p proc dev sys var/tmp .{box.workspace} .{box.home} && chmod 1777 var/tmp
        ln -sf dash usr/bin/sh && ln -s dash usr/bin/bash && chmod 755 .
        cp "$(command -v setpriv)" "$(realpath /usr/lib/*/libcap-ng.so.0)" usr/bin && /sbin/ldconfig -n usr/bin
        for folder in /proc /dev /sys {box.workspace}; do mount --rbind $folder .$folder; done
        pivot_root . . && /busybox umount -l . && cd {box.workspace} && hash -r
        export LD_LIBRARY_PATH=/usr/bin"""
    assert in_private_mounts(box, enter, WORKS + "test ! -e /usr/bin/python3") == "made 1\n"


def test_the_tarballs_library_works_from_any_folder(made, box):
    library = next(unpack(made["tarball"], box.outside / "tree").glob("lib/*/libcordon.so.1")).parent
    box.write("run.c", (TOP / "examples/run.c").read_text())
    env = {"LD_LIBRARY_PATH": str(library), "PKG_CONFIG_PATH": f"{library}/pkgconfig"}
    assert box.host_sh("cc run.c $(pkg-config --cflags --libs cordon) && ./a.out", env=env) == "exited: HELLO\n"


def test_any_name_may_be_the_maintainers(made):
    assert call("dpkg-deb", "--field", made["deb"], "Maintainer") == f"{MAINTAINER} <cordon@example.org>\n"


def test_every_command_has_a_page_that_names_its_options(made):
    cordon, pages = made["prefix"] / "bin/cordon", made["prefix"] / "share/man"

    def page(name):
        shown = call("man", "-M", pages, "--no-hyphenation", name, env={**os.environ, "MANWIDTH": "999", "LC_ALL": "C"})
        return set(re.findall(r"--[a-z-]+", shown))

    shared = page("cordon-run")
    for command in re.findall(r"^  (\w+) ", call(cordon, "--help"), re.MULTILINE):
        options = set(re.findall(r"(?:^  |, )(--[a-z-]+)", call(cordon, command, "--help"), re.MULTILINE))
        assert options - shared - page(f"cordon-{command}") == set(), command
    for program in (made["prefix"] / "bin").iterdir():
        page(program.name)


def test_the_notices_and_the_changelog_fit_the_build(made):
    docs = made["prefix"] / "share/doc/cordon"
    linked = re.findall(r"^======== (\S+) ", (docs / "THIRD-PARTY").read_text(), re.MULTILINE)
    assert set(linked) == set(re.findall(r"^  (\S+) ", (docs / "NOTICE").read_text(), re.MULTILINE))
    version = call(made["prefix"] / "bin/cordon", "--version").split()[1]
    assert f"## {version}\n" in (docs / "CHANGELOG.md").read_text()


COMPLETIONS = {
    "polic": "policy",
    "run --workspace-m": "--workspace-mode",
    "run --backend land": "landlock",
    "run --git w": "write",
    "run --read-at / uniq": "unique-file",
    "run --pids 9 -- sha256s": "sha256sum",
    "state rem": "remove",
}


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completions(made, box, shell):
    box.write("unique-file")
    share = made["prefix"] / "share"
    env = {**box.env, "PATH": f"{made['prefix']}/bin:/usr/bin:/bin", "TERM": "dumb", "SHARE": str(share)}
    if shell == "fish":
        for typed, word in COMPLETIONS.items():
            script = f'source "$SHARE/fish/vendor_completions.d/cordon.fish"; complete -C "cordon {typed}"'
            assert box.host("fish", "--no-config", "-c", script, env=env).stdout.split()[:1] == [word]
        return
    argv, load = {
        "bash": (["--norc"], '. /usr/share/bash-completion/bash_completion; . "$SHARE/bash-completion/completions/cordon"'),
        "zsh": (["-f"], 'bindkey -e; fpath=("$SHARE/zsh/site-functions" /usr/share/zsh/functions/Completion/{,Base,Unix,Zsh}); autoload compinit; compinit -uD'),
    }[shell]
    terminal = pexpect.spawn(shell, argv, cwd=box.workspace, env=env, preexec_fn=box.become, timeout=30)
    terminal.sendline(load + "; echo loaded$?")
    terminal.expect("loaded0")
    for typed, word in COMPLETIONS.items():
        terminal.sendline(f"cordon {typed}\t\x01printf '<%s>' ")
        terminal.expect_exact(f"<{word}>")
    terminal.close(force=True)


@pytest.mark.parametrize("user", ["0", "1000"])
def test_landlock_in_a_default_container(made, docker, user):
    script = """mkdir /tmp/project; cd /tmp/project; echo canary > ../outside; export HOME=/tmp/home
        cordon run -- true 2>&1 | grep -c -e '--backend landlock'
        cordon run --backend landlock -- sh -c 'echo made > file && chmod +x file && ! cat ../outside'; cat file
        cordon verify --backend landlock --memory none --cpus none --pids none -- test -x file >&2"""
    options = ["--rm", "--pull", "never", "--network", "none", "--user", user, "-v", f"{made['prefix']}:/opt/cordon:ro"]
    options += ["--tmpfs", "/tmp:exec", "--tmpfs", "/var/tmp:exec", "-e", "PATH=/opt/cordon/bin:/bin", "--entrypoint", "sh"]
    assert docker.call("run", *options, docker.call("images", "-q").split()[0], "-ec", script) == "1\nmade\n"


@pytest.fixture(scope="module")
def docker():
    with private_engine("docker") as engine:
        yield engine


@pytest.fixture(scope="module")
def vm(made):
    with Machine("6.12", [made["folder"], debian_13()]) as machine:
        yield machine


def test_with_user_namespaces_off_landlock_conforms(vm):
    vm.out("echo 0 > /proc/sys/user/max_user_namespaces", user="root")
    try:
        refusal = vm.sh("cordon run -- true").stderr
        assert "user.max_user_namespaces" in refusal and "--backend landlock" in refusal
        assert "user.max_user_namespaces" in vm.sh("cordon doctor").stdout
        cases = json.loads(vm.out("cordon conformance --backend landlock --json"))["cases"]
        assert sum(case["verdict"] == "conforms" for case in cases) >= 30
    finally:
        vm.out("echo 15000 > /proc/sys/user/max_user_namespaces", user="root")


# Debian's kernel lacks Ubuntu's switch. Under this profile, as under that switch, only a program
# with a profile of its own gets a user namespace.
RESTRICTION = """abi <abi/4.0>,
profile restricted flags=(attach_disconnected) {
  capability, network, unix, signal, ptrace, mount, umount, pivot_root,
  /{,**} rwlkm,
  /** pix,
}"""


AS_RESTRICTED = "echo 'exec restricted' > /proc/self/attr/apparmor/exec; exec env "


@pytest.fixture(scope="module")
def like_ubuntu(vm):
    new = debian_13()
    vm.out(f"""mount -t securityfs security /sys/kernel/security
        mkdir -p /etc/apparmor.d && cp -r {new}/etc/apparmor.d/abi /etc/apparmor.d
        cat > /usr/sbin/apparmor_parser <<'END' && chmod +x /usr/sbin/apparmor_parser
#!/bin/sh
exec {new}/usr/lib64/ld-linux-x86-64.so.2 --library-path {new}/usr/lib/x86_64-linux-gnu {new}/usr/sbin/apparmor_parser "$@"
END
        echo '{RESTRICTION}' | /usr/sbin/apparmor_parser --add""", user="root")
    return vm


def test_under_apparmor_the_debs_profile_makes_native_work(made, like_ubuntu):
    vm = like_ubuntu
    vm.out(f"mkdir -p /var/lib/dpkg /var/log && PATH=$PATH:/usr/sbin dpkg --force-depends -i {made['deb']}", user="root")
    refused = vm.sh(AS_RESTRICTED + "/usr/local/bin/cordon run -- true")
    assert refused.returncode == 125 and "--backend landlock" in refused.stderr
    vm.out(AS_RESTRICTED + "/usr/local/bin/cordon run --backend landlock -- true")
    vm.out(AS_RESTRICTED + "/usr/bin/cordon run -- sh -c '! unshare -U true'")
    vm.out(AS_RESTRICTED + "/usr/bin/cordon verify -- true")
    vm.out("PATH=$PATH:/usr/sbin dpkg -r cordon && ! grep cordon /sys/kernel/security/apparmor/profiles", user="root")


def test_the_github_action_prepares_a_hosted_runner(made, like_ubuntu):
    """Such a runner is restricted by AppArmor and outside any login. This test comes last, since it starts systemd."""
    vm = like_ubuntu
    shutil.copytree(TOP / "integrations/github", made["folder"] / "action")
    vm.start_systemd()
    job = f"""cd /home/stranger/project; export HOME=/home/stranger GITHUB_WORKSPACE=$PWD RUNNER_TEMP=/home/stranger/temp
        export GITHUB_PATH=/dev/null CORDON_PACKAGE={made['tarball']} CORDON_SHA256= CORDON_EXPORT= CORDON_JOB_ENV=null
        {AS_RESTRICTED} CORDON_OPTIONS='--memory 64M' setpriv --reuid stranger --regid stranger --clear-groups \\
            {made['folder']}/action/set-up 1"""
    without_sudo = vm.sh(job, user="root")
    assert without_sudo.returncode == 1 and "::error title=Cordon::" in without_sudo.stdout
    vm.out("echo 'stranger ALL=NOPASSWD: ALL' > /etc/sudoers.d/runner", user="root")
    vm.out(job, user="root")
