#include "bwrap/parser.hpp"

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
#include "bwrap/failure.hpp"
#include "bwrap/privileges.hpp"
#include "policy/values.hpp"

namespace cordon::bwrap {
namespace {

constexpr const char* kLayersLeft =
    "--overlay-src must be followed by another --overlay-src or one of --overlay, --tmp-overlay, "
    "or --ro-overlay";

std::optional<int> parse_int(const char* text, int base = 10) {
  char* end = nullptr;
  const int64_t number = std::strtoll(text, &end, base);
  if (*text == '\0' || *end != '\0' || number < 0 || number > INT_MAX) return std::nullopt;
  return static_cast<int>(number);
}

std::string missing_operands(std::string_view name, size_t count) {
  const bool says_one = name == "--argv0" || name == "--chdir" || name == "--remount-ro";
  const char* wanted = count == 3   ? "three arguments"
                       : count == 2 ? "two arguments"
                       : says_one   ? "one argument"
                                    : "an argument";
  return concat(name == "--ro-bind-fd" ? "--bind-fd" : name, " takes ", wanted);
}

std::string read_and_close(int descriptor, std::string_view what) try {
  std::string bytes = read_all(Fd(descriptor).get());
  if (bytes.size() > kLargestInput)
    throw Failure(concat("The ", what, " data is larger than 16 MiB"));
  return bytes;
} catch (const SystemError& error) {
  throw Failure(concat("Can't read ", what, " data"), error.code());
}

std::vector<sock_filter> read_filter(int descriptor) {
  const std::string bytes = read_and_close(descriptor, "seccomp");
  if (bytes.size() % sizeof(sock_filter) != 0) {
    throw Failure("Invalid seccomp data, must be multiple of 8");
  }
  std::vector<sock_filter> program(bytes.size() / sizeof(sock_filter));
  std::copy(bytes.begin(), bytes.end(), reinterpret_cast<char*>(program.data()));
  return program;
}

void refuse_if(bool wrong, const char* line) {
  if (wrong) throw Failure(line);
}

}  // namespace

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

uint64_t parse_bytes(const char* text) {
  const uint64_t bytes = parse_unsigned(text).value_or(0);
  refuse_if(bytes == 0, "--size takes a non-zero number of bytes");
  if (bytes > INT64_MAX) throw Failure(concat("--size (for tmpfs) is limited to ", INT64_MAX));
  return bytes;
}

std::string parse_label(const char* text) {
  struct statfs system {};
  refuse_if(statfs("/sys/fs/selinux", &system) < 0 ||
                static_cast<uint32_t>(system.f_type) != SELINUX_MAGIC,
            "labeling not supported on this system");
  if (std::strchr(text, '"')) throw Failure(concat("invalid label ", text), EINVAL);
  return text;
}

Words Parser::take_options(Words words) {
  while (!words.empty() && words[0][0] == '-') {
    const std::string_view name = words[0];
    words = words.subspan(1);
    if (name == "--") break;
    const auto options = all_options();
    const auto option = std::find_if(options.begin(), options.end(),
                                     [&](const Option& known) { return known.name == name; });
    if (option == options.end()) throw Failure(concat("Unknown option ", name));
    const size_t count = split(option->operands, ' ').size();
    if (words.size() < count) throw Failure(missing_operands(name, count));
    option_ = option->name;
    option->apply(*this, words.first(count));
    check_leftovers(name);
    words = words.subspan(count);
  }
  return words;
}

void Parser::check_leftovers(std::string_view option) const {
  const bool modifies = option == "--perms" || option == "--size";
  refuse_if(perms && !modifies, "--perms must be followed by an option that creates a file");
  refuse_if(size && !modifies, "--size must be followed by --tmpfs");
  refuse_if(!layers.empty() && option != "--overlay-src", kLayersLeft);
}

void Parser::finish() {
  refuse_if(!layers.empty(), kLayersLeft);
  check_combinations();
  if (request.command.empty()) throw Printout{usage(), kFailed};
  if (only_filter_) request.filters.push_back(read_filter(*only_filter_));
  for (const int descriptor : added_filters_) request.filters.push_back(read_filter(descriptor));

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

void Parser::check_combinations() const {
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

std::string Parser::usage() const {
  constexpr size_t kColumn = 29;
  std::string text = concat("usage: ", program_, " [OPTIONS...] [--] COMMAND [ARGS...]\n\n");
  for (const Option& option : all_options()) {
    std::string left = concat(option.name, " ", option.operands, " ");
    left.resize(kColumn, ' ');
    text += concat("    ", left, option.help, "\n");
  }
  return text;
}

void Parser::warn_of_repeat() const {
  warn(concat("Only the last ", option_, " option will take effect"));
}

Operation& Parser::add(OperationKind kind, const char* target, Strings sources) {
  return request.operations.emplace_back(Operation{kind, target, std::move(sources)});
}

Operation& Parser::add_with_mode(OperationKind kind, const char* target, mode_t usual) {
  Operation& operation = add(kind, target);
  operation.mode = std::exchange(perms, std::nullopt).value_or(usual);
  return operation;
}

void Parser::add_bind_of_descriptor(OperationKind kind, Words operands) {
  const int descriptor = parse_descriptor(operands[0]);
  const std::string path = concat("/proc/self/fd/", parse_int(operands[0]).value_or(0));
  add(kind, operands[1], {path}).descriptor = descriptor;
}

void Parser::add_overlay(OperationKind kind, Words operands, size_t fewest) {
  if (layers.size() < fewest) {
    throw Failure(
        concat(option_, " requires at least ", fewest == 1 ? "one" : "two", " --overlay-src"));
  }
  layers.insert(layers.end(), operands.begin(), operands.end() - 1);
  add(kind, operands.back(), std::exchange(layers, {}));
}

void Parser::add_filter(const char* number, bool repeatable) {
  refuse_if(repeatable && only_filter_, "--add-seccomp-fd cannot be combined with --seccomp");
  refuse_if(!repeatable && !added_filters_.empty(),
            "--seccomp cannot be combined with --add-seccomp-fd");
  if (repeatable) {
    added_filters_.push_back(parse_descriptor(number));
  } else {
    set(only_filter_, parse_descriptor(number));
  }
}

void Parser::change_capabilities(const char* name, bool add) {
  uint64_t bits = ~uint64_t{0};
  if (strcasecmp(name, "ALL") != 0) {
    cap_value_t capability = 0;
    if (cap_from_name(name, &capability) < 0 || capability < 0 || capability >= 64) {
      throw Failure(concat("unknown cap: ", name));
    }
    bits = uint64_t{1} << capability;
  }
  const uint64_t before = request.capabilities.value_or(default_capabilities());
  request.capabilities = add ? before | bits : before & ~bits;
}

void Parser::read_arguments(const char* number) {
  refuse_if(in_file_, "--args not supported in arguments file");
  const std::string text = read_and_close(parse_descriptor(number), "--args");
  std::vector<const char*> words;
  for (size_t at = 0; at < text.size(); at += std::strlen(&text[at]) + 1)
    words.push_back(&text[at]);
  in_file_ = true;
  take_options(words);
  in_file_ = false;
}

void Parser::set_limit(const char* value) try {
  for (const auto& field : kLimitFields) {
    if (field.option != option_) continue;
    const Limit limit = parse_limit(field.unit, value);
    request.limits.*field.member = is_limited(limit) ? limit : std::nullopt;
  }
} catch (const Refusal& refusal) {
  throw Failure(concat(option_, ": ", line_of(refusal)));
}

mode_t Parser::parse_mode(const char* text) const {
  const auto mode = parse_int(text, 8);
  if (!mode || *mode > 07777) throw Failure(concat(option_, " takes an octal argument <= 07777"));
  return *mode;
}

void parse(std::span<char* const> words, Request& request) {
  Parser parser(request, words.empty() ? "bwrap" : words[0]);
  const Words rest = parser.take_options(Words(words).subspan(words.empty() ? 0 : 1));
  request.command.assign(rest.begin(), rest.end());
  parser.finish();
}

}  // namespace cordon::bwrap
