#include "runner/receipt_file.hpp"

#include "base/error.hpp"
#include "base/path.hpp"
#include "host/git.hpp"
#include "policy/write.hpp"

namespace cordon {
namespace {

// The workspace is untrusted, and so is where a symlink in it leads.
void refuse_escape(const std::string& path, const std::string& workspace) {
  if (Resolver().resolve(std::string(parent_path(path))).escapes(workspace)) {
    throw Refusal(concat(quote(path), " leaves the workspace through a symlink"),
                  "give --receipt the real path");
  }
}

AtomicFile open_receipt(const std::string& path) try {
  Resolver resolver;
  const std::string folder = resolver.resolve(current_caller().folder).real;
  if (const auto tree = find_working_tree(resolver, folder.empty() ? "/" : folder)) {
    refuse_escape(path, *tree);
  }
  return AtomicFile(path);
} catch (const SystemError& error) {
  throw Refusal(concat("--receipt: ", error.what()), "name a file in a folder that you can write");
}

}  // namespace

ReceiptFile::ReceiptFile(const std::string& path) : path_(path), file_(open_receipt(path)) {}

void ReceiptFile::keep_from_command(const Receipt& so_far, HostFacts& facts) const {
  const std::string folder = Resolver().resolve(std::string(parent_path(path_))).real;
  const bool in_workspace = facts.workspace && is_within(folder, facts.workspace->real) &&
                            so_far.policy->workspace.mode == WorkspaceMode::kWrite;
  const bool in_grant =
      std::any_of(facts.grants.begin(), facts.grants.end(), [&](const auto& grant) {
        return grant.kind != GrantKind::kRead &&
               is_within(join_path(folder, base_name(path_)), grant.source.real);
      });
  if (file_.is_stream() || !(in_workspace || in_grant)) return;
  Receipt placeholder = so_far;
  placeholder.outcome = BackendFailed{"cordon was killed before the run ended"};
  file_.commit(receipt_text(placeholder));
  facts.hidden.push_back(Resolver().resolve(folder, base_name(path_)));
}

void ReceiptFile::write(Receipt& receipt) const {
  try {
    file_.commit(receipt_text(receipt));
  } catch (const SystemError& error) {
    receipt.outcome = BackendFailed{error.what()};
  }
}

}  // namespace cordon
