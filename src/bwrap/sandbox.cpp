#include "bwrap/sandbox.hpp"

#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cstdlib>
#include <cstring>
#include <memory>

#include "base/file.hpp"
#include "base/message.hpp"
#include "base/process.hpp"
#include "confine/command.hpp"
#include "confine/identity.hpp"
#include "confine/report.hpp"

namespace cordon::bwrap {
namespace {

// This is the environment as it was at the start, in the memory that /proc/PID/environ shows.
const std::span<char> kFirstEnvironment = []() noexcept {
  if (!environ || !*environ) return std::span<char>();
  char** last = environ;
  while (last[1]) ++last;
  return std::span<char>(*environ, *last + std::strlen(*last));
}();

class Sandbox {
 public:
  Sandbox(const Inheritance& inherited, int monitor)
      : inherited_(inherited), request_(inherited.request), monitor_(monitor) {}

  [[noreturn]] void run() try {
    tie_to_parent(true);
    change_environment();
    start_.reset(get_current_dir_name());  // which follows $PWD
    join_cgroup(inherited_.cgroup);
    if (request_.is_supervised()) close_descriptors(/*own=*/true, monitor_);
    if (inherited_.waits_for_go && receive_message(monitor_).bytes.empty()) _exit(kFailed);
    set_up();
    prepare_command();
    const bool has_reaper =
        request_.unshares(CLONE_NEWPID) || !request_.lock_files.empty() || request_.sync_fd;
    if (has_reaper && !request_.as_pid_1) become_reaper();
    execute();
  } catch (const std::exception& error) {
    give_up(error);
  }

 private:
  void tie_to_parent(bool during_setup = false) const {
    const bool tied = during_setup || request_.die_with_parent || request_.is_supervised();
    must(prctl(PR_SET_PDEATHSIG, tied ? SIGKILL : 0), "prctl");
  }

  void change_environment() const {
    if (request_.clears_environment) clearenv();
    for (const auto& [name, value] : request_.variables) {
      must(value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str()),
           "setenv failed");
    }
  }

  void set_up() const {
    const Fd proc(must(open("/proc", O_PATH | O_CLOEXEC), "Can't open /proc"));
    inherited_.privileges.before_setup(proc.get());
    if (request_.unshares(CLONE_NEWNET) && !inherited_.network_comes) start_loopback();
    if (const auto& name = request_.hostname) {
      must(sethostname(name->data(), name->size()), "Can't set hostname to " + *name);
    }
    if (request_.file_label) write_existing("self/attr/fscreate", *request_.file_label, proc.get());
    const mode_t mask = umask(0);
    build_tree(request_, [this] {
      if (inherited_.network_comes) join_network(monitor_);
    });
    umask(mask);
    inherited_.privileges.after_setup(proc.get());
    if (request_.exec_label) write_existing("self/attr/exec", *request_.exec_label, proc.get());
    inherited_.privileges.keep_only_the_commands();
  }

  void prepare_command() {
    for (const Operation& operation : request_.operations) {
      if (operation.descriptor >= 0) close(operation.descriptor);
    }
    if (request_.block_fd) {
      char byte = 0;
      retry([&] { return read(*request_.block_fd, &byte, 1); });
      close(*request_.block_fd);
    }
    setenv("PWD", change_folder().c_str(), 1);
    for (char** entry = environ; *entry; ++entry) variables_.emplace_back(*entry);
    // What --clearenv and --unsetenv removed must not show in the reaper.
    explicit_bzero(kFirstEnvironment.data(), kFirstEnvironment.size());
    environment_ = c_strings(variables_);
    environ = environment_.data();
    if (request_.new_session) must(setsid(), "setsid");
    tie_to_parent();
  }

  std::string change_folder() const {
    if (const auto& wanted = request_.chdir) {
      must(chdir(wanted->c_str()), "Can't chdir to " + *wanted);
      return *wanted;
    }
    for (const char* folder : {start_.get(), std::getenv("HOME")}) {
      if (folder && chdir(folder) == 0) return folder;
    }
    return "/";
  }

  // Their descriptors stay open. A fork does not inherit the locks.
  std::vector<int> take_locks() const {
    std::vector<int> locked;
    for (const auto& path : request_.lock_files) {
      locked.push_back(must(open(path.c_str(), O_RDONLY | O_NOCTTY | O_CLOEXEC),
                            "Unable to open lock file " + path));
      struct flock whole {};
      whole.l_type = F_RDLCK;
      must(fcntl(locked.back(), F_SETLK, &whole), "Unable to lock file " + path);
    }
    return locked;
  }

