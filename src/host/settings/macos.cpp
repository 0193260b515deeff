// The macOS build has no parser for YAML or XML, so files in those stay out whole.

#include "host/settings/filter.hpp"

namespace cordon {

Sifted sift_yaml(std::string_view, SettingsFilter&) { return std::nullopt; }
Sifted sift_xml(std::string_view, std::string_view, SettingsFilter&) { return std::nullopt; }

}  // namespace cordon
