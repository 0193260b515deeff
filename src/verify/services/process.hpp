#pragma once

#include <string>

#include "base/process.hpp"
#include "runner/runner.hpp"
#include "verify/detect/checks.hpp"

namespace cordon::verify {

// Makes the run of a service from the one that stages start from. It has the stages' files, but
// neither their network access nor their secrets. Refuses an image that is absent.
RunRequest request_for_service(const Service& service, RunRequest stage, const HostFacts& facts);

// A run that goes on beside the caller, under a supervisor process of its own.
class ServiceProcess {
 public:
  explicit ServiceProcess(RunRequest request);
  ~ServiceProcess();

  // This becomes readable once the run has ended.
  int descriptor() const { return channel_.get(); }

  struct End {
    std::string how, last_output;
  };
  // Sends it SIGTERM, and waits until nothing of it is left. Call it once.
  End stop();

 private:
  Process supervisor_;
  Fd channel_;
};

}  // namespace cordon::verify
