#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "base/file.hpp"
#include "base/message.hpp"
#include "base/process.hpp"
#include "confine/command.hpp"
#include "confine/host_memory.hpp"
#include "confine/identity.hpp"
#include "confine/lasting_init.hpp"
#include "confine/late_plan.hpp"
#include "confine/launch.hpp"
#include "confine/lockdown.hpp"
#include "confine/mount_api.hpp"
#include "confine/parent.hpp"
#include "confine/reaper.hpp"
#include "confine/report.hpp"
#include "confine/root.hpp"
#include "host/kernel.hpp"
#include "plan/seccomp/filter.hpp"

namespace cordon {
namespace {

// Before this version of Landlock, any rule on files forbids moving one to another folder.
constexpr int kLandlockMoves = 2;

class Init {
 public:
  Init(const Launch& launch, int channel)
      : launch_(launch), plan_(launch.plan), channel_(channel) {}

  [[noreturn]] void run() try {
    leave_caller();
    auto root = in_stage(InitReport::kNamespaces, [&] {
      // For root, init builds with root's powers, and only the command's half is in the namespace.
      if (!is_root())
        write_id_maps(open_file("/proc/self", O_PATH).get(), plan_.inside, plan_.outside);
      check(unshare(CLONE_NEWNS), "make a mount namespace");
      mounts_ = open_file("/proc/self/ns/mnt", O_RDONLY);
      return RootBuilder(plan_);
    });
    if (launch_.terminal) open_terminal(root.devpts(), *launch_.terminal);
    if (!launch_.stdin_file.empty()) reopen_stdin();
    fork_command_process(root);  // the child continues in become_command(), in command.cpp
    if (is_lasting()) hold_for_entries(root);
    if (launch_.partial_plan) {
      root.make_common_mounts();
      // A lasting init keeps the command's settings, for all of its commands.
      const int command = is_lasting() ? -1 : to_command_.get();
      hold_ = receive_rules(channel_, command, *launch_.partial_plan);
    }
    root.build();
    limit_growth(root.staging(), plan_.private_bytes);
    if (launch_.reports_space)
      send_report(channel_, {InitReport::kSpace}, root.staging(), root.proc());
    root.enter();
    join_command_namespaces();
    if (sysctls_) open_up_network();
    if (is_lasting()) stay_for_entries();
    drop_powers();
    report_built_and_release_command();
    // In a PID namespace, -1 is every process but init, and none can fork past it.
    reap({command_.pid, channel_, children_.get(), terminal_.get(), [] { kill(-1, SIGKILL); }});
  } catch (const std::exception& error) {
    fail(channel_, error);
  }

 private:
  bool is_root() const { return plan_.root != RootMethod::kNotRoot; }
  bool is_lasting() const { return launch_.entries >= 0; }
  // Root's lasting init needs root's powers to start each command in a cgroup.
  bool joins_user_namespace() const { return is_root() && !is_lasting(); }

  void leave_caller() {
    // If the supervisor died before this, the closed channel ends init instead.
    check(prctl(PR_SET_PDEATHSIG, SIGKILL), "tie init to the supervisor");
    children_ = leave_callers_session();
    if (is_root()) in_stage(InitReport::kIdMap, [&] { leave_groups(plan_.outside); });
    // The plan holds what the command gets; nothing inside should hold the rest.
    for (char** entry = environ; *entry; ++entry) explicit_bzero(*entry, std::strlen(*entry));
    wipe_command_line();
  }

