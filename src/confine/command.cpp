#include "confine/command.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <sys/resource.h>

#include <csignal>

#include "base/file.hpp"
#include "base/message.hpp"
#include "base/process.hpp"
#include "confine/affinity.hpp"
#include "confine/identity.hpp"
#include "confine/late_plan.hpp"
#include "confine/lockdown.hpp"
#include "confine/report.hpp"

namespace cordon {
namespace {

void make_namespaces(const Launch& launch, int init) {
  const Plan& plan = launch.plan;
  // This comes first, because the cgroup namespace takes its root from where this process is.
  join_cgroup(launch.cgroup);
  in_stage(InitReport::kNamespaces, [&] {
    const int network = plan.own_network ? CLONE_NEWNET : 0;
    check(unshare(CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP | network), "make the namespaces");
  });
  const Fd server = plan.own_network ? start_network(true) : Fd();
  if (!plan.hostname.empty()) {
    check(sethostname(plan.hostname.data(), plan.hostname.size()), "set the host name");
  }
  const int descriptor = server.get();
  if (!send_message(init, "ready", std::span(&descriptor, server ? 1 : 0))) _exit(1);
}

// No CPU quota holds for a real-time process.
void leave_real_time() {
  const int scheduler = sched_getscheduler(0) & ~SCHED_RESET_ON_FORK;
  const sched_param ordinary{};
  if (scheduler == SCHED_FIFO || scheduler == SCHED_RR) {
    check(sched_setscheduler(0, SCHED_OTHER, &ordinary), "leave real-time scheduling");
  }
  const rlimit never{0, 0};
  check(setrlimit(RLIMIT_RTPRIO, &never), "forbid real-time scheduling");
}

void keep_to(const std::vector<int>& cpus) {
  if (!cpus.empty() && cpus != own_cpus() && !keep_to_cpus(0, cpus)) throw_errno("choose the CPUs");
}

}  // namespace

Fd start_network(bool raise_loopback) {
  Fd server(check(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "make a socket"));
  ifreq loopback{.ifr_ifrn = {"lo"}, .ifr_ifru = {.ifru_flags = IFF_UP}};
  if (raise_loopback) check(ioctl(server.get(), SIOCSIFFLAGS, &loopback), "raise the loopback");
  sockaddr_in address{AF_INET, htons(53)};
  inet_pton(AF_INET, kNameServer, &address.sin_addr);
  check(bind(server.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), "bind",
        kNameServer);
  return server;
}

void join_cgroup(const CgroupEntry& cgroup) {
  if (cgroup.folder >= 0 || !cgroup.tasks.empty()) leave_real_time();
  for (const int tasks : cgroup.tasks) check(write(tasks, "0", 1), "join the cgroup");
}

void take_descriptors(const Launch& launch, std::array<int, 3> stdio, int supervisor, int init) {
  // Copies are made first, so that no dup2 overwrites the source of the next.
  for (int number = 0; number < 3; ++number) {
    if (stdio[number] != number)
      stdio[number] = check(fcntl(stdio[number], F_DUPFD, 3), "copy stdio");
  }
  for (int number = 0; number < 3; ++number) check(dup2(stdio[number], number), "set up stdio");
  // Close-on-exec would be too late: chdir and execve can follow /proc/self/fd to the host.
  std::vector<int> kept = launch.keep_fds;
  kept.insert(kept.end(), {0, 1, 2, supervisor, init, launch.command_channel});
  close_all_but(std::move(kept));
  for (const int number : launch.keep_fds) check(fcntl(number, F_SETFD, 0), "keep a descriptor");
}

Program::Program(const Launch& launch) : arguments(c_strings(launch.command)) {
  for (const auto& [name, value] : launch.plan.environment)
    variables.push_back(concat(name, "=", value));
  environment = c_strings(variables);
}

void become_command(const Launch& launch, std::array<int, 3> stdio, int supervisor, int init) try {
  const Plan& plan = launch.plan;
  // This process may have inherited the narrow CPU affinity that Attempt::steer_init() sets.
  if (launch.partial_plan) keep_to(plan.cpus);
  // Init builds the root in the meantime.
  make_namespaces(launch, init);
  forbid_new_privileges();
  // A built-in filter allows all that follows, so it can load early. A custom one loads last.
  if (plan.filter.is_builtin()) load_filter(launch.filter);
  take_descriptors(launch, stdio, supervisor, init);
  if (launch.partial_plan) receive_command_settings(init, *launch.partial_plan);
  Program program(launch);

  // The message is kept, because it may hold the descriptor from open_message_queues().
  const Message start = receive_message(init);  // Init::let_command_start() sends it
  if (start.bytes.empty()) _exit(1);
  // The new root is in place. Powers go first, so the rest is done with the command's own rights.
  if (plan.root != RootMethod::kNotRoot) become(plan.inside);
  close(init);
  drop_capabilities();
  // This process is still in the caller's folder on the host, where /proc/self/cwd would lead.
  check(chdir("/"), "enter the new root");
  restrict_sockets(plan.sockets);
  const auto command = receive_words(launch.command_channel);  // Attempt::start() sends them
  if (!command) _exit(1);
  program.arguments = c_strings(*command);
  // This comes last, because the host may have replaced the folder while a warm sandbox waited.
  in_stage(InitReport::kChdir, [&] { check(chdir(plan.chdir.c_str()), "change to", plan.chdir); });
  execute(launch, std::move(program), supervisor, !plan.filter.is_builtin());
} catch (const std::exception& error) {
  fail(supervisor, error);
}

bool load_watch_filter(const Launch& launch, int supervisor) try {
  if (!launch.watch_filter.empty()) {
    send_report(supervisor, {InitReport::kListener},
                load_listening_filter(launch.watch_filter).get());
  }
  return true;
} catch (const SystemError&) {
  // A process has only one listener, and WSL or a container's manager may have taken it.
  if (launch.unwatched_filter.empty()) throw;
  return false;
}

void execute(const Launch& launch, Program program, int supervisor, bool load_its_filter) {
  in_stage(InitReport::kRlimit, [&] { set_rlimits(launch.plan.rlimits); });
  keep_to(launch.plan.cpus);
  sigset_t none;
  sigemptyset(&none);
  check(sigprocmask(SIG_SETMASK, &none, nullptr), "unblock the signals");
  if (!load_watch_filter(launch, supervisor)) {
    load_filter(launch.unwatched_filter);
    load_its_filter = false;
  }
  if (load_its_filter) load_filter(launch.filter);

  environ = program.environment.data();  // execvp searches this PATH
  execvp(program.arguments[0], program.arguments.data());
  send_report(supervisor, {.kind = InitReport::kNotStarted, .code = errno});
  _exit(1);
}

}  // namespace cordon
