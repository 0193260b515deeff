#include "workspace/commits/private_git.hpp"

#include <sys/file.h>

#include <list>
#include <optional>
#include <vector>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "base/poller.hpp"
#include "base/scratch.hpp"
#include "host/git/commit_recovery.hpp"
#include "host/git/contents.hpp"
#include "workspace/changes/kept_commits.hpp"
#include "workspace/commits/git_data.hpp"
#include "workspace/commits/git_record.hpp"
#include "workspace/commits/git_return.hpp"
#include "workspace/commits/return_objects.hpp"
#include "workspace/commits/return_repository.hpp"
#include "workspace/copy/files.hpp"
#include "workspace/git/plumbing.hpp"
#include "workspace/tree.hpp"

namespace cordon {
namespace {

constexpr size_t kLongestGitPath = 2048;

bool lies_in_any(std::string_view path, const std::vector<HostPath>& folders) {
  return std::ranges::any_of(folders,
                             [&](const HostPath& folder) { return is_within(path, folder.real); });
}

// Returns a line of info/exclude for exactly this path.
std::string pattern_for(std::string_view path) {
  std::string pattern = "/";
  for (const char letter : path) {
    if (contains(std::string_view("\\*?[ "), letter)) pattern += '\\';
    pattern += letter == '\n' || letter == '\r' ? '?' : letter;
  }
  return pattern + "\n";
}

// Returns the git folders of the workspace that lie in no other, without the hidden ones.
std::vector<HostPath> outermost_git_folders(const HostFacts& facts) {
  std::vector<HostPath> folders;
  Paths seen;
  for (const HostPath& folder : facts.git.folders) {
    if (facts.git.contents.contains(folder.real) && seen.insert(folder.real).second &&
        !lies_in_any(folder.real, facts.hidden) && !lies_in_any(folder.real, facts.tmpfs)) {
      folders.push_back(folder);
    }
  }
  return folders;
}

// A git folder that a command gets in place of the host's. It has the host's refs, index, hooks and
// rebuilt config, and borrows the host's objects through a read-only mount.
class PrivateGit {
 public:
  // It lies in `folder`, as git_record.hpp describes. `number` tells it from the run's others.
  // A backend that mounts nothing has a `whole_copy` of the host's folder instead, which is not
  // lent.
  PrivateGit(const HostFacts& facts, const HostPath& host, std::string folder, size_t number,
             const std::string& whole_copy = "")
      : facts_(facts),
        host_(host),
        folder_(std::move(folder)),
        private_(whole_copy.empty() ? path_in(folder_, kPrivateGit) : whole_copy),
        original_(whole_copy.empty() ? "" : host.real),
        number_(number),
        owner_(owner_of_files_in(host)),
        entries_(allowed_git_entries(host.real)),
        record_{facts.workspace.value().real} {
    std::erase_if(entries_, [&](const GitEntry& entry) { return is_hidden(entry.name); });
    // Folders come first, since a `git pack-refs` at work moves refs from there into a file.
    std::stable_partition(entries_.begin(), entries_.end(),
                          [](const GitEntry& entry) { return entry.kind == GitEntry::kFolder; });
    Paths names;
    for (const GitEntry& entry : entries_) names.insert(entry.name);
    for (const GitEntry& entry : entries_) {
      const std::string repository(folder_of(entry.name));
      if (entry.kind == GitEntry::kFolder && base_name(entry.name) == "objects" &&
          names.contains(path_in(repository, "HEAD"))) {
        stores_.push_back(repository);
      }
    }
    for (const Checkout& checkout : facts.git.checkouts) {
      if (!is_within(checkout.git_folder, host.real) ||
          !is_within(checkout.tree, record_.workspace))
        continue;
      const std::string own = path_within(checkout.git_folder, host.real).value_or("");
      record_.checkouts.push_back(
          {own, own, path_within(checkout.tree, record_.workspace).value_or("")});
    }
  }

  // Its notes go there, and not into its own folder.
  void keep_notes_in(std::string folder) { notes_ = std::move(folder); }

  // Makes the folder, unless an earlier run in the same copy has.
  void fill() {
    if (path_exists(original_.empty() ? private_ : folder_)) return;
    is_new_ = true;
    make_folders(folder_);
    if (!original_.empty()) return;
    make_folders_for(owner_, private_);
    for (const GitEntry& entry : entries_) add(entry);
    for (size_t store = 0; store < stores_.size(); ++store) add_objects(store);
  }