  void open_terminal(int devpts, const PrivateTerminal& wanted) {
    const Fd master = open_file("ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK, 0, devpts);
    terminal_ = take_terminal(master.get(), wanted);
    if (is_root()) {
      in_stage(InitReport::kIdMap, [&] {
        check(fchown(terminal_.get(), plan_.outside.uid, plan_.outside.gid),
              "hand over the terminal");
      });
    }
    std::replace(stdio_.begin(), stdio_.end(), kPrivateTerminal, terminal_.get());
    send_report(channel_, {InitReport::kTerminal}, master.get());
  }

  // Through /proc/self/fd, the caller's own descriptor could be opened again for writing.
  void reopen_stdin() {
    const Fd tree = clone_tree(open_exact(AT_FDCWD, launch_.stdin_file).get());
    set_attributes(tree.get(), {.attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID});
    stdin_ = open_file(descriptor_path(tree.get()), O_RDONLY | O_NONBLOCK);
    struct stat given {
    }, opened{};
    if (fstat(stdio_[0], &given) < 0 || fstat(stdin_.get(), &opened) < 0 ||
        given.st_dev != opened.st_dev || given.st_ino != opened.st_ino) {
      throw SystemError("open stdin again", ESTALE);
    }
    check(fcntl(stdin_.get(), F_SETFL, 0), "open stdin again");
    check(lseek(stdin_.get(), lseek(stdio_[0], 0, SEEK_CUR), SEEK_SET), "seek in stdin");
    stdio_[0] = stdin_.get();
    send_report(channel_, {InitReport::kStdin}, stdin_.get());
  }

  void fork_command_process(RootBuilder& root) {
    auto [ours, theirs] = make_channel();
    command_ = in_stage(InitReport::kNamespaces, [&] {
      return fork_with(is_root() ? CLONE_NEWUSER : 0, launch_.cgroup.folder);
    });
    if (command_.pid == 0) {
      ours.reset();
      become_command(launch_, stdio_, channel_, theirs.get());
    }
    to_command_ = std::move(ours);
    make_command_group(launch_, command_.pid, terminal_.get());
    if (is_root()) in_stage(InitReport::kIdMap, [&] { map_command(root); });
    try {
      make_first_oom_victim(concat(command_.pid), root.proc());
      // Now, because a rule may cover it.
      if (plan_.own_network) sysctls_ = open_file("sys", O_PATH, 0, root.proc());
    } catch (const SystemError&) {
      // The rule that mounts /proc fails too, and its refusal names the fix.
    }
  }

  void map_command(RootBuilder& root) {
    const Fd process = open_file(concat(command_.pid), O_PATH, 0, root.proc());
    if (plan_.root != RootMethod::kMapped || plan_.inside != Identity{0, 0}) {
      return write_id_maps(process.get(), plan_.inside, plan_.outside);
    }
    // In the usual case, one namespace serves the command and the mounts of root's files.
    write_lending_maps(process.get(), plan_.inside, plan_.outside);
    root.add_id_mapping(plan_.inside, open_file("ns/user", O_RDONLY, 0, process.get()));
  }

  // If init stayed outside them, /proc/1 would show the host's network.
  void join_command_namespaces() {
    Message ready = receive_message(to_command_.get());
    if (ready.bytes.empty()) throw SystemError("start the command", ESRCH);
    if (!ready.descriptors.empty()) name_server_ = std::move(ready.descriptors[0]);
    if (plan_.sockets.refuse_read_only_fifos) queues_ = open_message_queues(command_.pidfd.get());
    const int namespaces = CLONE_NEWIPC | CLONE_NEWUTS | (plan_.own_network ? CLONE_NEWNET : 0) |
                           (joins_user_namespace() ? CLONE_NEWUSER : 0);
    check(setns(command_.pidfd.get(), namespaces), "join the command's namespaces");
  }

  // Ping needs no capability after this, and nor does uid 0 to serve on a low port.
  void open_up_network() try {
    const Fd sysctls = std::move(sysctls_);
    const uint32_t group = is_root() && is_lasting() ? plan_.outside.gid : plan_.inside.gid;
    write_existing("net/ipv4/ping_group_range", concat(group, " ", group), sysctls.get());
    if (plan_.inside.uid == 0)
      write_existing("net/ipv4/ip_unprivileged_port_start", "0", sysctls.get());
  } catch (const SystemError&) {
    // No policy promises either.
  }

  void let_command_start() const {
    const int descriptor = queues_.get();
    send_message(to_command_.get(), "start", std::span(&descriptor, queues_ ? 1 : 0));
  }

  void drop_powers() {
    if (is_root()) become(plan_.inside);
    // No process inside can now trace init or open its memory and descriptors.
    check(prctl(PR_SET_DUMPABLE, 0), "protect init");
    check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "set no_new_privs");
    drop_capabilities();
    check(prctl(PR_SET_PDEATHSIG, SIGKILL), "tie init to the supervisor");  // a new uid clears it
  }

