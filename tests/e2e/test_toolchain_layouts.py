"""A command finds the same programs and settings as outside. tests/slow/test_real_toolchains.py has real tools."""

import re
from pathlib import Path

import pytest
from toolchains import on_path, program

CERTIFICATE = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"


def link(box, path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)
    box.own(box.top)


def same(box, script, *options, **how):
    outside = box.host_sh(script, **how)
    assert outside and box.out(script, *options, **how) == outside


def prefix(box, root):
    box.write(root / "lib/data", "library")
    box.write(root / "notes", "canary")
    return program(box, root / "bin/tool", f"cat {root}/lib/data")


@pytest.mark.parametrize("way", ["symlink", "exec", "exec from home", "shebang", "variable"])
def test_a_program_brings_its_installation(box, way):
    root = box.home / "opt/tool-1"
    real, launcher, env = prefix(box, root), box.home / ".local/bin/tool", on_path(box, box.home / ".local/bin")
    if way == "symlink":
        link(box, launcher, real)
    elif way == "shebang":
        box.write(launcher, f"#!{real}\n", 0o755)
    elif way == "variable":
        env["CC"] = str(real)
    else:
        program(box, launcher, f'exec {real} "$@"' if way == "exec" else 'exec "${HOME}/opt/tool-1/bin/tool" "$@"')
    same(box, "${CC:-tool}", env=env)
    assert box.fails(f"cat {root}/notes", env=env)


def test_a_launcher_brings_its_jar_and_no_other_argument(box):
    jar, key = box.write(box.outside / "tool.jar", "jar"), box.write(box.outside / "key", "canary", 0o755)
    program(box, box.home / "bin/tool", f"exec java -jar {jar} --key {key}")
    assert box.out(f"ls {box.outside}", env=on_path(box, box.home / "bin")) == "tool.jar\n"


@pytest.mark.parametrize("way", ["symlink", "script"])
def test_what_a_command_left_in_another_checkout_brings_no_installation(box, way):
    real, other = prefix(box, box.outside), box.home / "other"
    link(box, other / "bin/tool", real) if way == "symlink" else program(box, other / "bin/tool", f"exec {real}")
    env = on_path(box, other / "bin")
    assert box.out("tool", env=env) == "library"
    box.git_init(other)
    assert box.fails(f"cat {box.outside}/lib/data", env=env)


@pytest.mark.parametrize("mode", [0o755, 0o1755])
@pytest.mark.parametrize("way", ["PATH", "JAVA_HOME", "pin"])
def test_a_link_in_another_checkout_shows_no_private_files(box, way, mode):
    notes, other = box.write(box.outside / "notes", "canary"), box.home / "other"
    link(box, other / "entry", notes if way == "pin" else box.outside)
    env = on_path(box, other / "entry") if way == "PATH" else {way: str(other / "entry")}
    if way == "pin":
        link(box, box.home / ".nvmrc", other / "entry")
        env = on_path(box, box.write(box.home / ".nvm/versions/a").parent)
    assert box.out(f"cat {notes}", env=env) == "canary"
    box.git_init(other)
    other.chmod(mode)
    assert box.fails(f"cat {notes}", env=env)


@pytest.mark.parametrize("where", ["workspace", "checkout"])
def test_a_link_that_goes_out_and_comes_back_brings_no_installation(box, where):
    tree = box.workspace if where == "workspace" else box.home / "other"
    real = program(box, tree / "real", "true")
    if where == "checkout":
        box.git_init(tree)
    prefix(box, box.outside)
    link(box, box.outside / "bin/alias", "/")
    link(box, tree / "tool", f"{box.outside}/bin/alias{real}")
    link(box, box.home / "bin/tool", tree / "tool")
    assert box.fails(f"cat {box.outside}/lib/data", env=on_path(box, box.home / "bin"))


def test_the_workspace_cannot_choose_a_folder_of_certificates(box):
    private = box.write(box.outside / "vpn.conf", "canary\n" + CERTIFICATE)
    link(box, box.workspace / "ca.pem", box.outside)
    assert box.fails(f"cat {private}", env={"SSL_CERT_FILE": str(box.workspace / "ca.pem")})


@pytest.mark.parametrize(
    "entry, launcher, needed",
    [
        ("node_modules/.bin", "node_modules/tool/cli.js", "node_modules/neighbour/index.js"),
        (".bun/bin", ".bun/install/global/node_modules/tool/cli.js", ".bun/install/global/node_modules/neighbour/index.js"),
        ("bin", "zig-1/zig", "zig-1/lib/std/std.zig"),
        ("bin", "dotnet-8/dotnet", "dotnet-8/host/fxr/8/libhostfxr.so"),
    ],
)
def test_a_linked_program_finds_its_other_files(box, entry, launcher, needed):
    link(box, box.home / entry / "tool", program(box, box.home / launcher, f"cat {box.write(box.home / needed, 'found')}"))
    same(box, "tool", env=on_path(box, box.home / entry))


