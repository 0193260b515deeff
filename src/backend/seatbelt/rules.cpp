#include "backend/seatbelt/rules.hpp"

#include "base/path.hpp"
#include "base/platform.hpp"

// Of the rules for one operation, the last that matches decides. Those for a wildcard, such as
// file-write*, count only where none that names the operation matches.
namespace cordon {
namespace {

// A hard link is a way to write a file, and a clone a way to read one.
constexpr std::string_view kReading = " file-read* file-clone process-exec";
constexpr std::string_view kWriting = " file-write* file-link";
constexpr std::string_view kSockets = " network-bind network-inbound network-outbound";

std::string rule(std::string_view action, std::string_view filter, std::string_view path) {
  std::string text = concat("(", action, " (", filter, " \"");
  for (const char letter : path) {
    if (std::iscntrl(static_cast<unsigned char>(letter)) != 0) {
      throw sandbox_exec_refusal(concat("name ", quote(path), ", which has a control character"),
                                 "rename it");
    }
    if (letter == '"' || letter == '\\') text += '\\';
    text += letter;
  }
  return text + "\"))";
}

Strings actions_for(PathRules::Use use) {
  switch (use) {
    case PathRules::kHidden:
      return {concat("deny", kReading, kWriting, kSockets)};
    case PathRules::kRead:
      return {concat("allow", kReading), concat("deny", kWriting, kSockets)};
    case PathRules::kUnwritable:
      return {concat("deny", kWriting, kSockets)};
    case PathRules::kWrite:
      return {concat("allow", kReading, kWriting)};
    case PathRules::kDevice:
      return {"allow file-read* file-write-data file-ioctl"};
  }
  return {};
}

}  // namespace

Refusal sandbox_exec_refusal(const std::string& what, std::string_view fix) {
  return {"the sandbox-exec backend cannot " + what, concat(fix, ", or run on Linux")};
}

void PathRules::set(const std::string& path, Use use) { uses_[kernel_spelling(path)] = use; }

void PathRules::set_default(const std::string& path, Use use) {
  uses_.emplace(kernel_spelling(path), use);
}

void PathRules::hide_all(const std::string& path) {
  const std::string top = kernel_spelling(path);
  const std::string prefix = top == "/" ? top : top + "/";
  auto beneath = uses_.lower_bound(prefix);
  while (beneath != uses_.end() && beneath->first.starts_with(prefix))
    beneath = uses_.erase(beneath);
  uses_[top] = kHidden;
}

void PathRules::allow_sockets(const std::string& path) { sockets_.insert(kernel_spelling(path)); }

void PathRules::allow_stat(std::string_view path) {
  while (path.size() > 1 && stat_allowed_.emplace(path).second) path = parent_path(path);
}

void PathRules::pin(const std::string& path) { pinned_.insert(kernel_spelling(path)); }

// Rules go by name, so renaming a folder above a path would take the path out from under its rule.
// Returns whether `path` is writable.
bool PathRules::pin_writable_parents(std::string_view path) {
  const bool inherited = path.size() > 1 && pin_writable_parents(parent_path(path));
  const auto found = uses_.find(path);
  const bool is_writable = found == uses_.end() ? inherited : found->second == kWrite;
  if (is_writable && path.size() > 1) pinned_.emplace(path);
  return is_writable;
}

Strings PathRules::render() && {
  Strings rules;
  // A folder sorts ahead of what is in it.
  for (const auto& [path, use] : uses_) {
    for (const auto& action : actions_for(use)) rules.push_back(rule(action, "subpath", path));
    if (use != kHidden && sockets_.contains(path)) {
      rules.push_back(rule(concat("allow", kSockets), "subpath", path));
    }
    if (use != kHidden && use != kUnwritable) allow_stat(parent_path(path));
    pin_writable_parents(path);
  }
  for (const auto& path : stat_allowed_)
    rules.push_back(rule("allow file-read-metadata", "literal", path));
  for (const auto& path : pinned_) rules.push_back(rule("deny file-write-unlink", "literal", path));
  return rules;
}

}  // namespace cordon
