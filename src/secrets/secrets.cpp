#include "secrets/secrets.hpp"

#include <set>

namespace cordon {

SecretGuard::SecretGuard(const Policy& policy, const Caller& caller) {
  std::set<std::string_view> distinct;  // a request can give one value any number of names
  for (const auto& [name, host_name] : policy.environment.secrets) {
    distinct.insert(caller.variable(host_name).value_or(""));
  }
  const Strings values(distinct.begin(), distinct.end());
  forms_ = std::make_shared<SecretForms>(values);
  folded_forms_ = std::make_shared<SecretForms>(values, SecretForms::Case::kFolded);
}

void SecretGuard::filter(Stdio& stdio) const {
  stdio.make_filter = [forms = forms_] { return Redactor(forms); };
}

void SecretGuard::scrub(Receipt& receipt) const {
  for (std::string& word : receipt.command) word = scrub(word);
  std::visit(
      [&](auto& outcome) {
        if constexpr (requires { outcome.reason; }) outcome.reason = scrub_names(outcome.reason);
        if constexpr (requires { outcome.fix; }) outcome.fix = scrub_names(outcome.fix);
      },
      receipt.outcome);
  if (receipt.network) {
    for (std::string& name : receipt.network->unresolved) name = scrub_names(name);
  }
  for (GuardEvent& event : receipt.guard_events) event.path = scrub_names(event.path);
  if (receipt.denials) {
    for (Denial& denial : *receipt.denials) {
      denial.what = scrub_names(denial.what);
      denial.fix = scrub_names(denial.fix);
    }
  }
}

}  // namespace cordon
