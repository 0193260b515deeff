// Reads every option of bubblewrap 0.12, and Cordon's five.

#include <linux/magic.h>
#include <sched.h>
#include <strings.h>
#include <sys/capability.h>
#include <sys/vfs.h>

#include <climits>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "bwrap/failure.hpp"
#include "bwrap/privileges.hpp"
#include "host/caller.hpp"
#include "policy/values.hpp"

namespace cordon::bwrap {
namespace {

using Words = std::span<const char* const>;

constexpr const char* kLayersLeft =
    "--overlay-src must be followed by another --overlay-src or one of --overlay, --tmp-overlay, "
    "or --ro-overlay";

std::optional<int> parse_int(const char* text, int base = 10) {
  char* end = nullptr;
  const int64_t number = std::strtoll(text, &end, base);
  if (*text == '\0' || *end != '\0' || number < 0 || number > INT_MAX) return std::nullopt;
  return static_cast<int>(number);
}

void refuse_if(bool wrong, const char* line) {
  if (wrong) throw Failure(line);
}

// One that is not open becomes a number that stays invalid, whatever is opened later.
int parse_descriptor(const char* text) {
  const auto number = parse_int(text);
  if (!number) throw Failure(concat("Invalid fd: ", text));
  return fcntl(*number, F_GETFD) < 0 ? INT_MAX : *number;
}

uint32_t parse_id(const char* text, std::string_view kind) {
  const auto number = parse_int(text);
  if (!number) throw Failure(concat("Invalid ", kind, ": ", text));
  return *number;
}

std::string parse_label(const char* text) {
  struct statfs system {};
  refuse_if(statfs("/sys/fs/selinux", &system) < 0 ||
                static_cast<uint32_t>(system.f_type) != SELINUX_MAGIC,
            "labeling not supported on this system");
  if (std::strchr(text, '"')) throw Failure(concat("invalid label ", text), EINVAL);
  return text;
}

std::string read_and_close(int descriptor, std::string_view what) {
  std::string bytes =
      must_do(concat("Can't read ", what, " data"), [&] { return read_all(Fd(descriptor).get()); });
  if (bytes.size() <= kLargestInput) return bytes;
  throw Failure(concat("The ", what, " data is larger than 16 MiB"));
}

std::vector<sock_filter> read_filter(int descriptor) {
  const std::string bytes = read_and_close(descriptor, "seccomp");
  refuse_if(bytes.size() % sizeof(sock_filter) != 0, "Invalid seccomp data, must be multiple of 8");
  std::vector<sock_filter> program(bytes.size() / sizeof(sock_filter));
  std::copy(bytes.begin(), bytes.end(), reinterpret_cast<char*>(program.data()));
  return program;
}

// What the options act on.
struct Parser {
  // Returns the words after the options.
  Words take_options(Words words);
  std::string usage() const;

  // Keeps the last value, with a warning.
  template <typename Value, typename Given>
  void set(std::optional<Value>& field, const Given& value) {
    if (field) complain(concat("Only the last ", option, " option will take effect"), "<4>");
    field = value;
  }

  Operation& add(OperationKind kind, const char* target, Strings sources = {}) {
    return request.operations.emplace_back(Operation{kind, target, std::move(sources)});
  }

  // Takes the mode from --perms, if that came before.
  Operation& add_with_mode(OperationKind kind, const char* target, mode_t usual) {
    Operation& operation = add(kind, target);
    operation.mode = std::exchange(perms, std::nullopt).value_or(usual);
    return operation;
  }

  mode_t parse_mode(const char* text) const {
    const auto mode = parse_int(text, 8);
    if (!mode || *mode > 07777) throw Failure(concat(option, " takes an octal argument <= 07777"));
    return *mode;
  }

