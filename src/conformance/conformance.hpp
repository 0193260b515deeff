#pragma once

#include <functional>

#include "runner/runner.hpp"

// Proves by experiment that a backend does what it declares.
namespace cordon::conformance {

class Cases;
class Fixture;

// The subject is the backend that is tested.
struct Subject {
  RunRequest base;     // names the backend; each case adds to its policy
  std::string helper;  // the program that a guardian case starts
  std::string probe;
  std::function<Receipt(const RunRequest&)> run = cordon::run;
  std::function<Strings(const RunRequest&)> missing = missing_protections;
  // If set, `run` starts a lasting sandbox for each command, and this adds the cases for entering.
  void (*add_entering_cases)(Fixture&, Cases&) = nullptr;

  BackendKind backend() const;
};
// Has each case's command enter a lasting sandbox.
void go_through_exec(Subject& subject);

enum class Verdict {
  kConforms,
  kNotMeasured,
  kNotApplicable,
  kEscaped,
  kOverrefused,
  kContradiction,
  kProbeBroken,
};
std::string_view name_of(Verdict verdict);
inline bool is_failure(Verdict verdict) { return verdict >= Verdict::kEscaped; }

struct Finding {
  std::string id, sibling;
  Verdict verdict;
  std::string detail;
};

// Runs the cases whose ids start with one of `prefixes`, or all of them. Refuses if the backend
// can run nothing here. It changes this process's environment and current folder.
std::vector<Finding> examine(const Subject& subject, const Strings& prefixes);

}  // namespace cordon::conformance
