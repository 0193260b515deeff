#pragma once

#include "base/process.hpp"
#include "image/import.hpp"
#include "image/manifest.hpp"

namespace cordon {

// Shows one image of a registry as an OCI layout. skopeo does the fetching, with the caller's
// logins, mirrors and signature policy. Nothing that it returns is trusted.
class Registry : public ImageFiles {
 public:
  // It fetches the first manifest, and keeps its downloads in `folder`.
  Registry(PullRequest request, const std::string& folder, UnpackLimit& limit,
           const ProgressReport& report);

  const ImageName& name() const { return name_; }
  bool has(const std::string& member) const override;
  std::string read(const std::string& member) const override;

  // Fetches those of the image's layers in the background. open() waits for one.
  void start_fetching(const ListedImage& image, const Strings& members);
  Member open(const std::string& member) const override;
  // Refuses the image unless skopeo has accepted it.
  void finish_fetching() const;

 private:
  struct Skopeo {
    Process process;
    Fd alive;  // a pipe, which closes when it ends
    Fd out, errors;
  };
  Skopeo start(const char* command, const Strings& options, const std::string& source,
               const std::string& destination = "") const;
  // Waits a moment. Returns false once it has ended, and throws if it has failed.
  bool is_running(Skopeo& skopeo) const;
  std::string inspect(const Strings& options, const std::string& source) const;
  std::string pinned(const std::string& digits) const;
  const std::string& remember_manifest(std::string text) const;

  const PullRequest request_;
  const ImageName name_;
  const std::string layout_;
  UnpackLimit& limit_;
  const ProgressReport& report_;
  std::string top_;  // the digits of the first manifest's digest
  // These go by digits. The second gives the manifest that lists a configuration.
  mutable std::map<std::string, std::string> manifests_, listed_by_;
  mutable Skopeo copy_;
  uint64_t bytes_to_fetch_ = 0;
};

}  // namespace cordon
