#include "host/git/originals.hpp"

#include "base/file.hpp"
#include "base/observe.hpp"
#include "base/path_set.hpp"
#include "base/scratch.hpp"
#include "host/settings/rebuild.hpp"

namespace cordon {
namespace {

constexpr std::string_view kSuffix = ".made-in-sandbox";
constexpr size_t kMostTold = 20, kMostRecorded = 1000, kMostRestored = 64, kLongestPath = 8192;
// A larger config is set aside unread, and a larger program is not taken for one of git's.
constexpr off_t kLargestConfig = 64 << 10, kLargestProgram = 1 << 20;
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

std::optional<std::string> read_small(const HostileEntry& entry, off_t largest) {
  return entry.status().st_size <= largest ? entry.read() : std::nullopt;
}

}  // namespace

void GitOriginals::keep_secret(const std::string& path) {
  keep_off(path);
  secret_.insert(path);
  if (hidden_folder_.empty()) hidden_folder_ = scratch_root();
}

bool GitOriginals::may_change(const std::string& path) const {
  if (is_within_any(path, admitted_)) return true;
  const auto inner = off_limits_.lower_bound(path + "/");
  return !is_within_any(path, off_limits_) &&
         (inner == off_limits_.end() || !is_within(*inner, path));
}

void GitOriginals::remember(const HostileEntry& entry, const std::string& path) {
  observe(path, Aspect::kContent);
  if (entry.type() == 0 || path.size() > kLongestPath) return;
  const struct stat& status = entry.status();
  originals_[path] = {status.st_mode, read_small(entry, kLargestProgram), status.st_size,
                      status.st_ctime};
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
  if (!original || (original->mode & S_IFMT) != entry.type() ||
      entry.status().st_size != original->size)
    return false;
  return original->content ? entry.read() == original->content
                           : entry.status().st_ctime == original->changed;
}

void GitOriginals::undo_config(const HostileEntry& entry, const std::string& path,
                               const std::function<bool(const GitSetting&)>& is_allowed) {
  const std::pair id(entry.status().st_dev, entry.status().st_ino);
  if (entry.type() == 0 || !may_change(path) || checked_.contains(id) || is_unchanged(entry, path))
    return;
  const Original* original = find(path);
  const std::string before =
      original && S_ISREG(original->mode) ? original->content.value_or("") : "";
  const auto text = entry.type() == S_IFREG ? read_small(entry, kLargestConfig) : std::nullopt;
  if (!text) {
    set_aside(entry, path);
    return entry.make_file(before, 0644);
  }
  GitConfig config = parse_git_config(*text);
  if (config.is_whole && std::ranges::all_of(config.settings, is_inert)) {
    if (entry.status().st_nlink > 1) checked_.insert(id);
    return;
  }
  const std::vector<GitSetting> known = parse_git_config(before).settings;
  const size_t taken_out = std::erase_if(config.settings, [&](const GitSetting& setting) {
    return !is_inert(setting) && !contains(known, setting) && !is_allowed(setting);
  });
  if (taken_out == 0 && config.is_whole) return;
  // The original keeps its comments, and so stays unmodified for git where it is tracked.
  rewrite(entry, path, *text, config.settings == known ? before : write_git_config(config.settings),
          entry.status().st_mode & 0777);
}

// An empty file may be one that the host is about to fill.
bool GitOriginals::is_harmless_program(const HostileEntry& entry, const std::string& path) {
  if (entry.type() == 0 || (entry.type() == S_IFREG && entry.status().st_size == 0) ||
      !may_change(path))
    return true;
  const Original* original = find(path);
  return original && is_unchanged(entry, path) &&
         ((entry.status().st_mode & 0111) == 0 || (original->mode & 0111) != 0);
}

void GitOriginals::undo_programs(const HostileEntry& entry, const std::string& path) {
  if (entry.type() == S_IFDIR) return undo_in_folder(entry, path, entry, path);
  if (is_harmless_program(entry, path)) return;
  const auto text = entry.type() == S_IFREG ? read_small(entry, kLargestProgram) : std::nullopt;
  const Original* original = find(path);
  const bool was_file = original && S_ISREG(original->mode);
  if (!text) {
    set_aside(entry, path);
    // Something has to have the name for a guard to lie on.
    return was_file ? entry.make_file(original->content.value_or(""), original->mode & 0777)
                    : entry.make_folder();
  }
  rewrite(entry, path, *text, was_file ? original->content.value_or("") : "",
          was_file ? original->mode & 0777 : 0644);
}

// What is taken out goes beside the top folder: a hook may run all that it finds inside.
void GitOriginals::undo_in_folder(const HostileEntry& folder, const std::string& path,
                                  const HostileEntry& top, const std::string& top_path) {
  for_each_child(folder, [&](const HostileEntry& child) {
    if (in_between) in_between();
    const std::string child_path = join_path(path, child.name());
    if (is_guarded(child.status())) return;
    if (child.type() == S_IFDIR && child_path.size() < top_path.size() + 200)
      return undo_in_folder(child, child_path, top, top_path);
    if (is_harmless_program(child, child_path)) return;
    const std::string holder = aside_name(top.name());
    if (const auto taken = top.sibling(holder); taken.type() != S_IFDIR) {
      if (taken.type() != 0) taken.move_to(top.sibling(concat(holder, ".", random_name())));
      taken.make_folder();
    }
    const auto content = read_small(child, kLargestProgram);
    std::string kept_at = join_path(parent_path(top_path), holder);
    const auto kept =
        place_to_keep({top.sibling(holder).open_folder(), "."}, child.name(), child_path, kept_at);
    if (is_within_any(child_path, secret_)) {
      kept.make_file(content.value_or(""), 0600);
      child.remove();
    } else {
      child.move_to(kept);
    }
    const Original* original = find(child_path);
    if (original && S_ISREG(original->mode) && original->content)
      child.make_file(*original->content, original->mode & 0777);
    note(child_path, kept_at, child, content);
  });
}

// It is kept as a file that holds its target, since git might follow it under any name.
bool GitOriginals::undo_symlink(const HostileEntry& entry, const std::string& path) {
  if (entry.type() != S_IFLNK || !may_change(path) || is_unchanged(entry, path)) return true;
  const auto target = entry.read();
  entry.remove();
  std::string kept_at(parent_path(path));
  place_to_keep(entry, aside_name(entry.name()), path, kept_at)
      .make_file(target.value_or(""), 0600);
  note(path, kept_at, entry, target);
  return false;
}

void GitOriginals::rewrite(const HostileEntry& entry, const std::string& path,
                           const std::string& found, std::string_view content, mode_t mode) {
  // Through another name, the file may be one that is only to be read.
  if (entry.status().st_nlink > 1) {
    entry.remove();
    entry.make_file(content, mode | S_IRUSR);
  } else {
    entry.overwrite(content, mode | S_IRUSR);
  }
  std::string kept_at(parent_path(path));
  place_to_keep(entry, aside_name(entry.name()), path, kept_at).make_file(found, 0600);
  note(path, kept_at, entry, found);
}

void GitOriginals::set_aside(const HostileEntry& entry, const std::string& path) {
  if (!may_change(path)) return;
  const auto content = read_small(entry, kLargestProgram);
  // Any mask on it moves with it, so it can stay in its folder.
  std::string kept_at(parent_path(path));
  entry.move_to(place_to_keep(entry, aside_name(entry.name()), path, kept_at, /*may_hide=*/false));
  note(path, kept_at, entry, content);
}

HostileEntry GitOriginals::place_to_keep(const HostileEntry& beside, const std::string& name,
                                         const std::string& path, std::string& kept_at,
                                         bool may_hide) {
  const auto chosen = [&](const HostileEntry& in, const std::string& free_name) {
    kept_at = join_path(kept_at, free_name);
    return in.sibling(free_name);
  };
  const std::string stem = name.substr(0, 220), unique = concat(stem, ".", random_name());
  const auto times = undone_.find(path);
  const bool has_many = times != undone_.end() && times->second >= kMostCopies;
  const bool is_secret = may_hide && is_within_any(path, secret_);
  if (is_secret) make_folders(kept_at = hidden_folder_);
  const HostileEntry folder =
      is_secret && is_private_folder(hidden_folder_)
          ? HostileEntry(open_file(hidden_folder_, O_RDONLY | O_DIRECTORY | O_NOFOLLOW), ".")
      : is_secret ? HostileEntry(Fd(), ".")
                  : beside.sibling(".");
  if (!is_secret && folder.sibling(name).type() == 0) return chosen(folder, name);
  if (!has_many) return chosen(folder, unique);
  if (folder.sibling(stem + ".last").type() != 0) folder.sibling(stem + ".last").remove();
  return chosen(folder, stem + ".last");
}

void GitOriginals::note(const std::string& path, const std::string& kept_at,
                        const HostileEntry& entry, const std::optional<std::string>& content) {
  ++times_undone_;
  if (undone_.size() == kMostRecorded && !undone_.contains(path)) return;
  if (++undone_[path] == 1 && undone_.size() <= kMostTold) notices_[path] = {kept_at};
  if (content && taken_.size() < kMostRestored)
    taken_[path] = {entry.status().st_mode, *content, kept_at};
}

void GitOriginals::restore_checked_out(
    const std::function<HostileEntry(const std::string&)>& entry_at) {
  std::erase_if(taken_, [&](const auto& one) {
    const auto& [path, taken] = one;
    if (!is_checked_out(path, taken.mode, taken.content)) return false;
    const HostileEntry entry = entry_at(path);
    if (entry.type() == S_IFREG && S_ISREG(taken.mode) && entry.status().st_nlink == 1) {
      entry.overwrite(taken.content, taken.mode & 0777);
    } else if (entry.type() == 0 && !entry.name().empty()) {
      S_ISLNK(taken.mode) ? entry.make_symlink(taken.content)
                          : entry.make_file(taken.content, taken.mode & 0777);
    } else {
      return true;
    }
    originals_[path] = {taken.mode, taken.content, static_cast<off_t>(taken.content.size()), 0};
    if (const HostileEntry kept = entry_at(taken.kept_at); kept.type() != 0) kept.remove();
    if (const std::string holder(parent_path(taken.kept_at)); holder.ends_with(kSuffix))
      entry_at(holder).remove_if_empty();
    if (--undone_[path] == 0) {
      undone_.erase(path);
      notices_.erase(path);
    }
    return true;
  });
}

Strings GitOriginals::take_notices(bool all) {
  Strings texts;
  std::erase_if(notices_, [&](const auto& one) {
    const auto& [path, notice] = one;
    if (!all && !notice.is_due) return false;
    const bool is_beside = parent_path(notice.kept_at) == parent_path(path);
    texts.push_back(concat("undid a change to ", quote(path),
                           ", which git on the host would obey; it is kept as ",
                           quote(is_beside ? base_name(notice.kept_at) : notice.kept_at),
                           ", to review before you move it back"));
    return true;
  });
  for (auto& one : notices_) one.second.is_due = true;
  return texts;
}

}  // namespace cordon
