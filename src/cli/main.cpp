// `cordon`: a plain run starts and ends here. Everything else is handed to cordon-helper.

#include <malloc.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>

#include "base/error.hpp"
#include "base/process.hpp"
#include "cli/commands.hpp"
#include "runner/features.hpp"

namespace cordon {
namespace {

bool is_stream(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
}

// What comes through a pipe can be read only once, so the helper has to be the one to.
bool reads_a_pipe(const Strings& words) {
  for (size_t i = 0; i < words.size() && words[i] != "--"; ++i) {
    const std::string& word = words[i];
    if (!word.starts_with("--policy") && !word.starts_with("--ceiling")) continue;
    const size_t equals = word.find('=');
    if (equals != std::string::npos ? is_stream(word.substr(equals + 1))
                                    : i + 1 < words.size() && is_stream(words[i + 1])) {
      return true;
    }
  }
  return false;
}

}  // namespace
}  // namespace cordon

int main(int count, char** argv) try {
  using namespace cordon;
  // Giving memory back on the way out would only delay the exit.
  mallopt(M_TRIM_THRESHOLD, INT_MAX);
  cli::fill_standard_descriptors();
  const std::span<char* const> words(argv + 1, argv + std::max(count, 1));
  try {
    Arguments arguments(words);
    if (arguments.word() == "run" && !reads_a_pipe({words.begin(), words.end()}))
      return cli::run_command(arguments);
  } catch (const NeedsHelper&) {
    // Nothing has been done, so it starts from the same words.
  }
  const std::string helper = libexec_program("cordon-helper");
  execv(helper.c_str(), argv);
  throw_errno("start", helper);
} catch (const std::exception& error) {
  return cordon::cli::report_error(error);
}
