"""Programs whose parts lie in several places: far libraries, Homebrew, Nix, Stow and the like."""

import json
import shlex
import subprocess

import pytest
from harness import IS_ROOT, require
from toolchains import on_path, program

LOADER = "$(readelf -p .interp /bin/sh | grep -o '/.*')"


def build(box, path, library, options=""):
    """Compiles a program that prints what it gets from libown.so in the folder `library`."""
    box.write(box.top / "own.c", 'const char* own(void) { return "loaded"; }')
    box.write(box.top / "main.c", "int puts(const char*); const char* own(void); int main(void) { return puts(own()) < 0; }")
    box.host_sh(f"mkdir -p {library} {path.parent}; cc -shared -fPIC -o {library}/libown.so own.c; cc -o {path} main.c -L{library} -lown {options}", cwd=box.top)


def grants(done):
    return shlex.split(done.stderr.partition("outside its installation; add ")[2].partition("\n")[0])


@pytest.fixture
def far(box):
    """A program on PATH whose library and loader each lie in a prefix of their own."""
    out = box.outside
    box.host_sh(f"mkdir -p {out}/libc {out}/own-1; cp {LOADER} {out}/libc/ld.so; ln -s own-1 {out}/own")
    build(box, out / "tool/bin/node", out / "own/lib", f"-Wl,-rpath,'$ORIGIN/../../own/lib' -Wl,--dynamic-linker={out}/libc/ld.so")
    box.host_sh(f"mkdir -p {out}/tool/pkg/tool; touch {out}/tool/bin/go")  # a start reads no program of such a root
    box.env |= on_path(box, out / "tool/bin")
    return ["--read", f"{out}/libc", "--read", f"{out}/own/lib"]


def test_a_far_loader_and_library_are_named(box, far):
    box.host_sh(f"mv {box.outside}/tool/bin/node {box.outside}/tool/bin/own")
    for command in (["own"], ["sh", "-c", "true && own"]):
        done = box.run("--", *command)
        assert done.returncode == 127 and grants(done) == far, done.stderr
    assert grants(box.run(*far[:2], "--", "own")) == far[2:]
    done = box.sh("own; exit 127", *far)
    assert (done.stdout, done.stderr) == ("loaded\n", "")


def test_a_far_loader_does_not_make_another_program_run(box, far):
    box.host_sh(f"rm {box.outside}/tool/bin/go")
    assert grants(box.run("--", "node", "-v")) == far[2:]
    assert box.out("node -v", *far[2:]) == "loaded\n"


def test_doctor_finds_them(box, far):
    (tool,) = json.loads(box.cordon("doctor", "--tools", "--json", "node").stdout)["tools"]
    assert shlex.split(tool["fix"]) == far


def test_a_header_gets_no_home_and_no_credential_suggested(box):
    for folder, expected in ((box.home, ["--read", f"{box.home}/libown.so"]), (box.home / ".ssh", [])):
        build(box, box.workspace / "tool", folder, f"-Wl,-rpath,{folder}")
        done = box.run("--", "./tool")
        assert done.returncode == 127 and grants(done) == expected


@pytest.mark.parametrize("size", [3, 64, 200, 1000])
def test_a_damaged_program_gets_no_hint(box, size):
    with open("/bin/sh", "rb") as whole:
        box.write("tool", whole.read(size) + b"\xff" * size, 0o755)
    done = box.sh("exit 127; ./tool")
    assert (done.returncode, done.stderr) == (127, "")


@pytest.mark.parametrize("entry", ["bin", "opt/tool/bin"])
def test_homebrew(box, entry):
    top = box.outside / ".linuxbrew"
    box.host_sh(f"mkdir -p {top}/{{bin,lib,opt,Cellar/own/1,Cellar/tool/1}}; cd {top}; ln -s ../Cellar/own/1 opt/own; ln -s ../Cellar/tool/1 opt/tool; ln -s {LOADER} lib/ld.so; ln -s ../Cellar/tool/1/bin/tool bin")
    build(box, top / "Cellar/tool/1/bin/tool", top / "opt/own/lib", f"-Wl,-rpath,{top}/opt/own/lib -Wl,--dynamic-linker={top}/lib/ld.so")
    box.write(top / "var/postgres/data", "canary")
    assert box.out(f"tool && ! grep -r canary {top}", env=on_path(box, top / entry)) == "loaded\n"


