"""Package tools' settings: rebuilt from allowed keys, wherever the file lies."""

import configparser
import shutil
import subprocess
import tomllib
from xml.etree import ElementTree

import pytest
from harness import SYSTEM_PATH, ended, require

MIRROR = "mirror.example"
URL = f"https://bob:CANARY@{MIRROR}/a"
TEXTS = {
    "cargo": f'''# CANARY
[env]
KEY = "CANARY"
[registries]
own = {{ index = "sparse+{URL}/", token = """
CANARY""" }}
[alias]
b = ["build", "--release"]
''',
    "npm": f"; CANARY\nregistry={URL}\n@own:registry = '{URL}?t=CANARY'\n//{MIRROR}/:_authToken=CANARY\nown=CANARY\n",
    "pip": f"# CANARY\n[global]\nindex_url: {URL}\nextra-index-url =\n  {URL}\n  {URL}/b\nproxy = bob:CANARY@proxy:80\nown = CANARY\n",
    "conda": f"# CANARY\nchannels:\n- {URL}\n- https://{MIRROR}/t/CANARY/b\nown: |\n  CANARY\nalways_yes: true\n",
    "maven": f"""<settings><!-- CANARY --><servers><server><id>a</id><password>CANARY</password></server></servers>
<mirrors><mirror own="CANARY"><id>a</id><mirrorOf>*</mirrorOf><url><![CDATA[{URL}]]></url></mirror></mirrors>
<profiles><profile><id>p</id><properties><own>CANARY</own></properties></profile></profiles></settings>""",
    "go": f"GOPROXY={URL},CANARY@{MIRROR}|direct\nGOAUTH=CANARY\n",
}
USERS = {
    ".cargo/config.toml": "cargo",
    ".npmrc": "npm",
    ".pip/pip.conf": "pip",
    ".config/pip/pip.conf": "pip",
    ".condarc": "conda",
    ".conda/condarc.d/a.yml": "conda",
    ".m2/settings.xml": "maven",
    ".config/go/env": "go",
}


def is_rebuilt(text):
    return MIRROR in text and "CANARY" not in text


def cat_each(paths):
    return "; ".join(f"cat {path}; echo @@" for path in paths)


def all_rebuilt(output):
    return all(map(is_rebuilt, output.split("@@\n")[:-1])) and "@@" in output


def fill_home(box):
    return [box.write(box.home / name, TEXTS[tool]) for name, tool in USERS.items()]


def on_path(box, folder):
    return {"PATH": f"{folder}:{box.env['PATH']}"}


@pytest.mark.parametrize("options", ["", "--read ~", "--write ~", "--net host", "--workspace-mode copy", "--backend landlock"])
def test_the_users_files_come_with_mirrors_and_without_the_rest(box, options):
    files = fill_home(box)
    script = cat_each(f"~/{name}" for name in USERS)
    assert all_rebuilt(box.out(script, *options.replace("~", str(box.home)).split()))
    assert [file.read_text() for file in files] == [TEXTS[tool] for tool in USERS.values()]


def test_a_grant_of_the_exact_path_shows_the_original_and_hide_shows_nothing(box):
    files = fill_home(box)
    grants = [word for file in files for word in ("--read", file)]
    assert box.out(f"cat {' '.join(map(str, files))}", *grants) == "".join(file.read_text() for file in files)
    hides = [word for file in files for word in ("--hide", file)]
    for more in ([], ["--read", box.home]):
        assert box.fails(f"grep -r {MIRROR} ~", *hides, *more)


def test_a_home_shown_at_another_path(box):
    fill_home(box)
    assert all_rebuilt(box.out(cat_each(f"/mnt/{name}" for name in USERS), "--read-at", box.home, "/mnt"))


@pytest.mark.needs_root
def test_other_peoples_homes(box):
    file = box.write(box.outside / "bob/.pip/pip.conf", TEXTS["pip"])
    script = f"mount --bind {box.outside} /home; $CORDON run --read /home -- cat /home/bob/.pip/pip.conf"
    if box.is_root:
        assert is_rebuilt(box.host("unshare", "-m", "sh", "-ec", script, env={"CORDON": box.program}).stdout)
    assert box.out(f"cat {file}", "--read", box.outside) == TEXTS["pip"]  # it is no home there


def test_the_rebuilt_files_mean_the_same(box):
    fill_home(box)
    clean = f"https://{MIRROR}/a"
    assert tomllib.loads(box.out("cat ~/.cargo/config.toml")) == {
        "alias": {"b": ["build", "--release"]},
        "registries": {"own": {"index": f"sparse+{clean}/"}},
    }
    pip = configparser.RawConfigParser()
    pip.read_string(box.out("cat ~/.pip/pip.conf"))
    assert dict(pip["global"]) == {"index-url": clean, "extra-index-url": f"{clean}\n{clean}/b"}
    assert "proxy = proxy:80\n" in box.out("cat ~/.pip/pip.conf", "--net", "host")
    assert box.out("cat ~/.npmrc") == f"registry={clean}\n@own:registry={clean}\n"
    assert box.out("cat ~/.condarc") == f'channels: ["{clean}", "https://{MIRROR}/b"]\nalways_yes: true\n'
    assert box.out("cat ~/.config/go/env") == f"GOPROXY={clean},{MIRROR}|direct\n"
    maven = ElementTree.fromstring(box.out("cat ~/.m2/settings.xml"))
    assert [maven.findtext(f"mirrors/mirror/{key}") for key in ("mirrorOf", "url")] == ["*", clean]


