#include "verify/cache/cached_suite.hpp"

#include "base/file.hpp"
#include "verify/cache/kept_files.hpp"
#include "verify/cache/use_watch.hpp"
#include "verify/source_changes.hpp"

namespace cordon::verify {
namespace {

constexpr std::string_view kCSuffixes = ".c .cc .cpp .cxx .h .hh .hpp .hxx .inc .inl .ipp .tcc";

bool has_suffix_in(std::string_view path, std::string_view suffixes) {
  const size_t dot = path.rfind('.');
  return dot != std::string_view::npos && contains(split(suffixes, ' '), path.substr(dot));
}

// A build whose tool learns from the compiler which sources each output needs. A Makefile's rules
// are written by hand, and may be wrong, so make has none.
struct TrackedBuild {
  size_t stage;  // counted from the first of setup
  std::string_view source_suffixes;
};

std::optional<TrackedBuild> tracked_build(const Checks& checks) {
  const std::string kind = checks.detected.size() == 1 ? checks.detected[0] : "";
  const auto build = std::ranges::find(checks.stages, "build", &Stage::name);
  if ((kind != "cargo" && kind != "cmake" && kind != "meson") || build == checks.stages.end())
    return std::nullopt;
  return TrackedBuild{checks.setup.size() + (build - checks.stages.begin()),
                      kind == "cargo" ? ".rs" : kCSuffixes};
}

class CachedSuite {
 public:
  CachedSuite(const Cache& cache, TreeRole role, const VerifyJob& job, Repository& repository,
              SuiteFiles& files, VerifyReport& report)
      : cache_(cache),
        role_(role),
        job_(job),
        checks_(job.checks),
        repository_(repository),
        files_(files),
        report_(report) {
    if (job.baseline) build_ = tracked_build(checks_);
    has_go_cache_ = job.baseline && contains(checks_.detected, "go");
    if (!job.real_copy) return;
    tree_ = scan_copy();
    if (role == TreeRole::kBase && !is_still_the_base()) role_ = TreeRole::kChange;
  }

  std::optional<Problem> run(SuiteOptions options) {
    if (cache_.may_restore) options.cached_stages = restore(options.guard_tests);
    keeps_setup_ = installs_anything(checks_) && options.cached_stages == 0;
    keeps_build_ = role_ == TreeRole::kBase && build_ && !has_restored_build_;
    if (keeps_setup_ || keeps_build_) watch_tree();
    options.before_stage = [this](size_t done) { before_stage(done); };
    auto problem = run_suite(job_, files_, std::move(options), report_);
    const bool has_built = !problem || problem->reason == Reason::kStageFailed;
    if (has_go_cache_ && role_ == TreeRole::kBase && has_built && !has_restored_build_ &&
        is_still_the_base())
      keep_go_cache();
    return problem;
  }

 private:
  // The keys come from the copy, since the host's files may have changed since they were read.
  Tree scan_copy() {
    const auto keep = [&](const std::string& path, bool) {
      return path != ".git" && !job_.sources.installed.contains(path);
    };
    return scan_tree(files_.tree().upper(), {.keep = keep, .digests = true});
  }

  // A working tree counts as the base while it has no changes.
  bool is_still_the_base() const { return !first_source_change(job_.sources, repository_); }

  std::string setup_key(TreeRole maker) const {
    std::string origin = maker == TreeRole::kBase     ? "a base's setup"
                         : maker == TreeRole::kChange ? "the setup of " + tree_.fingerprint()
                                                      : "setup";
    // No watch notices what is read from the repository.
    const auto runs_git = [](const Stage& stage) { return has_text(stage.run, "git "); };
    if (checks_.detected.empty() && std::ranges::any_of(checks_.setup, runs_git))
      origin += report_.head.value_or("");
    return cache_.key(checks_, checks_.setup, origin);
  }

  std::string build_key() const {
    std::vector<Stage> stages = checks_.setup;
    stages.insert(stages.end(), checks_.stages.begin(), checks_.stages.end());
    return cache_.key(checks_, stages, "the build of " + job_.base_commit);
  }

