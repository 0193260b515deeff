#pragma once

#include <string>

#include "runner/runner.hpp"

namespace cordon::verify {

// A run that goes on beside the caller, under a supervisor process of its own.
class ServiceProcess {
 public:
  explicit ServiceProcess(RunRequest request);
  ServiceProcess(const ServiceProcess&) = delete;
  ServiceProcess& operator=(const ServiceProcess&) = delete;
  ~ServiceProcess();

  // Readable once it has ended.
  int descriptor() const { return channel_.get(); }

  struct End {
    std::string how, last_output;
  };
  // Sends it SIGTERM, and waits until nothing of it is left. Call it once.
  End stop();

 private:
  pid_t supervisor_;
  Fd channel_;
};

}  // namespace cordon::verify
