#include "runner/lasting/pause.hpp"

#include <sys/ptrace.h>

#include <map>
#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/message.hpp"
#include "base/units.hpp"

namespace cordon {
namespace {

// A thread that is still in the kernel by then, as one in vfork is, cannot run its own code either.
constexpr uint64_t kPatienceMs = 1000;

struct ThreadStatus {
  char state = 'X';
  pid_t parent = 0;
};

ThreadStatus read_status(pid_t thread) try {
  const std::string text = read_all(open_file(concat("/proc/", thread, "/stat"), O_RDONLY).get());
  // The name, which may hold anything, ends at the last bracket.
  const auto fields = split(std::string_view(text).substr(text.rfind(')') + 1), ' ');
  if (fields.size() < 2) return {};
  return {fields[0][0], static_cast<pid_t>(parse_unsigned(fields[1]).value_or(0))};
} catch (const SystemError&) {
  return {};
}

std::vector<pid_t> numbers_in(const std::string& folder) try {
  std::vector<pid_t> numbers;
  for (const auto& name : list_folder(folder)) {
    if (const auto number = parse_unsigned(name)) numbers.push_back(static_cast<pid_t>(*number));
  }
  return numbers;
} catch (const SystemError& error) {
  if (error.code() != ESRCH) throw;
  return {};
}

class ThreadHolder {
 public:
  explicit ThreadHolder(pid_t init) : init_(init) {}
  ThreadHolder(const ThreadHolder&) = delete;
  ThreadHolder& operator=(const ThreadHolder&) = delete;
  ~ThreadHolder() {
    for (const pid_t thread : signalled_) kill(thread, SIGCONT);
  }

  // One that was found stopped may have forked just before, so it takes two quiet looks in a row.
  void hold_all() {
    const uint64_t deadline = monotonic_ms() + kPatienceMs;
    for (int quiet_looks = 0; quiet_looks < 2;) {
      const size_t known = held_.size();
      const bool is_still = look() || monotonic_ms() >= deadline;
      quiet_looks = is_still && held_.size() == known ? quiet_looks + 1 : 0;
      if (!is_still) usleep(200);
    }
  }

 private:
  // Returns whether every thread has stopped.
  bool look() {
    std::map<pid_t, std::vector<pid_t>> children;
    for (const pid_t process : numbers_in("/proc"))
      children[read_status(process).parent].push_back(process);
    bool is_still = true;
    std::vector<pid_t> processes;
    // Init's children are the commands' parents. One with no child is about to fork one.
    for (const pid_t parent : children[init_]) {
      is_still = is_still && !children[parent].empty();
      processes.insert(processes.end(), children[parent].begin(), children[parent].end());
    }
    for (size_t next = 0; next < processes.size(); ++next) {
      const pid_t process = processes[next];
      processes.insert(processes.end(), children[process].begin(), children[process].end());
      children[process].clear();
      for (const pid_t thread : numbers_in(concat("/proc/", process, "/task")))
        is_still = hold(thread) && is_still;
    }
    return is_still;
  }

  // It cannot be traced if it has a debugger already, or if the host forbids that.
  bool hold(pid_t thread) {
    const bool has_stopped = contains(std::string_view("tTZX"), read_status(thread).state);
    if (!held_.insert(thread).second) return has_stopped;
    if (ptrace(PTRACE_SEIZE, thread, nullptr, nullptr) == 0) {
      ptrace(PTRACE_INTERRUPT, thread, nullptr, nullptr);
    } else if (!has_stopped && kill(thread, SIGSTOP) == 0) {
      signalled_.push_back(thread);
    }
    return has_stopped;
  }

  const pid_t init_;
  std::set<pid_t> held_;
  std::vector<pid_t> signalled_;
};

}  // namespace

Pause::Pause(pid_t init) {
  auto [ours, theirs] = make_channel();
  holder_ = Process::fork("pause the sandbox", [&, channel = theirs.get()] {
    close_all_but({channel});
    setsid();  // Ctrl-C must not keep it from letting them go on
    ThreadHolder holder(init);
    holder.hold_all();
    if (send_message(channel, "paused")) receive_message(channel);
  });
  theirs.reset();
  if (receive_message(ours.get()).bytes.empty()) throw SystemError("pause the sandbox", ESRCH);
  channel_ = std::move(ours);
}

Pause::~Pause() {
  channel_.reset();
  holder_.reap();
}

}  // namespace cordon
