#include "plan/seccomp/filter.hpp"

#include <fcntl.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/stat.h>

#include <array>
#include <map>

#include "base/error.hpp"
#include "plan/seccomp/compact.hpp"
#include "plan/seccomp/filter_compiler.hpp"
#include "plan/seccomp/ioctl_filter.hpp"
#include "policy/tables.hpp"

namespace cordon {
namespace {

std::vector<std::string_view> calls_in(std::string_view name) {
  std::vector<std::string_view> groups;
  std::vector<std::string_view> calls;
  for (const auto& group : tables::syscall_groups()) {
    auto members = split(group.text, ' ');
    if (group.name == name) return members;
    groups.push_back(group.name);
    calls.insert(calls.end(), members.begin(), members.end());
  }
  if (seccomp_syscall_resolve_name(std::string(name).c_str()) != __NR_SCMP_ERROR) return {name};
  throw Refusal(concat(quote(name), " is not a system call or a group that Cordon knows"),
                concat("the nearest is ", nearest(name, name.starts_with('@') ? groups : calls)));
}

// Maps each call to 0 if it is allowed, and otherwise to an errno.
std::map<std::string_view, int> decide(const FilterSpec& spec) {
  std::map<std::string_view, int> answers;
  const auto answer = [&](const auto& names, int error) {
    for (const std::string_view name : names) {
      for (const auto call : name.starts_with('@') ? calls_in(name) : std::vector{name}) {
        answers[call] = error;
      }
    }
  };
  for (const auto& group : tables::syscall_groups()) answer(split(group.text, ' '), EPERM);
  answer(split(tables::absent_syscalls(), ' '), ENOSYS);
  answer(split(tables::default_syscalls(), ' '), 0);
  if (spec.nested) answer(split(tables::nested_syscalls(), ' '), 0);
  // openat2 passes its mode in a structure, where a filter cannot see a setuid bit. It stays for
  // --nested, because bubblewrap needs it.
  if (spec.for_root && !spec.nested) answers["openat2"] = ENOSYS;
  for (const auto& name : spec.allow) answer(calls_in(name), 0);
  // In a namespace of its own the command could give root's files capabilities.
  if (spec.for_root && spec.nested)
    answer(std::array{"setxattr", "lsetxattr", "fsetxattr"}, ENOTSUP);
  for (const auto& name : spec.deny) answer(calls_in(name), EPERM);

  if (answers["clone3"] == 0 && !spec.nested) {
    throw Refusal("allowing clone3 would allow new user namespaces", "use --nested for that");
  }
  if (answers["clone3"] != 0) answers["clone3"] = ENOSYS;  // glibc falls back only on this
  if (answers["execve"] != 0) {
    throw Refusal("the command cannot start without execve", "do not deny execve or @process");
  }
  return answers;
}

void guard_sockets(FilterCompiler& guards) {
  const uint32_t no_family = SCMP_ACT_ERRNO(EAFNOSUPPORT);
  const uint32_t no_protocol = SCMP_ACT_ERRNO(EPROTONOSUPPORT);
  guards.add(no_family, "socket", {{0, SCMP_CMP_GT, AF_NETLINK}});
  for (uint32_t family = AF_INET + 1; family < AF_NETLINK; ++family) {
    if (family != AF_INET6) guards.add(no_family, "socket", {{0, SCMP_CMP_EQ, family}});
  }
  guards.add(no_family, "socketpair", {{0, SCMP_CMP_NE, AF_UNIX}});
  guards.add(no_protocol, "socket",
             {{0, SCMP_CMP_EQ, AF_NETLINK}, {2, SCMP_CMP_NE, NETLINK_ROUTE}});
  for (const uint32_t family : {AF_INET, AF_INET6}) {
    guards.add(no_protocol, "socket", {{0, SCMP_CMP_EQ, family}, {2, SCMP_CMP_GT, IPPROTO_ICMPV6}});
  }
}

void guard_mode(FilterCompiler& guards, uint32_t bit) {
  constexpr std::array<std::pair<std::string_view, unsigned>, 7> kModeArguments{{{"chmod", 1},
                                                                                 {"fchmod", 1},
                                                                                 {"fchmodat", 2},
                                                                                 {"fchmodat2", 2},
                                                                                 {"creat", 1},
                                                                                 {"mknod", 1},
                                                                                 {"mknodat", 2}}};
  const uint32_t refuse = SCMP_ACT_ERRNO(EPERM);
  for (const auto& [call, mode] : kModeArguments) guards.add(refuse, call, {has_bits(mode, bit)});
  for (const uint32_t creates : {O_CREAT, O_TMPFILE & ~O_DIRECTORY}) {
    guards.add(refuse, "open", {has_bits(1, creates), has_bits(2, bit)});
    guards.add(refuse, "openat", {has_bits(2, creates), has_bits(3, bit)});
  }
}

// Some groups hold no calls. Allowing one of those switches off a check of arguments.
bool lifts(const FilterSpec& spec, std::string_view group) {
  return contains(spec.allow, group) && !contains(spec.deny, group);
}

// Refuses some uses of allowed calls.
FilterProgram compile_guards(const FilterSpec& spec, bool with_32bit) {
  FilterCompiler guards(SCMP_ACT_ALLOW, with_32bit);
  if (!spec.nested) {
    for (const char* call : {"clone", "unshare"}) {
      guards.add(SCMP_ACT_ERRNO(EPERM), call, {has_bits(0, CLONE_NEWUSER)});
    }
  }
  if (!lifts(spec, "@any_socket")) guard_sockets(guards);
  if (spec.for_root) guard_mode(guards, S_ISUID);
  if (spec.for_root && !contains(spec.allow, "@setgid")) guard_mode(guards, S_ISGID);
  return guards.program();
}

FilterProgram guard_ioctls(const FilterSpec& spec, bool with_32bit) {
  std::vector<uint32_t> architectures{seccomp_arch_native()};
  if (with_32bit) architectures.push_back(architecture_of_32bit());
  return compile_ioctl_filter(lifts(spec, "@any_ioctl")      ? Ioctls::kAny
                              : lifts(spec, "@device_ioctl") ? Ioctls::kDevices
                                                             : Ioctls::kListed,
                              architectures);
}

// Where `first` would allow a call, `next` decides. One program loads faster than two.
FilterProgram followed_by(FilterProgram first, const FilterProgram& next) {
  for (size_t i = 0; i < first.size(); ++i) {
    if (first[i].code == (BPF_RET | BPF_K) && first[i].k == SCMP_ACT_ALLOW) {
      first[i] = {BPF_JMP | BPF_JA, 0, 0, static_cast<uint32_t>(first.size() - i - 1)};
    }
  }
  first.insert(first.end(), next.begin(), next.end());
  return first;
}

}  // namespace

FilterProgram compile_filter(const FilterSpec& spec) {
  const bool with_32bit = lifts(spec, "@32bit");
  FilterCompiler list(SCMP_ACT_ERRNO(ENOSYS), with_32bit);
  for (const auto& [call, error] : decide(spec)) {
    if (error != ENOSYS) list.add(error == 0 ? SCMP_ACT_ALLOW : SCMP_ACT_ERRNO(error), call);
  }
  const FilterProgram allowed =
      spec.is_builtin() ? compact(list.program(), seccomp_arch_native()) : list.program();
  // libseccomp cannot allow a call "except when", so the guards run first.
  return followed_by(guard_ioctls(spec, with_32bit),
                     followed_by(compile_guards(spec, with_32bit), allowed));
}

FilterProgram compile_init_filter() {
  FilterCompiler list(SCMP_ACT_KILL_PROCESS, false);
  for (const auto call : split(tables::init_syscalls(), ' ')) list.add(SCMP_ACT_ALLOW, call);
  return list.program();
}

}  // namespace cordon
