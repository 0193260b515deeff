#include "policy/values.hpp"

#include <sys/resource.h>

#include <climits>
#include <span>

#include "base/error.hpp"
#include "base/path.hpp"
#include "base/units.hpp"

namespace cordon {
namespace {

constexpr std::array<std::string_view, 4> kWorkspaceModes{"write", "read", "copy", "none"};
constexpr std::array<std::string_view, 2> kGitAccesses{"read", "write"};
constexpr std::array<std::string_view, 2> kNetworkModes{"none", "host"};
constexpr std::array<std::string_view, 5> kBackends{"native", "landlock", "docker", "podman",
                                                    "sandbox-exec"};
constexpr std::array<std::string_view, 9> kRlimitNames{
    "as", "core", "cpu", "data", "fsize", "memlock", "nofile", "nproc", "stack"};
constexpr std::array<int, 9> kRlimits{RLIMIT_AS,     RLIMIT_CORE,  RLIMIT_CPU,
                                      RLIMIT_DATA,   RLIMIT_FSIZE, RLIMIT_MEMLOCK,
                                      RLIMIT_NOFILE, RLIMIT_NPROC, RLIMIT_STACK};

size_t choose(std::string_view text, std::span<const std::string_view> names) {
  const auto found = std::find(names.begin(), names.end(), lowercase(trim(text)));
  if (found == names.end()) {
    throw Refusal(concat(quote(text), " is not a choice here"),
                  concat("use one of: ", join(Strings(names.begin(), names.end()), ", ")));
  }
  return found - names.begin();
}

bool means_none(std::string_view text) {
  const std::string word = lowercase(trim(text));
  return word == "none" || word == "unlimited";
}

uint64_t parse_count(std::string_view text) {
  const uint64_t thousandths = parse_millis(text);
  if (thousandths % 1000 != 0) {
    throw Refusal(concat(quote(text), " is not a whole number"), "write it like 256");
  }
  return thousandths / 1000;
}

}  // namespace

WorkspaceMode parse_workspace_mode(std::string_view text) {
  return static_cast<WorkspaceMode>(choose(text, kWorkspaceModes));
}
GitAccess parse_git_access(std::string_view text) {
  return static_cast<GitAccess>(choose(text, kGitAccesses));
}
NetworkMode parse_network_mode(std::string_view text) {
  return static_cast<NetworkMode>(choose(text, kNetworkModes));
}
BackendKind parse_backend(std::string_view text) {
  return static_cast<BackendKind>(choose(text, kBackends));
}
std::string_view name_of(WorkspaceMode mode) { return kWorkspaceModes[static_cast<size_t>(mode)]; }
std::string_view name_of(GitAccess access) { return kGitAccesses[static_cast<size_t>(access)]; }
std::string_view name_of(NetworkMode mode) { return kNetworkModes[static_cast<size_t>(mode)]; }
std::string_view name_of(BackendKind backend) { return kBackends[static_cast<size_t>(backend)]; }

std::string parse_path(std::string_view text) {
  if (text.empty()) throw Refusal("the path is empty", "name a file or a folder");
  if (text.size() >= PATH_MAX) {
    throw Refusal(concat("the path ", quote(text), " is too long"), "name a folder above it");
  }
  return std::string(text);
}

std::string parse_place_inside(std::string_view text) {
  if (!parse_path(text).starts_with('/')) {
    throw Refusal(concat(quote(text), " is not an absolute path"), "write it like /workspace");
  }
  return normal_path(text);
}

std::string parse_state_name(std::string_view text) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz0123456789._-";
  if (text.empty() || text.size() > 100 || text[0] == '.' || text[0] == '-' ||
      lowercase(text).find_first_not_of(kLetters) != std::string::npos) {
    throw Refusal(concat(quote(text), " is not a state name"),
                  "use up to 100 letters, digits, '.', '_' and '-', and start with a letter");
  }
  return std::string(text);
}

std::string parse_variable_name(std::string_view text) {
  if (text.empty() || text.find_first_of("= \t\r\n") != std::string_view::npos) {
    throw Refusal(concat(quote(text), " is not a variable name"),
                  "write a name such as RUST_LOG, without '=' or spaces");
  }
  return std::string(text);
}

Identity parse_identity(std::string_view text) {
  text = trim(text);
  const size_t colon = text.find(':');
  const auto uid = parse_unsigned(text.substr(0, colon));
  const auto gid = colon == std::string_view::npos ? uid : parse_unsigned(text.substr(colon + 1));
  if (!uid || !gid || *uid >= UINT32_MAX || *gid >= UINT32_MAX) {
    throw Refusal(concat(quote(text), " is not UID or UID:GID"), "use numbers, such as 1000:1000");
  }
  return {static_cast<uint32_t>(*uid), static_cast<uint32_t>(*gid)};
}

std::pair<std::string, std::string> parse_secret(std::string_view text) {
  const size_t equals = text.find('=');
  const std::string name = parse_variable_name(text.substr(0, equals));
  if (equals == std::string_view::npos) return {name, name};
  const std::string_view host_name = text.substr(equals + 1);
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz0123456789_";
  if (host_name.empty() || lowercase(host_name).find_first_not_of(kLetters) != std::string::npos) {
    // What follows '=' is not quoted: it may be the secret itself.
    throw Refusal(concat("what follows ", quote(name + "="), " is not a variable name"),
                  "name the host variable that holds the secret, not its value");
  }
  return {name, std::string(host_name)};
}

std::pair<std::string, uint64_t> parse_rlimit(std::string_view name, std::string_view value) {
  std::string plain = lowercase(name);
  if (plain.starts_with("rlimit_")) plain.erase(0, plain.find('_') + 1);
  plain = kRlimitNames[choose(plain, kRlimitNames)];
  if (means_none(value)) return {plain, kNoLimit};
  if (plain == "cpu") return {plain, (parse_duration(value) + 999) / 1000};
  return {plain, parse_size(value)};
}

int rlimit_resource(std::string_view name) { return kRlimits[choose(name, kRlimitNames)]; }

uint64_t parse_limit(LimitUnit unit, std::string_view text) {
  if (means_none(text)) return kNoLimit;
  const uint64_t value = unit == LimitUnit::kBytes          ? parse_size(text)
                         : unit == LimitUnit::kMillicpus    ? parse_millis(text)
                         : unit == LimitUnit::kMilliseconds ? parse_duration(text)
                                                            : parse_count(text);
  const uint64_t least = unit == LimitUnit::kMillicpus ? 10 : 1;
  if (value < least) {
    throw Refusal(concat(quote(text), " is too small for a limit"),
                  concat("use at least ", format_limit(unit, least), ", or 'none' for no limit"));
  }
  return value;
}

std::string format_limit(LimitUnit unit, uint64_t value) {
  if (value == kNoLimit) return "none";
  if (unit == LimitUnit::kBytes) return format_size(value);
  if (unit == LimitUnit::kMillicpus) return format_millis(value);
  if (unit == LimitUnit::kMilliseconds) return format_duration(value);
  return concat(value);
}

}  // namespace cordon
