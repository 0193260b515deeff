#include "supervise/guard/folder_events.hpp"

#include <fcntl.h>
#include <sys/signalfd.h>

#include <array>
#include <csignal>

#include "base/error.hpp"

namespace cordon {

FolderEvents::FolderEvents() {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGRTMIN);
  sigaddset(&set, SIGIO);  // what the kernel sends when its queue is full
  check(sigprocmask(SIG_BLOCK, &set, nullptr), "block a signal");
  signals_ = Fd(check(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK), "watch for a signal"));
}

void FolderEvents::expect(const Fd& folder, bool with_content) {
  const int events = DN_CREATE | DN_DELETE | DN_RENAME | (with_content ? DN_MODIFY | DN_ATTRIB : 0);
  check(fcntl(folder.get(), F_SETSIG, SIGRTMIN), "watch a folder");
  check(fcntl(folder.get(), F_NOTIFY, events), "watch a folder");
}

std::optional<std::vector<int>> FolderEvents::take() const {
  std::array<signalfd_siginfo, 32> signals;
  const ssize_t size = read(signals_.get(), signals.data(), sizeof signals);
  std::vector<int> folders;
  for (ssize_t i = 0; i < size / static_cast<ssize_t>(sizeof signals[0]); ++i) {
    if (signals[i].ssi_signo == SIGIO) return std::nullopt;
    folders.push_back(signals[i].ssi_fd);
  }
  return folders;
}

}  // namespace cordon
