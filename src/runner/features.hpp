#pragma once

#include <memory>
#include <vector>

#include "runner/prepare.hpp"

// Except for add_features(), these functions are defined twice. `cordon` has those in cli/main.cpp,
// which serve only plain runs, and `cordon-helper` has those in features.cpp.
namespace cordon {

struct Features {
  std::unique_ptr<Backend> backend;
  std::vector<std::unique_ptr<Extension>> extensions;
};

// Where this program lacks something that the request needs, it executes cordon-helper instead.
void exec_helper_if_needed(const RunRequest& request, const Policy& policy);

// In `cordon` this calls start_native_backend_early(). In `cordon-helper` it returns null.
std::unique_ptr<Backend> start_backend_early(const Job& job);

// Makes the backend, unless there is one, and the extensions that the request calls for. It adds to
// the request's options and to the facts. For a question, nothing is made on the host.
void add_features(RunRequest& request, Preparation::Purpose purpose, Prepared& prepared,
                  Features& features);
// Does the part of add_features() that differs between the two programs.
void add_own_features(RunRequest& request, Preparation::Purpose purpose, Prepared& prepared,
                      Features& features);

}  // namespace cordon