@pytest.mark.parametrize("profile", ["~/.nix-profile", "/run/current-system/sw", "/etc/profiles/per-user/me", "$PWD/result"])
def test_nix(box, profile):
    require(IS_ROOT, "root")
    store = box.outside / "nix/store"
    build(box, store / "a-tool/bin/tool", store / "b-own/lib", "-Wl,-rpath,/nix/store/b-own/lib")
    box.write(store / "d-home/npmrc", "fund=false\n")
    box.host_sh(f"""cd {store}; mkdir -p c-env/bin ../var/nix/profiles ~/.local/state/nix/profiles {box.top}/root; ln -s /nix/store/a-tool/bin/tool c-env/bin
        ln -s /nix/store/d-home/npmrc ~/.npmrc; ln -s /nix/store/c-env {box.workspace}/result
        cd ~/.local/state/nix/profiles; ln -s /nix/store/c-env profile-1-link; ln -s profile-1-link profile; ln -s $PWD/profile ~/.nix-profile""")
    # The store has to be at /nix, so this is a root folder of the test's own.
    script = f"""mount -t tmpfs -o mode=755 own {box.top}/root; cd {box.top}/root; mkdir -p nix run/current-system etc upper work tmp; chmod 1777 tmp
        for name in bin sbin lib lib64; do [ ! -L /$name ] || cp -P /$name .; done
        for name in usr proc dev sys var; do mkdir $name; mount --rbind /$name $name; done
        mount -t overlay -o lowerdir=/etc,upperdir=upper,workdir=work own etc; mount --bind {store.parent} nix; pivot_root . .; umount -l .
        mkdir -p /etc/profiles/per-user; ln -s /nix/store/c-env /etc/profiles/per-user/me; ln -s /nix/store/c-env /run/current-system/sw
        cd {box.workspace}; PATH={profile}/bin:$PATH setpriv --reuid {box.uid} --regid {box.uid} --clear-groups {box.program} run -- sh -c 'tool && cat ~/.npmrc'"""
    done = subprocess.run(["unshare", "-m", "bash", "-ec", script], env=box.env, capture_output=True, text=True, timeout=120)
    assert done.stdout == "loaded\nfund=false\n", done.stderr


def test_stow(box):
    package = box.home / ".local/stow/tool-1"
    box.write(package / "share/tool/data", "data")
    program(box, package / "bin/tool", f"cat {package}/share/tool/data")
    box.host_sh("cd ~/.local; mkdir bin share; ln -s ../stow/tool-1/bin/tool bin; ln -s ../stow/tool-1/share/tool share")
    assert box.out("tool", env=on_path(box, box.home / ".local/bin")) == "data"


def test_the_users_library_of_r(box):
    program(box, box.outside / "bin/R", "cat ~/R/*/4.2/a/DESCRIPTION && ! cat ~/R/notes")
    box.write(box.home / "R/x86_64-pc-linux-gnu-library/4.2/a/DESCRIPTION", "a")
    box.write(box.home / "R/notes")
    assert box.out("R", env=on_path(box, box.outside / "bin")) == "a"


def test_an_editable_install_of_another_project_is_explained(box):
    box.write(box.outside / "own/a.py", "print('loaded')")
    box.host_sh(f"python3 -m venv --without-pip .venv; echo {box.outside}/own > $(echo .venv/lib/*/site-packages)/a.pth")
    script = ".venv/bin/python -c 'import a'"
    assert f"--read {box.outside}/own" in box.sh(script, "--explain").stderr
    assert box.out(script, "--read", box.outside / "own") == "loaded\n"
