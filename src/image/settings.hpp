#pragma once

#include <map>
#include <string>

#include "base/json.hpp"
#include "host/facts.hpp"

namespace cordon {

// What an image's configuration says about running it.
struct ImageSettings {
  std::map<std::string, std::string> environment;
  Strings entrypoint, command, volumes;
  std::string folder, user;
};

// Takes the object that holds "Env", "Cmd" and so on.
ImageSettings read_image_settings(const JsonInput& config);

// Has the planner describe a sandbox whose system is an image's, with these account files.
void use_image(HostFacts& facts, const ImageSettings& settings, std::string passwd,
               std::string group);

}  // namespace cordon