  // Notes what it holds now, so that the command's work can be told apart and brought back.
  void record() const {
    copy_git_data(private_, path_in(folder_, kBaseGit), {.owner = owner_, .original = original_});
    if (!original_.empty()) {
      create_file(path_in(folder_, kWholeCopy), S_IFLNK, private_);
      create_file(path_in(folder_, kOriginalGit), S_IFLNK, original_);
    }
    std::string known;
    for (const Strings* paths : {&facts_.git.found_trees, &facts_.git.found_bare}) {
      for (const auto& path : *paths) known.append(path).push_back('\0');
    }
    create_file(path_in(notes_, kKnownRepositories), 0644, known);
    if (notes_ != folder_) write_git_record(notes_, record_);
    write_git_record(folder_, record_);
  }

  // Keeps the host's objects of now, whatever `git gc` does there. They are on one file system.
  void hold_objects() const {
    for (const auto& repository : stores_) {
      const std::string objects = path_in(repository, "objects");
      const std::string held = path_in(path_in(folder_, kHeldObjects), objects);
      make_folders_for(owner_, held);
      cordon::hold_objects(path_in(host_.real, objects), held);
    }
  }

  // Makes a run use it.
  void lend(Substitutes& substitutes) const {
    substitutes.folders[host_.real] = {private_, owner_.value_or(facts_.caller.id)};
    Paths folders;
    for (const GitEntry& entry : entries_) {
      if (entry.kind == GitEntry::kFolder) folders.insert(entry.name);
    }
    for (size_t store = 0; store < stores_.size(); ++store) {
      for (const char* name : {"objects", "lfs/objects"}) {
        if (const std::string path = path_in(stores_[store], name); folders.contains(path))
          substitutes.read_only_sources[borrowed(store, name)] = path_in(host_.real, path);
      }
      // The tree's symlinks lead here. It is read-only, since nothing in it would come back.
      if (const std::string path = path_in(stores_[store], "annex/objects"); folders.contains(path))
        substitutes.read_only_sources[path_in(host_.real, path)] = path_in(host_.real, path);
    }
  }

