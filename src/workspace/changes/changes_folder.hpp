#pragma once

#include <string>

#include "host/facts.hpp"
#include "policy/receipt.hpp"
#include "workspace/changes/keep.hpp"

// The folder of --changes belongs to one run. Until the run's work is in it, it holds a note that
// names the run's scratch folder, and no sweep removes that. So whatever stops the run or the
// keeping, `cordon diff` and `cordon apply` can finish it.
namespace cordon {

// Makes a folder for results, or takes an empty one that no other run has, and hides it from runs
// with these facts. `option` names it in a refusal.
Fd open_result_folder(const std::string& path, std::string_view option, HostFacts& facts);

class ChangesFolder {
 public:
  ChangesFolder(const std::string& path, HostFacts& facts);

  // Call it before the command starts. `scratch` holds the copy.
  void expect(const std::string& scratch, TreeCopy& copy, StartState& start);
  // Tells the user, and the outcome, of anything that has not gone as asked.
  void keep(TreeCopy& copy, const StartState& start, Outcome& outcome);
  // For a run whose command may not have started: empties the folder if there were no changes.
  void vacate_if_unchanged() const;

 private:
  void find_again();

  Fd folder_;
  std::string path_, scratch_;
};

// The folder that has the changes of `folder`, after keeping those of a run that could not.
// `near` is a path in or at which the workspace may be now, if it has been moved.
std::string find_changes(const std::string& folder, const std::string& near);

}  // namespace cordon