  [[noreturn]] void become_reaper() {
    std::vector<int> kept = take_locks();
    // The command could trace a reaper that has no filter yet.
    if (!request_.filters.empty()) filter_loaded_ = make_pipe();
    const pid_t command = start_command();
    drop_capabilities();
    kept.insert(kept.end(),
                {0, 1, 2, monitor_, request_.sync_fd.value_or(-1), filter_loaded_.write.get()});
    close_all_but(kept);
    load_filters();
    if (filter_loaded_.write) write_all(filter_loaded_.write.get(), "+");
    reap(command);
  }

  // Unless it has to wait for the filter, it can use this process's memory until execve.
  pid_t start_command() {
    // execvp copies the arguments' pointers onto the stack, for a script with no #! line.
    const size_t size = (size_t{256} << 10) + request_.command.size() / 2 * 16;
    void* stack = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stack == MAP_FAILED) throw Failure("Can't fork for pid 1", errno);
    const auto enter = [](void* self) -> int { static_cast<Sandbox*>(self)->become_command(); };
    const int flags = SIGCHLD | (filter_loaded_.read ? 0 : CLONE_VM | CLONE_VFORK);
    return must(clone(enter, static_cast<char*>(stack) + size, flags, this),
                "Can't fork for pid 1");
  }

  [[noreturn]] void become_command() try {
    if (request_.sync_fd) close(*request_.sync_fd);
    if (filter_loaded_.read) {
      filter_loaded_.write.reset();
      char byte = 0;
      if (read(filter_loaded_.read.get(), &byte, 1) != 1) _exit(kFailed);
    }
    tie_to_parent();
    execute();
  } catch (const std::exception& error) {
    give_up(error);
  }

  [[noreturn]] void give_up(const std::exception& error) const {
    complain(message_of(error));
    fail(monitor_, error);
  }

  // This runs under the caller's filters, which may allow a reaper only wait4, write and exit.
  [[noreturn]] void reap(pid_t command) const {
    int status = 0, last = kFailed;
    for (pid_t child = 0; (child = retry([&] { return wait(&status); })) > 0;) {
      if (child != command) continue;
      while ((child = waitpid(-1, nullptr, WNOHANG)) > 0) continue;
      tell({.kind = InitReport::kEnded, .code = status, .alone = child < 0});
      last = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    // Freeing the namespaces now would compete with the monitor's last steps.
    const bool is_awaited = request_.sync_fd || !request_.lock_files.empty();
    if (!is_awaited && request_.filters.empty()) receive_message(monitor_);
    _exit(last);
  }

  void tell(const InitReport& report) const {
    [[maybe_unused]] const ssize_t written = write(monitor_, &report, sizeof report);
  }

  void load_filters() const {
    for (const auto& program : request_.filters) {
      // A length that the kernel would read as a shorter one becomes one that it refuses.
      const sock_fprog filter{static_cast<uint16_t>(std::min<size_t>(program.size(), UINT16_MAX)),
                              const_cast<sock_filter*>(program.data())};
      if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0) continue;
      if (errno != EINVAL) throw Failure("prctl(PR_SET_SECCOMP)", errno);
      throw Failure(
          "Unable to set up system call filtering as requested: prctl(PR_SET_SECCOMP) reported "
          "EINVAL. (Hint: this requires a kernel configured with CONFIG_SECCOMP and "
          "CONFIG_SECCOMP_FILTER.)");
    }
  }

  [[noreturn]] void execute() const {
    const std::string& program = request_.command[0];
    std::vector<char*> arguments = c_strings(request_.command);
    if (request_.argv0) arguments[0] = const_cast<char*>(request_.argv0->c_str());
    // This report also finds a monitor that died before tie_to_parent().
    const Fd self(must(syscall(SYS_pidfd_open, getpid(), 0), "pidfd_open"));
    send_report(monitor_, {InitReport::kBuilt}, self.get());
    sigprocmask(SIG_SETMASK, &inherited_.signal_mask, nullptr);
    load_filters();
    execvp(program.c_str(), arguments.data());
    const int error = errno;
    complain(Failure("execvp " + program, error).what());
    tell({.kind = InitReport::kNotStarted, .code = error});
    _exit(kFailed);
  }

  const Inheritance& inherited_;
  const Request& request_;
  const int monitor_;
  std::unique_ptr<char, void (*)(void*)> start_{nullptr, std::free};
  Pipe filter_loaded_;  // the reaper writes a byte to it
  Strings variables_;
  std::vector<char*> environment_;
};

}  // namespace

void become_sandbox(const Inheritance& inherited, int monitor) {
  Sandbox(inherited, monitor).run();
}

void close_descriptors(bool own, int kept) {
  for (const auto& name : list_folder("/proc/self/fd")) {
    const int number = static_cast<int>(parse_unsigned(name).value_or(0));
    if (number > 2 && number != kept && (fcntl(number, F_GETFD) == FD_CLOEXEC) == own)
      close(number);
  }
}

}  // namespace cordon::bwrap
