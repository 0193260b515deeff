#include "backend/container/init.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <csignal>

#include "backend/container/socket.hpp"
#include "base/file.hpp"
#include "base/message.hpp"
#include "base/pack.hpp"
#include "base/process.hpp"
#include "confine/command.hpp"
#include "confine/host_memory.hpp"
#include "confine/identity.hpp"
#include "confine/lockdown.hpp"
#include "confine/parent.hpp"
#include "confine/reaper.hpp"
#include "confine/report.hpp"
#include "plan/seccomp/filter.hpp"

namespace cordon {
namespace {

// This is what init needs of a launch. Of the plan, it gets only the members in transfer().
struct InitSettings {
  Plan plan;
  Strings command;
  FilterProgram filter;
  std::optional<PrivateTerminal> terminal;
  bool own_namespaces;
  mode_t umask;
  std::vector<int> descriptors;  // the numbers for those that follow; other stdio is the terminal

  template <typename Transfer>
  void transfer(Transfer& each) {
    each(command, filter, terminal, own_namespaces, umask, descriptors);
    each(plan.inside, plan.outside, plan.own_network, plan.chdir, plan.environment, plan.rlimits);
    each(plan.cpus, plan.sockets);
  }
};

Fd receive_descriptor(int channel) {
  Message message = receive_message(channel);
  if (message.descriptors.empty()) _exit(1);  // the supervisor is gone, or has refused the run
  return std::move(message.descriptors[0]);
}

// Copies a descriptor to a number that is higher than any of the command's.
Fd copy_above_commands(const Fd& descriptor, const InitSettings& settings) {
  int lowest = 3;
  for (const int number : settings.descriptors) lowest = std::max(lowest, number + 1);
  return Fd(check(fcntl(descriptor.get(), F_DUPFD_CLOEXEC, lowest), "copy a descriptor"));
}

// Returns false if the host allows no user namespaces.
bool enter_own_namespaces(const Plan& plan) {
  if (unshare(CLONE_NEWUSER | (plan.own_network ? CLONE_NEWNET : 0)) < 0) return false;
  write_id_maps(open_file("/proc/self", O_PATH).get(), plan.inside, plan.outside);
  forbid_new_privileges();
  return true;
}

[[noreturn]] void start_command(const Launch& launch, int channel, int init) try {
  make_first_oom_victim("/proc/self", AT_FDCWD);
  take_descriptors(launch, {0, 1, 2}, channel, init);
  if (receive_message(init).bytes.empty()) _exit(1);
  in_stage(InitReport::kChdir,
           [&] { check(chdir(launch.plan.chdir.c_str()), "change to", launch.plan.chdir); });
  restrict_sockets(launch.plan.sockets);
  execute(launch, Program(launch), channel, true);
} catch (const std::exception& error) {
  fail(channel, error);
}

[[noreturn]] void serve(const InitSettings& settings, int channel) {
  const Plan& plan = settings.plan;
  Launch launch{.plan = plan,
                .command = settings.command,
                .filter = settings.filter,
                .terminal = settings.terminal};
  for (const int number : settings.descriptors) {
    const Fd given = copy_above_commands(receive_descriptor(channel), settings);
    check(dup2(given.get(), number), "place a descriptor");
    if (number > 2) launch.keep_fds.push_back(number);
  }
  const bool is_own = settings.own_namespaces && enter_own_namespaces(plan);
  if (!is_own && plan.inside != plan.outside) {
    throw StageError(SystemError("make a user namespace for --user"), InitReport::kNamespaces);
  }
  const Fd name_server = plan.own_network ? start_network(is_own) : Fd();
  drop_capabilities();
  umask(settings.umask);

  const Fd children = leave_callers_session();
  Fd terminal;
  if (settings.terminal) {
    const Fd master = open_file("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK);
    terminal = take_terminal(master.get(), *settings.terminal);
    for (int number = 0; number < 3; ++number) {
      if (!contains(settings.descriptors, number))
        check(dup2(terminal.get(), number), "set up stdio");
    }
    send_report(channel, {InitReport::kTerminal}, master.get());
  }
  auto [ours, theirs] = make_channel();
  const Child command = fork_with(0);
  if (command.pid == 0) start_command(launch, channel, theirs.get());
  make_command_group(launch, command.pid, terminal.get());
  send_report(channel, {InitReport::kBuilt}, name_server.get());
  close_all_but({channel, children.get(), terminal.get(), ours.get()});

  const auto order = receive_order(channel);
  if (!order || order->kind != Order::kStart) _exit(1);
  check(prctl(PR_SET_DUMPABLE, 0), "protect init");
  load_filter(builtin_init_filter());
  send_message(ours.get(), "start");
  reap({command.pid, channel, children.get(), terminal.get(), [] { kill(-1, SIGKILL); }});
}

}  // namespace

void send_launch(int channel, const Launch& launch, bool own_namespaces) {
  InitSettings settings{
      launch.plan,     launch.command, {launch.filter.begin(), launch.filter.end()},
      launch.terminal, own_namespaces, umask(0)};
  umask(settings.umask);
  for (int number = 0; number < 3; ++number) {
    if (launch.stdio[number] != kPrivateTerminal) settings.descriptors.push_back(number);
  }
  std::copy_if(launch.keep_fds.begin(), launch.keep_fds.end(),
               std::back_inserter(settings.descriptors), [](int number) { return number > 2; });
  Packer packer;
  settings.transfer(packer);
  const auto send = [&](int descriptor) { send_message(channel, "-", std::span(&descriptor, 1)); };
  send(memory_file(packer.bytes).get());
  for (const int number : settings.descriptors) send(number < 3 ? launch.stdio[number] : number);
}

void become_container_init() {
  // Anywhere else, ending the run would signal every process of this user's.
  if (getpid() != 1) throw Refusal("this is for a container's first process", "use cordon run");
  Fd channel = connect_to_socket(kContainerSocket, SOCK_SEQPACKET);
  try {
    const std::string bytes = read_all(receive_descriptor(channel.get()).get(), SIZE_MAX - 1);
    Unpacker unpacker{bytes};
    InitSettings settings{};
    settings.transfer(unpacker);
    channel = copy_above_commands(channel, settings);
    serve(settings, channel.get());
  } catch (const std::exception& error) {
    fail(channel.get(), error);
  }
}

}  // namespace cordon
