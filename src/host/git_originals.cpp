#include "host/git_originals.hpp"

#include "base/file.hpp"
#include "base/observe.hpp"
#include "base/path.hpp"
#include "base/scratch.hpp"
#include "host/settings.hpp"

namespace cordon {
namespace {

constexpr std::string_view kSuffix = ".made-in-sandbox";
constexpr size_t kMostTold = 20, kMostRecorded = 1000, kLongestPath = 8192;
// A command that plants the same file again and again must not fill the disk.
constexpr uint64_t kMostCopies = 8;

std::string aside_name(const std::string& name) { return concat(name.substr(0, 200), kSuffix); }

template <typename Visit>
void for_each_child(const HostileEntry& folder, Visit visit) {
  Fd opened = folder.open_folder();
  if (!opened) return;
  const Strings names = list_folder(".", opened.get());
  const HostileEntry inside(std::move(opened), ".");
  for (const auto& name : names) {
    // Git runs none of these, and each new repository has a dozen.
    if (folder.name() != "hooks" || !name.ends_with(".sample")) visit(inside.sibling(name));
  }
}

}  // namespace

void GitOriginals::remember(const HostileEntry& entry, const std::string& path) {
  observe(path, Aspect::kContent);
  if (entry.type() == 0 || path.size() > kLongestPath) return;
  const struct stat& status = entry.status();
  originals_[path] = {status.st_mode, entry.read(), status.st_size, status.st_ctime};
  if (entry.type() != S_IFDIR) return;
  for_each_child(entry, [&](const auto& child) { remember(child, join_path(path, child.name())); });
}

void GitOriginals::merge(GitOriginals other) {
  other.originals_.merge(originals_);
  originals_ = std::move(other.originals_);
}

const GitOriginals::Original* GitOriginals::find(const std::string& path) const {
  const auto found = originals_.find(path);
  return found == originals_.end() ? nullptr : &found->second;
}

bool GitOriginals::is_unchanged(const HostileEntry& entry, const std::string& path) const {
  const Original* original = find(path);
  if (!original || (original->mode & S_IFMT) != entry.type()) return false;
  if (original->content) return entry.read() == original->content;
  return entry.status().st_size == original->size && entry.status().st_ctime == original->modified;
}

void GitOriginals::undo_config(const HostileEntry& entry, const std::string& path,
                               const std::function<bool(const GitSetting&)>& is_allowed) {
  if (entry.type() == 0 || is_unchanged(entry, path)) return;
  const Original* original = find(path);
  const std::string before =
      original && S_ISREG(original->mode) ? original->content.value_or("") : "";
  const auto text = entry.type() == S_IFREG ? entry.read() : std::nullopt;
  if (!text) {
    set_aside(entry, path);
    return entry.make_file(before, 0644);
  }
  std::multimap<std::string, GitSetting> known;
  for (auto& setting : parse_git_config(before).settings)
    known.emplace(setting.value.value_or(""), setting);
  GitConfig config = parse_git_config(*text);
  const size_t taken_out = std::erase_if(config.settings, [&](const GitSetting& setting) {
    const auto [first, last] = known.equal_range(setting.value.value_or(""));
    return !is_inert(setting) && !(is_allowed && is_allowed(setting)) &&
           std::none_of(first, last, [&](const auto& one) { return one.second == setting; });
  });
  if (taken_out == 0 && config.is_whole) return;
  // The original keeps its comments, and so stays unmodified for git where it is tracked.
  const bool adds_nothing = config.settings == parse_git_config(before).settings;
  rewrite(entry, path, *text, adds_nothing ? before : write_git_config(config.settings),
          entry.status().st_mode & 0777);
}

// An empty file may be one that the host is about to fill.
bool GitOriginals::is_harmless_program(const HostileEntry& entry, const std::string& path) const {
  if (entry.type() == 0 || (entry.type() == S_IFREG && entry.status().st_size == 0)) return true;
  const Original* original = find(path);
  return original && is_unchanged(entry, path) &&
         ((entry.status().st_mode & 0111) == 0 || (original->mode & 0111) != 0);
}

void GitOriginals::undo_programs(const HostileEntry& entry, const std::string& path) {
  if (entry.type() == S_IFDIR) return undo_folder(entry, path, entry, path);
  if (is_harmless_program(entry, path)) return;
  const auto text = entry.type() == S_IFREG ? entry.read() : std::nullopt;
  if (!text) return set_aside(entry, path);
  const Original* original = find(path);
  const bool was_file = original && S_ISREG(original->mode);
  rewrite(entry, path, *text, was_file ? original->content.value_or("") : "",
          was_file ? original->mode & 0777 : 0644);
}

// What is taken out goes beside the top folder: a hook may run all that it finds inside.
void GitOriginals::undo_folder(const HostileEntry& folder, const std::string& path,
                               const HostileEntry& top, const std::string& top_path) {
  for_each_child(folder, [&](const HostileEntry& child) {
    const std::string child_path = join_path(path, child.name());
    const Original* original = find(child_path);
    if (child.type() == S_IFDIR && original && S_ISDIR(original->mode))
      return undo_folder(child, child_path, top, top_path);
    if (is_harmless_program(child, child_path)) return;
    const std::string holder = aside_name(top.name());
    if (const auto taken = top.sibling(holder); taken.type() != S_IFDIR) {
      if (taken.type() != 0) taken.move_to(top.sibling(concat(holder, ".", random_name())));
      taken.make_folder();
    }
    const auto kept = free_name({top.sibling(holder).open_folder(), child.name()}, child_path);
    child.move_to(kept);
    if (original && S_ISREG(original->mode) && original->content)
      child.make_file(*original->content, original->mode & 0777);
    note(child_path, join_path(join_path(parent_path(top_path), holder), kept.name()));
  });
}

void GitOriginals::rewrite(const HostileEntry& entry, const std::string& path,
                           const std::string& found, std::string_view content, mode_t mode) {
  entry.overwrite(content, mode | S_IRUSR);
  const HostileEntry kept = free_name(entry.sibling(aside_name(entry.name())), path);
  kept.make_file(found, 0600);
  note(path, kept.name());
}

void GitOriginals::set_aside(const HostileEntry& entry, const std::string& path) {
  const HostileEntry kept = free_name(entry.sibling(aside_name(entry.name())), path);
  entry.move_to(kept);
  note(path, kept.name());
}

HostileEntry GitOriginals::free_name(const HostileEntry& wanted, const std::string& path) {
  if (wanted.type() == 0) return wanted.sibling(wanted.name());
  const std::string stem = wanted.name().substr(0, 220);
  const auto times = undone_.find(path);
  if (times == undone_.end() || times->second < kMostCopies)
    return wanted.sibling(concat(stem, ".", random_name()));
  wanted.sibling(stem + ".last").remove();
  return wanted.sibling(stem + ".last");
}

void GitOriginals::note(const std::string& path, std::string_view kept_as) {
  ++times_undone_;
  if (undone_.size() == kMostRecorded && !undone_.contains(path)) return;
  if (++undone_[path] > 1 || undone_.size() > kMostTold) return;
  say(concat("undid a change to ", quote(path),
             ", which git on the host would obey; it is kept as ", quote(kept_as),
             ", to review before you move it back"));
}

}  // namespace cordon
