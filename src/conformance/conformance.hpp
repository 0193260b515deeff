#pragma once

#include <functional>
#include <string>
#include <vector>

#include "conformance/verdict.hpp"
#include "runner/runner.hpp"

// Proves by experiment that a backend does what it declares.
namespace cordon::conformance {

// What is held to the contract.
struct Subject {
  RunRequest base;     // names the backend; each case adds to its policy
  std::string helper;  // the program that a guardian case starts
  std::string probe;
  std::function<Receipt(const RunRequest&)> run = cordon::run;
  std::function<Strings(const RunRequest&)> missing = missing_protections;

  BackendKind backend() const;
};

struct Finding {
  std::string id, sibling;
  Verdict verdict;
  std::string detail;
};

// Runs the cases whose ids start with one of `prefixes`, or all of them. Refuses if the backend
// can run nothing here. It changes this process's environment and current folder.
std::vector<Finding> examine(const Subject& subject, const Strings& prefixes);

}  // namespace cordon::conformance
