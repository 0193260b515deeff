#pragma once

#include <memory>
#include <string>

#include "host/caller.hpp"
#include "secrets/redactor.hpp"
#include "supervise/extension.hpp"
#include "supervise/stdio/streams.hpp"

namespace cordon {

// Keeps the values of a policy's secrets out of a run's output and receipt. It is an extension so
// that it lasts as long as those that use it.
class SecretGuard : public Extension {
 public:
  SecretGuard(const Policy& policy, const Caller& caller);

  void filter(Stdio& stdio) const;
  std::string scrub(std::string_view text) const { return redact(forms_, text); }
  // Use this one for text that holds host names.
  std::string scrub_names(std::string_view text) const { return redact(folded_forms_, text); }
  void scrub(Receipt& receipt) const;

 private:
  std::shared_ptr<const SecretForms> forms_, folded_forms_;
};

}  // namespace cordon
