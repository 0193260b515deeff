// `cordon`: a plain run or lasting sandbox starts and ends here. Everything else is handed to
// cordon-helper.

#include <malloc.h>
#include <unistd.h>

#include <climits>

#include "backend/native/native.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/program.hpp"
#include "cli/commands.hpp"

namespace cordon {
namespace {

char** own_arguments = nullptr;

// Nothing has been done yet, so the helper starts from the same words.
[[noreturn]] void become_helper() {
  const std::string helper = libexec_program("cordon-helper");
  execv(helper.c_str(), own_arguments);
  throw_errno("start", helper);
}

}  // namespace

// These three are the plain versions of what runner/features.cpp defines for cordon-helper.
void exec_helper_if_needed(const RunRequest& request, const Policy& policy) {
  const bool is_plain =
      !request.explain && request.changes.empty() && !request.save_image &&
      policy.backend == BackendKind::kNative && policy.workspace.mode != WorkspaceMode::kCopy &&
      policy.filesystem.protect.empty() && !needs_relay(policy) && !policy.network.proxy &&
      policy.environment.secrets.empty() && policy.workspace.git != GitAccess::kWrite;
  if (!is_plain) become_helper();
}

std::unique_ptr<Backend> start_backend_early(const Job& job) {
  return start_native_backend_early(job);
}

void add_own_features(RunRequest&, Preparation::Purpose, Prepared&, Features& features) {
  if (!features.backend) features.backend = make_native_backend();
}

}  // namespace cordon

int main(int count, char** argv) try {
  using namespace cordon;
  own_arguments = argv;
  // Giving memory back on the way out would only delay the exit.
  mallopt(M_TRIM_THRESHOLD, INT_MAX);
  cli::fill_standard_descriptors();
  // A pipe can be read only once, so the helper has to be the one that reads it.
  before_reading_a_stream = become_helper;
  Arguments arguments(Strings(argv + 1, argv + std::max(count, 1)));
  const std::string command = arguments.word();
  if (command == "run") return cli::run_command(arguments);
  if (command == "exec") return cli::exec_command(arguments);
  if (command == "start") return cli::start_command(arguments);
  if (command == "stop") return cli::stop_command(arguments);
  become_helper();
} catch (const std::exception& error) {
  return cordon::cli::report_error(error);
}
