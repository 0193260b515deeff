#pragma once

#include <string>
#include <string_view>

// Values that are one address as a whole, so that a password in them may hold even a space.
namespace cordon {

// Without a scheme it is a path, a name or ssh's USER@HOST:PATH.
std::string clean_url(std::string_view url);
// Without a scheme it is [USER[:PASSWORD]@]HOST[:PORT].
std::string clean_proxy(std::string_view proxy);

}  // namespace cordon
