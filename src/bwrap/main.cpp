// `cordon-bwrap`: bubblewrap's command line in front of Cordon's mount engine.

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>

#include <csignal>

#include "base/error.hpp"
#include "bwrap/failure.hpp"
#include "bwrap/monitor.hpp"
#include "runner/receipt_file.hpp"

namespace cordon::bwrap {
namespace {

// Whoever sent the signal sees this process die of it, as bubblewrap would have.
void die_of(int signal) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  raise(signal);
}

// The reaper keeps 0 to 2 where the command can open them, so nothing of the host may land there.
// The command finds them closed.
void occupy_closed_streams() {
  for (int stream = 0; stream < 3; ++stream) {
    if (fcntl(stream, F_GETFD) < 0) must(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd");
  }
}

int carry_out(std::span<char* const> words) {
  Request request{.parent = getppid()};
  Receipt receipt;
  std::optional<ReceiptFile> file;
  int status = kFailed;
  try {
    if (getuid() != geteuid()) throw Failure("setuid use of bubblewrap is not supported");
    must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "prctl(PR_SET_NO_NEW_PRIVS) failed");
    parse(words, request);
    occupy_closed_streams();
    if (!request.receipt_file.empty()) file.emplace(request.receipt_file, Policy());
    status = run(request, receipt);
  } catch (const std::exception& error) {
    complain(line_of(error));
    const auto* failure = dynamic_cast<const Failure*>(&error);
    receipt.outcome = failure ? Refused{error.what(), "see cordon-bwrap(1)"} : outcome_of(error);
  }
  const auto* cancelled = std::get_if<Cancelled>(&receipt.outcome);
  const int signal = cancelled ? cancelled->signal : 0;
  if (std::holds_alternative<TimedOut>(receipt.outcome) ||
      std::holds_alternative<ResourceExhausted>(receipt.outcome)) {
    complain(describe_outcome(receipt));
  }
  if (!request.receipt_file.empty()) {
    receipt.command = request.command;
    receipt.backend["name"] = "native";
    const size_t before = receipt.outcome.index();
    if (!file) file.emplace(request.receipt_file, Policy());
    file->write(receipt);
    if (receipt.outcome.index() != before) throw Failure(describe_outcome(receipt));
  }
  if (signal != 0) die_of(signal);
  return status;
}

}  // namespace
}  // namespace cordon::bwrap

int main(int count, char** words) {
  using namespace cordon::bwrap;
  try {
    return carry_out({words, words + count});
  } catch (const Printout& printout) {
    const int to = printout.status == 0 ? STDOUT_FILENO : STDERR_FILENO;
    return write(to, printout.text.data(), printout.text.size()) < 0 ? kFailed : printout.status;
  } catch (const std::exception& error) {
    complain(line_of(error));
    return kFailed;
  }
}
