#include "api/helper.hpp"

#include <dlfcn.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <climits>
#include <cstdlib>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/message.hpp"
#include "base/path.hpp"
#include "base/program.hpp"
#include "runner/pool/request.hpp"

namespace cordon {
namespace {

// Found as the library is loaded: the name that the loader has may be relative.
const std::array<char, PATH_MAX> kLibraryPath = []() noexcept {
  std::array<char, PATH_MAX> path{};
  Dl_info library{};
  if (dladdr(&kLibraryPath, &library) == 0 || !realpath(library.dli_fname, path.data())) path = {};
  return path;
}();

std::string find_helper() {
  const std::string folder(parent_path(kLibraryPath.data()));
  for (const char* place : {".", CORDON_LIBDIR_TO_LIBEXEC}) {
    std::string path = normal_path(concat(folder, "/", place, "/cordon-helper"));
    if (folder.starts_with('/') && access(path.c_str(), X_OK) == 0) return path;
  }
  throw Refusal(
      concat("cordon-helper is neither in ", quote(folder), " nor in " CORDON_LIBDIR_TO_LIBEXEC),
      "install all of Cordon, with meson install or from a package");
}

}  // namespace

Helper::Helper(const std::string& options) {
  try {
    start(options);
  } catch (const std::runtime_error& error) {
    failure_ = result_of({.outcome = outcome_of(error)});
  }
}

void Helper::start(const std::string& options) {
  auto [ours, theirs] = make_channel();
  channel_ = std::move(ours);
  HostCommand command{{find_helper(), "serve-pool", CORDON_VERSION}, {}, {{3, theirs.get()}}, "."};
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

Helper::~Helper() {
  if (child_ < 0 || !is_ours()) return;
  shutdown(channel_.get(), SHUT_RDWR);  // a forked child may hold a copy
  // By descriptor, because the program may have reaped it, and the number gone to another child.
  siginfo_t ending{};
  retry([&] {
    return pidfd_ ? waitid(P_PIDFD, pidfd_.get(), &ending, WEXITED)
                  : waitid(P_PID, child_, &ending, WEXITED);
  });
}

Ticket Helper::take(const std::string& policy, const std::array<int, 3>& streams) {
  if (!is_ours()) throw Refusal("this pool belongs to the parent process", "make one after fork");
  auto [numbers, descriptors] = list_streams(streams);
  const Fd file = policy.empty() ? Fd() : memory_file(policy);
  if (file) descriptors.push_back(file.get());
  const std::lock_guard lock(turn_);
  send_message(channel_.get(), "?" + numbers, descriptors);
  auto answer = receive_ticket(channel_.get());
  if (!answer) throw SystemError("reach cordon-helper", EPIPE);
  return std::move(answer->first);
}

}  // namespace cordon
