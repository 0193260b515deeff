#include "verify/artifacts.hpp"

#include <climits>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "verify/glob.hpp"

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
    if (folder_ >= 0) keep(path, content);
  }

  void omit(size_t count) { artifacts_.omitted += count; }
  Artifacts result() && { return std::move(artifacts_); }

 private:
  void keep(const std::string& path, std::string_view content) const {
    for (size_t end = 0; (end = path.find('/', end + 1)) != std::string::npos;) {
      if (mkdirat(folder_, path.substr(0, end).c_str(), 0777) < 0 && errno != EEXIST)
        throw_errno("keep", path);
    }
    write_all(open_file(path, O_WRONLY | O_CREAT | O_EXCL, 0666, folder_).get(), content);
  }

  int folder_;
  Artifacts artifacts_;
  uint64_t bytes_ = 0;
};

void take_from_tree(Collector& collector, const TreeCopy& copy, const Tree& original,
                    const Globs& wanted) {
  Omissions omitted;
  Paths paths = copy.touched(omitted);
  collector.omit(std::count_if(omitted.begin(), omitted.end(), [&](const auto& omission) {
    return wanted.matches(omission.first);
  }));
  for (const Entry& entry : original.entries) {
    if (wanted.matches(entry.path)) paths.insert(entry.path);
  }
  TreeCopy::Finder finder(copy);
  for (const auto& path : paths) {
    const auto shown = wanted.matches(path) ? finder.locate(path) : std::nullopt;
    // Of the real tree, only what was verified: nothing that is hidden or ignored.
    if (!shown || (shown->top == original.top && !original.find(shown->path))) continue;
    collector.take(path, shown->top, shown->path, stamp_of(shown->status));
  }
}

void take_from_output(Collector& collector, const std::string& output) {
  const auto keep = [&](const std::string& path, bool) {
    if (path.size() >= PATH_MAX) collector.omit(1);
    return path.size() < PATH_MAX;
  };
  for (const Entry& entry : scan_tree(output, {.keep = keep, .unlock = true}).entries) {
    collector.take(entry.path, output, entry.path, entry.stamp);
  }
}

}  // namespace

Artifacts collect_artifacts(SuiteFiles& files, const Tree& original, const Strings& globs,
                            int folder) {
  Collector collector(folder);
  try {
    if (!globs.empty()) take_from_tree(collector, files.tree(), original, Globs(globs));
    take_from_output(collector, files.output());
  } catch (const Refusal&) {
    collector.omit(1);  // a stage left too many files to look through, which is no new verdict
  }
  return std::move(collector).result();
}

}  // namespace cordon::verify
