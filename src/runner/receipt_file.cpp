#include "runner/receipt_file.hpp"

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

void ReceiptFile::keep_from_command(const Receipt& so_far, HostFacts& facts) {
  const std::string folder = Resolver().resolve(std::string(parent_path(path_))).real;
  const bool in_workspace = facts.workspace && is_within(folder, facts.workspace->real) &&
                            so_far.policy->workspace.mode == WorkspaceMode::kWrite;
  const bool in_grant =
      std::any_of(facts.grants.begin(), facts.grants.end(), [&](const auto& grant) {
        return grant.kind != GrantKind::kRead &&
               is_within(join_path(folder, base_name(path_)), grant.source.real);
      });
  if (file_.is_stream() || !(in_workspace || in_grant)) return;
  in_reach_ = true;
  Receipt placeholder = so_far;
  placeholder.outcome = BackendFailed{"cordon was killed before the run ended"};
  file_.commit(receipt_text(placeholder));
  facts.hidden.push_back(Resolver().resolve(folder, base_name(path_)));
}

void ReceiptFile::write(Receipt& receipt) const {
  try {
    if (in_reach_) file_.vacate();
    file_.commit(receipt_text(receipt));
    // A nested sandbox can move the folder away and put a forgery at the path.
    if (in_reach_ && contains(receipt.enforced.missing, "pinned_paths")) {
      open_result_file(path_, "--receipt", *receipt.policy).commit(receipt_text(receipt));
    }
  } catch (const std::runtime_error& error) {
    receipt.outcome = BackendFailed{error.what()};
  }
}

}  // namespace cordon
