#pragma once

#include <map>
#include <string>

#include "base/json.hpp"
#include "host/facts.hpp"

namespace cordon {

// This is what an image's configuration says about running it.
struct ImageSettings {
  std::map<std::string, std::string> environment;
  Strings entrypoint, command, volumes;
  std::string folder, user;
};

// Takes the object that holds "Env", "Cmd" and so on.
ImageSettings read_image_settings(const JsonInput& config);

// Changes `facts` so that the sandbox's system is the image's, with these account files.
void use_image(HostFacts& facts, const ImageSettings& settings, std::string passwd,
               std::string group);

}  // namespace cordon
