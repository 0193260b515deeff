#include "conformance/doctor_view.hpp"

#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "base/poller.hpp"
#include "confine/identity.hpp"
#include "host/kernel.hpp"

namespace cordon::conformance {
namespace {

constexpr rlim_t kLargestFile = rlim_t{256} << 20;
constexpr std::string_view kSinglePins =
    ".nvmrc .node-version .python-version .ruby-version .java-version .go-version .perl-version "
    ".php-version .bun-version .terraform-version rust-toolchain";

// No path, URL, plugin or template can be written with these letters.
bool is_plain(std::string_view word) {
  const auto is_allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '-' || letter == '_';
  };
  return !word.empty() && std::isalnum(static_cast<unsigned char>(word[0])) != 0 &&
         word.find("..") == kNotFound && std::ranges::all_of(word, is_allowed);
}

std::string read_pin_file(const std::string& folder, std::string_view name) {
  const std::string path = join_path(folder, name);
  return read_link(path) ? "" : read_if_regular(path).value_or("");
}

// Keeps the lines that are `count` plain words. With a `table`, it reads that table of a TOML file.
std::string plain_lines(std::string text, size_t count, std::string_view table = "") {
  if (!table.empty())
    std::ranges::replace_if(
        text, [](char c) { return c == '=' || c == '"' || c == '\''; }, ' ');
  std::string kept;
  bool is_wanted = table.empty();
  for (const auto whole : split(text, '\n')) {
    const std::string_view line = trim(whole.substr(0, whole.find('#')));
    if (line.starts_with('[')) is_wanted = line == table;
    const auto words = split(line, ' ');
    if (is_wanted && words.size() == count && std::ranges::all_of(words, is_plain)) {
      kept += join({words.begin(), words.end()}, " ") + "\n";
    }
  }
  return kept;
}

void add_pins(const std::string& folder, std::map<std::string, std::string>& files) {
  for (const auto name : split(kSinglePins, ' ')) {
    files[join_path(folder, name)] = plain_lines(read_pin_file(folder, name), 1);
  }
  const std::string rust =
      plain_lines(read_pin_file(folder, "rust-toolchain.toml"), 2, "[toolchain]");
  for (const auto line : split(rust, '\n')) {
    if (line.starts_with("channel ")) files[join_path(folder, "rust-toolchain")] = line.substr(8);
  }
  // mise reads this file too, and asks for no trust in it.
  std::string& versions = files[join_path(folder, ".tool-versions")];
  for (const char* name : {"mise.toml", ".mise.toml"}) {
    versions += plain_lines(read_pin_file(folder, name), 2, "[tools]");
  }
  if (versions.empty()) versions = plain_lines(read_pin_file(folder, ".tool-versions"), 2);
}

void unshare_as_self(int namespaces) {
  const Identity id{geteuid(), getegid()};
  if (unshare(namespaces) == 0) return;
  if (unshare(CLONE_NEWUSER | namespaces) < 0) throw user_namespace_refusal(errno);
  write_id_maps(open_file("/proc/self", O_PATH).get(), id, id);
}

}  // namespace

void empty_workspace(const std::string& workspace, const std::string& start) {
  std::map<std::string, std::string> pins;
  for (std::string folder = start;; folder = std::string(parent_path(folder))) {
    add_pins(folder, pins);
    if (folder == workspace) break;
  }
  unshare_as_self(CLONE_NEWNS);
  check(mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr), "keep new mounts from the host");
  check(mount("tmpfs", workspace.c_str(), "tmpfs", MS_NOSUID | MS_NODEV, "mode=755"), "cover",
        workspace);
  make_folders(start, 0755);
  for (const auto& [path, text] : pins) {
    if (!text.empty()) write_all(open_file(path, O_WRONLY | O_CREAT, 0644).get(), text);
  }
  check(chdir(start.c_str()), "change to", start);
}

Captured capture_offline(HostCommand command, uint64_t patience_ms) {
  // Files, since a daemon that the program leaves would keep a pipe open.
  const Fd out = memory_file(), err = memory_file();
  command.descriptors = {{1, out.get()}, {2, err.get()}};
  command.own_session = true;
  const auto work = [&] {
    unshare_as_self(CLONE_NEWNET);
    const rlimit size{kLargestFile, kLargestFile};
    setrlimit(RLIMIT_FSIZE, &size);
    Process program = spawn(command);
    const Fd ending(syscall(SYS_pidfd_open, program.pid(), 0));
    readable_within(ending.get(), patience_ms);
    kill(-program.pid(), SIGKILL);
    _exit(program.wait_for_exit_code());
  };
  const int status = Process::fork("run a tool", work).wait_for_exit_code();
  const auto text_of = [](const Fd& file) {
    lseek(file.get(), 0, SEEK_SET);
    return read_all(file.get());
  };
  return {status, text_of(out), text_of(err)};
}

}  // namespace cordon::conformance
