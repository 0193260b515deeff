#pragma once

#include <string>
#include <string_view>

#include "base/text.hpp"

// Git's, Cargo's and Go's settings files: sections in brackets, and lines of "key = value".
namespace cordon {

// The same settings without tokens, passwords, authorization headers and the userinfo of URLs.
std::string without_credentials(std::string_view settings);

// Each NAME of a [section "NAME"].
Strings subsections(std::string_view settings, std::string_view section);

// The values of `key`, in sections whose name starts with `section`. Both are in lower case.
enum class Dialect { kGit, kToml };
Strings setting_values(std::string_view settings, std::string_view section, std::string_view key,
                       Dialect dialect = Dialect::kGit);

}  // namespace cordon
