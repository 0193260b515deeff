#include "confine/command_parent.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/file.hpp"
#include "base/message.hpp"
#include "base/process.hpp"
#include "confine/command.hpp"
#include "confine/descendants.hpp"
#include "confine/identity.hpp"
#include "confine/lockdown.hpp"
#include "confine/parent.hpp"
#include "confine/reaper.hpp"
#include "confine/report.hpp"

namespace cordon {
namespace {

void kill_own_children() { kill_children_but({}, "."); }

// Reaps those that have ended, and returns whether any is left.
bool has_children() {
  pid_t child = 0;
  while ((child = wait4(-1, nullptr, WNOHANG | __WALL, nullptr)) > 0) continue;
  return child == 0;
}

class CommandParent {
 public:
  CommandParent(const Plan& plan, const SharedByCommands& shared)
      : sandbox_(plan), shared_(shared) {}

  void leave_init(std::vector<int> kept) {
    kept.insert(kept.end(),
                {0, 1, 2, shared_.users.get(), shared_.cgroups.get(), shared_.terminals.get()});
    close_all_but(std::move(kept));
    children_ = leave_callers_session();
    check(prctl(PR_SET_CHILD_SUBREAPER, 1), "adopt the command's orphans");
  }

  void fork_spare_command() {
    auto [ours, theirs] = make_channel();
    spare_ = Process(fork_with(0).pid);
    if (!spare_) await_command(theirs.get());
    to_spare_ = std::move(ours);
  }

  [[noreturn]] void run(const Entry& entry) try {
    entry_ = entry;
    channel_ = entry.channel;
    std::vector<Fd> streams;
    auto asked = receive_command(channel_, streams);
    if (!asked) _exit(0);
    // A process has a terminal only if it was forked with one.
    if (asked->terminal || !is_spare_usable()) spare_.kill();
    if (asked->terminal) open_terminal(*asked->terminal, asked->stdio);
    send_report(channel_, {InitReport::kBuilt});
    if (asked->hold) {
      const auto order = receive_order(channel_);
      if (!order || order->kind != Order::kStart) _exit(0);
    }
    const pid_t command = start_command(*asked);
    setpgid(command, command);  // the child does so too, since either may come first
    keep_only_the_power_to_kill();
    close_all_but({channel_, entry_.lifetime, children_.get(), terminal_.get()});
    reap({.command = command,
          .channel = channel_,
          .children = children_.get(),
          .terminal = terminal_.get(),
          .kill_all = kill_own_children,
          .keep_the_rest = [this] { keep_the_rest(); }});
  } catch (const std::exception& error) {
    fail(channel_, error);
  }

 private:
  Plan plan_for(EnteringCommand& asked) const {
    Plan plan{.rlimits = std::move(asked.rlimits),
              .cpus = sandbox_.cpus,
              .chdir = std::move(asked.chdir),
              .environment = std::move(asked.variables)};
    plan.environment.insert(sandbox_.environment.begin(), sandbox_.environment.end());
    return plan;
  }

