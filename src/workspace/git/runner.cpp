#include "workspace/git/runner.hpp"

#include <poll.h>
#include <sys/wait.h>

#include <array>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/poller.hpp"
#include "host/git/config.hpp"
#include "workspace/copy/copy_file.hpp"
#include "workspace/interruption.hpp"

namespace cordon {
namespace {

// A FIFO in place of any file that git reads would stop it for good.
constexpr int kGitPatienceMs = 120'000;
constexpr int kSignalCheckMs = 50;
// All that git writes is thrown away, so it need not be small or safe on the disk.
constexpr const char* kConfig =
    "[core]\nrepositoryformatversion = 1\nfsync = none\n"
    "[pack]\ncompression = 0\n[fastimport]\nunpackLimit = 0\n[extensions]\n";

}  // namespace

GitOutput::GitOutput(HostCommand command, std::string name, bool is_untrusted)
    : name_(std::move(name)), is_untrusted_(is_untrusted), errors_(memory_file()) {
  Pipe pipe = make_pipe();
  command.descriptors.insert({{1, pipe.write.get()}, {2, errors_.get()}});
  child_ = spawn(command);
  output_ = std::move(pipe.read);
}

void GitOutput::await_output() const {
  for (int silent_ms = 0; !is_untrusted_ || silent_ms < kGitPatienceMs;
       silent_ms += kSignalCheckMs) {
    const bool is_ready = readable_within(output_.get(), kSignalCheckMs);
    stop_if_asked();
    if (is_ready) return;
  }
  throw Refusal(concat("git ", name_, " has been silent for two minutes"),
                "see whether a FIFO has taken the place of one of git's files");
}

bool GitOutput::read_more() {
  if (!output_) return false;
  await_output();
  std::array<char, 65536> piece;
  const size_t got = check(retry([&] { return read(output_.get(), piece.data(), piece.size()); }),
                           "read from git");
  buffer_.erase(0, std::exchange(taken_, 0)).append(piece.data(), got);
  if (got > 0) return true;
  output_.reset();
  const int status = child_.wait_for_exit_code();
  if (status == 0) return false;
  check(lseek(errors_.get(), 0, SEEK_SET), "read from git");
  throw GitFailed(concat("git ", name_, " ended with status ", status, ": ",
                         quote(trim(read_all(errors_.get())))),
                  is_untrusted_ ? "see what git status and git fsck say of the repository"
                                : "cordon apply does without git");
}

std::string_view GitOutput::take(size_t bytes) {
  while (held() < bytes && read_more()) {
  }
  const std::string_view piece = std::string_view(buffer_).substr(taken_, bytes);
  taken_ += piece.size();
  return piece;
}

std::string_view GitOutput::take_until(char terminator) {
  for (size_t searched = 0;;) {
    const size_t end = buffer_.find(terminator, taken_ + searched);
    if (end != std::string::npos) return take(end - taken_ + 1);
    searched = held();
    if (!read_more()) return take(held());
  }
}

GitRunner::GitRunner(const std::optional<GitFolders>& folders, const std::string& scratch,
                     const std::string& tree, const std::string& folder)
    : is_untrusted_(folders || !tree.empty()) {
  const auto git = find_host_program("git", tree.empty() ? scratch : tree);
  if (!git) throw Refusal("git is not installed", "install it: sudo apt install git");
  make_folders(scratch + "/refs");
  std::string extensions;
  if (folders) {
    const std::string& common = folders->common.real;
    const std::string config = read_if_regular(common + "/config").value_or("");
    if (contains(parse_git_config(config).values("extensions", "objectformat"), "sha256")) {
      extensions += "objectformat = sha256\n";
    }
    if (contains(parse_git_config(config).values("extensions", "refstorage"), "reftable")) {
      extensions += "refstorage = reftable\n";
    }
    for (const char* name : {"/objects", "/info", "/shallow"}) {
      check(symlink((common + name).c_str(), (scratch + name).c_str()), "prepare git");
    }
  } else {
    make_folders(scratch + "/objects");
    // Else git keeps all of a pack that it has read mapped.
    extensions = "[core]\npackedGitWindowSize = 8m\npackedGitLimit = 32m\n";
    create_file(scratch + "/HEAD", 0600, in_one_piece("ref: refs/heads/main\n"));
  }
  create_file(scratch + "/config", 0600, in_one_piece(kConfig + extensions));

  start_.arguments = {*git, "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"};
  start_.environment = {"GIT_DIR=" + (folders ? folders->own.real : scratch),
                        "GIT_COMMON_DIR=" + scratch,
                        "GIT_NO_REPLACE_OBJECTS=1",
                        "GIT_GRAFT_FILE=" + scratch + "/none",
                        "GIT_ALLOW_PROTOCOL=",
                        "GIT_OPTIONAL_LOCKS=0",
                        "GIT_CONFIG_NOSYSTEM=1"};
  // Else glibc hands the memory of each object's zlib state back to the kernel, and asks again.
  start_.environment.emplace_back("MALLOC_TOP_PAD_=4194304");
  if (!tree.empty()) start_.environment.push_back("GIT_WORK_TREE=" + tree);
  start_.folder = folder;
}

void GitRunner::use_settings_of(const Caller& caller) {
  start_.environment.push_back("HOME=" + caller.home);
  start_.environment.push_back("XDG_CONFIG_HOME=" + caller.expand("$XDG_CONFIG_HOME"));
}

GitOutput GitRunner::start(Strings arguments, int input) const {
  HostCommand command = start_;
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  if (input >= 0) command.descriptors[0] = input;
  return {std::move(command), std::move(arguments.at(0)), is_untrusted_};
}

std::string GitRunner::run(Strings arguments, int input) const {
  return std::string(start(std::move(arguments), input).take(SIZE_MAX));
}

}  // namespace cordon
