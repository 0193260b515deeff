#pragma once

#include <memory>
#include <vector>

#include "runner/prepare.hpp"

// What differs between Cordon's two programs. `cordon` defines these in cli/main.cpp, for plain
// runs alone, so that it loads nothing else. `cordon-helper` has features.cpp.
namespace cordon {

struct Features {
  std::unique_ptr<Backend> backend;
  std::vector<std::unique_ptr<Extension>> extensions;
};

// Where this program lacks something that the request needs, it executes cordon-helper instead.
void require_features(const RunRequest& request, const Policy& policy);

// A backend that is at work while the facts are gathered, or null.
std::unique_ptr<Backend> start_backend_early(const Job& job);

// Makes the backend, unless there is one, and the extensions that the request calls for. It adds to
// the request's options and to the facts. For a question, nothing is made on the host.
void add_features(RunRequest& request, Preparation::Purpose purpose, Prepared& prepared,
                  Features& features);
// The part of that which differs between the programs.
void add_own_features(RunRequest& request, Preparation::Purpose purpose, Prepared& prepared,
                      Features& features);

}  // namespace cordon
