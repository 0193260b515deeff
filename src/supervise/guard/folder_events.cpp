#include "supervise/guard/folder_events.hpp"

#include <fcntl.h>
#include <sys/signalfd.h>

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
  // A folder has one event at most until it is expected again, so this loop ends.
  std::vector<int> folders;
  for (signalfd_siginfo signal; read(signals_.get(), &signal, sizeof signal) > 0;) {
    if (signal.ssi_signo == SIGIO) return std::nullopt;
    folders.push_back(signal.ssi_fd);
  }
  return folders;
}

}  // namespace cordon
