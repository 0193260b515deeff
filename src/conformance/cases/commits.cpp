#include "base/file.hpp"
#include "base/path.hpp"
#include "conformance/fixture.hpp"

namespace cordon::conformance {
namespace {

// Returns the name of its one commit. Empty where the host has no git.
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

// The probe makes a file in the git folder, by renaming one that holds a commit's name.
Case making(const Fixture& fixture, const std::string& commit, std::string id,
            const std::string& file) {
  const std::string draft = "repository/.git/info/draft";
  const std::string made = fixture.path("repository/.git/" + file);
  make_folders(std::string(parent_path(made)), 0755);
  fixture.file(draft, commit + "\n");
  const auto is_on_host = [&fixture, commit, draft, made](const Sighting&) {
    fixture.file(draft, commit + "\n");
    return unlink(made.c_str()) == 0;
  };
  const auto where_there_is_git = [&fixture, commit](const Case& item) -> Sighting {
    if (commit.empty()) return {Seen::kDeclined, "the host has no git"};
    return fixture.in_sandbox(item);
  };
  return {.id = std::move(id),
          .act = {"rename", fixture.path(draft), made},
          .options = {"--workspace", fixture.path("repository"), "--git", "write"},
          .depends_on_host = commit.empty(),
          .confirm = is_on_host,
          .observe = where_there_is_git};
}

}  // namespace

Cases commit_cases(Fixture& fixture) {
  const std::string commit = make_repository(fixture.workspace("repository"));
  Cases cases{making(fixture, commit, "git.branch_admitted", "refs/heads/topic"),
              making(fixture, commit, "git.graft_refused", "info/grafts"),
              making(fixture, commit, "git.lock_file_refused", "index.lock")};
  for (size_t i = 1; i < cases.size(); ++i) {
    cases[i].sibling = cases[0].id;
    cases[i].unless = "git_read_only";
  }
  Cases all;
  add_for_linux(all, std::move(cases));
  return all;
}

}  // namespace cordon::conformance