  Request& request;
  std::string_view program, option;
  bool in_file = false;
  std::optional<int> only_filter;
  std::vector<int> added_filters;
  // These are for the next option.
  std::optional<mode_t> perms;
  std::optional<uint64_t> size;
  Strings layers;
};

void show_help(Parser& parser, Words) { throw Printout{parser.usage(), 0}; }
void show_version(Parser&, Words) { throw Printout{"bubblewrap 0.12.0\n", 0}; }

void read_arguments(Parser& parser, Words operands) {
  refuse_if(std::exchange(parser.in_file, true), "--args not supported in arguments file");
  const std::string text = read_and_close(parse_descriptor(operands[0]), "--args");
  std::vector<const char*> words;
  for (size_t at = 0; at < text.size(); at += std::strlen(&text[at]) + 1) {
    words.push_back(&text[at]);
  }
  parser.take_options(words);
  parser.in_file = false;
}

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

template <OperationKind kind>
void bind_descriptor(Parser& parser, Words words) {
  const std::string path = concat("/proc/self/fd/", parse_int(words[0]).value_or(0));
  parser.add(kind, words[1], {path}).descriptor = parse_descriptor(words[0]);
}

template <OperationKind kind>
void add_overlay(Parser& parser, Words words) {
  constexpr size_t kFewest = kind == kReadOnlyOverlay ? 2 : 1;
  if (parser.layers.size() < kFewest) {
    throw Failure(concat(parser.option, " requires at least ", kFewest == 1 ? "one" : "two",
                         " --overlay-src"));
  }
  parser.layers.insert(parser.layers.end(), words.begin(), words.end() - 1);
  parser.add(kind, words.back(), std::exchange(parser.layers, {}));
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
  parser.size = parse_unsigned(words[0]).value_or(0);
  refuse_if(*parser.size == 0, "--size takes a non-zero number of bytes");
  if (*parser.size > INT64_MAX)
    throw Failure(concat("--size (for tmpfs) is limited to ", INT64_MAX));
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

void set_only_filter(Parser& parser, Words words) {
  refuse_if(!parser.added_filters.empty(), "--seccomp cannot be combined with --add-seccomp-fd");
  parser.set(parser.only_filter, parse_descriptor(words[0]));
}

void add_filter(Parser& parser, Words words) {
  if (parser.only_filter) throw Failure("--add-seccomp-fd cannot be combined with --seccomp");
  parser.added_filters.push_back(parse_descriptor(words[0]));
}

template <bool add>
void change_capabilities(Parser& parser, Words words) {
  uint64_t bits = ~uint64_t{0};
  if (strcasecmp(words[0], "ALL") != 0) {
    cap_value_t capability = 0;
    if (cap_from_name(words[0], &capability) < 0 || capability < 0 || capability >= 64) {
      throw Failure(concat("unknown cap: ", words[0]));
    }
    bits = uint64_t{1} << capability;
  }
  const uint64_t before = parser.request.capabilities.value_or(default_capabilities());
  parser.request.capabilities = add ? before | bits : before & ~bits;
}

void set_limit(Parser& parser, Words words) try {
  const LimitField& field = *std::ranges::find(kLimitFields, parser.option, &LimitField::option);
  const Limit limit = parse_limit(field.unit, words[0]);
  parser.request.limits.*field.member = is_limited(limit) ? limit : std::nullopt;
} catch (const Refusal& refusal) {
  throw Failure(concat(parser.option, ": ", message_of(refusal)));
}

void set_receipt(Parser& parser, Words words) {
  parser.request.receipt_file =
      normal_path(join_path(current_caller().folder, parse_path(words[0])));
}

struct Option {
  std::string_view name;
  std::string_view operands;  // their names
  std::string_view help;
  void (*apply)(Parser& parser, Words operands);
};

constexpr auto kOptions = std::to_array<Option>({
    {"--help", "", "Show this text", show_help},
    {"--version", "", "Show the version of bubblewrap that this stands in for", show_version},
    {"--args", "FD", "Read more options from FD, each ended by NUL", read_arguments},
    {"--argv0", "VALUE", "Give the command VALUE as its argv[0]", set_argv0},
    {"--level-prefix", "", "Start each diagnostic with its syslog level, such as <3>",
     [](Parser&, Words) { shows_syslog_level = true; }},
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
     bind_descriptor<kBind>},
    {"--ro-bind-fd", "FD DEST", "The same, read-only", bind_descriptor<kReadOnlyBind>},
    {"--remount-ro", "DEST", "Make the mount at DEST read-only, but not those beneath it",
     at<kRemountReadOnly>},
    {"--overlay-src", "SRC", "Add a layer to the next overlay, the lowest first",
     [](Parser& p, Words w) { p.layers.emplace_back(w[0]); }},
    {"--overlay", "RWSRC WORKDIR DEST", "Mount an overlay whose writes go to RWSRC",
     add_overlay<kOverlay>},
    {"--tmp-overlay", "DEST", "Mount an overlay whose writes are thrown away",
     add_overlay<kTemporaryOverlay>},
    {"--ro-overlay", "DEST", "Mount a read-only overlay", add_overlay<kReadOnlyOverlay>},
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
    {"--seccomp", "FD", "Load the seccomp filter in FD", set_only_filter},
    {"--add-seccomp-fd", "FD", "Load one of several seccomp filters", add_filter},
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
    {"--cap-add", "CAP", "Give the command a capability, or ALL", change_capabilities<true>},
    {"--cap-drop", "CAP", "Take a capability, or ALL, from it", change_capabilities<false>},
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

std::string missing_operands(std::string_view name, size_t count) {
  const bool says_one = name == "--argv0" || name == "--chdir" || name == "--remount-ro";
  const char* wanted = count == 3   ? "three arguments"
                       : count == 2 ? "two arguments"
                       : says_one   ? "one argument"
                                    : "an argument";
  return concat(name == "--ro-bind-fd" ? "--bind-fd" : name, " takes ", wanted);
}

Words Parser::take_options(Words words) {
  while (!words.empty() && words[0][0] == '-') {
    const std::string_view name = words[0];
    words = words.subspan(1);
    if (name == "--") break;
    const auto* known = std::ranges::find(kOptions, name, &Option::name);
    if (known == kOptions.end()) throw Failure(concat("Unknown option ", name));
    const size_t count = split(known->operands, ' ').size();
    if (words.size() < count) throw Failure(missing_operands(name, count));
    option = known->name;
    known->apply(*this, words.first(count));
    words = words.subspan(count);
    const bool modifies = name == "--perms" || name == "--size";
    refuse_if(perms && !modifies, "--perms must be followed by an option that creates a file");
    refuse_if(size && !modifies, "--size must be followed by --tmpfs");
    refuse_if(!layers.empty() && name != "--overlay-src", kLayersLeft);
  }
  return words;
}

std::string Parser::usage() const {
  constexpr size_t kColumn = 29;
  std::string text = concat("usage: ", program, " [OPTIONS...] [--] COMMAND [ARGS...]\n\n");
  for (const Option& each : kOptions) {
    std::string left = concat(each.name, " ", each.operands, " ");
    left.resize(kColumn, ' ');
    text += concat("    ", left, each.help, "\n");
  }
  return text;
}

void check_combinations(const Request& request) {
  const bool unshares = request.unshares(CLONE_NEWUSER);
  refuse_if(request.userns_block_fd && !unshares, "--userns-block-fd requires --unshare-user");
  refuse_if(request.userns_block_fd && !request.info_fd, "--userns-block-fd requires --info-fd");
  refuse_if(request.userns && unshares, "--userns is not compatible with --unshare-user");
  refuse_if(request.userns && request.tries_user_namespace,
            "--userns is not compatible with --unshare-user-try");
  refuse_if(request.disable_userns && !unshares, "--disable-userns requires --unshare-user");
  refuse_if(request.disable_userns && request.userns_block_fd,
            "--disable-userns is not compatible with --userns-block-fd");
}

}  // namespace

void parse(std::span<char* const> words, Request& request) {
  Parser parser{request, words.empty() ? "bwrap" : words[0]};
  const Words rest = parser.take_options(Words(words).subspan(words.empty() ? 0 : 1));
  request.command.assign(rest.begin(), rest.end());
  refuse_if(!parser.layers.empty(), kLayersLeft);
  check_combinations(request);
  if (request.command.empty()) throw Printout{parser.usage(), kFailed};
  if (parser.only_filter) parser.added_filters = {*parser.only_filter};
  for (const int descriptor : parser.added_filters)
    request.filters.push_back(read_filter(descriptor));

  if (!request.userns && getuid() != 0) request.namespaces |= CLONE_NEWUSER;
  const bool can_change_ids =
      request.unshares(CLONE_NEWUSER) || request.tries_user_namespace || request.userns;
  refuse_if(!can_change_ids && request.uid.value_or(getuid()) != getuid(),
            "Specifying --uid requires --unshare-user or --userns");
  refuse_if(!can_change_ids && request.gid.value_or(getgid()) != getgid(),
            "Specifying --gid requires --unshare-user or --userns");
  refuse_if(request.hostname && !request.unshares(CLONE_NEWUTS),
            "Specifying --hostname requires --unshare-uts");
  refuse_if(request.as_pid_1 && !request.unshares(CLONE_NEWPID),
            "Specifying --as-pid-1 requires --unshare-pid");
  refuse_if(request.as_pid_1 && !request.lock_files.empty(),
            "Specifying --as-pid-1 and --lock-file is not permitted");
  refuse_if(request.is_supervised() && request.pidns && !request.unshares(CLONE_NEWPID),
            "With --pidns, limits and --receipt require --unshare-pid");
}

}  // namespace cordon::bwrap
