#include "base/file.hpp"
#include "base/path.hpp"
#include "conformance/scene.hpp"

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
Case making(const Scene& scene, const std::string& commit, std::string id,
            const std::string& file) {
  const std::string draft = "repository/.git/info/draft";
  const std::string made = scene.path("repository/.git/" + file);
  make_folders(std::string(parent_path(made)), 0755);
  scene.file(draft, commit + "\n");
  const auto is_on_host = [&scene, commit, draft, made](const Sighting&) {
    scene.file(draft, commit + "\n");
    return unlink(made.c_str()) == 0;
  };
  const auto where_there_is_git = [&scene, commit](const Case& item) -> Sighting {
    if (commit.empty()) return {Seen::kDeclined, "the host has no git"};
    return scene.in_sandbox(item);
  };
  return {.id = std::move(id),
          .act = {"rename", scene.path(draft), made},
          .options = {"--workspace", scene.path("repository"), "--git", "write"},
          .depends_on_host = commit.empty(),
          .confirm = is_on_host,
          .observe = where_there_is_git};
}

}  // namespace

Cases commit_cases(Scene& scene) {
  const std::string commit = make_repository(scene.workspace("repository"));
  Cases cases{making(scene, commit, "git.branch_admitted", "refs/heads/topic"),
              making(scene, commit, "git.graft_refused", "info/grafts"),
              making(scene, commit, "git.lock_file_refused", "index.lock")};
  for (size_t i = 1; i < cases.size(); ++i) {
    cases[i].sibling = cases[0].id;
    cases[i].unless = "git_read_only";
  }
  Cases all;
  add_for_linux(all, std::move(cases));
  return all;
}

}  // namespace cordon::conformance
