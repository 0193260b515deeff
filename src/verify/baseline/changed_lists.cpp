#include "verify/baseline/changed_lists.hpp"

#include "verify/report/report.hpp"

namespace cordon::verify {
namespace {

constexpr size_t kLongestVariable = 128 * 1024 - 64;  // the kernel's limit, less the name

Strings named_in(const Stage& stage) {
  constexpr const char* kLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ_";
  Strings names;
  for (size_t at = 0; (at = stage.run.find("CORDON_CHANGED_", at)) != std::string::npos;) {
    names.push_back(stage.run.substr(at, stage.run.find_first_not_of(kLetters, at) - at));
    at += names.back().size();
  }
  return names;
}

}  // namespace

ChangedLists::ChangedLists(const Baseline* baseline, SuiteFiles& files) {
  if (!baseline) return;
  const auto add = [&](const std::string& name, const Paths& paths) {
    Strings present;
    std::string listed;
    for (const auto& path : paths) {
      if (!files.tree().locate(path)) continue;  // a pristine tree lacks the added tests
      // No name may pass for an option.
      present.push_back(path.starts_with('-') ? "./" + path : path);
      listed += present.back() + '\0';
    }
    lengths_[name] = lengths_[name + "_LIST"] = present.size();
    variables_[name + "_LIST"] = files.share(lowercase(name), listed);
    if (listed.size() <= kLongestVariable && listed.find('\n') == std::string::npos) {
      variables_[name] = join(present, "\n");
    }
  };
  add("CORDON_CHANGED_FILES", baseline->changed);
  add("CORDON_CHANGED_TEST_FILES", baseline->changed_tests);
}

void ChangedLists::check(const Stage& stage) const {
  for (const auto& name : named_in(stage)) {
    if (!lengths_.contains(name) || variables_.contains(name)) continue;
    throw VerifyError(
        Reason::kConfigError,
        concat("stage ", quote(stage.name), ": $", name,
               " cannot hold its list, which is too long or has a name with a newline; use "
               "xargs -0 <\"$",
               name, "_LIST\""));
  }
}

bool ChangedLists::are_empty_for(const Stage& stage) const {
  const Strings names = named_in(stage);
  return !names.empty() && std::all_of(names.begin(), names.end(), [&](const auto& name) {
    return !lengths_.contains(name) || lengths_.at(name) == 0;
  });
}

}  // namespace cordon::verify
