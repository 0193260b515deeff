#pragma once

#include <array>
#include <string>
#include <string_view>
#include <utility>

#include "policy/policy.hpp"

// Single values of a policy, read the same way from an option and from a file. A bad one is a
// Refusal.
namespace cordon {

WorkspaceMode parse_workspace_mode(std::string_view text);
GitAccess parse_git_access(std::string_view text);
NetworkMode parse_network_mode(std::string_view text);
BackendKind parse_backend(std::string_view text);
std::string_view name_of(WorkspaceMode mode);
std::string_view name_of(GitAccess access);
std::string_view name_of(NetworkMode mode);
std::string_view name_of(BackendKind backend);

std::string parse_path(std::string_view text);
// "~" or "~/...". Anyone else's "~name" is an ordinary relative path.
inline bool is_from_home(std::string_view path) { return path == "~" || path.starts_with("~/"); }
std::string parse_place_inside(std::string_view text);
std::string parse_state_name(std::string_view text);
std::string parse_variable_name(std::string_view text);
Identity parse_identity(std::string_view text);
// Takes "NAME" or "NAME=HOST_NAME".
std::pair<std::string, std::string> parse_secret(std::string_view text);
std::pair<std::string, uint64_t> parse_rlimit(std::string_view name, std::string_view value);
int rlimit_resource(std::string_view name);

enum class LimitUnit { kBytes, kMillicpus, kCount, kMilliseconds };

struct LimitField {
  std::string_view key, option, receipt_key;
  Limit Limits::*member;
  LimitUnit unit;
};

inline constexpr std::array<LimitField, 8> kLimitFields{{
    {"memory", "--memory", "memory_bytes", &Limits::memory, LimitUnit::kBytes},
    {"cpus", "--cpus", "cpus", &Limits::millicpus, LimitUnit::kMillicpus},
    {"pids", "--pids", "pids", &Limits::pids, LimitUnit::kCount},
    {"timeout", "--timeout", "timeout_ms", &Limits::timeout, LimitUnit::kMilliseconds},
    {"cpu_time", "--cpu-time", "cpu_time_ms", &Limits::cpu_time, LimitUnit::kMilliseconds},
    {"output", "--max-output", "output_bytes", &Limits::output, LimitUnit::kBytes},
    {"shm", "--shm-size", "shm_bytes", &Limits::shm, LimitUnit::kBytes},
    {"disk", "--disk", "disk_bytes", &Limits::disk, LimitUnit::kBytes},
}};

uint64_t parse_limit(LimitUnit unit, std::string_view text);
std::string format_limit(LimitUnit unit, uint64_t value);

}  // namespace cordon
