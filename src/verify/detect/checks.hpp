#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"

// Checks say what to run. They may come from the workspace, so they grant nothing.
namespace cordon::verify {

using Variables = std::map<std::string, std::string>;

// Says how to read a detected tool's output, where its exit status alone would mislead.
struct OutputPatterns {
  bool is_detected = false;  // then a program that is not found is a missing dependency
  bool runs_tests = false;
  Strings missing;          // in a failure: something is not installed
  Strings no_tests;         // the runner found none,
  Strings some_tests;       // unless it also says one of these
  int no_tests_status = 0;  // how it then exits, if not with 0,
  Strings no_tests_error;   // and what it says with that status
};

struct Stage {
  std::string name;
  std::string run;  // for /bin/sh -c
  std::string dir;  // in the workspace
  std::optional<uint64_t> timeout_ms;
  Strings command;      // the operator's, in place of `run`
  std::string prepare;  // shell commands that go before a detected `run`
  OutputPatterns patterns;
  bool advisory = false;  // its result is shown, and does not decide the verdict
  // These three are set by detection.
  std::string runner;            // the test runner that `run` starts, if that is known
  bool takes_arguments = false;  // words that are added to `run` reach the runner
  bool only_checks = false;  // a setup stage that looks for what is missing, and installs nothing
};

struct Service {
  std::string name;
  std::optional<std::string> run, image, health;
  std::optional<uint16_t> port;
  Variables env;
};

struct Checks {
  std::vector<Stage> setup, stages;
  Variables env;
  std::vector<Service> services;
  Strings artifacts, tests;  // globs
  Strings detected;          // the kinds of project, where there is no cordon.json
  bool can_fetch = false;    // with a network, a detected setup would fetch something
};

// Reads a cordon.json. `profile` may be empty. A mistake is a Refusal that names its place.
Checks read_checks(std::string_view text, const std::string& origin, const std::string& profile);

}  // namespace cordon::verify
