"""The user's git config inside: git behaves as it does outside, or fails with the fix."""

import shutil

import pytest
from harness import SYSTEM_PATH, require

WRITES = ["--git", "write"]
WAYS = ["", "--read ~", "--state kept", "--workspace-mode copy", "--backend landlock --workspace-mode copy"]


@pytest.fixture
def repo(box):
    box.git_init()
    return box


def configure(box, text):
    file = box.home / ".gitconfig"
    box.write(file, file.read_text() + text)


def options_for(box, way):
    return way.replace("~", str(box.home)).split()


def commits(box):
    return int(box.host_sh("git rev-list --count HEAD"))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("place", ["default", "named", "xdg"])
def test_what_the_user_ignores_is_neither_added_nor_cleaned(repo, way, place):
    env = {"XDG_CONFIG_HOME": str(repo.outside)} if place == "xdg" else {}
    file = {"default": repo.home / ".config/git/ignore", "named": repo.home / "ignored", "xdg": repo.outside / "git/ignore"}[place]
    repo.write(file, "notes.local\n")
    if place == "named":
        configure(repo, "[core]\nexcludesFile = ~/ignored\n")
    repo.write("notes.local")
    repo.write("other")
    assert repo.out("git add -An || git clean -n", *options_for(repo, way), env=env) in ("add 'other'\n", "Would remove other\n")


@pytest.mark.parametrize("way", WAYS)
def test_identity_aliases_and_includes_come_and_nothing_else(repo, way):
    repo.write(repo.home / "dotfiles/work", "[user]\nemail = work@example.com\n[github]\ntoken = CANARY\n")
    repo.write(repo.home / "dotfiles/else", "[user]\nname = Else\n")
    repo.write(repo.home / ".config/git/config", "[alias]\nwho = var GIT_AUTHOR_IDENT\n[imap]\npass = CANARY\n")
    configure(
        repo,
        f"""# CANARY
        [includeIf "gitdir:{repo.workspace}/"]\npath = dotfiles/work
        [includeIf "gitdir:/else/"]\npath = ~/dotfiles/else
        [http]\nproxy = bob:CANARY@proxy:8080
        [url "https://CANARY@mirror.example/"]\ninsteadOf = https://example.com/\n""",
    )
    script = "git who | cut -d'>' -f1; git ls-remote --get-url https://example.com/a; git config -l; grep -rs CANARY ~ /run/cordon || true"
    assert repo.host_sh(script).count("CANARY") > 4
    shown = repo.out(script, *options_for(repo, way))
    assert shown.startswith("Tester <work@example.com\nhttps://mirror.example/a\n") and "CANARY" not in shown


def test_a_config_that_is_a_symlink_or_that_a_variable_names(repo):
    file = repo.write(repo.outside / "config", "[user]\nname = Named\n[own]\nkey = CANARY\n")
    script = f"git config user.name; git config own.key; grep -s CANARY {file}; true"
    assert repo.out(script, env={"GIT_CONFIG_GLOBAL": str(file)}) == "Named\n"
    assert repo.out(script, env={"GIT_CONFIG_GLOBAL": "/dev/null"}) == ""
    repo.host_sh(f"ln -sf {file} ~/.gitconfig")
    for options in ([], ["--read", repo.home], ["--read", repo.outside]):
        assert repo.out(script, *options) == "Named\n"
    assert repo.out(script, "--read", file).count("CANARY") == 2
    assert repo.out(script, "--hide", file) == ""


def test_a_command_can_set_its_own_global_config(repo):
    before = (repo.home / ".gitconfig").read_text()
    script = "git config user.name && git config --global user.name Own && git config user.name"
    assert repo.out(script) == repo.out(script) == repo.out(script, "--state", "kept") == "Tester\nOwn\n"
    assert repo.out("git config user.name; git config user.email; ls -A ~", "--state", "kept") == "Own\nt@example.com\n.gitconfig\n"
    assert (repo.home / ".gitconfig").read_text() == before


def test_a_setting_brings_no_credential_and_the_workspace_chooses_no_file(repo):
    key, notes = repo.write(repo.home / ".ssh/key", "CANARY"), repo.write(repo.home / "notes", "notes")
    repo.write("shared", f"[core]\nattributesFile = {notes}\n")
    configure(repo, f"[core]\nexcludesFile = {key}\n[include]\npath = {repo.workspace}/shared\n")
    assert repo.fails(f"cat {key} || cat {notes}")
    configure(repo, f"[core]\nattributesFile = {notes}\n")
    assert repo.out(f"cat {notes}") == "notes"


