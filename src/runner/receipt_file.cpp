#include "runner/receipt_file.hpp"

#include <climits>

#include "base/error.hpp"
#include "base/path.hpp"
#include "host/resolve.hpp"
#include "policy/write.hpp"

namespace cordon {
namespace {

// The policy may be a refused one, so only its workspace is looked at.
std::string workspace_of(const Policy& policy, Resolver& resolver) try {
  const auto found = resolve_policy({.workspace = policy.workspace}, current_caller(), resolver);
  return resolver.resolve(found.policy.workspace.path.value_or("")).real;
} catch (const Refusal&) {
  return "";
}

[[noreturn]] void refuse_place(std::string_view option, const SystemError& error) {
  throw Refusal(concat(option, ": ", error.what()), "name a file in a folder that you can write");
}

// Undoes a command's chmod.
void open_up(const std::string& folder) {
  struct stat status {};
  if (access(folder.c_str(), R_OK | W_OK | X_OK) == 0 || stat(folder.c_str(), &status) < 0) return;
  check(chmod(folder.c_str(), (status.st_mode & 07777) | S_IRWXU), "open", folder);
}

}  // namespace

AtomicFile open_result_file(const std::string& path, std::string_view option,
                            const Policy& policy) try {
  Resolver resolver;
  const HostPath& folder = resolver.resolve(std::string(parent_path(path)));
  if (!folder.links.empty() && folder.escapes(workspace_of(policy, resolver))) {
    throw Refusal(concat(quote(path), " leaves the workspace through a symlink"),
                  concat("give ", option, " the real path"));
  }
  return AtomicFile(path);
} catch (const SystemError& error) {
  refuse_place(option, error);
}

ReceiptFile::ReceiptFile(const std::string& path, const Policy& policy)
    : path_(path), file_(open_result_file(path, "--receipt", policy)) {
  // An earlier run's receipt must not pass for that of a run which is killed.
  try {
    file_.vacate();
  } catch (const SystemError& error) {
    refuse_place("--receipt", error);
  }
}

bool ReceiptFile::is_writable(std::string_view path) const {
  return std::any_of(writable_.begin(), writable_.end(),
                     [&](const auto& folder) { return is_within(path, folder); });
}

void ReceiptFile::keep_from_command(const Receipt& so_far, HostFacts& facts) {
  if (file_.is_stream()) return;
  if (facts.workspace && so_far.policy->workspace.mode == WorkspaceMode::kWrite) {
    writable_.push_back(facts.workspace->real);
  }
  for (const auto& grant : facts.grants) {
    if (grant.kind != GrantKind::kRead) writable_.push_back(grant.source.real);
  }
  const HostPath place = Resolver().resolve(path_);
  links_ = place.links;
  in_reach_ = is_writable(place.real) ||
              std::any_of(links_.begin(), links_.end(),
                          [&](const Link& link) { return is_writable(link.path); });
  if (!in_reach_) return;
  Receipt placeholder = so_far;
  placeholder.outcome = BackendFailed{"cordon was killed before the run ended"};
  file_.commit(receipt_text(placeholder));
  facts.hidden.push_back(Resolver().resolve(path_));  // which also pins the links
  facts.receipt_file = facts.hidden.back().real;
}

// The command may have closed a folder on the way, or put a symlink in its place.
void ReceiptFile::clear_the_way() const {
  const auto is_planted = [&](const Link& link) {
    return is_writable(link.path) && std::none_of(links_.begin(), links_.end(), [&](auto& known) {
             return known.path == link.path && known.target == link.target;
           });
  };
  for (int steps = 0; steps < PATH_MAX; ++steps) {
    Resolver resolver;
    const HostPath& folder = resolver.resolve(std::string(parent_path(path_)));
    const auto planted = std::find_if(folder.links.begin(), folder.links.end(), is_planted);
    if (planted != folder.links.end()) {
      open_up(std::string(parent_path(planted->path)));
      check(unlink(planted->path.c_str()), "remove", planted->path);
    } else if (folder.error == EACCES) {
      open_up(resolver.nearest_open(folder).real);
    } else {
      make_folders(folder.real, 0777);
      return open_up(folder.real);
    }
  }
  throw SystemError(concat("write ", quote(path_)), EACCES);
}

void ReceiptFile::write(Receipt& receipt) const {
  try {
    if (!in_reach_) return file_.commit(receipt_text(receipt));
    clear_the_way();
    const Policy& policy = *receipt.policy;
    if (policy.backend == BackendKind::kNative && !policy.syscalls.nested.value_or(false)) {
      file_.vacate();
      return file_.commit(receipt_text(receipt));
    }
    // Elsewhere the command may be able to move the folder away, and put a forgery at the path.
    remove_tree(path_);
    AtomicFile(path_).commit(receipt_text(receipt));
  } catch (const std::runtime_error& error) {
    receipt.outcome = BackendFailed{error.what()};
  }
}

}  // namespace cordon
