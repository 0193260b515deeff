#include "image/settings.hpp"

#include "base/path.hpp"

namespace cordon {

ImageSettings read_image_settings(const JsonInput& config) {
  ImageSettings settings;
  const auto list = [&](std::string_view key) {
    const auto found = config.find(key);
    return !found ? Strings() : found->is_text() ? Strings{found->text()} : found->texts();
  };
  for (const auto& entry : list("Env")) {
    const size_t equals = entry.find('=');
    if (equals == 0 || equals == std::string::npos) continue;
    settings.environment[entry.substr(0, equals)] = entry.substr(equals + 1);
  }
  settings.entrypoint = list("Entrypoint");
  settings.command = list("Cmd");
  settings.folder = join(list("WorkingDir"), "");
  settings.user = join(list("User"), "");
  if (const auto volumes = config.find("Volumes")) {
    for (const auto& volume : volumes->members()) settings.volumes.push_back(volume.first);
  }
  return settings;
}

void use_image(HostFacts& facts, const ImageSettings& settings, std::string passwd,
               std::string group) {
  facts.image_environment = settings.environment;
  facts.image_environment->emplace("PATH",
                                   "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
  if (!settings.folder.empty()) facts.image_folder = normal_path("/" + settings.folder);
  facts.caller.passwd = std::move(passwd);
  facts.group_text = std::move(group);
  facts.passwd = {.real = "/etc/passwd"};
  facts.group = {.real = "/etc/group"};
  facts.hosts = {.real = "/etc/hosts"};
  facts.resolv_conf = {.real = "/etc/resolv.conf"};
}

}  // namespace cordon