@pytest.mark.parametrize(
    "tool, question",
    [("npm", "npm config get registry"), ("go", "go env GOPROXY"), ("micromamba", "micromamba config list channels")],
)
@pytest.mark.user_only
def test_real_tools_find_their_mirror(box, tool, question):
    require(shutil.which(tool, path=SYSTEM_PATH), tool)
    assert MIRROR not in box.out(question)
    fill_home(box)
    assert is_rebuilt(box.out(question))
    assert is_rebuilt(box.out(question, "--state", "kept"))


def test_a_command_can_change_its_own_copy(box):
    file = box.write(box.home / ".npmrc", "fund=false\n")
    assert box.out("echo audit=false >>~/.npmrc; cat ~/.npmrc") == "fund=false\naudit=false\n"
    assert file.read_text() == "fund=false\n"


def test_a_kept_home_keeps_its_own_files(box):
    fill_home(box)
    box.out("echo own >~/.npmrc", "--state", "kept")
    assert box.out("cat ~/.npmrc; echo $NPM_CONFIG_GLOBALCONFIG", "--state", "kept") == "own\n\n"
    assert is_rebuilt(box.out("cat ~/.cargo/config.toml", "--state", "kept"))


def test_a_token_that_names_a_variable_comes_only_with_that_variable(box):
    line = f"//{MIRROR}/:_authToken=${{NPM_TOKEN}}\n"
    box.write(box.home / ".npmrc", "fund=false\n" + line)
    assert box.out("cat ~/.npmrc") == "fund=false\n"
    assert box.out("cat ~/.npmrc", "--env", "NPM_TOKEN=x") == "fund=false\n" + line


def test_certificates_come_along_but_no_key(box):
    bundle = box.write(box.outside / "ca.pem", "CERTIFICATE")
    box.write(box.home / ".npmrc", f"cafile={bundle}\n")
    assert box.out(f"cat {bundle}") == "CERTIFICATE"
    box.write(bundle, "CERTIFICATE, PRIVATE KEY")
    assert box.fails(f"cat {bundle}")


@pytest.mark.parametrize("options", [[], ["--backend", "landlock"]])
def test_files_that_variables_name(box, options):
    tools = {"NPM_CONFIG_USERCONFIG": "npm", "PIP_CONFIG_FILE": "pip", "CONDARC": "conda", "GOENV": "go"}
    env = {name: str(box.write(box.outside / name, TEXTS[tool])) for name, tool in tools.items()}
    for grant in ([], ["--read", box.outside]):
        assert all_rebuilt(box.out(cat_each(f"${name}" for name in tools), *options, *grant, env=env))
        assert "CANARY" not in box.sh(f"cat {' '.join(env.values())}", *options, *grant, env=env).stdout


@pytest.mark.parametrize(
    "marks, name, tool",
    [
        ("pyvenv.cfg", "pip.conf", "pip"),
        ("conda-meta/a", ".condarc", "conda"),
        ("conda-meta/a", "envs/other/.condarc", "conda"),
        ("versions/a shims/a", "versions/3.99/pip.conf", "pip"),
        ("bin/mvn boot/a", "conf/settings.xml", "maven"),
        ("Cellar/a opt/a", "etc/npmrc", "npm"),
    ],
)
def test_files_in_a_toolchain(box, marks, name, tool):
    root = box.outside / "root"
    for mark in ["bin/tool", *marks.split()]:
        box.write(root / mark)
    file = box.write(root / name, TEXTS[tool])
    env = on_path(box, root / "bin")
    assert is_rebuilt(box.out(f"cat {file}", env=env))
    assert box.out(f"cat {file}", "--read", file, env=env) == TEXTS[tool]


def test_files_of_the_system(box):
    names = {"cargo/config.toml": "cargo", "etc/npmrc": "npm", "pip.conf": "pip", "conda/.condarc": "conda", "own/config.toml": "cargo"}
    for name, tool in names.items():
        box.write(box.outside / name, TEXTS[tool])
    for name in ("conda/conda-meta/a", "conda/bin/a", "cargo/credentials.toml"):
        box.write(box.outside / name, "CANARY" if "credentials" in name else "")
    mounted = ["unshare", "-m" if box.is_root else "-Urm", "sh", "-ec", f'mount --bind {box.outside} /usr/local; exec "$@"', "sh"]
    env = {"CARGO_HOME": "/usr/local/own", **on_path(box, "/usr/local/conda/bin")}
    script = ["sh", "-c", "cat /usr/local/cargo/credentials.toml; " + cat_each(f"/usr/local/{name}" for name in names)]
    assert box.host(*mounted, *script).stdout.count("CANARY") > len(names)
    done = box.host(*mounted, box.program, "run", "--", *script, env=env)
    assert all_rebuilt(done.stdout), done.stderr