  void report_root_and_close_all_but(std::vector<int> kept) const {
    send_report(channel_, {InitReport::kRoot}, open_file("/", O_PATH).get(), mounts_.get());
    kept.insert(kept.end(), {channel_, children_.get(), name_server_.get(), queues_.get()});
    close_all_but(std::move(kept));
  }

  void report_built() {
    send_report(channel_, {InitReport::kBuilt}, name_server_.get());
    name_server_.reset();
    if (!hold_) return;
    const auto order = receive_order(channel_);
    if (!order || order->kind != Order::kStart) _exit(1);
  }

  // A rule may cover these later, and building the root clears the umask.
  void hold_for_entries(RootBuilder& root) {
    lasting_.umask = umask(0);
    lasting_.terminals = open_file(".", O_PATH, 0, root.devpts());
    lasting_.proc = open_file(".", O_PATH, 0, root.proc());
    lasting_.oom_score = Fd(openat(root.proc(), "1/oom_score_adj", O_RDWR | O_CLOEXEC));
  }

  // The command's process has only made the namespaces. What every command shares is applied to
  // init, and they inherit it.
  [[noreturn]] void stay_for_entries() {
    const int proc = lasting_.proc.get();
    lasting_.users = open_file(concat(command_.pid, "/ns/user"), O_RDONLY, 0, proc);
    lasting_.cgroups = open_file(concat(command_.pid, "/ns/cgroup"), O_RDONLY, 0, proc);
    kill(command_.pid, SIGKILL);
    send_message(launch_.entries, "users", std::array{lasting_.users.get()});
    report_root_and_close_all_but({launch_.entries, proc, lasting_.terminals.get(),
                                   lasting_.users.get(), lasting_.cgroups.get(),
                                   lasting_.oom_score.get()});
    check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "set no_new_privs");
    restrict_sockets(plan_.sockets, !plan_.filter.nested && landlock_abi() >= kLandlockMoves);
    queues_.reset();
    lasting_.filter =
        load_watch_filter(launch_, channel_) ? launch_.filter : launch_.unwatched_filter;
    // Nothing inside can now trace init, or a child of it that has not yet called execve.
    check(prctl(PR_SET_DUMPABLE, 0), "protect init");
    check(prctl(PR_SET_PDEATHSIG, SIGKILL), "tie init to the supervisor");  // a new uid clears it
    check(waitpid(command_.pid, nullptr, __WALL), "reap a child");
    report_built();
    serve_entries(plan_, lasting_, {channel_, launch_.entries, children_.get()});
  }

  void report_built_and_release_command() {
    // The command cannot interfere with the rest of this function, so it need not wait.
    if (!hold_) let_command_start();
    report_root_and_close_all_but({terminal_.get(), to_command_.get()});
    report_built();
    if (hold_) let_command_start();
    load_filter(builtin_init_filter());
    // Init cannot signal the command until that has init's uid. It then closes this channel.
    if (is_root()) receive_message(to_command_.get());
  }

  const Launch& launch_;
  const Plan& plan_;
  const int channel_;
  bool hold_ = launch_.hold;
  std::array<int, 3> stdio_ = launch_.stdio;
  Fd children_, terminal_, stdin_, to_command_, name_server_, mounts_, queues_, sysctls_;
  Child command_{};
  SharedByCommands lasting_;
};

}  // namespace

Started fork_init(const Launch& launch) {
  auto [ours, theirs] = make_channel();
  const bool is_root = launch.plan.root != RootMethod::kNotRoot;
  Child init = in_stage(InitReport::kNamespaces,
                        [&] { return fork_with(CLONE_NEWPID | (is_root ? 0 : CLONE_NEWUSER)); });
  if (init.pid == 0) {
    ours.reset();
    Init(launch, theirs.get()).run();
  }
  return {init.pid, std::move(init.pidfd), std::move(ours)};
}

}  // namespace cordon
