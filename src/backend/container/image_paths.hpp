#pragma once

#include <array>
#include <optional>

#include "image/tree.hpp"

// Only a container can show where paths lead in an engine's image, so the answer is cached.
namespace cordon {

// Engines mount these by themselves, in every container or for their host's time zone.
inline constexpr std::array<std::string_view, 7> kEnginesFiles{
    "/etc/group",  "/etc/hostname",    "/etc/hosts",        "/etc/localtime",
    "/etc/passwd", "/etc/resolv.conf", "/run/.containerenv"};
// Podman mounts this on a host in FIPS mode.
inline constexpr std::string_view kFipsFolder = "/etc/crypto-policies/back-ends";
// Fedora's and Red Hat's Podman put the host's subscription keys there, unless it is taken.
inline constexpr const char* kSecretsFolder = "/run/secrets";

using ResolvedPaths = std::map<std::string, TreePath, std::less<>>;

class ResolvedPathsCache {
 public:
  ResolvedPathsCache(const std::string& folder, const std::string& image_id, Targets paths);

  const Targets& paths() const { return paths_; }
  // Returns nothing if the paths are not in the cache, or a crash has damaged the file.
  std::optional<ResolvedPaths> read() const;
  void write(const ResolvedPaths& resolved) const;

 private:
  Targets paths_;
  std::string file_;
};

}  // namespace cordon
