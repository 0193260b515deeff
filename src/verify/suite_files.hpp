#pragma once

#include <string>

#include "runner/runner.hpp"
#include "verify/detect/checks.hpp"
#include "verify/report/report.hpp"
#include "verify/source_tree.hpp"
#include "workspace/copy/workspace_copy.hpp"

namespace cordon::verify {

// Without mounts, the copy and all else are at their own paths.
bool has_mounts(const Policy& policy);

// What the stages of one suite share, all of it on disk and thrown away: a copy of the tree, a
// home, /tmp, the toolchains' caches and a folder for output. Runs use it one after another, so
// something that runs beside them needs files of its own.
class SuiteFiles {
 public:
  SuiteFiles(const SourceTree& sources, const Policy& policy, const HostFacts& facts,
             bool real_copy);

  TreeCopy& tree() { return copy_.tree(); }
  const std::string& folder() { return copy_.scratch().path(); }
  // These give $CORDON_OUTPUT_DIR, on the host and inside.
  const std::string& output() const { return output_; }
  const std::string& output_inside() const { return output_inside_; }

  // Makes these files what `other`'s are now. Both are of the same subject.
  void copy_state_of(const SuiteFiles& other);

  // Makes a file that runs can read, and returns its path inside.
  std::string share(const std::string& name, std::string_view content);
  // Paths in the tree that runs cannot change.
  void freeze(const Strings& paths);

  // Makes `request` run here. `variables` reach the command, and play no part in what is granted.
  // This has to outlive the run.
  void lend(RunRequest& request, Variables variables) const;

  // Throws if anything is left.
  void remove() { copy_.scratch().remove(); }

 private:
  std::string make_folder(const std::string& name, mode_t mode);
  void add_home(const HostFacts& facts);
  void add_dependencies(const SourceTree& sources);
  void show(GrantKind kind, const std::string& source, const std::string& at);

  WorkspaceCopy copy_;
  std::string workspace_;
  bool for_root_;
  Identity owner_;  // of the folders that runs write
  std::string output_, output_inside_, shared_, shared_inside_;
  Substitutes substitutes_;
  std::vector<FoundGrant> grants_;
  std::vector<Link> links_;
};

// Lists the regular files that match `globs` in the suite's tree, and those in its output folder.
// They are copied into `folder` unless that is -1.
Artifacts collect_artifacts(SuiteFiles& files, const Tree& original, const Strings& globs,
                            int folder);

}  // namespace cordon::verify
