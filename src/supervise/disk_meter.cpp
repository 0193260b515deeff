#include "supervise/disk_meter.hpp"

#include <sched.h>

#include <csignal>
#include <set>

#include "base/disk_reserve.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "base/process.hpp"
#include "base/scratch.hpp"
#include "confine/identity.hpp"

namespace cordon {
namespace {

// Each file counts once, however many names it has, and wherever it is moved during the count.
class Tally {
 public:
  void add(const struct stat& status) {
    if (!seen_.emplace(status.st_dev, status.st_ino).second) return;
    bytes_ += status.st_blocks * 512 + kBytesPerFile;
  }
  int64_t bytes() const { return bytes_; }

 private:
  std::set<std::pair<dev_t, ino_t>> seen_;
  int64_t bytes_ = 0;
};

bool is_kept(const KeptFolders& kept, std::string_view path) {
  for (; path.size() > 1; path = parent_path(path)) {
    if (const auto place = kept.inside.find(path); place != kept.inside.end()) return place->second;
  }
  return false;
}

void count_deleted_files(const KeptFolders& kept, int proc, const std::string& process,
                         Tally& tally) try {
  const Fd files = open_file(process + "/fd", O_RDONLY | O_DIRECTORY, 0, proc);
  for (const auto& number : list_folder(".", files.get())) {
    const std::string path = read_link(number, files.get()).value_or("");
    struct stat status {};
    if (path.ends_with(" (deleted)") && is_kept(kept, path) &&
        fstatat(files.get(), number.c_str(), &status, 0) == 0 && status.st_nlink == 0) {
      tally.add(status);
    }
  }
} catch (const SystemError&) {
  // The process has ended, or keeps its descriptors to itself.
}

void count_tree(const std::string& top, Tally& tally) {
  // A walk loses its way if the folder that it is in is moved.
  for (int tries = 0; tries < 3; ++tries) {
    const auto enter = [&](int folder, const std::string& name) {
      struct stat status {};
      if (fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) return Fd();
      tally.add(status);
      if (!S_ISDIR(status.st_mode)) return Fd();
      return Fd(openat(folder, name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    };
    try {
      return walk_tree(top, AT_FDCWD, {enter});
    } catch (const SystemError&) {
      continue;
    }
  }
}

[[noreturn]] void measure(const KeptFolders& kept, int proc, int answer) try {
  part_from_parent({proc, answer});
  Tally tally;
  // First, because a user namespace of its own ends the right to look at other processes.
  for (const auto& name : proc < 0 ? Strings() : list_folder(".", proc)) {
    if (parse_unsigned(name)) count_deleted_files(kept, proc, name, tally);
  }
  if (const Identity own{geteuid(), getegid()}; own.uid != 0) {
    check(unshare(CLONE_NEWUSER), "make a user namespace");
    write_id_maps(open_file("/proc/self", O_PATH).get(), own, own);
  }
  for (const auto& folder : kept.on_host) count_tree(folder, tally);
  write_all(answer, concat(tally.bytes()));
  _exit(0);
} catch (const std::exception& error) {
  const std::string_view text = error.what();
  _exit(write(answer, text.data(), text.size()) < 0 ? 2 : 1);
}

}  // namespace

KeptFolders find_kept_folders(const Plan& plan, const HostFacts& facts, bool with_state) {
  std::set<std::string, std::less<>> tops;
  for (const auto& [place, substitute] : facts.substitutes.folders) {
    if (!substitute.layered) tops.insert(substitute.source);
  }
  if (with_state && facts.state) tops.insert(facts.state->real);
  const std::string scratch =
      facts.substitutes.folders.empty() ? "" : Resolver().resolve(scratch_root()).real;
  KeptFolders kept;
  std::set<std::string, std::less<>> written;
  for (const Rule& rule : plan.rules) {
    const auto* bind = std::get_if<Show>(&rule.action);
    const auto* overlay = std::get_if<CopyOnWrite>(&rule.action);
    if (!bind && !overlay && !std::holds_alternative<Private>(rule.action)) continue;
    std::string folder = overlay ? overlay->layers : "";
    if (bind && bind->access == Access::kWrite && bind->is_folder &&
        (tops.contains(bind->source) || (!scratch.empty() && is_within(bind->source, scratch)))) {
      folder = bind->source;
    }
    kept.inside[rule.target] = !folder.empty();
    if (!folder.empty()) written.insert(std::move(folder));
  }
  for (const auto& folder : written) {
    const auto holds_it = [&](const std::string& other) { return is_within(folder, other); };
    if (std::none_of(kept.on_host.begin(), kept.on_host.end(), holds_it)) {
      kept.on_host.push_back(folder);
    }
  }
  return kept;
}

DiskMeter::DiskMeter(const KeptFolders& kept, int proc) {
  Pipe pipe = make_pipe();
  child_ = Process::fork("start to measure the run's files",
                         [&] { measure(kept, proc, pipe.write.get()); });
  answer_ = std::move(pipe.read);
}

DiskMeter::~DiskMeter() {
  child_.signal(SIGKILL);
  child_.wait_unless_stuck(2000);
}

int64_t DiskMeter::bytes() const {
  const std::string answer = read_all(answer_.get());
  if (const auto number = parse_unsigned(answer)) return static_cast<int64_t>(*number);
  throw std::runtime_error(concat("cannot measure the run's files for --disk: ",
                                  answer.empty() ? "the process was killed" : answer));
}

}  // namespace cordon