  void open_terminal(const PrivateTerminal& wanted, std::array<int, 3>& stdio) {
    const Fd master = open_file("ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK, 0, shared_.terminals.get());
    terminal_ = take_terminal(master.get(), wanted);
    std::replace(stdio.begin(), stdio.end(), kPrivateTerminal, terminal_.get());
    send_report(channel_, {InitReport::kTerminal}, master.get());
  }

  // Something inside may have killed or stopped it while it waited.
  bool is_spare_usable() const {
    siginfo_t change{};
    return spare_ &&
           waitid(P_PID, spare_.pid(), &change, WEXITED | WSTOPPED | WNOHANG | WNOWAIT) == 0 &&
           change.si_pid == 0;
  }

  pid_t start_command(EnteringCommand& asked) {
    if (spare_) {
      send_entry(to_spare_.get(), {channel_});
      send_command(to_spare_.get(), asked);
      // No signal of the client's may be passed on sooner.
      readable_within(to_spare_.get(), kKillPatienceMs);
      return spare_.detach();
    }
    const pid_t command = fork_with(0, entry_.cgroup.folder).pid;
    if (command != 0) return command;
    try {
      confine_self();
      execute_command(asked, /*load_its_filter=*/true);
    } catch (const std::exception& error) {
      fail(channel_, error);
    }
  }

  [[noreturn]] void await_command(int parent) try {
    confine_self();
    close_all_but({0, 1, 2, parent});
    load_filter(shared_.filter);
    std::vector<Fd> channel, streams;
    const auto entry = receive_entry(parent, channel);
    auto asked = receive_command(parent, streams);
    if (!entry || !asked) _exit(1);
    channel_ = channel.at(0).release();  // a failure is reported on it
    // Signals from before now were not meant for this command.
    sigset_t all;
    sigfillset(&all);
    for (const timespec at_once{}; sigtimedwait(&all, nullptr, &at_once) > 0;) continue;
    send_message(parent, "listening");
    execute_command(*asked, /*load_its_filter=*/false);
  } catch (const std::exception& error) {
    fail(channel_, error);
  }

  // Init has applied Landlock and the filter with the listener. Until execve, this process is not
  // dumpable, so nothing inside can trace it or open its descriptors.
  void confine_self() const {
    check(setpgid(0, 0), "make the command's group");
    join_cgroup(entry_.cgroup);
    const bool is_root = sandbox_.root != RootMethod::kNotRoot;
    if (is_root) check(setns(shared_.users.get(), CLONE_NEWUSER), "join the sandbox's users");
    // A command that can mount cgroups must find none but its own.
    check(sandbox_.filter.nested ? unshare(CLONE_NEWCGROUP)
                                 : setns(shared_.cgroups.get(), CLONE_NEWCGROUP),
          "enter the cgroup namespace");
    if (is_root) become(sandbox_.inside);
    if (entry_.users >= 0) check(setns(entry_.users, CLONE_NEWUSER), "become the other user");
    // With fs.suid_dumpable=1, a change of uid leaves a process dumpable.
    check(prctl(PR_SET_DUMPABLE, 0), "protect the command");
    forbid_new_privileges();
    drop_capabilities();
  }

  [[noreturn]] void execute_command(EnteringCommand& asked, bool load_its_filter) const {
    if (asked.terminal && asked.terminal->foreground)
      check(tcsetpgrp(terminal_.get(), getpid()), "give the command the terminal");
    const Plan plan = plan_for(asked);
    const Launch launch{plan, std::move(asked.words), shared_.filter};
    take_descriptors(launch, asked.stdio, channel_, -1);
    umask(shared_.umask);
    check(chdir("/"), "enter the root");
    in_stage(InitReport::kChdir,
             [&] { check(chdir(plan.chdir.c_str()), "change to", plan.chdir); });
    execute(launch, Program(launch), channel_, load_its_filter);
  }

  // The client says whether the command ended in order. If so, what it has started runs on.
  [[noreturn]] void keep_the_rest() {
    std::vector<Fd> outputs;
    while (has_children()) {
      const auto order = receive_order(channel_, &outputs);
      if (!order || order->kind == Order::kKillAll) kill_and_reap(kill_own_children);
      if (order && order->kind == Order::kLeaveRunning) discard_output(outputs);
    }
    _exit(0);
  }

  // A server must not die of SIGPIPE when it next logs a line. Returns once no child is left.
  void discard_output(std::vector<Fd>& outputs) const {
    close(channel_);
    std::string buffer(size_t{16} << 10, '\0');
    while (has_children()) {
      Poller poller;
      poller.on_readable(children_.get(), [&] {
        check(read(children_.get(), buffer.data(), sizeof(signalfd_siginfo)), "read a signal");
      });
      for (Fd& output : outputs) {
        poller.on_readable(output.get(), [&] {
          const ssize_t got = read(output.get(), buffer.data(), buffer.size());
          if (got == 0 || (got < 0 && errno != EAGAIN)) output.reset();
        });
      }
      poller.wait();
    }
  }

  const Plan& sandbox_;
  const SharedByCommands& shared_;
  Entry entry_;
  int channel_ = -1;
  Fd children_, terminal_, to_spare_;
  Process spare_;
};

}  // namespace

void become_command_parent(const Plan& plan, const SharedByCommands& shared, const Entry& entry) {
  CommandParent parent(plan, shared);
  std::vector<int> kept = entry.cgroup.tasks;
  kept.insert(kept.end(), {entry.channel, entry.lifetime, entry.users, entry.cgroup.folder});
  parent.leave_init(std::move(kept));
  parent.run(entry);
}

void become_spare_parent(const Plan& plan, const SharedByCommands& shared, int init) {
  CommandParent parent(plan, shared);
  parent.leave_init({init});
  parent.fork_spare_command();
  std::vector<Fd> descriptors;
  const auto entry = receive_entry(init, descriptors);
  if (!entry) _exit(1);
  parent.run(*entry);
}

}  // namespace cordon
