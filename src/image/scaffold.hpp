#pragma once

#include <map>

#include "image/layer_stack.hpp"
#include "plan/rules.hpp"

namespace cordon {

// Plans the layer that Cordon lays on an image for one run: mount points, and a few files. It lies
// beneath what the command writes, so nothing of it gets into a snapshot.
class Scaffold {
 public:
  explicit Scaffold(const LayerStack& image) : image_(image) {}

  // These take a path with no symlink before its last part. Each covers what the image has there,
  // unless that will do.
  void ensure_folder(const std::string& real, mode_t mode = 0755);
  void ensure_file(const std::string& real, mode_t mode = 0644, const std::string& content = "");
  // Anything will do.
  void ensure_symlink(const std::string& real, const std::string& target);
  // Nothing will do.
  void put_file(const std::string& real, const std::string& content);

  std::vector<ScaffoldEntry> entries() const;

 private:
  void put(const ScaffoldEntry& entry);

  const LayerStack& image_;
  std::map<std::string, ScaffoldEntry> entries_;
};

}  // namespace cordon
