// Every option of bubblewrap 0.12, and Cordon's five.

#include <sched.h>

#include <array>
#include <utility>

#include "base/path.hpp"
#include "bwrap/failure.hpp"
#include "bwrap/parser.hpp"
#include "host/caller.hpp"
#include "policy/values.hpp"

namespace cordon::bwrap {
namespace {

template <bool Request::*field>
void turn_on(Parser& parser, Words) {
  parser.request.*field = true;
}

template <int flag>
void unshare(Parser& parser, Words) {
  parser.request.namespaces |= flag;
}

void unshare_all(Parser& parser, Words) {
  parser.request.namespaces |=
      CLONE_NEWIPC | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWUTS | CLONE_NEWCGROUP;
  parser.request.tries_user_namespace = true;
}

template <std::optional<int> Request::*field>
void keep_descriptor(Parser& parser, Words words) {
  parser.set(parser.request.*field, parse_descriptor(words[0]));
}

template <OperationKind kind>
void at(Parser& parser, Words words) {
  parser.add(kind, words[0]);
}

template <OperationKind kind, bool optional>
void bind(Parser& parser, Words words) {
  parser.add(kind, words[1], {words[0]}).optional = optional;
}

template <OperationKind kind, mode_t usual>
void copy(Parser& parser, Words words) {
  parser.add_with_mode(kind, words[1], usual).descriptor = parse_descriptor(words[0]);
}

void add_tmpfs(Parser& parser, Words words) {
  parser.add_with_mode(kTmpfs, words[0], 0755).size = std::exchange(parser.size, {}).value_or(0);
}

void add_chmod(Parser& parser, Words words) {
  parser.add(kChmod, words[1]).mode = parser.parse_mode(words[0]);
}

void set_perms(Parser& parser, Words words) {
  if (parser.perms) throw Failure("--perms given twice for the same action");
  parser.perms = parser.parse_mode(words[0]);
}

void set_size(Parser& parser, Words words) {
  if (parser.size) throw Failure("--size given twice for the same action");
  parser.size = parse_bytes(words[0]);
}

void set_argv0(Parser& parser, Words words) {
  if (parser.request.argv0) throw Failure("--argv0 used multiple times");
  parser.request.argv0 = words[0];
}

bool is_variable_name(std::string_view name) { return !name.empty() && !contains(name, '='); }

void set_variable(Parser& parser, Words words) {
  if (!is_variable_name(words[0])) throw Failure("setenv failed");
  parser.request.variables.emplace_back(words[0], words[1]);
}

void unset_variable(Parser& parser, Words words) {
  if (!is_variable_name(words[0])) throw Failure("unsetenv failed");
  parser.request.variables.emplace_back(words[0], std::nullopt);
}

void clear_variables(Parser& parser, Words) {
  parser.request.clears_environment = true;
  parser.request.variables.clear();
}

void set_limit(Parser& parser, Words words) { parser.set_limit(words[0]); }

void set_receipt(Parser& parser, Words words) {
  parser.request.receipt_file =
      normal_path(join_path(current_caller().folder, parse_path(words[0])));
}

constexpr auto kOptions = std::to_array<Option>({
    {"--help", "", "Show this text",
     [](Parser& p, Words) {
       throw Printout{p.usage(), 0};
     }},
    {"--version", "", "Show the version of bubblewrap that this stands in for",
     [](Parser&, Words) {
       throw Printout{"bubblewrap 0.12.0\n", 0};
     }},
    {"--args", "FD", "Read more options from FD, each ended by NUL",
     [](Parser& p, Words w) { p.read_arguments(w[0]); }},
    {"--argv0", "VALUE", "Give the command VALUE as its argv[0]", set_argv0},
    {"--level-prefix", "", "Start each diagnostic with its syslog level, such as <3>",
     [](Parser&, Words) { use_level_prefix(); }},
    {"--unshare-all", "", "Make every namespace", unshare_all},
    {"--share-net", "", "Keep the caller's network after all",
     [](Parser& p, Words) { p.request.namespaces &= ~CLONE_NEWNET; }},
    {"--unshare-user", "", "Make a user namespace (implied unless you are root)",
     unshare<CLONE_NEWUSER>},
    {"--unshare-user-try", "", "The same, if the host allows it",
     turn_on<&Request::tries_user_namespace>},
    {"--unshare-ipc", "", "Make an IPC namespace", unshare<CLONE_NEWIPC>},
    {"--unshare-pid", "", "Make a PID namespace", unshare<CLONE_NEWPID>},
    {"--unshare-net", "", "Make a network namespace", unshare<CLONE_NEWNET>},
    {"--unshare-uts", "", "Make a UTS namespace", unshare<CLONE_NEWUTS>},
    {"--unshare-cgroup", "", "Make a cgroup namespace", unshare<CLONE_NEWCGROUP>},
    {"--unshare-cgroup-try", "", "The same, if the kernel has them", unshare<CLONE_NEWCGROUP>},
    {"--userns", "FD", "Join this user namespace instead of making one",
     keep_descriptor<&Request::userns>},
    {"--userns2", "FD", "Move to this user namespace after the set-up",
     keep_descriptor<&Request::userns2>},
    {"--disable-userns", "", "Let the command make no user namespace",
     turn_on<&Request::disable_userns>},
    {"--assert-userns-disabled", "", "Fail if the command could make one",
     turn_on<&Request::assert_userns_disabled>},
    {"--pidns", "FD", "Join this PID namespace", keep_descriptor<&Request::pidns>},
    {"--uid", "UID", "The uid inside (needs a user namespace)",
     [](Parser& p, Words w) { p.set(p.request.uid, parse_id(w[0], "uid")); }},
    {"--gid", "GID", "The gid inside (needs a user namespace)",
     [](Parser& p, Words w) { p.set(p.request.gid, parse_id(w[0], "gid")); }},
    {"--hostname", "NAME", "The host name inside (needs --unshare-uts)",
     [](Parser& p, Words w) { p.set(p.request.hostname, w[0]); }},
    {"--chdir", "DIR", "Start the command in DIR",
     [](Parser& p, Words w) { p.set(p.request.chdir, w[0]); }},
    {"--clearenv", "", "Empty the environment", clear_variables},
    {"--setenv", "VAR VALUE", "Set a variable", set_variable},
    {"--unsetenv", "VAR", "Remove a variable", unset_variable},
    {"--lock-file", "DEST", "Hold a read lock on DEST for as long as the sandbox lasts",
     [](Parser& p, Words w) { p.request.lock_files.emplace_back(w[0]); }},
    {"--sync-fd", "FD", "Hold FD open for as long as the sandbox lasts",
     keep_descriptor<&Request::sync_fd>},
    {"--bind", "SRC DEST", "Show the host's SRC at DEST", bind<kBind, false>},
    {"--bind-try", "SRC DEST", "The same, unless SRC is missing", bind<kBind, true>},
    {"--dev-bind", "SRC DEST", "Show it, with working devices", bind<kDeviceBind, false>},
    {"--dev-bind-try", "SRC DEST", "The same, unless SRC is missing", bind<kDeviceBind, true>},
    {"--ro-bind", "SRC DEST", "Show it read-only", bind<kReadOnlyBind, false>},
    {"--ro-bind-try", "SRC DEST", "The same, unless SRC is missing", bind<kReadOnlyBind, true>},
    {"--bind-fd", "FD DEST", "Show the file or folder that FD refers to at DEST",
     [](Parser& p, Words w) { p.add_bind_of_descriptor(kBind, w); }},
    {"--ro-bind-fd", "FD DEST", "The same, read-only",
     [](Parser& p, Words w) { p.add_bind_of_descriptor(kReadOnlyBind, w); }},
    {"--remount-ro", "DEST", "Make the mount at DEST read-only, but not those beneath it",
     at<kRemountReadOnly>},
    {"--overlay-src", "SRC", "Add a layer to the next overlay, the lowest first",
     [](Parser& p, Words w) { p.layers.emplace_back(w[0]); }},
    {"--overlay", "RWSRC WORKDIR DEST", "Mount an overlay whose writes go to RWSRC",
     [](Parser& p, Words w) { p.add_overlay(kOverlay, w, 1); }},
    {"--tmp-overlay", "DEST", "Mount an overlay whose writes are thrown away",
     [](Parser& p, Words w) { p.add_overlay(kTemporaryOverlay, w, 1); }},
    {"--ro-overlay", "DEST", "Mount a read-only overlay",
     [](Parser& p, Words w) { p.add_overlay(kReadOnlyOverlay, w, 2); }},
    {"--exec-label", "LABEL", "The command's SELinux label",
     [](Parser& p, Words w) { p.set(p.request.exec_label, parse_label(w[0])); }},
    {"--file-label", "LABEL", "The SELinux label of what is made for the sandbox",
     [](Parser& p, Words w) { p.set(p.request.file_label, parse_label(w[0])); }},
    {"--proc", "DEST", "Mount a procfs", at<kProc>},
    {"--dev", "DEST", "Mount a minimal /dev", at<kDev>},
    {"--tmpfs", "DEST", "Mount a tmpfs", add_tmpfs},
    {"--mqueue", "DEST", "Mount an mqueue file system", at<kMqueue>},
    {"--dir", "DEST", "Make a folder",
     [](Parser& p, Words w) { p.add_with_mode(kDir, w[0], 0755); }},
    {"--file", "FD DEST", "Write what FD gives to DEST", copy<kFile, 0666>},
    {"--bind-data", "FD DEST", "Mount a file with what FD gives at DEST", copy<kData, 0600>},
    {"--ro-bind-data", "FD DEST", "The same, read-only", copy<kReadOnlyData, 0600>},
    {"--symlink", "SRC DEST", "Make DEST a symlink to SRC",
     [](Parser& p, Words w) { p.add(kSymlink, w[1], {w[0]}); }},
    {"--seccomp", "FD", "Load the seccomp filter in FD",
     [](Parser& p, Words w) { p.add_filter(w[0], false); }},
    {"--add-seccomp-fd", "FD", "Load one of several seccomp filters",
     [](Parser& p, Words w) { p.add_filter(w[0], true); }},
    {"--block-fd", "FD", "Start the command once FD is readable",
     keep_descriptor<&Request::block_fd>},
    {"--userns-block-fd", "FD", "Leave the id maps to the caller, and wait until FD is readable",
     keep_descriptor<&Request::userns_block_fd>},
    {"--info-fd", "FD", "Write the sandbox's PID and namespaces to FD, as JSON",
     keep_descriptor<&Request::info_fd>},
    {"--json-status-fd", "FD", "The same as JSON Lines, and then the exit status",
     keep_descriptor<&Request::status_fd>},
    {"--new-session", "", "Leave the caller's session and terminal",
     turn_on<&Request::new_session>},
    {"--die-with-parent", "", "Kill the command when this program or its parent dies",
     turn_on<&Request::die_with_parent>},
    {"--as-pid-1", "", "Run the command as PID 1, with no reaper", turn_on<&Request::as_pid_1>},
    {"--cap-add", "CAP", "Give the command a capability, or ALL",
     [](Parser& p, Words w) { p.change_capabilities(w[0], true); }},
    {"--cap-drop", "CAP", "Take a capability, or ALL, from it",
     [](Parser& p, Words w) { p.change_capabilities(w[0], false); }},
    {"--perms", "OCTAL", "The mode of what the next option makes", set_perms},
    {"--size", "BYTES", "The size of the next --tmpfs", set_size},
    {"--chmod", "OCTAL PATH", "Change the mode of a path that exists", add_chmod},
    {"--not-a-security-boundary", "", "Accepted; no step is left out", [](Parser&, Words) {}},
    {"--memory", "SIZE", "Cordon: limit the memory of all processes, with no swap", set_limit},
    {"--cpus", "N", "Cordon: limit their CPUs", set_limit},
    {"--pids", "N", "Cordon: limit their number", set_limit},
    {"--timeout", "TIME", "Cordon: end them after TIME, and exit with 124", set_limit},
    {"--receipt", "FILE", "Cordon: write how the run ended, as JSON", set_receipt},
});

}  // namespace

std::span<const Option> all_options() { return kOptions; }

}  // namespace cordon::bwrap
