#pragma once

#include <string>

#include "base/process.hpp"
#include "runner/runner.hpp"

namespace cordon::verify {

// A run that goes on beside the caller, under a supervisor process of its own.
class ServiceProcess {
 public:
  explicit ServiceProcess(RunRequest request);
  ~ServiceProcess();

  // Readable once it has ended.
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
