#include "host/git/quarantine.hpp"

#include "base/file.hpp"
#include "base/observe.hpp"
#include "base/path_set.hpp"
#include "base/scratch.hpp"
#include "host/settings/rebuild.hpp"

namespace cordon {
namespace {

constexpr std::string_view kSuffix = ".made-in-sandbox";
constexpr size_t kMostTold = 20, kMostRecorded = 1000, kMostRestored = 64, kLongestPath = 8192;
// A larger config is set aside unread, and a larger program is never restored.
constexpr off_t kLargestConfig = 64 << 10, kLargestProgram = 1 << 20;
// A command that writes the same file again and again must not fill the disk with copies.
constexpr uint64_t kMostCopies = 8;

UntrustedEntry aside_of(const UntrustedEntry& entry) {
  return entry.sibling(concat(entry.name().substr(0, 200), kSuffix));
}

// Git runs no sample hook, and each new repository has a dozen.
Strings names_without_samples(const UntrustedEntry& folder) {
  Strings names = folder.list();
  if (folder.name() == "hooks")
    std::erase_if(names, [](const auto& name) { return name.ends_with(".sample"); });
  return names;
}

}  // namespace

void GitQuarantine::protect_secret(const std::string& path) {
  protect(path);
  secret_.insert(path);
  if (hidden_folder_.empty()) hidden_folder_ = scratch_root();
}

bool GitQuarantine::may_change(const std::string& path) const {
  if (is_within_any(path, supervised_)) return true;
  const auto inner = protected_.lower_bound(path + "/");
  return !is_within_any(path, protected_) &&
         (inner == protected_.end() || !is_within(*inner, path));
}

bool GitQuarantine::has_many_copies(const std::string& path) const {
  return undone_.contains(path) && undone_.at(path) >= kMostCopies;
}

// Git holds this lock from before it writes the first file until the new index is in place.
bool GitQuarantine::is_checkout_running(const std::string& path) const {
  const auto checkout = trusted_checkout(path);
  return checkout && path_exists(checkout->git_folder + "/index.lock");
}

void GitQuarantine::remember(const UntrustedEntry& entry) {
  observe(entry.path(), Aspect::kContent);
  if (entry.type() == 0 || entry.path().size() > kLongestPath) return;
  const struct stat& status = entry.status();
  originals_[entry.path()] = {status.st_mode, entry.read(kLargestProgram), status.st_size,
                              status.st_ctime};
  for (const auto& name : names_without_samples(entry)) remember(entry.child(name));
}

void GitQuarantine::merge(GitQuarantine other) {
  other.originals_.merge(originals_);
  originals_ = std::move(other.originals_);
}

// Returns null unless the entry's path had something of this type.
const GitQuarantine::Original* GitQuarantine::original_of(const UntrustedEntry& entry,
                                                          mode_t type) const {
  const auto found = originals_.find(entry.path());
  const bool has_type = found != originals_.end() && (found->second.mode & S_IFMT) == type;
  return has_type ? &found->second : nullptr;
}

bool GitQuarantine::is_unchanged(const UntrustedEntry& entry) const {
  const Original* original = original_of(entry, entry.type());
  if (!original || entry.status().st_size != original->size) return false;
  return original->content ? entry.read() == original->content
                           : entry.status().st_ctime == original->changed;
}

void GitQuarantine::undo_config(const UntrustedEntry& entry,
                                const std::function<bool(const GitSetting&)>& is_allowed) {
  const std::pair id(entry.status().st_dev, entry.status().st_ino);
  if (entry.type() == 0 || !may_change(entry.path()) || checked_.contains(id) ||
      is_unchanged(entry))
    return;
  const Original* original = original_of(entry, S_IFREG);
  const std::string before = original ? original->content.value_or("") : "";
  const auto text = entry.type() == S_IFREG ? entry.read(kLargestConfig) : std::nullopt;
  if (!text) {
    set_aside(entry);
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
  // The original text has its comments, so git does not show a tracked file as modified.
  rewrite(entry, *text, config.settings == known ? before : write_git_config(config.settings),
          entry.status().st_mode & 0777);
}

// An empty file runs nothing, and the host may be about to fill it.
bool GitQuarantine::is_harmless_program(const UntrustedEntry& entry) const {
  if (entry.type() == 0 || (entry.type() == S_IFREG && entry.status().st_size == 0) ||
      !may_change(entry.path()))
    return true;
  return is_unchanged(entry) && ((entry.status().st_mode & 0111) == 0 ||
                                 (original_of(entry, entry.type())->mode & 0111) != 0);
}

void GitQuarantine::undo_programs(const UntrustedEntry& entry) {
  if (entry.type() == S_IFDIR) return undo_in_folder(entry, entry);
  if (is_harmless_program(entry)) return;
  const Original* original = original_of(entry, S_IFREG);
  const std::string before = original ? original->content.value_or("") : "";
  const mode_t mode = original ? original->mode & 0777 : 0644;
  if (const auto text = entry.type() == S_IFREG ? entry.read(kLargestProgram) : std::nullopt)
    return rewrite(entry, *text, before, mode);
  set_aside(entry);
  // A guard can only be mounted on a name that exists.
  original ? entry.make_file(before, mode) : entry.make_folder();
}

// What is taken out goes into a folder beside `top`, because a hook may run all that is inside.
void GitQuarantine::undo_in_folder(const UntrustedEntry& folder, const UntrustedEntry& top) {
  for (const auto& name : names_without_samples(folder)) {
    urgent_work();
    const UntrustedEntry child = folder.child(name);
    if (is_guarded(child.status())) continue;
    if (child.type() == S_IFDIR && child.path().size() < top.path().size() + 200) {
      undo_in_folder(child, top);
      continue;
    }
    if (is_harmless_program(child)) continue;
    if (const auto holder = aside_of(top); holder.type() != S_IFDIR) {
      if (holder.type() != 0) holder.move_to(top.sibling(holder.name() + "." + random_name()));
      holder.make_folder();
    }
    // Git inspects a symlink just after it has made it, and fails if the name is missing.
    const bool is_expected = child.type() == S_IFLNK && is_checkout_running(child.path());
    if (is_within_any(child.path(), secret_)) {
      keep_copy(child, aside_of(top).child(name), child.read(kLargestProgram));
      child.remove();
    } else {
      move_aside(child, aside_of(top).child(name));
    }
    if (const Original* original = original_of(child, S_IFREG); original && original->content) {
      child.make_file(*original->content, original->mode & 0777);
    } else if (is_expected) {
      child.make_file("", 0644);
    }
  }
}

// It is kept as a file that holds its target, since git might follow a symlink under any name.
bool GitQuarantine::undo_symlink(const UntrustedEntry& entry) {
  if (entry.type() != S_IFLNK || !may_change(entry.path()) || is_unchanged(entry)) return false;
  const auto target = entry.read();
  entry.remove();
  keep_copy(entry, aside_of(entry), target);
  return true;
}

// To overwrite the file is best, because its guard then stays mounted. There are two exceptions.
void GitQuarantine::rewrite(const UntrustedEntry& entry, const std::string& found,
                            std::string_view content, mode_t mode) {
  const std::string& path = entry.path();
  if (entry.status().st_nlink > 1) {
    // Under its other name, the file may be one that must not change.
    entry.remove();
    entry.make_file(content, mode | S_IRUSR);
  } else if (!is_within_any(path, secret_) && !has_many_copies(path) && is_checkout_running(path)) {
    // Git may still have the file open, to write the rest and to note its size in the index.
    set_aside(entry);
    return entry.make_file(content, mode | S_IRUSR);
  } else {
    entry.overwrite(content, mode | S_IRUSR);
  }
  keep_copy(entry, aside_of(entry), found);
}

void GitQuarantine::set_aside(const UntrustedEntry& entry) {
  if (may_change(entry.path())) move_aside(entry, aside_of(entry));
}

// A mask moves with its file, so even a secret can stay in the workspace.
void GitQuarantine::move_aside(const UntrustedEntry& entry, const UntrustedEntry& wanted) {
  const auto content = entry.read(kLargestProgram);
  const auto kept = free_place(wanted, wanted.name(), entry.path(), wanted.type() == 0);
  entry.move_to(kept);
  record(entry, kept, content);
}

// A copy has no mask, so that of a secret goes to a folder which no sandbox shows.
void GitQuarantine::keep_copy(const UntrustedEntry& entry, const UntrustedEntry& wanted,
                              const std::optional<std::string>& content) {
  const bool is_secret = is_within_any(entry.path(), secret_);
  if (is_secret) make_folders(hidden_folder_);
  const UntrustedEntry hidden(is_secret && is_private_folder(hidden_folder_)
                                  ? open_file(hidden_folder_, O_RDONLY | O_DIRECTORY | O_NOFOLLOW)
                                  : Fd(),
                              hidden_folder_, ".");
  const auto kept = free_place(is_secret ? hidden : wanted, wanted.name(), entry.path(),
                               !is_secret && wanted.type() == 0);
  kept.make_file(content.value_or(""), 0600);
  record(entry, kept, content);
}

// Finds a place for what is taken out of `path`. The name gets a suffix unless it `may_be_plain`.
UntrustedEntry GitQuarantine::free_place(const UntrustedEntry& beside, const std::string& name,
                                         const std::string& path, bool may_be_plain) const {
  if (may_be_plain) return beside.sibling(name);
  UntrustedEntry place = beside.sibling(
      concat(name.substr(0, 220), ".", has_many_copies(path) ? "last" : random_name()));
  if (place.type() != 0) place.remove();
  return place;
}

void GitQuarantine::record(const UntrustedEntry& entry, const UntrustedEntry& kept,
                           const std::optional<std::string>& content) {
  const std::string& path = entry.path();
  ++times_undone_;
  if (undone_.size() == kMostRecorded && !undone_.contains(path)) return;
  if (++undone_[path] == 1 && undone_.size() <= kMostTold) notices_[path] = {kept.path()};
  if (content && taken_.size() < kMostRestored)
    taken_[path] = {entry.status().st_mode, *content, kept.path()};
}

void GitQuarantine::restore_checked_out(
    const std::function<UntrustedEntry(const std::string&)>& entry_at) {
  std::erase_if(taken_, [&](const auto& one) {
    const std::string& path = one.first;
    auto [mode, content, kept_at] = one.second;
    const auto checkout = trusted_checkout(path);
    const UntrustedEntry kept = entry_at(kept_at);
    // Git writes a large file in pieces, and may have gone on after the file was moved.
    if (kept.status().st_size > std::ssize(content))
      content = kept.read(kLargestProgram).value_or(content);
    if (!checkout || !is_as_indexed(*checkout, path, mode, content)) return false;
    const UntrustedEntry entry = entry_at(path);
    const bool is_file = entry.type() == S_IFREG && entry.status().st_nlink == 1;
    if (is_file && S_ISREG(mode)) {
      entry.overwrite(content, mode & 0777);
    } else if (entry.type() == 0 || (is_file && entry.status().st_size == 0)) {
      if (is_file) entry.remove();
      S_ISLNK(mode) ? entry.make_symlink(content) : entry.make_file(content, mode & 0777);
    }
    if (entry_at(path).read() != content) return true;  // so the kept copy has to stay
    originals_[path] = {mode, content, std::ssize(content), 0};
    if (kept.type() != 0) kept.remove();
    if (const std::string holder(parent_path(kept_at)); holder.ends_with(kSuffix))
      entry_at(holder).remove_if_empty();
    if (--undone_[path] == 0) {
      undone_.erase(path);
      notices_.erase(path);
    }
    return true;
  });
}

Strings GitQuarantine::take_notices(bool all) {
  Strings texts;
  std::erase_if(notices_, [&](const auto& one) {
    const auto& [path, notice] = one;
    if (!all && !std::exchange(notices_.at(path).is_due, !is_checkout_running(path))) return false;
    const bool is_beside = parent_path(notice.kept_at) == parent_path(path);
    texts.push_back(concat("undid a change to ", quote(path),
                           ", which git on the host would obey; it is kept as ",
                           quote(is_beside ? base_name(notice.kept_at) : notice.kept_at),
                           ", to review before you move it back"));
    return true;
  });
  return texts;
}

}  // namespace cordon