def test_a_syntax_error_stops_git_inside_as_it_does_outside(repo):
    configure(repo, "[own CANARY\n[commit]\ngpgsign = true\n")
    done = repo.sh("cat ~/.gitconfig; git status")
    assert "bad config line" in done.stderr and "CANARY" not in done.stdout


@pytest.mark.parametrize("scope", ["--global", "--local"])
def test_a_commit_is_signed_with_ssh_or_fails_with_the_fix(repo, scope):
    require(shutil.which("ssh-keygen"), "ssh-keygen")
    key = repo.home / ".ssh/id"
    repo.write(repo.home / ".ssh/config")
    if not repo.is_root:  # ssh-keygen needs an account, which this user has only inside
        repo.out(f"ssh-keygen -qt ed25519 -N '' -f {key}", "--write", key.parent)
    else:
        repo.host_sh(f"ssh-keygen -qt ed25519 -N '' -f {key}")
    repo.host_sh(f"for s in 'gpg.format ssh' 'commit.gpgsign true' 'user.signingkey {key}.pub'; do git config {scope} $s; done")
    script = "git commit -q --allow-empty -m second && git cat-file commit HEAD"
    done = repo.sh(script, *WRITES)
    assert done.returncode != 0 and f"--read {key} --read {key}.pub" in done.stderr and commits(repo) == 1
    assert "SSH SIGNATURE" in repo.out(script, *WRITES, "--read", key, "--read", f"{key}.pub")


def test_a_commit_is_signed_with_gpg_or_fails_with_the_fix(repo):
    require(shutil.which("gpg"), "gpg")
    folder = repo.write(repo.home / ".gnupg/gpg.conf").parent
    folder.chmod(0o700)
    repo.out("gpg -q --batch --passphrase '' --quick-generate-key 'Tester <t@example.com>' ed25519", "--write", folder)
    configure(repo, "[commit]\ngpgSign = true\n")
    script = "git commit -q --allow-empty -m second && git cat-file commit HEAD"
    for way in (WRITES, [*WRITES, "--state", "kept"], ["--workspace-mode", "copy"]):
        done = repo.sh(script, *way)
        assert done.returncode != 0 and "--write ~/.gnupg" in done.stderr and commits(repo) == 1
    assert "PGP SIGNATURE" in repo.out(script, *WRITES, "--write", folder)


@pytest.mark.parametrize("scope", ["--global", "--local"])
def test_content_is_filtered_or_the_commit_fails_with_the_fix(repo, scope):
    program = repo.write(repo.outside / "upper", "#!/bin/sh\ntr a-z A-Z\n", 0o755)
    repo.write(repo.home / ".config/git/attributes", "*.txt filter=upper\n")
    repo.host_sh(f"git config {scope} filter.upper.clean {program}")
    repo.write("a.txt", "raw")
    script = "git add a.txt && git commit -qm second && rm a.txt && git checkout -q a.txt && cat a.txt"
    done = repo.sh(script, *WRITES)
    assert done.returncode != 0 and "grant them with --read" in done.stderr and commits(repo) == 1
    assert repo.fails(script, *WRITES, "--read", repo.home / ".gitconfig") and commits(repo) == 1
    assert repo.out(script, *WRITES, "--read", program) == "RAW"


def test_lfs_from_the_users_config(repo):
    require(shutil.which("git-lfs", path=SYSTEM_PATH), "git-lfs")
    env = {"GIT_CONFIG_NOSYSTEM": "1"}
    repo.write(".gitattributes", "*.bin filter=lfs\n")
    repo.write("a.bin", "raw")
    script = "git add -A && git cat-file blob :a.bin"
    assert repo.out(script, "--workspace-mode", "copy", env=env) == "raw"
    repo.host_sh("git lfs install --skip-repo", env=env)
    assert repo.out(script, *WRITES, env=env).startswith("version https://git-lfs")
    repo.host_sh("git commit -qm second; touch -d tomorrow a.bin", env=env)
    assert repo.out("git status --short", env=env) == ""
    assert "+size 6" in repo.out("echo longer | head -c6 >a.bin; git diff", env=env)


def test_a_rewrite_to_ssh_comes_only_with_a_key(repo):
    configure(repo, '[url "git@example.com:"]\ninsteadOf = https://example.com/\n')
    keys = repo.write(repo.home / ".ssh/id").parent
    script = "git ls-remote --get-url https://example.com/a"
    assert repo.out(script, "--net", "host") == "https://example.com/a\n"
    assert repo.out(script, "--net", "host", "--read", keys) == "git@example.com:a\n"
