#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "host/settings.hpp"
#include "host/settings_keys.hpp"

namespace cordon {

// Decides what comes through of one file. Each format's reader hands it every value that it finds,
// and writes the new file from the answers alone.
class Sieve {
 public:
  Sieve(std::string_view format, Proxies proxies) : keys_(format), proxies_(proxies) {}

  // What may be shown of a value, if its key is allowed.
  std::optional<std::string> pass(SettingsKey key, std::string_view value);
  // What may be shown of a name that the user chose, which may be a URL.
  std::string pass_name(std::string_view name);
  // For a comment, or anything else that the reader leaves out by itself.
  void withhold() { withholds_ = true; }
  bool withholds() const { return withholds_; }

 private:
  KeyList keys_;
  Proxies proxies_;
  bool withholds_ = false;
};

// The allowed settings of a git config.
std::vector<GitSetting> sift_git(const GitConfig& config, Sieve& sieve);

}  // namespace cordon
