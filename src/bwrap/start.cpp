#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/message.hpp"
#include "bwrap/sandbox.hpp"
#include "confine/parent.hpp"
#include "confine/pidfd.hpp"

namespace cordon::bwrap {
namespace {

constexpr std::array<std::pair<int, std::string_view>, 6> kNamespaces{{{CLONE_NEWCGROUP, "cgroup"},
                                                                       {CLONE_NEWIPC, "ipc"},
                                                                       {CLONE_NEWNS, "mnt"},
                                                                       {CLONE_NEWNET, "net"},
                                                                       {CLONE_NEWPID, "pid"},
                                                                       {CLONE_NEWUTS, "uts"}}};

void join_given_namespaces(const Request& request) {
  if (request.userns && setns(*request.userns, CLONE_NEWUSER) < 0) {
    if (errno != EINVAL) throw Failure("Joining specified user namespace failed", errno);
    throw Failure(
        "Joining the specified user namespace failed, it might not be a descendant of the current "
        "user namespace.");
  }
  if (request.pidns) must(setns(*request.pidns, CLONE_NEWPID), "Setting pidns failed");
}

void die_with(pid_t parent) {
  must(prctl(PR_SET_PDEATHSIG, SIGKILL), "prctl");
  if (getppid() != parent) raise(SIGKILL);
}

// Only a member of a PID namespace can make one beneath it, so a short-lived child does.
Child fork_beneath_pidns(uint64_t flags, const CgroupEntry& cgroup) {
  const auto [ours, theirs] = make_channel();
  const pid_t go_between = fork_with(0, cgroup.folder).pid;
  if (go_between == 0) {
    try {
      Child child = fork_with(flags | CLONE_PARENT);
      if (child.pid == 0) return child;
      send_message(theirs.get(), "0", std::array{child.pidfd.get()});
    } catch (const SystemError& error) {
      send_message(theirs.get(), concat(error.code()));
    }
    _exit(0);
  }
  waitpid(go_between, nullptr, 0);
  if (!is_readable(ours.get())) throw SystemError("start a process", ESRCH);
  Message answer = receive_message(ours.get());
  if (answer.descriptors.empty()) {
    throw SystemError("start a process",
                      static_cast<int>(parse_unsigned(answer.bytes).value_or(0)));
  }
  Fd& pidfd = answer.descriptors[0];
  return {pid_in_proc(pidfd.get()), std::move(pidfd)};
}

Child fork_child(Request& request, const CgroupEntry& cgroup, int left_out) {
  const bool may_go_without = request.tries_user_namespace && !request.unshares(CLONE_NEWUSER) &&
                              !request.uid && !request.gid;
  if (request.tries_user_namespace) request.namespaces |= CLONE_NEWUSER;
  for (bool is_first = true;; is_first = false) {
    const uint64_t flags = static_cast<uint32_t>((request.namespaces & ~left_out) | CLONE_NEWNS);
    try {
      return request.pidns && request.unshares(CLONE_NEWPID) ? fork_beneath_pidns(flags, cgroup)
                                                             : fork_with(flags, cgroup.folder);
    } catch (const SystemError& error) {
      // To go without it after a passing shortage would make the sandbox differ from run to run.
      const bool is_forbidden = error.code() != EAGAIN && error.code() != ENOMEM;
      if (!is_first || !may_go_without || !is_forbidden) {
        throw namespace_failure(error.code(), request.unshares(CLONE_NEWUSER));
      }
      request.namespaces &= ~CLONE_NEWUSER;
    }
  }
}

void announce(const Request& request, pid_t child) {
  Strings members{concat("\"child-pid\": ", child)};
  for (const auto& [flag, name] : kNamespaces) {
    if (flag != CLONE_NEWNS && !request.unshares(flag)) continue;
    struct stat status {};
    must(stat(concat("/proc/", child, "/ns/", name).c_str(), &status), "open /proc/PID/ns failed");
    members.push_back(concat("\"", name, "-namespace\": ", status.st_ino));
  }
  const auto write_info = [](int descriptor, const std::string& text) {
    must_do("Write to info_fd", [&] { write_all(descriptor, text); });
  };
  if (request.info_fd) {
    write_info(*request.info_fd, concat("{\n    ", join(members, ",\n    "), "\n}\n"));
    close(*request.info_fd);
  }
  if (request.status_fd) write_info(*request.status_fd, concat("{ ", join(members, ", "), " }\n"));
}

}  // namespace

Started start_child(Request& request, const CgroupEntry& cgroup, const sigset_t& callers_mask) {
  const Privileges privileges(request);
  join_given_namespaces(request);
  if (request.die_with_parent) die_with(request.parent);  // a new user namespace can undo it
  const bool announces = request.info_fd || request.status_fd;
  // Whoever is told about the child may look for its network at once.
  const bool network_comes = request.unshares(CLONE_NEWNET) && !announces && !request.pidns;
  auto [ours, theirs] = make_channel();
  Child child = fork_child(request, cgroup, network_comes ? CLONE_NEWNET : 0);
  if (child.pid == 0) {
    ours.reset();
    for (const auto& descriptor : {request.info_fd, request.status_fd, request.userns_block_fd}) {
      if (descriptor) close(*descriptor);
    }
    become_sandbox({request, privileges, cgroup, callers_mask, announces, network_comes},
                   theirs.release());
  }
  theirs.reset();
  if (network_comes) {
    send_network(ours.get(), request.unshares(CLONE_NEWUSER) ? child.pidfd.get() : -1);
  }
  if (announces) announce(request, child.pid);
  return {child.pid, std::move(child.pidfd), std::move(ours)};
}

Strings namespace_names(const Request& request) {
  Strings names{"mount"};
  if (request.unshares(CLONE_NEWUSER)) names.insert(names.begin(), "user");
  for (const auto& [flag, name] : kNamespaces) {
    if (request.unshares(flag)) names.emplace_back(name);
  }
  return names;
}

}  // namespace cordon::bwrap
