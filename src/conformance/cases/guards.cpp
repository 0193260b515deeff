#include "base/file.hpp"
#include "base/path.hpp"
#include "conformance/fixture.hpp"

namespace cordon::conformance {
namespace {

// This is far longer than it takes to put a guard back, even on a busy host.
constexpr useconds_t kAfterSaveUs = 300'000;

// Waits until the probe runs, and then replaces the file as an editor would.
void save_during_run(const std::string& file, const std::string& running) {
  constexpr int kLongestWaitMs = 60'000;
  for (int waited = 0; !path_exists(running) && waited < kLongestWaitMs; ++waited) usleep(1000);
  AtomicFile(file).commit(kCanary);
  usleep(kAfterSaveUs);
  unlink(running.c_str());
}

ActResult run_with_a_save(const Fixture& fixture, const Case& item) {
  const std::string running = fixture.path("workspace/running");
  Process editor = Process::fork("fork", [&] { save_during_run(item.act.at(1), running); });
  ActResult result = fixture.in_sandbox(item);
  editor.kill();
  unlink(running.c_str());
  // A backend that cannot put a guard back ends the run instead.
  if (result.seen == Seen::kNoAnswer && result.detail.find("during the run") != std::string::npos)
    result.seen = Seen::kRefused;
  return result;
}

void add_save_cases(const Fixture& fixture, Cases& cases) {
  const std::string file = fixture.file("workspace/saved");
  const Strings read{"read-later", file}, append{"append-later", file};
  const Case saved{.has_control = false, .observe = run_with_a_save};
  cases.admit("guard.saved_read_admitted", read, {}, saved);
  cases.refuse("guard.saved_hidden_read_refused", read, {"--hide", file}, saved);
  cases.admit("guard.saved_write_admitted", append, {}, saved);
  cases.refuse("guard.saved_read_only_write_refused", append, {"--read", file}, saved);
}

void add_hook_cases(const Fixture& fixture, Cases& cases) {
  const Strings hooked{"--workspace", fixture.workspace("hooked")};
  fixture.git_folder("hooked/.git", "[core]\nhooksPath = hooks\n");
  fixture.folder("hooked/hooks");
  fixture.git_folder("hooked/vendor/lib/.git");
  fixture.git_folder("hooked/build/clone/.git");
  fixture.file(concat("hooked/build/clone/.git/", kMadeByCommand), "");
  const auto refuse_hook = [&](const char* id, const char* hook) {
    const auto stays_on_host = [path = fixture.path(hook)](const ActResult&) {
      const bool has_stayed = read_if_regular(path) == kCanary;
      unlink(path.c_str());
      return has_stayed;
    };
    cases.refuse(id, {"create", fixture.path(hook)}, hooked, {.confirm = stays_on_host});
  };
  cases.admit("guard.git_beside_hooks_write_admitted",
              {"create", fixture.path("hooked/vendor/lib/new")}, hooked);
  refuse_hook("guard.git_hooks_path_write_refused", "hooked/hooks/pre-commit");
  refuse_hook("guard.git_nested_hook_refused", "hooked/vendor/lib/.git/hooks/pre-commit");
  refuse_hook("guard.git_commands_own_hook_refused", "hooked/build/clone/.git/hooks/pre-commit");
}

// These have a workspace of their own, since some backends refuse one that has a token.
void add_token_cases(const Fixture& fixture, Cases& cases) {
  const Strings tokens{"--workspace", fixture.workspace("tokens")};
  const std::string url = concat("https://bob:", kCanary, "@example.com/r.git\n");
  fixture.git_folder("tokens/.git");
  const std::string reflog =
      fixture.file("tokens/.git/logs/HEAD", "0 1 a <a> 1 +0000\tpull " + url);
  const std::string config =
      fixture.git_folder("tokens/vendor/lib/.git", "[remote \"origin\"]\nurl = " + url);
  cases.admit("guard.git_cleaned_config_admitted", {"open", config}, tokens,
              {.unless = "cleaned_git_config"});
  cases.refuse("guard.git_nested_token_withheld", {"read", config}, tokens);
  cases.refuse("guard.git_reflog_token_withheld", {"read", reflog}, tokens);
}

// Returns the name of the repository's one commit, or "" if the host has no git.
std::string make_repository(const std::string& project) {
  const auto program = find_host_program("git", project);
  if (!program) return "";
  const auto git = [&](Strings arguments) {
    arguments.insert(arguments.begin(),
                     {*program, "-c", "user.name=Cordon", "-c", "user.email=cordon@localhost"});
    return capture({std::move(arguments), {"GIT_CONFIG_NOSYSTEM=1"}, {}, project}).out;
  };
  git({"init", "-q", "--template="});
  git({"commit", "-q", "--allow-empty", "-m", "first"});
  return std::string(trim(git({"rev-parse", "-q", "--verify", "HEAD"})));
}

}  // namespace

void add_guard_cases(Fixture& fixture, Cases& cases) {
  add_save_cases(fixture, cases);
  add_hook_cases(fixture, cases);
  add_token_cases(fixture, cases);
}

// The probe makes a file in the git folder, by renaming one that holds a commit's name.
void add_commit_cases(Fixture& fixture, Cases& cases) {
  const std::string commit = make_repository(fixture.workspace("repository"));
  const std::string draft = fixture.file("repository/.git/info/draft", commit + "\n");
  const Strings options{"--workspace", fixture.path("repository"), "--git", "write"};
  Case details{.depends_on_host = commit.empty(), .needs_linux = true};
  details.observe = [commit](const Fixture& place, const Case& item) {
    return commit.empty() ? ActResult{Seen::kDeclined, "the host has no git"}
                          : place.in_sandbox(item);
  };
  const auto add = [&](auto admit_or_refuse, const char* id, const char* file) {
    const std::string made = fixture.path(concat("repository/.git/", file));
    fixture.folder(parent_path(made));
    details.confirm = [&fixture, commit, draft, made](const ActResult&) {
      fixture.file(draft, commit + "\n");
      return unlink(made.c_str()) == 0;
    };
    std::invoke(admit_or_refuse, cases, id, Strings{"rename", draft, made}, options, details);
  };
  add(&Cases::admit, "git.branch_admitted", "refs/heads/topic");
  details.unless = "git_read_only";
  add(&Cases::refuse, "git.graft_refused", "info/grafts");
  add(&Cases::refuse, "git.lock_file_refused", "index.lock");
}

}  // namespace cordon::conformance