  // Returns the number of stages that need not run.
  size_t restore(bool guards_tests) {
    std::optional<TestGuard> guard;
    if (guards_tests && job_.baseline) guard.emplace(files_.tree(), job_.baseline->test_inputs);
    const auto build = build_ ? restore_build(*build_) : std::nullopt;
    const bool has_setup = !build && installs_anything(checks_) && restore_setup();
    if (guard && (build || has_setup) && guard->first_change())
      throw CacheUnfit("the files in the cache include tests");
    if (has_go_cache_) {
      const auto suits = [&](auto& kept) { return kept.inputs_digest == digest_of_c_files(); };
      has_restored_build_ = restore_files(cache_, job_, files_, build_key(), suits).has_value();
    }
    if (build) date_sources(*build);
    report_.cache.setup |= has_setup || (build && installs_anything(checks_));
    report_.cache.build |= has_restored_build_;
    return build && build_ ? build_->stage : has_setup ? checks_.setup.size() : 0;
  }

  bool would_find_the_same(const KeptFiles& kept) const {
    return kept.inputs.digest_in(tree_) == kept.inputs_digest;
  }

  bool restore_setup() {
    const auto restore_from = [&](TreeRole maker) {
      auto kept = restore_files(cache_, job_, files_, setup_key(maker),
                                [&](const KeptFiles& found) { return would_find_the_same(found); });
      if (kept) used_ = std::move(kept->inputs.used);
      return kept.has_value();
    };
    return restore_from(role_) || (role_ == TreeRole::kChange && restore_from(TreeRole::kBase));
  }

  static bool differs(const KeptFiles& kept, const Entry& entry) {
    const auto digest = kept.digests.find(entry.path);
    return digest == kept.digests.end() || digest->second != hex(entry.digest);
  }

  std::optional<KeptFiles> restore_build(const TrackedBuild& build) {
    const auto suits = [&](const KeptFiles& kept) {
      return would_find_the_same(kept) && std::ranges::all_of(tree_.entries, [&](const Entry& one) {
               return !one.is_file() || !kept.compiled.contains(one.path) || !differs(kept, one) ||
                      has_suffix_in(one.path, build.source_suffixes);
             });
    };
    auto kept = restore_files(cache_, job_, files_, build_key(), suits);
    has_restored_build_ = kept.has_value();
    return kept;
  }

  // Gives each file the time that it had in the base's build or, if it differs, the present.
  void date_sources(const KeptFiles& kept) {
    TreeCursor copy(tree_.top);
    for (const Entry& entry : tree_.entries) {
      const auto time = kept.times.find(entry.path);
      std::array<timespec, 2> times{timespec{0, UTIME_OMIT}, timespec{0, UTIME_NOW}};
      if (entry.is_file() && differs(kept, entry)) {
        if (kept.compiled.contains(entry.path)) to_compile_.push_back(entry.path);
      } else if (time != kept.times.end()) {
        times[1] = timespec_of(static_cast<int64_t>(parse_unsigned(time->second).value_or(0)));
      } else {
        continue;
      }
      const NameInFolder file(copy, entry.path);
      // One that is gone was removed by the build.
      if (utimensat(file.folder, file.name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW) < 0 &&
          file.folder >= 0 && !means_gone(errno)) {
        throw CacheUnfit("the sources cannot be dated");
      }
    }
  }

  void watch_tree() {
    Strings paths{""};
    for (const Entry& entry : tree_.entries) paths.push_back(entry.path);
    watch_.emplace(tree_.top, std::move(paths));
  }

  Paths end_watch() {
    Paths used = watch_ ? std::move(*watch_).used() : Paths();
    watch_.reset();
    return used;
  }

