#pragma once

#include <dlfcn.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <climits>
#include <cstdlib>
#include <mutex>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/message.hpp"
#include "base/pack.hpp"
#include "base/program.hpp"
#include "runner/pool/request.hpp"

namespace cordon {

// It is found as the library is loaded, because the name that the loader has may be relative.
inline const std::array<char, PATH_MAX> kLibraryPath = []() noexcept {
  std::array<char, PATH_MAX> path{};
  Dl_info library{};
  if (dladdr(&kLibraryPath, &library) == 0 || !realpath(library.dli_fname, path.data())) path = {};
  return path;
}();

// A cordon-helper that serves a pool. It is started by exec, so it costs the same from any process,
// and it is tied to a descriptor, so it outlives the thread that started it.
class Helper {
 public:
  // `options` is JSON, or is empty for a pool that serves one run.
  explicit Helper(const std::string& options) {
    try {
      start(options);
    } catch (const std::runtime_error& error) {
      failure_ = result_of({.outcome = outcome_of(error)});
    }
  }
  Helper(const Helper&) = delete;
  Helper& operator=(const Helper&) = delete;
  // Waits for the helper, which waits for its runs.
  ~Helper() {
    if (child_ < 0 || !is_ours()) return;
    shutdown(channel_.get(), SHUT_RDWR);  // a forked child may hold a copy
    // By descriptor, because the program may have reaped it, and the number gone to another child.
    siginfo_t ending{};
    retry([&] {
      return pidfd_ ? waitid(P_PIDFD, pidfd_.get(), &ending, WEXITED)
                    : waitid(P_PID, child_, &ending, WEXITED);
    });
  }

  // If this is set, it says why the helper serves nothing.
  const std::optional<Result>& failure() const { return failure_; }
  // A negative stream gets a pipe.
  Ticket take(const Task& task, const std::array<int, 3>& streams) {
    if (!is_ours()) throw Refusal("this pool belongs to the parent process", "make one after fork");
    auto [numbers, descriptors] = list_streams(streams);
    const Fd file =
        task.kind == Task::kRun && task.policy.empty() ? Fd() : memory_file(packed(task));
    if (file) descriptors.push_back(file.get());
    const std::lock_guard lock(channel_lock_);
    send_message(channel_.get(), "?" + numbers, descriptors);
    auto answer = receive_ticket(channel_.get());
    if (!answer) throw SystemError("reach cordon-helper", EPIPE);
    return std::move(answer->first);
  }
  // Returns false in a forked child, which must leave the parent's runs alone.
  bool is_ours() const { return owner_ == getpid(); }

 private:
  void start(const std::string& options) {
    auto [ours, theirs] = make_channel();
    channel_ = std::move(ours);
    const std::string program =
        program_near(parent_path(kLibraryPath.data()), CORDON_LIBDIR_TO_LIBEXEC, "cordon-helper");
    HostCommand command{{program, "serve-pool", CORDON_VERSION}, {}, {{3, theirs.get()}}, "."};
    for (char** entry = environ; entry && *entry; ++entry) command.environment.emplace_back(*entry);
    command.own_session = true;        // Ctrl-C is the embedding program's to answer
    child_ = spawn(command).detach();  // the embedding program may reap it
    pidfd_ = Fd(syscall(SYS_pidfd_open, child_, 0));
    theirs.reset();
    send_words(channel_.get(), {options});
    auto answer = receive_result(channel_.get());
    if (!answer) throw SystemError("start cordon-helper", EPIPE);
    if (answer->status != 0) failure_ = std::move(answer);
  }

  const pid_t owner_ = getpid();
  std::mutex channel_lock_;
  Fd channel_;
  pid_t child_ = -1;
  Fd pidfd_;
  std::optional<Result> failure_;
};

}  // namespace cordon
