#include "verify/services/process.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/message.hpp"
#include "base/program.hpp"
#include "verify/report/output.hpp"

namespace cordon::verify {
namespace {

constexpr size_t kLastOutput = 2000;
constexpr size_t kLargestMessage = 16 << 10;

std::string describe_end(const Receipt& receipt) {
  std::string said = describe_outcome(receipt);
  const auto* exited = std::get_if<Exited>(&receipt.outcome);
  if (!exited) return said;
  // The usual advice on a failed look-up is wrong here: no option gives a service a way out.
  const bool at_limit = receipt.usage.pids_limit_hit.value_or(false) && !said.empty();
  return concat("it exited with status ", exited->code, at_limit ? "; " + said : "");
}

void supervise_service(RunRequest request, pid_t parent, int channel) {
  check(prctl(PR_SET_PDEATHSIG, SIGKILL), "tie a service to its verification");
  if (getppid() != parent) _exit(1);
  // Ctrl-C is for the stage. Services are then stopped in their order.
  check(setsid(), "leave the caller's session");
  std::signal(SIGTERM, SIG_DFL);
  const Fd no_input = open_file("/dev/null", O_RDONLY);
  std::string output;
  request.options.stdio.descriptors[0] = no_input.get();
  request.options.stdio.capture = [&](int /*stream*/, std::string_view bytes) {
    output += bytes;
    output.erase(0, output.size() - std::min(output.size(), kLastOutput));
  };
  const std::string how = printable(describe_end(run(request)));
  send_message(channel, concat(how, "\n", trim(plain_text(output))).substr(0, kLargestMessage));
}

}  // namespace

ServiceProcess::ServiceProcess(RunRequest request) {
  auto [ours, theirs] = make_channel();
  const pid_t parent = getpid();
  supervisor_ = Process::fork("start a service", [&, channel = theirs.get()] {
    supervise_service(std::move(request), parent, channel);
  });
  channel_ = std::move(ours);
}

ServiceProcess::~ServiceProcess() {
  supervisor_.signal(SIGTERM);
  supervisor_.reap();
}

ServiceProcess::End ServiceProcess::stop() {
  supervisor_.signal(SIGTERM);
  const std::string told = receive_message(channel_.get(), kLargestMessage).bytes;
  supervisor_.wait();
  const size_t newline = told.find('\n');
  if (newline == std::string::npos) return {"its supervisor was killed"};
  return {told.substr(0, newline), told.substr(newline + 1)};
}

}  // namespace cordon::verify