  void before_stage(size_t done) {
    if (keeps_setup_ && done == checks_.setup.size()) {
      used_ = end_watch();
      keep_setup();
      if (keeps_build_) watch_tree();
    }
    if (!build_ || done < build_->stage || done > build_->stage + 1) return;
    if (done == build_->stage) {
      used_.merge(end_watch());
      if (keeps_build_) watch_tree();
      if (has_restored_build_) watch_.emplace(tree_.top, to_compile_);
    } else if (keeps_build_) {
      keep_build(end_watch());
    } else if (end_watch().size() < to_compile_.size()) {
      throw CacheUnfit("the build did not notice a changed source");
    }
  }

  KeptFiles describe(bool all_names) const {
    KeptFiles kept{.inputs = {used_, all_names}};
    kept.inputs.used.insert("");
    kept.inputs_digest = kept.inputs.digest_in(tree_);
    return kept;
  }

  void keep_setup() {
    if (names_changed_files(checks_.setup, job_.sources.tree, used_)) return;
    // A package manager looks only beside the files that it reads. A script may look anywhere.
    keep_files(cache_, job_, files_,
               {setup_key(role_), "setup", describe(/*all_names=*/checks_.detected.empty())});
  }

  void keep_build(Paths compiled) {
    KeptFiles kept = describe(/*all_names=*/true);
    kept.compiled = std::move(compiled);
    TreeCursor copy(tree_.top);
    for (const Entry& entry : tree_.entries) {
      kept.digests[entry.path] = hex(entry.digest);
      const auto now = copy.status(entry.path);
      if (!now) continue;
      // What the build wrote would take the place of the change's own file.
      if (entry.is_file() && stamp_of(*now) != entry.stamp) kept.inputs.used.insert(entry.path);
      kept.times[entry.path] = concat(stamp_of(*now).modified_ns);
    }
    kept.inputs_digest = kept.inputs.digest_in(tree_);
    keep_files(cache_, job_, files_, {build_key(), "build", std::move(kept)});
  }

  // Go's cache goes by content, but overlooks the headers of cgo that lie in other folders.
  std::string digest_of_c_files() const {
    StageInputs inputs;
    for (const Entry& entry : job_.sources.tree.entries) {
      if (has_suffix_in(entry.path, kCSuffixes)) inputs.used.insert(entry.path);
    }
    return inputs.digest_in(job_.sources.tree);
  }

  void keep_go_cache() {
    const Caller& caller = job_.facts.caller;
    std::string folder = caller.expand("$GOCACHE");
    if (folder.empty()) folder = caller.expand("$XDG_CACHE_HOME/go-build");
    const std::string layer = concat("layers/", layer_name(Resolver().resolve(folder).real));
    const auto is_go_cache = [&](std::string_view path) {
      return is_within(path, layer) ||
             (!path.starts_with("layers/") && has_text(path, "/go-build/"));
    };
    keep_files(cache_, job_, files_,
               {build_key(), "build", {.inputs_digest = digest_of_c_files()}, is_go_cache});
  }

  const Cache& cache_;
  TreeRole role_;
  const VerifyJob& job_;
  const Checks& checks_;
  Repository& repository_;
  SuiteFiles& files_;
  VerifyReport& report_;
  std::optional<TrackedBuild> build_;
  Tree tree_;  // the copy, before any stage
  bool has_go_cache_ = false, has_restored_build_ = false;
  bool keeps_setup_ = false, keeps_build_ = false;
  std::optional<UseWatch> watch_;
  Paths used_;          // by the stages before the build
  Strings to_compile_;  // changed since the build that was restored
};

}  // namespace

bool needs_real_copy(const Cache& cache, const VerifyJob& job) {
  return cache.keeps_files &&
         (installs_anything(job.checks) || (job.baseline && tracked_build(job.checks)));
}

std::optional<Problem> run_cached_suite(const Cache& cache, TreeRole role, const VerifyJob& job,
                                        Repository& repository, SuiteFiles& files,
                                        SuiteOptions options, VerifyReport& report) {
  if (!cache.keeps_files) return run_suite(job, files, std::move(options), report);
  return CachedSuite(cache, role, job, repository, files, report).run(std::move(options));
}

}  // namespace cordon::verify