@pytest.mark.parametrize(
    "tool, pin, variable",
    [("pyenv", ".python-version", "PYENV_VERSION"), ("rbenv", ".ruby-version", "RBENV_VERSION"), ("goenv", ".go-version", "GOENV_VERSION"), ("asdf", ".tool-versions", "ASDF_NODEJS_VERSION")],
)
def test_what_selects_a_version(box, tool, pin, variable):
    root = box.home / f".{tool}"
    box.write(root / ("installs" if tool == "asdf" else "versions") / "1/a")
    program(box, root / "shims/tool", f"cat ~/{pin} ../{pin}; echo ${variable}")
    box.write(box.home / pin, "1\n")
    box.write(box.top / pin, "2\n")
    env = {**on_path(box, root / "shims"), variable: "3"}
    same(box, "tool", env=env)
    (box.top / pin).unlink()
    link(box, box.top / pin, box.write(box.outside / "notes", "canary"))
    assert "canary" not in box.sh(f"tool; cat {box.outside}/notes", env=env).stdout


@pytest.mark.parametrize("shims, version", [(".jenv/shims", ".jenv/versions/17"), (".cargo/bin", ".rustup/toolchains/own")])
def test_a_version_that_is_a_link_to_another_installation(box, shims, version):
    prefix(box, box.outside)
    link(box, box.home / version, box.outside)
    program(box, box.home / shims / "rustup", f"~/{version}/bin/tool")
    same(box, "rustup", env=on_path(box, box.home / shims))


@pytest.mark.parametrize(
    "entry, tool, needed, private",
    [
        (".volta/bin", "node", ".volta/tools/image/node/20/bin/node", ".volta/log/a"),
        (".nvm/versions/node/v20/bin", "node", ".nvm/versions/node/v18/bin/node", ".nvm/versions/node/v18/etc/npmrc"),
        (".sdkman/candidates/kotlin/current/bin", "kotlin", ".sdkman/candidates/java/21/release", ".sdkman/tmp/a"),
        (".rvm/rubies/ruby-3/bin", "ruby", ".rvm/gems/ruby-3/gems/a", ".gem/credentials"),
        (".ghcup/bin", "ghc", ".ghcup/ghc/9/lib/a", ".cabal/config"),
        (".opam/default/bin", "ocaml", ".opam/config", ".netrc"),
        (".pixi/bin", "pixi", ".pixi/envs/a/bin/a", ".rattler/credentials.json"),
        ("bin", "node", ".cache/ms-playwright/chromium-1/chrome", ".cache/ms-playwright/mcp-chrome-profile/Cookies"),
        ("bin", "pnpm", ".cache/node/corepack/v1/pnpm/a", ".config/pnpm/rc"),
        ("bin", "dotnet", ".nuget/packages/a", ".nuget/NuGet/NuGet.Config"),
        ("bin", "direnv", ".local/share/direnv/allow/a", ".config/direnv/direnvrc"),
        ("bin", "mix", ".hex/packages/a", ".hex/hex.config"),
        ("bin", "ruby", ".local/share/gem/ruby/3/gems/a", ".local/share/gem/credentials"),
    ],
)
def test_downloads_come_and_their_neighbours_do_not(box, entry, tool, needed, private):
    program(box, box.home / entry / tool)
    box.write(box.home / needed, "found")
    box.write(box.home / private, "_authToken=canary")
    assert box.out(f"cat ~/{needed}; ! grep -r canary ~", env=on_path(box, box.home / entry)) == "found"


def test_data_that_xdg_has_moved_is_found_in_the_usual_place(box):
    program(box, box.home / "bin/uv")
    box.write(box.outside / "uv/python/3/a", "found")
    env = {**on_path(box, box.home / "bin"), "XDG_DATA_HOME": str(box.outside)}
    same(box, "cat ${XDG_DATA_HOME:-~/.local/share}/uv/python/3/a", env=env)


@pytest.mark.parametrize("variable", ["XDG_CACHE_HOME", "CARGO_HOME", "GRADLE_USER_HOME", "GOCACHE"])
def test_a_cache_outside_the_home_can_be_written(box, variable):
    for name in ("cargo", "gradle", "go"):
        program(box, box.home / "bin" / name)
    folder = Path("/var/cache", box.top.name)
    env = {**on_path(box, box.home / "bin"), variable: str(folder)}
    assert box.out(f"mkdir -p ${variable}/a && echo made", env=env) == "made\n"
    assert not folder.exists()


@pytest.mark.needs_root
def test_a_cargo_home_under_usr(box):
    home = Path("/usr/local", box.top.name)
    try:
        program(box, home / "bin/cargo")
        box.write(home / "registry/old", "old\n")
        box.write(home / "credentials.toml", "canary")
        script = "cd $CARGO_HOME; cargo; mkdir git; echo new >> registry/old; cat registry/old; ! grep -rs canary ."
        assert box.out(script, env={**on_path(box, home / "bin"), "CARGO_HOME": str(home)}) == "ran\nold\nnew\n"
        assert (home / "registry/old").read_text() == "old\n" and not (home / "git").exists()
    finally:
        box.host("rm", "-rf", *home.iterdir())
        home.rmdir()