def test_a_link_that_one_run_makes_shows_the_next_only_an_interpreters_parts(box):
    other = box.write(box.outside / "other/pyvenv.cfg").parent
    box.write(other / "bin/tool", "tool\n")
    box.write(other / "pip.conf", TEXTS["pip"])
    notes = box.write(other / "notes", "CANARY")
    box.out(f"ln -s {other} .venv")
    assert is_rebuilt(box.out("cat .venv/bin/tool .venv/pip.conf; ! grep -r CANARY .venv/"))
    assert box.out(f"cat {notes}", env=on_path(box, other / "bin")) == "CANARY"


@pytest.mark.parametrize("mode", ["write", "read", "copy"])
def test_untracked_files_in_the_workspace(box, mode):
    box.git_init()
    names = {".npmrc": "npm", ".cargo/config.toml": "cargo", "sub/.npmrc": "npm", ".venv/pip.conf": "pip"}
    files = [box.write(name, TEXTS[tool]) for name, tool in names.items()]
    options = ["--workspace-mode", mode]
    assert all_rebuilt(box.out(cat_each(files), *options, cwd=box.workspace / "sub"))
    assert box.sh("false", *options).stderr == ""
    assert f"--read {files[0]}" in box.sh("grep -q CANARY .npmrc", *options).stderr
    assert f"--read {files[0]}" in box.sh("false", *options, "--allow", "registry.test").stderr
    assert box.out("cat .npmrc", *options, "--read", ".npmrc") == TEXTS["npm"]
    assert files[0].read_text() == TEXTS["npm"]


def test_a_file_stays_rebuilt_when_the_host_saves_it(box):
    file = box.write(".npmrc", TEXTS["npm"])
    script = "echo up; read go; while grep -q CANARY .npmrc; do sleep 0.01; done; cat .npmrc"
    with ended(box.popen(box.program, "run", "--", "sh", "-c", script, stdin=subprocess.PIPE)) as process:
        assert process.stdout.readline() == "up\n"
        box.host_sh(f"sed -i s/own=/own=CANARY/ {file}")
        assert is_rebuilt(process.communicate("go\n", timeout=60)[0]) and process.returncode == 0


def test_a_rebuilt_file_is_no_change_in_a_copy(box):
    box.write(".npmrc", TEXTS["npm"])
    box.out("touch new", "--changes", box.outside / "changes")
    patch = box.cordon("diff", box.outside / "changes").stdout
    assert "new" in patch and "npmrc" not in patch


def test_a_file_that_withholds_nothing_is_left_alone(box):
    file = box.write(".npmrc", "fund = false\n")
    box.out("echo audit=false >>.npmrc")
    assert file.read_text() == "fund = false\naudit=false\n"


def test_a_tracked_file_is_left_alone_until_it_differs_from_the_index(box):
    box.write(".npmrc", TEXTS["npm"])
    box.write(".cargo/config.toml", "# Ours.\n[env]\nA = 'b'\n")
    box.git_init()
    assert box.out("git status --short; cat .npmrc; echo \"C = 'd'\" >>.cargo/config.toml") == TEXTS["npm"]
    assert "C = 'd'" not in box.out("cat .cargo/config.toml")
    box.host_sh("git add .cargo")
    assert "C = 'd'" in box.out("cat .cargo/config.toml")
    box.write(".npmrc", TEXTS["npm"] + "_auth=SECOND\n")
    box.write(".cargo/config.toml", "[env]\nWIFI_PASSWORD = 'SECOND'\n")
    assert "SECOND" not in box.out("cat .npmrc .cargo/config.toml; git diff")


@pytest.mark.parametrize(
    "name, text",
    [
        (".cargo/config.toml", '[build]\njobs = "CANARY'),
        (".cargo/config.toml", "a." * 100_000 + "a = 'CANARY'"),
        (".npmrc", "fund=CANARY\n".encode("utf-16")),
        (".npmrc", "fund=CANARY\n" * 100_000),
        (".pip/pip.conf", "timeout = CANARY"),
        (".condarc", "channels: [CANARY"),
        (".condarc", "channels: " + "[" * 100_000 + "CANARY"),
        (".m2/settings.xml", "<settings><offline>CANARY</settings>"),
        (".m2/settings.xml", '<!DOCTYPE a [<!ENTITY a "CANARY">]><settings><offline>&a;</offline></settings>'),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_file_that_cannot_be_parsed_shows_as_empty(box, name, text):
    file = box.write(box.home / name, text)
    assert box.out(f"cat {file}", "--read", box.home) in ("", "<settings/>\n")
    assert f"'{file}' could not be parsed" in box.sh("false").stderr
    assert int(box.out(f"wc -c <{file}", "--read", file)) == len(text)
