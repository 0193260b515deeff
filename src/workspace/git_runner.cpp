#include "workspace/git_runner.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "host/settings.hpp"
#include "workspace/copy_file.hpp"

namespace cordon {
namespace {

// A FIFO in place of any file that git reads would stop it for good.
constexpr int kPatienceMs = 120'000;

}  // namespace

GitRunner::GitRunner(const std::optional<GitFolders>& folders, const std::string& scratch,
                     const std::string& tree, const std::string& folder) {
  const auto git = find_host_program("git", tree.empty() ? scratch : tree);
  if (!git) throw Refusal("git is not installed", "install it: sudo apt install git");
  make_folders(scratch + "/refs");
  std::string extensions;
  if (folders) {
    const std::string& common = folders->common.real;
    const std::string config = read_if_regular(common + "/config").value_or("");
    sha256_ = contains(setting_values(config, "extensions", "objectformat"), "sha256");
    if (sha256_) extensions += "objectformat = sha256\n";
    if (contains(setting_values(config, "extensions", "refstorage"), "reftable")) {
      extensions += "refstorage = reftable\n";
    }
    for (const char* name : {"/objects", "/info", "/shallow"}) {
      check(symlink((common + name).c_str(), (scratch + name).c_str()), "prepare git");
    }
  } else {
    make_folders(scratch + "/objects");
    create_file(scratch + "/HEAD", 0600, "ref: refs/heads/main\n");
  }
  create_file(scratch + "/config", 0600,
              "[core]\nrepositoryformatversion = 1\n[extensions]\n" + extensions);

  start_.arguments = {*git, "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"};
  start_.environment = {"GIT_DIR=" + (folders ? folders->own.real : scratch),
                        "GIT_COMMON_DIR=" + scratch,
                        "GIT_NO_REPLACE_OBJECTS=1",
                        "GIT_GRAFT_FILE=" + scratch + "/none",
                        "GIT_ALLOW_PROTOCOL=",
                        "GIT_OPTIONAL_LOCKS=0",
                        "GIT_CONFIG_NOSYSTEM=1"};
  if (!tree.empty()) start_.environment.push_back("GIT_WORK_TREE=" + tree);
  start_.folder = folder;
  start_.patience_ms = kPatienceMs;
}

void GitRunner::use_settings_of(const Caller& caller) {
  start_.environment.push_back("HOME=" + caller.home);
  start_.environment.push_back("XDG_CONFIG_HOME=" + caller.expand("$XDG_CONFIG_HOME"));
}

HostCommand GitRunner::command(Strings arguments) const {
  HostCommand whole = start_;
  std::move(arguments.begin(), arguments.end(), std::back_inserter(whole.arguments));
  return whole;
}

Captured GitRunner::attempt(Strings arguments, std::string_view input) const {
  return capture(command(std::move(arguments)), input);
}

std::string GitRunner::run(Strings arguments, std::string_view input) const {
  const std::string name = arguments.at(0);
  Captured result = attempt(std::move(arguments), input);
  if (result.status == 0) return std::move(result.out);
  throw Refusal(
      concat("git ", name, " ended with status ", result.status, ": ", quote(trim(result.err))),
      "see what git status and git fsck say of the repository");
}

}  // namespace cordon
