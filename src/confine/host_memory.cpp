#include "confine/host_memory.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "confine/mount_api.hpp"

namespace cordon {

void limit_growth(int tmpfs, uint64_t bytes) {
  if (bytes == 0) return;
  constexpr std::string_view kAction = "limit the size of the private folders";
  struct statfs now {};
  check(fstatfs(tmpfs, &now), kAction);
  const Fd settings(check(fspick(tmpfs, "", FSPICK_EMPTY_PATH | FSPICK_CLOEXEC), kAction));
  const auto set = [&](const char* key, uint64_t value) {
    check(fsconfig(settings.get(), FSCONFIG_SET_STRING, key, concat(value).c_str(), 0), kAction);
  };
  set("size", (now.f_blocks - now.f_bfree) * now.f_bsize + bytes);
  set("nr_inodes", now.f_files - now.f_ffree + files_for(bytes));
  check(fsconfig(settings.get(), FSCONFIG_CMD_RECONFIGURE, nullptr, nullptr, 0), kAction);
}

void make_first_oom_victim(const std::string& process, int folder) {
  const Fd score(openat(folder, (process + "/oom_score_adj").c_str(), O_WRONLY | O_CLOEXEC));
  [[maybe_unused]] const ssize_t written =
      score ? write(score.get(), kFirstOomVictim.data(), kFirstOomVictim.size()) : 0;
}

bool private_folders_are_full() {
  struct statfs space {};
  return statfs("/run", &space) == 0 && space.f_type == TMPFS_MAGIC && space.f_blocks != 0 &&
         (space.f_bavail == 0 || space.f_ffree == 0);
}

}  // namespace cordon
