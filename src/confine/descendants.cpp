#include "confine/descendants.hpp"

#include <sys/wait.h>

#include <csignal>
#include <functional>

#include "base/error.hpp"
#include "base/file.hpp"

namespace cordon {
namespace {

// Returns 0 if the process is gone.
pid_t parent_of(pid_t process) try {
  const std::string status =
      read_all(open_file(concat("/proc/", process, "/stat"), O_RDONLY).get());
  // The name, which may hold anything, ends at the last bracket.
  const auto fields = split(std::string_view(status).substr(status.rfind(')') + 1), ' ');
  return fields.size() < 2 ? 0 : static_cast<pid_t>(parse_unsigned(fields[1]).value_or(0));
} catch (const SystemError&) {
  return 0;
}

std::vector<pid_t> newest_first(const char* proc = "/proc") {
  std::vector<pid_t> processes;
  for (const auto& name : list_folder(proc)) {
    if (const auto number = parse_unsigned(name)) processes.push_back(static_cast<pid_t>(*number));
  }
  std::sort(processes.begin(), processes.end(), std::greater<>());
  return processes;
}

}  // namespace

bool is_descendant(pid_t process) {
  const pid_t self = getpid();
  while (process > 1) {
    process = parent_of(process);
    if (process == self) return true;
  }
  return false;
}

// A group lies in one session, and no session reaches beyond this process's descendants.
bool is_group_of_descendants(pid_t group) {
  if (group <= 1 || group == getpgrp()) return false;
  for (const pid_t process : newest_first()) {
    if (getpgid(process) == group) return is_descendant(process);
  }
  return false;
}

void kill_children() { kill_children_but({}, "/proc"); }

bool kill_children_but(const std::set<pid_t>& spared, const char* proc) {
  const auto has_child = [](idtype_t kind, pid_t process) {
    siginfo_t state{};
    return waitid(kind, process, &state, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
  };
  if (!has_child(P_ALL, 0)) return false;
  bool has_killed = false;
  for (const pid_t process : newest_first(proc)) {
    if (spared.contains(process) || !has_child(P_PID, process)) continue;
    has_killed = true;
    // A signal to the group also reaches processes that are just being forked. Neither ID can be
    // reused while the child is not reaped.
    kill(process, SIGKILL);
    if (const pid_t group = getpgid(process); group > 1 && group != getpgrp()) {
      kill(-group, SIGKILL);
    }
  }
  return has_killed;
}

}  // namespace cordon
