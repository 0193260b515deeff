#pragma once

#include <array>
#include <optional>

#include "image/redirects.hpp"
#include "image/tree.hpp"

// Where paths lead in an engine's image. Only a container can show that, so the answer is cached.
namespace cordon {

// What engines mount by themselves: in every container, or for their host's time zone.
inline constexpr std::array<std::string_view, 7> kEnginesFiles{
    "/etc/group",  "/etc/hostname",    "/etc/hosts",        "/etc/localtime",
    "/etc/passwd", "/etc/resolv.conf", "/run/.containerenv"};
// Podman mounts this on a host in FIPS mode.
inline constexpr std::string_view kFipsFolder = "/etc/crypto-policies/back-ends";
// Fedora's and Red Hat's Podman put the host's subscription keys there, unless it is taken.
inline constexpr const char* kSecretsFolder = "/run/secrets";

using ResolvedPaths = std::map<std::string, TreePath, std::less<>>;

// `root` is that of a container with no grants. Even that has mounts at /dev, /proc and /sys. This
// refuses an image in which they are symlinks, since the mounts could then cover other symlinks.
ResolvedPaths resolve_paths(int root, const Targets& paths, bool has_secrets_folder);

class ResolvedPathsCache {
 public:
  ResolvedPathsCache(const std::string& folder, const std::string& image_id, Targets paths);

  const Targets& paths() const { return paths_; }
  // Nothing if they are not in the cache, or a crash has damaged the file.
  std::optional<ResolvedPaths> read() const;
  void write(const ResolvedPaths& resolved) const;

 private:
  Targets paths_;
  std::string file_;
};

}  // namespace cordon
