#include "backend/landlock/subreaper.hpp"

#include <grp.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "backend/landlock/broker.hpp"
#include "base/file.hpp"
#include "base/message.hpp"
#include "base/process.hpp"
#include "confine/command.hpp"
#include "confine/descendants.hpp"
#include "confine/host_memory.hpp"
#include "confine/identity.hpp"
#include "confine/lockdown.hpp"
#include "confine/parent.hpp"
#include "confine/reaper.hpp"
#include "confine/report.hpp"
#include "host/kernel.hpp"
#include "plan/seccomp/exceptions.hpp"

namespace cordon {
namespace {

Fd listen_to(const FilterProgram& filter) try {
  return load_listening_filter(filter);
} catch (const SystemError& error) {
  if (error.code() != EBUSY) throw;
  throw std::runtime_error(
      "the landlock backend has to watch system calls, and something outside does so already; "
      "use --backend native, and start any outer cordon with --nested");
}

class Subreaper {
 public:
  Subreaper(const Launch& launch, const HostRules& rules, const Fd& ruleset, int channel)
      : launch_(launch), plan_(launch.plan), rules_(rules), ruleset_(ruleset), channel_(channel) {}

  [[noreturn]] void run() try {
    const Fd children = leave_callers_session();
    check(prctl(PR_SET_CHILD_SUBREAPER, 1), "adopt the run's orphans");
    if (launch_.terminal) open_terminal();
    // This lets the command open /dev/stdin.
    if (!launch_.stdin_file.empty()) add_rule(ruleset_, rules_.abi, Right::kRead, stdio_[0]);

    auto [ours, theirs] = make_channel();
    const Child command = fork_with(0, launch_.cgroup.folder);
    if (command.pid == 0) {
      ours.reset();
      start_command(theirs.get());
    }
    theirs.reset();
    make_command_group(launch_, command.pid, terminal_.get());
    drop_privileges();
    close_all_but({channel_, children.get(), terminal_.get(), ours.get()});

    Message ready = receive_message(ours.get());
    if (ready.descriptors.empty()) throw SystemError("start the command", ESRCH);
    Broker broker(rules_, std::move(ready.descriptors[0]));
    send_report(channel_, {InitReport::kBuilt});
    const auto order = receive_order(channel_);
    if (!order || order->kind != Order::kStart) _exit(1);
    send_message(ours.get(), "start");
    reap({command.pid, channel_, children.get(), terminal_.get(), kill_children,
          broker.descriptor(), [&] { broker.answer(); }});
  } catch (const std::exception& error) {
    kill_and_reap(kill_children);
    fail(channel_, error);
  }

 private:
  // Of the host's terminals, the command may open this one alone.
  void open_terminal() {
    const Fd master = open_file("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK);
    terminal_ = take_terminal(master.get(), *launch_.terminal);
    check(fchown(terminal_.get(), plan_.outside.uid, -1), "hand over the terminal");
    add_rule(ruleset_, rules_.abi, Right::kDevice, terminal_.get());
    std::replace(stdio_.begin(), stdio_.end(), kPrivateTerminal, terminal_.get());
    send_report(channel_, {InitReport::kTerminal}, master.get());
  }

  void drop_privileges() const {
    // With no_new_privs, even uid 0 gets no capability back from execve.
    check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "set no_new_privs");
    if (plan_.root != RootMethod::kNotRoot) {
      if (holds_capability(CAP_SETPCAP)) forbid_new_privileges();
      // Without CAP_SETGID, or in a user namespace that denies the call, the groups have to stay.
      if (setgroups(0, nullptr) < 0 && errno != EPERM) throw_errno("leave root's groups");
      become(plan_.outside);
    }
    drop_capabilities();
  }

  [[noreturn]] void start_command(int subreaper) try {
    join_cgroup(launch_.cgroup);
    make_first_oom_victim("/proc/self", AT_FDCWD);
    drop_privileges();
    check(prctl(PR_SET_PDEATHSIG, SIGKILL), "tie the command to its subreaper");
    Fd listener = listen_to(joined(refuse_second_listener(), compile_host_filter(rules_)));
    const int descriptor = listener.get();
    if (!send_message(subreaper, "ready", std::span(&descriptor, 1))) _exit(1);
    listener.reset();
    if (receive_message(subreaper).bytes.empty()) _exit(1);
    enter_ruleset(ruleset_);
    take_descriptors(launch_, stdio_, channel_, subreaper);
    in_stage(InitReport::kChdir,
             [&] { check(chdir(plan_.chdir.c_str()), "change to", plan_.chdir); });
    execute(launch_, Program(launch_), channel_, true);
  } catch (const std::exception& error) {
    fail(channel_, error);
  }

  const Launch& launch_;
  const Plan& plan_;
  const HostRules& rules_;
  const Fd& ruleset_;
  const int channel_;
  std::array<int, 3> stdio_ = launch_.stdio;
  Fd terminal_;
};

// If the subreaper is killed, its children come here.
[[noreturn]] void become_outer_subreaper(const Launch& launch, const HostRules& rules,
                                         const Fd& ruleset, int channel) try {
  leave_callers_session();
  check(prctl(PR_SET_CHILD_SUBREAPER, 1), "adopt the run's orphans");
  const pid_t subreaper = fork_with(0).pid;
  if (subreaper == 0) Subreaper(launch, rules, ruleset, channel).run();
  close_all_but({});
  retry([&] { return waitpid(subreaper, nullptr, 0); });
  kill_and_reap(kill_children);
  _exit(0);
} catch (const std::exception& error) {
  fail(channel, error);
}

}  // namespace

Started start_subreaper(const Launch& launch, const HostRules& rules, const Fd& ruleset) {
  auto [ours, theirs] = make_channel();
  Child outer = fork_with(0);
  if (outer.pid == 0) {
    ours.reset();
    become_outer_subreaper(launch, rules, ruleset, theirs.get());
  }
  return {outer.pid, std::move(outer.pidfd), std::move(ours)};
}

}  // namespace cordon
