#include "base/scratch.hpp"

#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <array>
#include <ctime>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"

namespace cordon {
namespace {

constexpr std::string_view kPrefix = "cordon-";
constexpr size_t kRandomBytes = 8;

Fd try_lock(const std::string& path) {
  Fd folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (folder && flock(folder.get(), LOCK_EX | LOCK_NB) < 0) return {};
  return folder;
}

void try_remove(const std::string& path) {
  try {
    remove_tree(path);
  } catch (const SystemError&) {
    // It is unlocked from here on, so the next run tries again.
  }
}

void remove_unless_wanted(const std::string& path) {
  constexpr time_t kWeek = time_t{7} * 24 * 60 * 60;
  const std::string link = join_path(path, kWantedBy);
  struct stat status {};
  if (lstat(link.c_str(), &status) < 0 ||
      (time(nullptr) - status.st_mtime > kWeek && access(link.c_str(), F_OK) < 0)) {
    try_remove(path);
  }
}

}  // namespace

std::string random_name() {
  std::array<char, kRandomBytes> noise{};
  check(getentropy(noise.data(), noise.size()), "get random bytes");
  return concat(kPrefix, hex({noise.data(), noise.size()}));
}

bool is_random_name(std::string_view name) {
  return name.starts_with(kPrefix) && name.size() == kPrefix.size() + 2 * kRandomBytes &&
         name.find_first_not_of("0123456789abcdef", kPrefix.size()) == std::string::npos;
}

ClaimedFolder claim_folder(const std::string& parent, mode_t mode) {
  for (;;) {
    std::string path = join_path(parent, random_name());
    check(mkdir(path.c_str(), mode), "make a folder in", parent);
    Fd lock = try_lock(path);
    // Another run's sweep may take it between mkdir and flock.
    if (lock && path_exists(path)) return {std::move(path), std::move(lock)};
    if (const int code = errno; code != ENOENT && code != EWOULDBLOCK && code != ENODEV) {
      rmdir(path.c_str());
      throw SystemError(concat("lock ", quote(path)), code);
    }
  }
}

void sweep_abandoned(const std::string& parent,
                     const std::function<void(const std::string& path)>& remove) {
  for (const auto& name : list_folder(parent)) {
    if (!is_random_name(name)) continue;
    const std::string path = join_path(parent, name);
    if (const Fd lock = try_lock(path)) remove(path);
  }
}

void remove_leftover(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) == 0 && status.st_uid == geteuid()) try_remove(path);
}

// Under `unshare -r` everyone is uid 0, so it goes by the uid outside.
std::string scratch_root() {
  if (geteuid() != 0) return concat("/var/tmp/cordon-", geteuid());
  static const std::string map = read_if_regular("/proc/self/uid_map").value_or("");
  const auto words = split(map, ' ');
  return concat("/var/tmp/cordon-", words.size() > 1 && words[0] == "0" ? words[1] : "0");
}

bool is_private_folder(const std::string& folder) {
  struct stat status {};
  return lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == geteuid() && (status.st_mode & 077) == 0;
}

std::string private_scratch_root() {
  std::string root = scratch_root();
  make_folders(root);
  if (!is_private_folder(root)) {
    throw Refusal(concat(quote(root), " is not a private folder of yours"),
                  concat("remove it: sudo rm -r ", root));
  }
  return root;
}

ScratchFolder::ScratchFolder() : folder_(claim_folder(private_scratch_root())) {}

ScratchFolder::~ScratchFolder() {
  if (folder_.lock) remove_unless_wanted(folder_.path);
}

void ScratchFolder::remove() {
  remove_tree(folder_.path);
  folder_.lock.reset();
}

void sweep_scratch() {
  const std::string root = scratch_root();
  if (is_private_folder(root)) sweep_abandoned(root, remove_unless_wanted);
}

}  // namespace cordon