def test_library_paths(box):
    box.write("a.c", "int a(void) { return 7; }")
    box.write("main.c", '#include <a.h>\n#include <stdio.h>\nint main(void) { printf("%d", a()); }')
    box.write(box.outside / "include/a.h", "int a(void);")
    box.write(box.outside / "python/mine.py", "print('mine')")
    box.host_sh(f"mkdir {box.outside}/lib; cc -shared -fPIC a.c -o {box.outside}/lib/liba.so")
    folders = {"LD_LIBRARY_PATH": "lib", "LIBRARY_PATH": "lib", "CPATH": "include", "PYTHONPATH": "python"}
    same(box, "cc main.c -la && ./a.out && python3 -Bc 'import mine'", env={name: str(box.outside / part) for name, part in folders.items()})


def test_a_library_path_shows_no_home_no_checkout_and_nothing_that_the_workspace_chose(box):
    for path in (box.home / "notes", box.home / ".config/app/a", box.outside / "checkout/.env", box.outside / "linked/a", box.outside / "set/a"):
        box.write(path, "canary")
    box.write(box.outside / "lib/a", "found")
    link(box, box.workspace / "lib", box.outside / "linked")
    folders = [box.home, box.home / ".config", box.outside / "checkout", box.workspace / "lib", box.outside / "lib"]
    script = f"cat {box.outside}/lib/a; ! grep -r canary {box.top}"
    assert box.out(script, "--env", f"CPATH={box.outside}/set", env={"PYTHONPATH": ":".join(map(str, folders))}) == "found"


def test_a_mirror_that_is_a_folder(box):
    box.write(box.outside / "a.whl")
    same(box, "ls $PIP_FIND_LINKS", env={"PIP_FIND_LINKS": str(box.outside)})


def test_a_prefix_in_a_variable(box):
    prefix(box, box.outside)
    assert box.out("cd $CMAKE_PREFIX_PATH; cat lib/data; ! cat notes", env={"CMAKE_PREFIX_PATH": str(box.outside)}) == "library"


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "PIP_CERT", "npm_config_cafile"])
def test_a_companys_certificates_come_but_no_key(box, variable):
    env = {variable: str(box.write(box.home / "company/ca.pem", CERTIFICATE))}
    same(box, f"cat ${variable}", env=env)
    box.write(box.home / "company/ca.pem", CERTIFICATE + "-----BEGIN PRIVATE KEY-----")
    assert box.fails(f"cat ${variable} < /dev/null | grep KEY", env=env)


def test_a_folder_of_certificates(box):
    link(box, box.outside / "1234.0", box.write(box.outside / "ca.pem", CERTIFICATE).name)
    box.write(box.outside / "ca.key", "-----BEGIN PRIVATE KEY-----")
    assert box.out("cd $SSL_CERT_DIR; ls; cat 1234.0", env={"SSL_CERT_DIR": str(box.outside)}) == "1234.0\nca.pem\n" + CERTIFICATE


def test_variables_come_without_credentials(box):
    cases = {
        "npm_config_registry": ("https://me:canary@example.com/npm/", "https://example.com/npm/"),
        "PIP_EXTRA_INDEX_URL": ("https://canary@example.com/a https://example.com/b?canary", "https://example.com/a https://example.com/b"),
        "GOPROXY": ("https://me:canary@example.com,direct", "https://example.com,direct"),
        "CARGO_REGISTRIES_OWN_INDEX": ("sparse+https://example.com/",) * 2,
        "NODE_OPTIONS": ("--require /canary.js --max-old-space-size=99", "--max-old-space-size=99"),
        "MAVEN_OPTS": ("-Xmx1g -Dhttp.proxyPassword=canary", "-Xmx1g"),
        "UV_INDEX_URL": ("https://me:canary too@example.com/", None),
        **{name: ("canary", None) for name in ("CARGO_REGISTRIES_OWN_TOKEN", "npm_config__authToken", "MISE_GITHUB_TOKEN", "UV_INDEX_OWN_PASSWORD")},
    }
    shown = dict(line.split("=", 1) for line in box.out("env", env={name: case[0] for name, case in cases.items()}).splitlines())
    assert {name: shown.get(name) for name in cases} == {name: case[1] for name, case in cases.items()}


@pytest.mark.user_only
def test_a_start_does_not_look_for_each_row_of_the_tables(box):
    for folder in (".config", ".cache", ".local/share"):
        box.write(box.home / folder / "other")
    program(box, box.outside / "sdk/bin/node")
    box.write(box.home / ".volta/tools/a")
    box.host("strace", "-o", box.top / "trace", "-e", "trace=%file", box.program, "run", "--", "true", env=on_path(box, box.outside / "sdk/bin"))
    missing = re.findall(rf'stat\w*\(.*"({box.home}|{box.outside}/sdk)/([^"]*)".*ENOENT', (box.top / "trace").read_text())
    assert {name.split("/")[0] for _, name in missing} <= {".volta", ".local", ".ssh", "bin"}
    assert 0 < len(missing) <= 10
