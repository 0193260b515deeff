#pragma once

#include <functional>
#include <string>

#include "base/json.hpp"
#include "policy/policy.hpp"

namespace cordon {

// Reads one document as written: `extends` is not followed, and paths stay relative. `other_keys`
// are left for the caller to read.
Policy read_policy(const JsonInput& document, std::vector<std::string_view> other_keys = {});

// How much has been read through `extends`, which has a limit.
struct Extended {
  size_t files = 0, bytes = 0;
};

// Where names and relative paths in `extends` are looked up.
struct PolicySearch {
  std::string folder;  // for a relative file
  std::string home;
  std::string named;           // the folder of the user's named policies
  Extended* so_far = nullptr;  // for policies that share one limit
  Strings* files = nullptr;    // gets each file that was looked for, found or not
  // This is called before a file that is named by its path is read. What a named policy extends is
  // the user's own choice, and is not checked.
  std::function<void(const std::string& path)> check_file;
};

// Returns the policy on top of everything that it extends, with `extends` empty.
Policy with_extended(Policy policy, PolicySearch search);

}  // namespace cordon
