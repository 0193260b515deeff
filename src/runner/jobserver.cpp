#include "runner/jobserver.hpp"

#include <sys/stat.h>

#include <climits>
#include <cstdlib>

#include "runner/ceilings.hpp"

namespace cordon {
namespace {

// Make closes the pipe for a recipe that it does not take for a make, and still names it. The
// numbers may then belong to something else.
bool share_job_pipe(std::string_view numbers, RunOptions& options) {
  std::vector<int> ends;
  std::vector<ino_t> pipes;
  for (const auto text : split(numbers, ',')) {
    const uint64_t number = parse_unsigned(text).value_or(0);
    if (number <= STDERR_FILENO || number > INT_MAX) return false;
    struct stat status {};
    if (fstat(ends.emplace_back(number), &status) < 0 || !S_ISFIFO(status.st_mode)) return false;
    pipes.push_back(status.st_ino);
  }
  if (ends.size() != 2 || pipes[0] != pipes[1]) return false;
  for (const int end : ends) {
    if (!contains(options.keep_fds, end)) options.keep_fds.push_back(end);
  }
  return true;
}

bool share_job_fifo(const std::string& path, Policy& policy) {
  struct stat status {};
  // An engine may run on another kernel, where a FIFO leads nowhere.
  const bool is_local = policy.backend.value_or(BackendKind::kNative) == BackendKind::kNative ||
                        policy.backend == BackendKind::kLandlock;
  if (!is_local || !path.starts_with('/') || lstat(path.c_str(), &status) < 0 ||
      !S_ISFIFO(status.st_mode) || status.st_uid != geteuid()) {
    return false;
  }
  policy.filesystem.write.push_back({path});
  return true;
}

}  // namespace

void share_jobserver(RunRequest& request) {
  const char* given = std::getenv("MAKEFLAGS");
  auto& environment = request.policy.environment;
  if (!given || environment.set.contains("MAKEFLAGS") || contains(environment.pass, "MAKEFLAGS") ||
      environment.secrets.contains("MAKEFLAGS") || !request.save_policy.empty() ||
      !Ceilings(request.ceilings).empty()) {
    return;
  }
  std::string switches, jobs, server;
  for (const auto word : split(given, ' ')) {
    const auto holds_only = [&](size_t from, const char* letters) {
      return word.find_first_not_of(letters, from) == kNotFound;
    };
    // Variables follow the first, and a backslash joins the next word to a value.
    if (word == "--" || word.ends_with('\\')) break;
    if (word.starts_with("--jobserver-auth=") || word.starts_with("--jobserver-fds=")) {
      server = word;
    } else if ((word.starts_with("-j") || word.starts_with("-l")) && holds_only(2, "0123456789.")) {
      jobs += concat(" ", word);
    } else if (word.data() == given && holds_only(0, "BdeiknqrRstw")) {
      switches = word;
    }
  }
  if (server.empty()) {
    switches += jobs;
  } else if (const std::string place = server.substr(server.find('=') + 1);
             place.starts_with("fifo:") ? share_job_fifo(place.substr(5), request.policy)
                                        : share_job_pipe(place, request.options)) {
    switches += concat(jobs, " ", server);
  }
  if (!switches.empty()) environment.set["MAKEFLAGS"] = switches;
}

}  // namespace cordon
