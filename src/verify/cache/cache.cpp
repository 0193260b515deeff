#include "verify/cache/cache.hpp"

#include "base/error.hpp"
#include "plan/planner.hpp"
#include "verify/report/identity.hpp"

namespace cordon::verify {
namespace {

constexpr size_t kMostStampedFiles = 500'000;

class KeyDigest {
 public:
  template <typename... Parts>
  void add(const Parts&... parts) {
    (hasher_.add(concat(parts)).add(kNul), ...);
  }
  void add_stamp(std::string_view path, const Stamp& stamp) {
    add(path, stamp.inode, stamp.size, stamp.changed_ns, stamp.modified_ns);
  }
  // Adds a file or all of a folder. It goes by stamps, since reading would cost what is saved.
  void add_stamps(const std::string& top) {
    const auto status = try_status(top);
    if (!status) return;
    add_stamp(top, stamp_of(*status));
    if (!S_ISDIR(status->st_mode) || !can_list(top)) return;
    const auto keep = [&](const std::string& path, bool is_folder) {
      return ++files <= kMostStampedFiles && (!is_folder || can_list(path_in(top, path)));
    };
    for (const Entry& entry : scan_tree(top, {.keep = keep, .may_change = true}).entries)
      add_stamp(entry.path, entry.stamp);
  }
  std::string finish() { return hasher_.finish_hex().substr(0, 32); }

  size_t files = 0;

 private:
  Hasher hasher_;
};

// The cache could neither keep nor foresee what goes through such a grant.
bool has_effects_outside(const VerifyJob& job) {
  return std::ranges::any_of(job.facts.grants, [&](const FoundGrant& grant) {
    return grant.kind != GrantKind::kRead && !(grant.kind == GrantKind::kWrite &&
                                               is_within(grant.source.real, job.sources.workspace));
  });
}

std::optional<std::string> digest_surroundings(const VerifyJob& job) {
  const HostFacts& facts = job.facts;
  KeyDigest digest;
  digest.add(job.sources.workspace, facts.start_folder.real);
  for (const auto& [name, value] : identify_surroundings(job)) digest.add(name, value);
  for (const auto& [name, value] : plan_environment(job.run.policy, facts, "")) {
    if (name != "COLUMNS" && name != "LINES") digest.add(name, value);
  }
  for (const auto& [file, text] : facts.settings.covers) digest.add(file.real, text);
  for (const auto& [path, copy] : facts.settings.copies) digest.add(path, copy.text);
  const std::string search = search_path(job.run.policy, facts.caller);
  for (const auto folder : split(search, ':')) {
    const auto status = try_status(concat(folder, "/."));
    if (status && folder.starts_with('/') && !is_within(folder, job.sources.workspace))
      digest.add_stamp(folder, stamp_of(*status));
  }
  for (const auto& [path, source] : job.sources.installed) digest.add_stamps(source);
  for (const FoundGrant& grant : facts.grants) digest.add_stamps(grant.source.real);
  if (facts.state) digest.add_stamps(facts.state->real);
  if (digest.files > kMostStampedFiles) return std::nullopt;
  return digest.finish();
}

}  // namespace

std::string Cache::key(const Checks& checks, const std::vector<Stage>& stages,
                       std::string_view origin) const {
  KeyDigest digest;
  digest.add(surroundings, origin, checks.env.size(), checks.services.size());
  for (const auto& [name, value] : checks.env) digest.add(name, value);
  for (const Stage& stage : stages)
    digest.add(stage.name, stage.run, stage.dir, stage.prepare, stage.timeout_ms.value_or(0));
  return digest.finish();
}

bool installs_anything(const Checks& checks) {
  return !std::ranges::all_of(checks.setup, &Stage::only_checks);
}

std::optional<Cache> open_cache(const VerifyJob& job) {
  const Policy& policy = job.run.policy;
  if (!job.request.use_cache || policy.backend != BackendKind::kNative ||
      !policy.environment.secrets.empty() || has_effects_outside(job) ||
      (!job.baseline && !installs_anything(job.checks))) {
    return std::nullopt;
  }
  CacheStore store(job.facts.caller);
  // A change could bring entries of its own along.
  if (is_within(Resolver().resolve(store.path()).real, job.sources.workspace) ||
      !store.make_usable()) {
    return std::nullopt;
  }
  auto surroundings = digest_surroundings(job);
  if (!surroundings) return std::nullopt;
  return Cache{std::move(store), std::move(*surroundings),
               !job.facts.state && policy.limits.disk.value_or(kNoLimit) == kNoLimit};
}

bool names_changed_files(const std::vector<Stage>& stages, const Tree& tree,
                         const Paths& files) try {
  const auto names_them = [](std::string_view text) { return has_text(text, "CORDON_CHANGED_"); };
  return std::ranges::any_of(stages, names_them, &Stage::run) ||
         std::ranges::any_of(files,
                             [&](auto& path) { return names_them(tree.read(path).value_or("")); });
} catch (const SystemError&) {
  return true;  // the tree has changed meanwhile
}

}  // namespace cordon::verify
