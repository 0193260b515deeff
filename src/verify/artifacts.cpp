#include "verify/artifacts.hpp"

#include "base/file.hpp"
#include "base/path.hpp"
#include "confine/mount_api.hpp"
#include "verify/glob.hpp"
#include "workspace/copy_file.hpp"

namespace cordon::verify {
namespace {

constexpr size_t kMostFiles = 200;
constexpr uint64_t kMostBytes = uint64_t{50} << 20;

class Collector {
 public:
  explicit Collector(int folder) : folder_(folder) {}

  // Takes `source`, in the tree at `top`, under the name `path`.
  void take(const std::string& path, const std::string& top, const std::string& source,
            const Stamp& stamp) {
    if (S_ISDIR(stamp.mode)) return;
    const auto clashes = [&](const Artifacts::File& file) {
      return is_within(file.path, path) || is_within(path, file.path);
    };
    auto& files = artifacts_.files;
    if (!S_ISREG(stamp.mode) || !is_safe_path(path) || files.size() == kMostFiles ||
        stamp.size > kMostBytes - bytes_ || std::any_of(files.begin(), files.end(), clashes)) {
      ++artifacts_.omitted;
      return;
    }
    struct stat status {};
    const std::string content = read_all(TreeCursor(top).open(source, status).get(), stamp.size);
    bytes_ += stamp.size;
    files.push_back({path, content.size(), digest_text(content)});
    if (folder_ < 0) return;
    const std::string kept = path_in(descriptor_path(folder_), path);
    make_folders(std::string(folder_of(kept)), 0777);
    create_file(kept, 0666, content);
  }

  Artifacts result() && { return std::move(artifacts_); }

 private:
  int folder_;
  Artifacts artifacts_;
  uint64_t bytes_ = 0;
};

}  // namespace

Artifacts collect_artifacts(Scene& scene, const Tree& original, const Strings& globs, int folder) {
  Collector collector(folder);
  if (!globs.empty()) {
    const Globs wanted(globs);
    Paths paths = scene.tree().touched();
    for (const Entry& entry : original.entries) paths.insert(entry.path);
    for (const auto& path : paths) {
      const auto shown = wanted.matches(path) ? scene.tree().locate(path) : std::nullopt;
      // Of the real tree, only what was verified: nothing that is hidden or ignored.
      if (!shown || (shown->top == original.top && !original.find(shown->path))) continue;
      collector.take(path, shown->top, shown->path, stamp_of(shown->status));
    }
  }
  for (const Entry& entry : scan_tree(scene.output(), {.unlock = true}).entries) {
    collector.take(entry.path, scene.output(), entry.path, entry.stamp);
  }
  return std::move(collector).result();
}

}  // namespace cordon::verify
