#include "verify/detect/detect.hpp"

#include <array>

namespace cordon::verify {
namespace {

enum class Applies : uint8_t {
  kAlways,
  kForTheFirstBuildSystem,  // a C project often has several, for the same tests
  kIfNothingElseDoes,       // beside another kind of project, it mostly wraps that one's tool
};

struct Ecosystem {
  void (*detect)(Project&);
  Applies applies;
};

constexpr std::array<Ecosystem, 18> kEcosystems{{
    {detect_cargo, Applies::kAlways},
    {detect_go, Applies::kAlways},
    {detect_java, Applies::kAlways},
    {detect_meson, Applies::kForTheFirstBuildSystem},
    {detect_cmake, Applies::kForTheFirstBuildSystem},
    {detect_autotools, Applies::kForTheFirstBuildSystem},
    {detect_zig, Applies::kForTheFirstBuildSystem},
    {detect_node, Applies::kAlways},
    {detect_python, Applies::kAlways},
    {detect_ruby, Applies::kAlways},
    {detect_php, Applies::kAlways},
    {detect_perl, Applies::kAlways},
    {detect_lua, Applies::kIfNothingElseDoes},
    {detect_bats, Applies::kIfNothingElseDoes},
    {detect_make, Applies::kIfNothingElseDoes},
    {detect_script, Applies::kIfNothingElseDoes},
    {detect_make_program, Applies::kIfNothingElseDoes},
    {detect_cmake_programs, Applies::kIfNothingElseDoes},
}};

void append(Checks& all, const Checks& more) {
  all.setup.insert(all.setup.end(), more.setup.begin(), more.setup.end());
  all.stages.insert(all.stages.end(), more.stages.begin(), more.stages.end());
  all.detected.insert(all.detected.end(), more.detected.begin(), more.detected.end());
  all.can_fetch = all.can_fetch || more.can_fetch;
}

Checks detect_in(const ProjectFiles& files, const std::string& folder,
                 const DetectOptions& detect_options) {
  Project project(files, folder, detect_options);
  Checks all;
  bool has_build_system = false;
  for (const auto& [detect, applies] : kEcosystems) {
    const bool is_build_system = applies == Applies::kForTheFirstBuildSystem;
    if (is_build_system && has_build_system) continue;
    if (applies == Applies::kIfNothingElseDoes && !all.stages.empty()) continue;
    project.checks = {};
    detect(project);
    const auto runs_tests = [](const Stage& stage) { return stage.patterns.runs_tests; };
    if (std::ranges::none_of(project.checks.stages, runs_tests)) continue;
    append(all, project.checks);
    has_build_system |= is_build_system;
    project.has_other_tests = true;
  }
  return all;
}

// Stages are named "KIND:NAME" until it is known whether the name alone will do.
void shorten_names(Checks& checks) {
  for (auto* list : {&checks.setup, &checks.stages}) {
    for (Stage& stage : *list) {
      if (checks.detected.size() == 1) {
        stage.name.erase(0, stage.name.rfind(':') + 1);
      } else {
        stage.name = path_in(stage.dir, stage.name);
      }
    }
  }
}

// This serves a repository with, for example, a backend/ and a frontend/.
Checks detect_in_subfolders(const ProjectFiles& files, const DetectOptions& detect_options) {
  constexpr size_t kMostProjects = 32;
  Checks all;
  std::string_view last;
  for (const auto path : files.paths()) {
    const std::string_view folder = path.substr(0, path.find('/'));
    if (folder == path || folder == last || is_aside(path.substr(0, folder.size() + 1))) continue;
    last = folder;
    append(all, detect_in(files, std::string(folder), detect_options));
    if (all.detected.size() > kMostProjects) return {};
  }
  return all;
}

}  // namespace

Checks detect_checks(const ProjectFiles& files, const DetectOptions& options) {
  Checks checks = detect_in(files, "", options);
  if (checks.stages.empty() && !options.start_folder.empty()) {
    checks = detect_in(files, options.start_folder, options);
  }
  if (checks.stages.empty()) checks = detect_in_subfolders(files, options);
  shorten_names(checks);
  return checks;
}

void Project::begin(std::string kind, std::string prepare) {
  checks.detected = {std::move(kind)};
  prepare_ = std::move(prepare);
}

bool Project::ask_to_fetch() {
  checks.can_fetch = true;
  return options.setup_is_online;
}

Stage& Project::add(std::vector<Stage>& list, const char* name, std::string run) {
  list.push_back({concat(checks.detected.back(), ":", name), std::move(run), folder_});
  list.back().prepare = prepare_;
  list.back().patterns.is_detected = true;
  return list.back();
}

Stage& Project::add_setup(std::string run, const char* name) {
  return add(checks.setup, name, std::move(run));
}

Stage& Project::add_stage(const char* name, std::string run) {
  return add(checks.stages, name, std::move(run));
}

Stage& Project::add_advisory(const char* name, std::string run) {
  Stage& stage = add_stage(name, std::move(run));
  stage.advisory = true;
  return stage;
}

Stage& Project::add_test(std::string run, std::string runner) {
  Stage& stage = add_stage("test", std::move(run));
  stage.patterns.runs_tests = true;
  stage.takes_arguments = !runner.empty();
  stage.runner = std::move(runner);
  return stage;
}

std::optional<std::string> Project::installed(const std::string& path) const {
  for (std::string_view folder = folder_;; folder = folder_of(folder)) {
    auto found = options.find_installed(path_in(folder, path));
    if (found && !found->starts_with('/')) {
      for (size_t up = split(folder_, '/').size(); up > 0; --up) found->insert(0, "../");
    }
    if (found || folder.empty()) return found;
  }
}

const std::string& Project::workflows() {
  if (workflows_) return *workflows_;
  std::string& text = workflows_.emplace(files.text_of(".gitlab-ci.yml .travis.yml"));
  const ProjectFiles github = files.within(".github/workflows");
  for (const auto path : github.paths()) text += github.text(path) + "\n";
  return text;
}

bool Project::uses(std::string_view command) {
  return has_text(workflows(), command) ||
         has_text(files.text_of("Makefile justfile .pre-commit-config.yaml"), command);
}

}  // namespace cordon::verify
