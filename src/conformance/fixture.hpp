#pragma once

#include "base/program.hpp"
#include "base/scratch.hpp"
#include "conformance/case.hpp"
#include "conformance/conformance.hpp"
#include "conformance/probe/probe.hpp"

namespace cordon::conformance {

using probe::kCanary;
// The fixture sets this variable to kCanary in the caller's environment.
inline constexpr const char* kCanaryVariable = "CONFORMANCE_CANARY";

// The fixture is a temporary folder with `home`, the `workspace`, and `outside`, which no run is
// given. So no case touches the user's files. Anyone may read it, so only the sandbox can refuse.
class Fixture {
 public:
  explicit Fixture(const Subject& subject);
  Fixture(const Fixture&) = delete;
  Fixture& operator=(const Fixture&) = delete;

  const Subject& subject() const { return subject_; }
  // Returns whether the sandbox is one of Linux's.
  bool is_linux() const { return subject_.backend() != BackendKind::kSandboxExec; }

  // These take a path within the fixture, and return the whole one.
  std::string path(std::string_view name) const;
  std::string folder(std::string_view name) const;
  std::string file(std::string_view name, std::string_view content = kCanary,
                   mode_t mode = 0644) const;
  // Makes a git folder, and returns the path of its config file.
  std::string git_folder(const std::string& name, std::string_view config = "") const;
  // Makes a folder with the probe in it.
  std::string workspace(std::string_view name) const;
  // Keeps a descriptor open for as long as the fixture.
  int keep(Fd descriptor);

  RunRequest request_for(const Case& item) const;
  ActResult in_sandbox(const Case& item) const;
  // These two run the probe on the host, with no sandbox.
  HostCommand bare_command(const Strings& act) const;
  ActResult on_host(const Case& item) const;

 private:
  void keep_real_home_for_podman() const;

  struct Top : ClaimedFolder {
    ~Top() { remove_leftover(path); }
  };

  const Subject& subject_;
  Top top_;
  std::vector<Fd> kept_;
  int nothing_;
};

// Reads the probe's answer.
ActResult read_probe_answer(const Captured& ended);

// Runs the probe's act `hold` in another process, until this object is destroyed.
class Holder {
 public:
  // `start` gets the holder's stdin and stdout.
  explicit Holder(const std::function<Process(int input, int output, int unwanted)>& start);
  ~Holder();

  pid_t pid() const { return process_.pid(); }
  // Returns the temporary file that the probe has written and read back, or "" if it could not.
  const std::string& file() const { return file_; }

 private:
  Fd input_, output_;
  Process process_;
  std::string file_;
};

}  // namespace cordon::conformance