  // Git-lfs keeps notes of its own in the config, which nobody misses.
  bool has_new_settings() const {
    const auto settings_in = [](std::string_view text) {
      auto settings = parse_git_config(text).settings;
      std::erase_if(settings, [](const GitSetting& one) { return one.section == "lfs"; });
      return settings;
    };
    const auto config = std::ranges::find(entries_, "config", &GitEntry::name);
    if (config == entries_.end() || config->kind != GitEntry::kText) return false;
    const Fd file(
        open(path_in(private_, "config").c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    return file && S_ISREG(status_of(file.get()).st_mode) &&
           settings_in(read_all(file.get(), kLargestInput)) != settings_in(config->text);
  }

  // Makes git in the sandbox ignore these absolute paths, at which the command finds something else
  // than the host has.
  void pass_over(const Paths& masked) {
    // Git is run only on what no command has touched.
    if (!std::exchange(is_new_, false)) return;
    std::string listing;
    for (const auto& path : masked) {
      if (const auto own = path_within(path, record_.workspace))
        listing.append(*own).push_back('\0');
    }
    if (!listing.empty()) create_file(path_in(notes_, kMaskedPaths), 0644, listing);
    for (const auto& checkout : record_.checkouts) {
      Paths own;
      const std::string tree = path_in(record_.workspace, checkout.tree);
      for (const auto& path : masked) add_if_within(own, path, tree);
      if (!own.empty()) ignore_in_checkout(checkout, own);
    }
  }

 private:
  bool is_hidden(const std::string& name) const {
    return lies_in_any(path_in(host_.real, name), facts_.hidden);
  }

  // Git-lfs looks for borrowed files in lfs/objects, beside each borrowed folder of objects.
  std::string borrowed(size_t store, const char* name) const {
    return concat("/run/cordon-git/", number_, "-", store, "/", name);
  }

  void add(const GitEntry& entry) const {
    if (entry.kind == GitEntry::kText) return write(entry.name, entry.text);
    const std::string file = path_in(private_, entry.name);
    make_folders_for(owner_, std::string(parent_path(file)));
    if (entry.kind == GitEntry::kFolder && base_name(entry.name) == "objects") return;
    TreeCursor host(host_.real);
    if (const int folder = host.folder(folder_of(entry.name)); folder >= 0)
      copy(folder, entry.name);
  }

  void add_objects(size_t store) const {
    const std::string& repository = stores_[store];
    const std::string objects = path_in(repository, "objects");
    for (const char* name : {"objects/pack", "hooks", "refs"}) {
      make_folders_for(owner_, path_in(private_, path_in(repository, name)));
    }
    std::string alternates = borrowed(store, "objects") + "\n";
    // From the mount, a relative path would lead elsewhere.
    const std::string real = path_in(host_.real, objects);
    const std::string further = read_if_regular(real + "/info/alternates").value_or("");
    for (const auto line : split(further, '\n')) {
      if (line.starts_with('.')) alternates += normal_path(join_path(real, line)) + "\n";
    }
    write(objects + "/info/alternates", alternates);
    // With a file in its way, `git annex add` cannot move the only copy of something into here.
    const std::string annex = path_in(repository, "annex");
    if (!path_exists(path_in(host_.real, annex + "/objects")))
      write(path_exists(path_in(host_.real, annex + "/index")) ? annex + "/objects" : annex, "");
  }

  // What the host's git removes meanwhile is left out.
  void copy(int folder, const std::string& path) const {
    if (path.size() > kLongestGitPath || path.ends_with(".lock") || is_hidden(path)) return;
    const std::string name(base_name(path));
    if (base_name(folder_of(path)) == "hooks" && name.ends_with(".sample")) return;
    const std::string to = path_in(private_, path);
    struct stat status {};
    if (fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) return expect_absent(path);
    if (const auto target = S_ISLNK(status.st_mode) ? read_link(name, folder) : std::nullopt) {
      create_file(to, S_IFLNK, *target);
      return give_to(owner_, to);
    }
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) return;
    const Fd opened(openat(folder, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (!opened) return expect_absent(path);
    if (!S_ISDIR(status_of(opened.get()).st_mode)) return copy_with_time(opened.get(), to, owner_);
    make_folders_for(owner_, to);
    for (const auto& child : list_folder(".", opened.get()))
      copy(opened.get(), path_in(path, child));
  }

  void write(const std::string& name, std::string_view text) const {
    const std::string file = path_in(private_, name);
    make_folders_for(owner_, std::string(parent_path(file)));
    write_all(open_file(file, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW, 0666).get(), text);
    give_to(owner_, file);
  }

  void ignore_in_checkout(const GitRecord::Checkout& checkout, const Paths& masked) const {
    constexpr size_t kMostPathspecs = 50;  // git tries each on every entry
    const std::string_view parent = folder_of(checkout.inside);
    const std::string repository(base_name(parent) == "worktrees" ? folder_of(parent)
                                                                  : checkout.inside);
    std::string patterns = "\n";
    for (const auto& path : masked) patterns += pattern_for(path);
    const std::string exclude = path_in(repository, "info/exclude");
    Resolver resolver;
    if (resolver.resolve(private_, exclude).links.empty()) write(exclude, patterns);

    const std::string index = path_in(private_, path_in(checkout.inside, "index"));
    const HostPath& found = resolver.resolve(index);
    if (!found.is_file() || !found.links.empty() || !find_host_program("git", record_.workspace))
      return;
    const std::string real = path_in(host_.real, repository);
    const GitFormat format = GitFormat::read(real + "/config");
    const std::string tree = path_in(record_.workspace, checkout.tree);
    const auto is_folder = [&](const auto& path) {
      return resolver.resolve(tree, path).is_folder();
    };
    // The usual case, an untracked .env, takes no git.
    if (std::ranges::none_of(masked, is_folder) &&
        indexed_files({tree, std::string(parent_path(index)), format.is_sha256 ? 32U : 20U},
                      {masked.begin(), masked.end()})
            .empty()) {
      return;
    }
    const ScratchFolder private_folder;
    const std::string scratch = private_folder.path() + "/git";
    const GitPlumbing git = GitPlumbing(format, scratch, record_.workspace)
                                .with_objects(scratch + "/objects", {real + "/objects"})
                                .in(std::string(parent_path(index)));
    Strings listing{"ls-files", "-z", "--"};
    if (masked.size() <= kMostPathspecs)
      listing.insert(listing.end(), masked.begin(), masked.end());
    // An index that git cannot read here is of no use inside either.
    const std::string names = git.attempt(listing).out;
    std::string tracked;
    for (const auto path : split(names, '\0')) {
      if (is_covered(path, masked)) tracked.append(path).push_back('\0');
    }
    const struct stat former = status_of(open_file(index, O_RDONLY).get());
    // A sparse checkout clears the first mark, and `git reset --hard` does not heed the second.
    for (const char* mark : {"--skip-worktree", "--assume-unchanged"}) {
      if (!tracked.empty()) git.attempt({"update-index", mark, "-z", "--stdin"}, tracked);
    }
    restore_time(index, former);
    give_to(owner_, index);
  }

  const HostFacts& facts_;
  const HostPath host_;
  const std::string folder_, private_;
  std::string notes_ = folder_;
  const std::string original_;  // as in GitDataOptions
  const size_t number_;
  const std::optional<Identity> owner_;
  std::vector<GitEntry> entries_;
  Strings stores_;  // the repositories in it that have objects
  GitRecord record_;
  bool is_new_ = false;
};

// The descriptors of the process that waits for a run.
constexpr int kWorkFd = 3, kInitFd = 4;

// Returns the paths where the command finds something else in the workspace than the host has.
Paths masked_paths(const Policy& policy, const HostFacts& facts, const Plan& plan) {
  const auto on_host = [&, &at = policy.workspace.at](const std::string& inside) {
    return at && is_within(inside, *at) ? rebase_path(inside, *at, facts.workspace.value().real)
                                        : inside;
  };
  Paths paths;
  for (const auto* list : {&facts.hidden, &facts.credentials, &facts.tmpfs}) {
    for (const HostPath& path : *list) paths.insert(path.real);
  }
  for (const auto& [target, action, optional] : plan.rules) {
    if (std::holds_alternative<Generate>(action) || std::holds_alternative<Hide>(action))
      paths.insert(on_host(target));
  }
  for (const FoundGrant& grant : facts.grants) {
    if (grant.at.empty()) paths.erase(grant.source.real);
    if (!grant.at.empty()) paths.insert(on_host(grant.at));
  }
  std::erase_if(paths, [&](const std::string& path) {
    const auto own = path_within(path, facts.workspace.value().real);
    return !own || !is_safe_path(*own);
  });
  return paths;
}

class PrivateGits : public Extension {
 public:
  PrivateGits(const Policy& policy, const HostFacts& facts) : policy_(policy), facts_(facts) {}

  void amend(Plan& plan) override {
    const Paths masked = masked_paths(policy_, facts_, plan);
    for (PrivateGit& git : gits_) git.pass_over(masked);
  }
  bool holds_the_start() const override { return false; }

 protected:
  const Policy& policy_;
  const HostFacts& facts_;
  std::list<PrivateGit> gits_;
};

// In a copy, they lie beside it, and so last for all the runs that share it.
class InCopy : public PrivateGits {
 public:
  InCopy(const Policy& policy, HostFacts& facts, bool keeps_changes, bool has_mounts,
         bool only_plan)
      : PrivateGits(policy, facts) {
    const std::string& workspace = facts.workspace.value().real;
    const Substitute copy = facts.substitutes.folders.at(workspace);
    const std::string layers(copy.layered ? facts.substitutes.layers
                                          : parent_path(parent_path(copy.source)));
    for (const HostPath& host : outermost_git_folders(facts)) {
      const std::string folder = only_plan ? scratch_root() + "/COPY-GIT"
                                           : concat(layers, "/", kGitInCopy, layer_name(host.real));
      std::string whole_copy;
      if (!has_mounts) {
        if (!is_within(host.real, workspace)) continue;
        whole_copy = rebase_path(host.real, workspace, copy.source);
        const HostPath found = Resolver().resolve(whole_copy);
        if (!found.is_folder() || !found.links.empty()) continue;
      }
      PrivateGit& git = gits_.emplace_back(facts, host, folder, gits_.size(), whole_copy);
      if (!only_plan) git.fill();
      if (!only_plan && keeps_changes) git.record();
      if (has_mounts) git.lend(facts.substitutes);
    }
  }
};

// Under --git write, each lies in its real git folder, where it outlasts a kill.
class InRepository : public PrivateGits {
 public:
  using PrivateGits::PrivateGits;
  InRepository(const InRepository&) = delete;
  InRepository& operator=(const InRepository&) = delete;
  // A run that fails does not get as far as finish().
  ~InRepository() override {
    try {
      bring_back();
    } catch (const std::exception& error) {
      say(error.what());
    }
  }

  void add(const HostPath& host, Substitutes& substitutes, bool only_plan) try {
    std::string folder = concat(host.real, "/", kGitWorks, "/RUN");
    if (!only_plan) {
      refuse_redirected_git(host.real, host.real);
      return_abandoned_git_work(host.real, facts_.workspace.value().real);
      folder = works_.emplace_back(claim_git_work(host)).path;
    }
    PrivateGit& git = gits_.emplace_back(facts_, host, folder, gits_.size());
    git.lend(substitutes);
    if (only_plan) return;
    git.keep_notes_in(proof_of(folder));
    git.fill();
    git.hold_objects();
    git.record();
  } catch (const SystemError& error) {
    throw Refusal(concat("--git write: ", error.what()),
                  concat("see that ", quote(host.real),
                         " is yours to write and has room, or leave --git write out"));
  }

  void attach(const BuiltSandbox& sandbox) override {
    if (works_.empty()) return;
    waiter_.kill();
    // A descriptor of its own, since a copy of ours would share our lock.
    const Fd work = open_file(".", O_RDONLY | O_DIRECTORY, 0, works_.back().lock.get());
    HostCommand command = commit_returner(facts_.workspace.value().real);
    command.arguments.emplace_back(kAfterRun);
    command.descriptors.insert({{kWorkFd, work.get()}, {kInitFd, sandbox.pidfd}});
    waiter_ = spawn(command);
  }

  void finish(Receipt& receipt) override {
    if (std::ranges::any_of(gits_, &PrivateGit::has_new_settings)) {
      say("the command changed the repository's config, and such changes do not come back; to keep "
          "a setting, set it outside the sandbox");
    }
    if (!bring_back() && std::holds_alternative<Exited>(receipt.outcome))
      receipt.outcome = BackendFailed{"the command's commits have not come back yet"};
  }

 private:
  bool bring_back() {
    bool all = true;
    for (const ClaimedFolder& work : works_)
      all = return_git_work(work.lock, facts_.workspace.value().real) && all;
    waiter_.kill();
    works_.clear();
    return all;
  }

  std::vector<ClaimedFolder> works_;
  Process waiter_;  // brings the commits back if this process is killed
};

}  // namespace

std::unique_ptr<Extension> use_private_git(const Policy& policy, HostFacts& facts,
                                           bool keeps_changes, bool only_plan) {
  if (!facts.workspace || facts.git.folders.empty()) return nullptr;
  const bool has_mounts =
      policy.backend != BackendKind::kLandlock && policy.backend != BackendKind::kSandboxExec;
  if (facts.substitutes.folders.contains(facts.workspace->real))
    return std::make_unique<InCopy>(policy, facts, keeps_changes, has_mounts, only_plan);
  if (!has_mounts || policy.workspace.git != GitAccess::kWrite ||
      policy.workspace.mode != WorkspaceMode::kWrite) {
    return nullptr;
  }
  auto gits = std::make_unique<InRepository>(policy, facts);
  for (const HostPath& host : outermost_git_folders(facts)) {
    const auto shows_it = [&](const FoundGrant& grant) {
      return grant.source.real == host.real && grant.at.empty();
    };
    if (std::ranges::none_of(facts.grants, shows_it)) gits->add(host, facts.substitutes, only_plan);
  }
  return gits;
}

void return_abandoned_commits(const std::string& workspace, bool after_run) {
  constexpr int kPatienceMs = 10'000;
  if (after_run) {
    check(retry([] { return flock(kWorkFd, LOCK_EX); }), "wait for the run");
    // The kernel ends the sandbox a moment after its supervisor.
    readable_within(kInitFd, kPatienceMs);
    return_git_work(Fd(kWorkFd), workspace, /*was_killed=*/true);
  }
  Resolver resolver;
  const auto own = find_git_folders(resolver, workspace);
  if (own) return_abandoned_git_work(own->common.real, workspace);
  Paths seen{own ? own->common.real : ""};
  for (const HostPath& folder : inspect_git(resolver, current_caller(), workspace).folders) {
    if (seen.insert(folder.real).second) return_abandoned_git_work(folder.real, workspace);
  }
}

}  // namespace cordon
