#include <sys/inotify.h>

#include <array>
#include <cstring>

#include "base/file.hpp"
#include "workspace/folder_history.hpp"

namespace cordon {
namespace {

void note_event(FolderHistory::Name& name, uint32_t mask) {
  if ((mask & IN_ISDIR) != 0) name.is_folder = true;
  if ((mask & (IN_DELETE | IN_MOVED_FROM)) != 0) ++name.removals;
  if ((mask & IN_MOVED_TO) != 0) ++name.versions;
  if ((mask & IN_MODIFY) != 0 && !std::exchange(name.is_being_written, true)) ++name.versions;
  if ((mask & IN_CLOSE_WRITE) != 0) name.is_being_written = false;
}

}  // namespace

void FolderHistory::watch(const std::string& top, const std::string& folder) {
  if (folder.empty()) {
    events_ = Fd(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
    // The user's editor needs watches too.
    const std::string limit = read_trimmed("/proc/sys/fs/inotify", "max_user_watches");
    most_watches_ = parse_unsigned(limit).value_or(8192) / 4;
  }
  if (!events_ || folders_.size() >= most_watches_) return;
  const int number = inotify_add_watch(events_.get(), path_in(top, folder).c_str(),
                                       IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_ATTRIB |
                                           IN_CLOSE_WRITE | IN_ONLYDIR | IN_DONT_FOLLOW);
  if (number >= 0 && folders_.emplace(number, folder).second) watched_.insert(folder);
}

void FolderHistory::stop() {
  for (const auto& watch : std::exchange(folders_, {}))
    inotify_rm_watch(events_.get(), watch.first);
  watched_.clear();
}

const FolderHistory::Names& FolderHistory::read() {
  constexpr size_t kMostReads = 1024;  // a writer may be faster than this reader
  std::map<uint32_t, std::string> renamed;
  std::array<char, 16384> buffer;
  for (size_t reads = 0; events_; ++reads) {
    const ssize_t got = ::read(events_.get(), buffer.data(), buffer.size());
    if (reads == kMostReads) watched_.clear();
    if (got <= 0 || reads == kMostReads) break;
    for (size_t at = 0; at < static_cast<size_t>(got);) {
      inotify_event event{};
      std::memcpy(&event, &buffer.at(at), sizeof event);
      const char* name = buffer.data() + at + sizeof event;
      at += sizeof event + event.len;
      if ((event.mask & IN_Q_OVERFLOW) != 0) watched_.clear();
      if (event.len == 0 || !folders_.contains(event.wd)) continue;
      const std::string path = path_in(folders_.at(event.wd), name);
      note_event(names_[path], event.mask);
      if ((event.mask & IN_MOVED_FROM) != 0) renamed[event.cookie] = path;
      if ((event.mask & IN_MOVED_TO) != 0 && renamed.contains(event.cookie))
        names_[renamed.at(event.cookie)].renamed_to = path;
    }
  }
  return names_;
}

}  // namespace cordon
