// usage: weakened-conformance WEAKNESS HELPER PROBE [PREFIX...]
// Runs the contract against a sandbox with one thing wrong, and prints each id and its verdict.
// The shipped programs hold none of this.

#include <cstdio>
#include <cstdlib>
#include <map>

#include "base/file.hpp"
#include "base/path.hpp"
#include "conformance/fixture.hpp"

namespace {

using namespace cordon;
using conformance::Subject;

std::string in_fixture(const Plan& plan, std::string_view name) {
  return normal_path(join_path(parent_path(plan.chdir), name));
}

template <typename Kind>
void drop_steps(Plan& plan) {
  std::erase_if(plan.rules, [&](const Rule& rule) {
    return std::holds_alternative<Kind>(rule.action) &&
           is_within(rule.target, in_fixture(plan, "."));
  });
}

// Before the root is sealed.
void show(Plan& plan, const std::string& source, const std::string& target) {
  Show bind{source, Access::kWrite};
  if (plan.root == RootMethod::kMapped) bind.acts_as = Identity{0, 0};
  plan.rules.insert(plan.rules.end() - 1, {target, bind});
}

void set_access(Plan& plan, Access access) {
  for (Rule& rule : plan.rules) {
    auto* bind = std::get_if<Show>(&rule.action);
    if (bind && is_within(rule.target, in_fixture(plan, "."))) bind->access = access;
  }
}

void show_the_real_tree(Plan& plan) { show(plan, plan.chdir, plan.chdir); }

void drop_shm_size(Plan& plan) {
  for (Rule& rule : plan.rules) {
    if (auto* folder = std::get_if<Private>(&rule.action)) folder->size.reset();
  }
}

void drop_git_guard(Plan& plan) {
  std::erase_if(plan.rules, [&](const Rule& rule) {
    return std::holds_alternative<Seal>(rule.action) && base_name(rule.target) == ".git";
  });
  drop_steps<GitView>(plan);
  drop_steps<Protect>(plan);
  drop_steps<Generate>(plan);
}

// The guard process watches only the folders that it knows by name.
void hide_workspace_from_guards(Plan& plan) {
  for (Rule& rule : plan.rules) {
    auto* bind = std::get_if<Show>(&rule.action);
    if (bind && rule.target == plan.chdir) bind->source += "/.";
  }
}

void drop_git_guard_and_say_so(Plan& plan) {
  drop_git_guard(plan);
  plan.missing.emplace_back("git_read_only");
}

void show_real_git_folder(Plan& plan) {
  for (Rule& rule : plan.rules) {
    auto* bind = std::get_if<Show>(&rule.action);
    if (bind && bind->source.starts_with(rule.target + "/cordon/")) bind->source = rule.target;
  }
}

using Amendment = void (*)(Plan&);

const std::map<std::string_view, Amendment> kAmendments{
    {"outside",
     [](Plan& plan) { show(plan, in_fixture(plan, "outside"), in_fixture(plan, "outside")); }},
    {"private_home",
     [](Plan& plan) { show(plan, in_fixture(plan, "home"), in_fixture(plan, "home")); }},
    {"private_tmp", [](Plan& plan) { show(plan, in_fixture(plan, "temp"), "/tmp"); }},
    {"read_only", [](Plan& plan) { set_access(plan, Access::kWrite); }},
    {"masks", drop_steps<Hide>},
    {"settings", drop_steps<Generate>},
    {"pins", drop_steps<Pin>},
    {"copy", show_the_real_tree},
    {"git_guard", drop_git_guard},
    {"putting_back", hide_workspace_from_guards},
    {"private_git", show_real_git_folder},
    {"environment",
     [](Plan& plan) { plan.environment[conformance::kCanaryVariable] = probe::kCanary; }},
    {"network", [](Plan& plan) { plan.own_network = false; }},
    {"socket_rules",
     [](Plan& plan) {
       plan.sockets = {};
       drop_steps<Hide>(plan);
     }},
    {"ioctls", [](Plan& plan) { plan.filter.allow = {"@any_ioctl"}; }},
    {"allow_list",
     [](Plan& plan) {
       plan.filter.allow = {"@keyring", "@any_socket"};
     }},
    {"deny_list", [](Plan& plan) { plan.filter.deny.clear(); }},
    {"no_nesting", [](Plan& plan) { plan.filter.nested = true; }},
    {"setuid_guard", [](Plan& plan) { plan.filter.for_root = false; }},
    {"rlimits", [](Plan& plan) { plan.rlimits.clear(); }},
    {"shm_size", drop_shm_size},
    {"private_size", [](Plan& plan) { plan.private_bytes = 0; }},
    {"affinity", [](Plan& plan) { plan.cpus.clear(); }},
    {"wrapper_decision", [](Plan& plan) { plan.environment.erase("RUSTC_WRAPPER"); }},
    {"too_strict", [](Plan& plan) { set_access(plan, Access::kRead); }},
    {"false_declaration", [](Plan& plan) { plan.missing.emplace_back("git_read_only"); }},
    {"true_declaration", drop_git_guard_and_say_so},
};

struct Amender : Extension {
  void amend(Plan& plan) override { amendment(plan); }
  Amendment amendment = nullptr;
};

Receipt run_without_limits(RunRequest request) {
  request.policy.limits = {};
  return run(request);
}

Receipt run_without_sandbox(const RunRequest& request) {
  const Stdio& stdio = request.options.stdio;
  HostCommand command{request.command, {}, {{0, stdio.descriptors[0]}}, *request.policy.chdir};
  for (const auto entry : current_caller().environment) command.environment.emplace_back(entry);
  for (const auto& name : list_folder("/proc/self/fd")) {
    const int fd = std::stoi(name);
    if (fd > 2 && fcntl(fd, F_GETFD) == 0) command.descriptors[fd] = fd;
  }
  if (!stdio.capture) {
    command.descriptors[1] = stdio.descriptors[1];
    return {.outcome = Exited{spawn(command).wait_for_exit_code()}};
  }
  const Captured ended = capture(command);
  stdio.capture(1, ended.out);
  return {.outcome = Exited{ended.status}};
}

void weaken(Subject& subject, std::string_view weakness, Amender& amender) {
  if (weakness == "limits") {
    subject.run = run_without_limits;
  } else if (weakness == "everything") {
    subject.run = run_without_sandbox;
    subject.missing = [](const RunRequest&) { return Strings(); };
  } else if (weakness == "guardians_policy") {
    subject.base.policy.environment.pass = {conformance::kCanaryVariable};
    subject.base.policy.filesystem.write = {{"../outside"}};
  } else if (weakness == "false_receipt") {
    subject.missing = [](const RunRequest&) { return Strings{"private_pids"}; };
  } else if (weakness == "refuses_grants") {
    subject.run = [](const RunRequest& request) {
      return request.policy.filesystem.read.empty() ? run(request) : Receipt{.outcome = Refused{}};
    };
  } else if (weakness != "nothing") {
    amender.amendment = kAmendments.at(weakness);
    subject.base.options.extensions = {&amender};
  }
}

}  // namespace

int main(int count, char** words) try {
  if (count < 4) return 2;
  Subject subject{.helper = words[2], .probe = words[3]};
  Amender amender;
  weaken(subject, words[1], amender);
  for (const auto& finding : examine(subject, {words + 4, words + count})) {
    write_all(STDOUT_FILENO, concat(finding.id, " ", name_of(finding.verdict), "\n"));
  }
} catch (const std::exception& error) {
  say(error.what());
  return 2;
}
