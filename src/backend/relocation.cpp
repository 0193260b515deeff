#include "backend/relocation.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "policy/tables.hpp"

namespace cordon {
namespace {

// Fails at a symlink, since the command of an earlier stage of `verify` may have put one there.
Fd make_real_folder(const std::string& top, std::string_view path) {
  constexpr int kFlags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
  Fd folder = open_file(top, kFlags);
  for (const auto part : split(path.substr(top.size()), '/')) {
    const std::string name(part);
    if (!path_exists(name, folder.get()))
      check(mkdirat(folder.get(), name.c_str(), 0700), "make", path);
    folder = Fd(openat(folder.get(), name.c_str(), kFlags));
    if (!folder) break;
  }
  return folder;
}

// Returns whether the link is there afterwards.
bool make_link(const std::string& top, const std::string& path, const std::string& target) {
  const Fd folder = make_real_folder(top, parent_path(path));
  if (!folder) return false;
  const std::string name(base_name(path));
  if (symlinkat(target.c_str(), folder.get(), name.c_str()) == 0) return true;
  if (errno != EEXIST) throw_errno("make the link", path);
  return read_link(name, folder.get()) == target;
}

}  // namespace

Relocation::Relocation(const Job& job, const std::string& scratch)
    : policy_(job.policy),
      facts_(job.facts),
      scratch_(scratch),
      home_(substitute_for(facts_.home.real)
                .value_or(facts_.state ? facts_.state->real : join_path(scratch, "home"))),
      temp_(substitute_for("/tmp").value_or(join_path(scratch, "tmp"))),
      copy_(facts_.workspace ? substitute_for(facts_.workspace->real) : std::nullopt) {}

std::optional<std::string> Relocation::substitute_for(std::string_view path) const {
  const auto found = facts_.substitutes.folders.find(path);
  if (found == facts_.substitutes.folders.end()) return std::nullopt;
  return found->second.source;
}

bool Relocation::is_relocated(const std::string& target, const Show& show) const {
  return substitute_for(target) == show.source ||
         (facts_.state && show.source == facts_.state->real && target == facts_.home.real);
}

bool Relocation::is_copied(std::string_view path) const {
  return copy_ && facts_.workspace && is_within(path, facts_.workspace->real);
}

std::string Relocation::in_copy(std::string_view path) const {
  if (!copy_ || !facts_.workspace || !is_copied(path)) return std::string(path);
  return rebase_path(path, facts_.workspace->real, *copy_);
}

// Gives nothing if a folder above `path` is shown, since the link to that folder reaches it.
std::optional<std::string> Relocation::in_new_home(std::string_view path) const {
  const std::string& home = facts_.home.real;
  if (facts_.state || is_copied(path) || path == home || !is_within(path, home))
    return std::nullopt;
  for (std::string_view above = path; above != home;) {
    above = parent_path(above);
    if (shown_.contains(above)) return std::nullopt;
  }
  return rebase_path(path, home, home_);
}

void Relocation::show(const std::string& path) {
  show_symlink(path);
  shown_.insert(path);
}

void Relocation::show_symlink(const std::string& path) {
  if (const auto place = in_new_home(path)) links_.emplace(*place, path);
}

void Relocation::show_text(const std::string& path, const std::string& text) {
  if (is_within(path, kSpareSettingsFolder)) {
    files_.emplace(with_spare_folder(path), with_spare_folder(text));
  } else if (const auto place = in_new_home(path)) {
    files_.emplace(*place, with_spare_folder(text));
  }
}

std::string Relocation::with_spare_folder(std::string text) const {
  const std::string from = concat(kSpareSettingsFolder, "/"), to = spare_settings() + "/";
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

bool Relocation::start_empty(const std::string& cache) {
  const bool can_be_made_again = cache.find("cache/") != std::string::npos ||
                                 base_name(cache).find("ccache") != std::string::npos;
  if (can_be_made_again) emptied_caches_.insert(cache);
  return can_be_made_again;
}

void Relocation::link_in_copy(const std::string& path, const std::string& source) {
  links_.emplace(in_copy(path), source);
  // If the two are equal, the copy's own file will do in place of the link.
  if (source != path) required_links_.insert(in_copy(path));
}

void Relocation::set_variable(Plan& plan, std::string_view name, const std::string& value) const {
  const std::string key(name);
  if (!policy_.environment.set.contains(key)) plan.environment[key] = value;
}

void Relocation::move_toolchain_homes(Plan& plan) const {
  for (const auto row : tables::rows_of(std::array{tables::toolchain_homes()})) {
    const auto toolchain = tables::toolchain_home(row);
    if (toolchain.variable.empty()) continue;
    const auto set = plan.environment.find(std::string(toolchain.variable));
    const bool is_set = set != plan.environment.end();
    const std::string path = is_set ? set->second : facts_.caller.expand(toolchain.at);
    if (facts_.state && shown_.contains(path)) {
      set_variable(plan, toolchain.variable, path);  // a kept home holds no links to it
    } else if (const auto place = is_set ? in_new_home(path) : std::nullopt) {
      set_variable(plan, toolchain.variable, *place);
    } else if (is_set && emptied_caches_.contains(path)) {
      set_variable(plan, toolchain.variable, concat(home_, "/.cache/", toolchain.variable));
    }
  }
}

void Relocation::move_environment(Plan& plan) const {
  set_variable(plan, "HOME", home_);
  set_variable(plan, "TMPDIR", temp_);
  if (plan.environment.contains("XDG_CACHE_HOME")) {
    set_variable(plan, "XDG_CACHE_HOME", join_path(home_, ".cache"));
  }
  move_toolchain_homes(plan);
  for (const auto& [name, value] : facts_.settings.variables) {
    if (plan.environment[name] == value) plan.environment[name] = with_spare_folder(value);
  }
  const bool starts_at_home = plan.chdir == facts_.home.real && !shown_.contains(plan.chdir);
  plan.chdir = starts_at_home && !copy_ ? home_ : in_copy(plan.chdir);
  set_variable(plan, "PWD", plan.chdir);
  // A variable may name a path in the workspace, as PATH does for a virtualenv.
  for (auto& [name, value] : plan.environment) {
    const auto parts = split(value, ':');
    if (policy_.environment.secrets.contains(name) ||
        std::none_of(parts.begin(), parts.end(), [&](auto part) { return is_copied(part); })) {
      continue;
    }
    Strings moved;
    for (const auto part : parts) moved.push_back(in_copy(part));
    value = join(moved, ":");
  }
}

void Relocation::create_folders() const {
  for (const auto& folder : {home_, temp_}) {
    if (is_within(folder, scratch_)) make_folders(folder);
  }
  for (const auto& [path, content] : files_) {
    const Fd folder =
        make_real_folder(is_within(path, home_) ? home_ : scratch_, parent_path(path));
    const Fd file(openat(folder.get(), std::string(base_name(path)).c_str(),
                         O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                         content.starts_with("#!") ? 0700 : 0600));
    if (file) write_all(file.get(), content);
  }
  for (const auto& [path, target] : links_) {
    const std::string& top = copy_ && is_within(path, *copy_) ? *copy_ : home_;
    if (make_link(top, path, target) || !required_links_.contains(path)) continue;
    throw Refusal(concat("this backend cannot show ", quote(target), " over a part of the copy"),
                  "grant it at its own path, or at one that the workspace does not have");
  }
}

void HostTreeReader::apply(const std::string& target, const Show& show) {
  if (relocation_.is_relocated(target, show)) return show_relocated(target, show.source);
  const bool is_copied = relocation_.is_copied(target);
  if (is_copied && show.access == Access::kRead) return show_read_only_in_copy(target, show);
  if (is_copied || show.source != target) throw cannot_show_at(target, show);
  relocation_.show(target);
  show_in_place(show);
}

// Without an overlay the folder is either empty or read-only. The receipt lists "cache_writes".
void HostTreeReader::apply(const std::string& target, const CopyOnWrite& folder) {
  if (folder.required) refuse_native_only(target);
  if (!relocation_.start_empty(target)) apply(target, Show{target});
}

Refusal HostTreeReader::cannot_show_at(const std::string& target, const Show& show) const {
  return refusal(concat("show ", quote(show.source), " at ", quote(relocation_.in_copy(target))),
                 "grant it at its own path, outside any copy");
}

}  // namespace cordon
