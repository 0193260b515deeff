#include "verify/suite_files.hpp"

#include <climits>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "verify/glob.hpp"
#include "workspace/copy/files.hpp"
#include "workspace/copy/overlay.hpp"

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
        stamp.size > kMostBytes - bytes_ || std::ranges::any_of(files, clashes)) {
      ++artifacts_.omitted;
      return;
    }
    const std::string content = read_all(TreeCursor(top).open(source).get(), stamp.size);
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
  collector.omit(
      std::ranges::count_if(omitted, [&](auto& one) { return wanted.matches(one.first); }));
  for (const Entry& entry : original.entries) {
    if (wanted.matches(entry.path)) paths.insert(entry.path);
  }
  TreeCopy::Finder finder(copy);
  for (const auto& path : paths) {
    const auto shown = wanted.matches(path) ? finder.locate(path) : std::nullopt;
    // From the real tree it takes only what was verified, so nothing hidden or ignored.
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

bool has_mounts(const Policy& policy) {
  return policy.backend != BackendKind::kLandlock && policy.backend != BackendKind::kSandboxExec;
}

SuiteFiles::SuiteFiles(const SourceTree& sources, const Policy& policy, const HostFacts& facts,
                       bool real_copy)
    : copy_(facts, {.may_layer = policy.backend == BackendKind::kNative,
                    .may_watch_renames = false,
                    .may_layer_workspace = !real_copy,
                    .left_out = sources.left_out,
                    .source = Resolver().resolve(sources.tree.top)}),
      workspace_(sources.workspace),
      for_root_(facts.caller.is_root),
      owner_(facts.caller.is_root ? Resolver().resolve(workspace_).owner : facts.caller.id) {
  output_ = make_folder("output", 0755);
  shared_ = make_folder("shared", 0755);
  output_inside_ = has_mounts(policy) ? "/run/cordon-output" : output_;
  shared_inside_ = has_mounts(policy) ? "/run/cordon-input" : shared_;
  show(GrantKind::kWrite, output_, output_inside_);
  if (has_writable_root(policy)) {
    substitutes_.root = concat(parent_path(copy_.layers()), "/root");
  } else {
    substitutes_.folders["/tmp"] = {make_folder("tmp", 01777), owner_};
    substitutes_.folders["/var/tmp"] = {make_folder("var-tmp", 01777), owner_};
    add_home(facts);
    // These are caches outside the home, which each stage would otherwise start afresh in memory.
    for (const HostPath& folder : facts.toolchains.private_folders) {
      if (!has_mounts(policy)) break;
      substitutes_.folders.try_emplace(
          folder.real, Substitute{make_folder("caches/" + layer_name(folder.real), 0700), owner_});
    }
  }
  // What the operator has granted at one of these paths stays.
  for (const auto& grant : facts.grants) {
    substitutes_.folders.erase(grant.at.empty() ? grant.source.real : grant.at);
  }
  add_dependencies(sources);
  const std::string git = workspace_ + "/.git";
  if (sources.tree.top != workspace_ && path_exists(git)) show(GrantKind::kRead, git, git);
}

std::string SuiteFiles::make_folder(const std::string& name, mode_t mode) {
  std::string path = concat(parent_path(copy_.layers()), "/", name);
  make_folders(path);
  check(chmod(path.c_str(), mode), "set the mode of", path);
  check(chown(path.c_str(), owner_.uid, owner_.gid), "set the owner of", path);
  return path;
}

void SuiteFiles::show(GrantKind kind, const std::string& source, const std::string& at) {
  const HostPath found = Resolver().resolve(source);
  if (found.links.empty()) grants_.push_back({kind, found, at == source ? "" : at});
}

void SuiteFiles::add_home(const HostFacts& facts) {
  Substitute& home = substitutes_.folders[facts.home.real];
  if (!facts.state || !facts.state->exists()) {
    home = {make_folder("home", 0700), owner_};
    return;
  }
  const bool layered = copy_.has_layers() && suits_overlay(*facts.state, facts.caller);
  home = TreeCopy(*facts.state, copy_.layers(), {layered, facts.caller.is_root}).substitute();
}

void SuiteFiles::add_dependencies(const SourceTree& sources) {
  for (const auto& [path, source] : sources.installed) {
    if (source == path_in(sources.tree.top, path)) continue;  // the copy has it
    const std::string at = is_virtualenv(source) ? source : path_in(workspace_, path);
    show(GrantKind::kRead, source, at);
    if (copy_.has_layers()) {
      substitutes_.folders[at] = {source, Resolver().resolve(source).owner, /*layered=*/true};
    }
    if (at != path_in(workspace_, path) && !tree().locate(path))
      tree().put(path, S_IFLNK, in_one_piece(at));
  }
  // An editable install names the main checkout's files. Those names lead to this tree's instead.
  if (!sources.main_checkout) return;
  for (const Entry& entry : sources.tree.entries) {
    if (folder_of(entry.path).empty()) {
      links_.push_back(
          {path_in(*sources.main_checkout, entry.path), path_in(workspace_, entry.path)});
    }
  }
}

void SuiteFiles::copy_state_of(const SuiteFiles& other) {
  const std::string top(parent_path(copy_.layers()));
  for (const auto& name : list_folder(top)) remove_tree(path_in(top, name));
  mirror_tree(scan_tree(std::string(parent_path(other.copy_.layers())), {.unlock = true}), top,
              for_root_);
}

std::string SuiteFiles::share(const std::string& name, std::string_view content) {
  if (list_folder(shared_).empty()) show(GrantKind::kRead, shared_, shared_inside_);
  create_file(path_in(shared_, name), 0644, content);
  return path_in(shared_inside_, name);
}

void SuiteFiles::freeze(const Strings& paths) {
  // Each is a mount, and the kernel bounds their number.
  for (size_t i = 0; i < std::min(paths.size(), kMostPaths); ++i) {
    substitutes_.read_only.push_back(path_in(workspace_, paths[i]));
  }
}

void SuiteFiles::lend(RunRequest& request, Variables variables) const {
  request.shared_files = {&copy_, substitutes_, grants_, links_, std::move(variables)};
}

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
