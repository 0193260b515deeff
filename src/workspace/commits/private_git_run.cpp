#include "workspace/commits/private_git_run.hpp"

#include <poll.h>
#include <sys/file.h>
#include <sys/wait.h>

#include <csignal>
#include <list>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "base/poller.hpp"
#include "host/git/commit_recovery.hpp"
#include "workspace/changes/kept_commits.hpp"
#include "workspace/commits/git_proof.hpp"
#include "workspace/commits/git_return.hpp"
#include "workspace/commits/private_git.hpp"
#include "workspace/commits/return_repository.hpp"

namespace cordon {
namespace {

// The descriptors of the process that waits for a run.
constexpr int kWorkFd = 3, kInitFd = 4;

// Where the command finds something else in the workspace than the host has.
Paths masked_paths(const HostFacts& facts, const Plan& plan) {
  Paths paths;
  for (const auto* list : {&facts.hidden, &facts.credentials, &facts.tmpfs}) {
    for (const HostPath& path : *list) paths.insert(path.real);
  }
  for (const auto& [target, action, optional] : plan.rules) {
    if (std::holds_alternative<Generate>(action) || std::holds_alternative<Hide>(action))
      paths.insert(target);
  }
  for (const FoundGrant& grant : facts.grants) {
    if (grant.at.empty()) paths.erase(grant.source.real);
    if (!grant.at.empty()) paths.insert(grant.at);
  }
  std::erase_if(paths, [&](const std::string& path) {
    const auto own = path_within(path, facts.workspace.value().real);
    return !own || !is_safe_path(*own);
  });
  return paths;
}

class PrivateGits : public Extension {
 public:
  explicit PrivateGits(const HostFacts& facts) : facts_(facts) {}

  void amend(Plan& plan) override {
    const Paths masked = masked_paths(facts_, plan);
    for (PrivateGit& git : gits_) git.pass_over(masked);
  }
  bool holds_the_start() const override { return false; }

 protected:
  const HostFacts& facts_;
  std::list<PrivateGit> gits_;
};

// In a copy, they lie beside it, and so last for all the runs that share it.
class InCopy : public PrivateGits {
 public:
  InCopy(HostFacts& facts, bool keeps_changes, bool has_mounts, bool only_plan)
      : PrivateGits(facts) {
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
    return std::make_unique<InCopy>(facts, keeps_changes, has_mounts, only_plan);
  if (!has_mounts || policy.workspace.git != GitAccess::kWrite ||
      policy.workspace.mode != WorkspaceMode::kWrite) {
    return nullptr;
  }
  auto gits = std::make_unique<InRepository>(facts);
  for (const HostPath& host : outermost_git_folders(facts)) {
    const auto shows_it = [&](const FoundGrant& grant) {
      return grant.source.real == host.real && grant.at.empty();
    };
    if (std::none_of(facts.grants.begin(), facts.grants.end(), shows_it))
      gits->add(host, facts.substitutes, only_plan);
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
