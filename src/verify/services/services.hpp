#pragma once

#include <memory>
#include <optional>

#include "verify/suite.hpp"

namespace cordon::verify {

// The services of one suite.
class Services {
 public:
  virtual ~Services() = default;

  // Starts them in order, each once the one before it is healthy. `state`, if given, holds the
  // files that theirs start as copies of.
  virtual std::optional<Problem> start(const SuiteFiles* state) = 0;
  // Puts a stage's run on their network, and ends it if one of them ends. One run at a time.
  virtual void admit(RunRequest& request) = 0;
  // Returns a problem if a service has ended or stopped listening.
  virtual std::optional<Problem> check_all() = 0;
  // Stops them in reverse order. Throws if anything is left.
  virtual void stop() = 0;
};

// Refuses on a system that has no network namespaces.
std::unique_ptr<Services> make_services(const VerifyJob& job, bool withhold_output);

}  // namespace cordon::verify
