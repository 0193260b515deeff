cordon-settings(7)

# NAME

cordon-settings - which settings of git and the package tools a command sees

# DESCRIPTION

Cordon parses each settings file below, and shows the command a rebuilt file
that has only the keys listed in _policies/settings.json_. Other keys and all
comments are left out. Each URL loses its user name, password, query and
fragment.

Apart from that, the value of an allowed key is shown as it is. So keep
passwords out of aliases, filter commands and the paths of URLs.

# THE FILES

git
	The repository's config, _~/.gitconfig_, _~/.config/git/config_,
	_/etc/gitconfig_, and the files that they include.

Cargo
	_config.toml_ in Cargo's home, and in a project's _.cargo_.

npm
	_~/.npmrc_, pnpm's _rc_, an installation's _etc/npmrc_, and a project's _.npmrc_.

pip
	The _pip.conf_ of the user, the system or a virtualenv.

conda
	The _.condarc_ and _condarc.d_ of the user, the system, a conda root or an
	environment.

Maven
	_settings.xml_ and _toolchains.xml_ in _~/.m2_, an installation's
	_conf/settings.xml_, and a project's _.mvn/settings.xml_.

Gradle
	_gradle.properties_ in Gradle's home. A property of your own is kept if its
	value is an http or https URL, and its name ends in "url" and has "mirror",
	"repo", "maven", "nexus" or "artifactory" in it, but not "report", "hook" or
	"token". Init scripts are left out.

Bundler
	_~/.bundle/config_, and a project's _.bundle/config_.

Go
	The file that *go env -w* writes.

Yarn, Bun, uv and Poetry
	_~/.yarnrc_, _~/.yarnrc.yml_, _~/.bunfig.toml_, the _uv.toml_ of the user or
	the system, and Poetry's _config.toml_.

mise
	The user's _config.toml_ and _conf.d_, and each _mise.toml_ above the
	project. Their *[env]* and tasks are left out.

A project here means the workspace, a granted folder, the current folder, or any
folder above the current one. Cordon obeys the variables that give these files
other locations, such as *GIT_CONFIG_GLOBAL* and *PIP_CONFIG_FILE*.

# RULES FOR EVERY FILE

- *--read* _file_ shows the original, and *--hide* _file_ shows nothing.
- The command may change a rebuilt file in its private home. The change is
  thrown away.
- If the home of *--state* has its own version of a file, that version is used
  instead of the host's. Git is the exception: it reads both.
- A file that cannot be parsed, or is larger than 1 MiB, appears empty. If the
  run fails, Cordon names the file. A syntax error in git's config stops git, as
  it does outside.
- If a key names a file of certificates, that file is shown too, unless it holds
  a private key.
- If a key in one of your own files names a cache or a JDK, that is shown too. A
  home, a checkout or a folder with a _.env_ is not. If the settings file lies
  in a git working tree, where a command could have edited it, a cache that
  could be any folder is not shown either, and a run that fails names its
  *--read*.
- A proxy that is set in your own files is kept only with *--net host*. In other
  runs, use *--proxy*.
- npm's \_authToken=${NAME} is kept if the command is given the variable NAME,
  for example by *--secret NAME*.
- With *--image*, only git's settings are shown.

# FILES OF A PROJECT

A project's file is shown as it is, and stays writable, in these cases:

- It has nothing that would be left out.
- Git tracks it, and its content is exactly what is in the index.
- Git tracks it, and only comments would be left out.

Any other file is shown rebuilt and read-only. So after you edit a tracked
settings file, *git add* it to have it shown whole. If the run fails, Cordon
names the file if the run had a network or its command mentions the file.

A _.env_ file that git tracks is shown. In a repository that a sandboxed command
made, the file is shown only if its content is exactly what is in the index, or
if its name ends in .example, .sample, .template or .dist.

# SYMLINKS

Cordon does not trust a symlink that lies in a git working tree, or in a folder
that the run can write, because an earlier command could have made it. If such a
symlink leads out of that tree or folder, Cordon does not bring in the settings
file, _.env_ file or git data that it points to.

The run tells you of a settings file that it left out for this reason, unless
the symlink is in the workspace. To allow the file, grant the symlink's target
with *--read*.

Cordon does follow a symlink that leads into a working tree, such as a
repository of dotfiles, or that stays within one. It also follows any symlink to
the Nix or Guix store. A home folder or an _/etc_ that is kept in git does not
count as a working tree.

# GIT

Your identity, aliases, ignore and attributes files, filters and *insteadOf*
mirrors apply in every run. Credential helpers and *core.sshCommand* are left
out.

A rule that rewrites https URLs to ssh is left out too if the run has a network
but no way to log in by ssh: that is, no granted socket and no part of _~/.ssh_.

If git is set to sign commits, a commit inside is either signed or fails. For an
OpenPGP key, add *--write ~/.gnupg*. For an ssh key, grant the key with
*--read*, and its _.pub_ file too if *user.signingKey* names that file. To
commit without a signature, give git *--no-gpg-sign*.

Every filter is marked as required inside, so that git fails instead of storing
unfiltered content. If a filter's program is not on *PATH*, grant it with
*--read*. While git's data is read-only, git-lfs gets a store of its own that
borrows from the repository's, so that *git status*, *git diff* and *git
archive* work.

A folder that *lfs.storage* names is not shown. If git-lfs fails for that
reason, the run names the *--read*. Under *--git write*, git-lfs fails until you
grant the folder with *--write*, so that no content is lost. In a copy it uses
_.git/lfs_ instead.

The folder that *core.hooksPath* names in your own config is shown, read-only.
It is not if the repository's config names it, if it is a checkout, or if your
config lies in one. A run in which git could have run those hooks then names the
*--read*.

# BACKENDS WITHOUT MOUNTS

The *landlock* and *sandbox-exec* backends cannot mount one file over another.
They stop the command from reading the original, and either put the rebuilt file
in the private home or point the tool to it with a variable. A file of the
system or of a toolchain stays readable if only its comments would be left out.
A key that moves the cache of Maven, npm or Yarn is left out. On macOS, the files
of conda and Maven and _.yarnrc.yml_ are left out altogether.

# SEE ALSO

*cordon-run*(1), *cordon-sandbox*(7), *cordon-guards*(7)
