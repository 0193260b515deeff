#include "verify/detect/detect.hpp"

#include "verify/baseline/build_files.hpp"

namespace cordon::verify {
namespace {

Checks detect_in(const ProjectFiles& files, const std::string& folder,
                 const DetectOptions& detect_options) {
  Project project(files, folder, detect_options);
  for (const auto detect : {detect_cargo, detect_go, detect_java, detect_meson_or_cmake,
                            detect_node, detect_python, detect_make}) {
    detect(project);
  }
  return std::move(project.checks);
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
    if (folder == path || folder == last || folder.starts_with('.') ||
        contains(split("doc docs example examples vendor third_party", ' '), folder)) {
      continue;
    }
    last = folder;
    const Checks found = detect_in(files, std::string(folder), detect_options);
    all.setup.insert(all.setup.end(), found.setup.begin(), found.setup.end());
    all.stages.insert(all.stages.end(), found.stages.begin(), found.stages.end());
    all.detected.insert(all.detected.end(), found.detected.begin(), found.detected.end());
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

OutputPatterns& Project::add(std::vector<Stage>& list, const char* name, std::string run) {
  list.push_back({concat(checks.detected.back(), ":", name), std::move(run), folder_});
  OutputPatterns& patterns = list.back().patterns;
  patterns.is_detected = true;
  patterns.runs_tests = std::string_view(name) == "test";
  return patterns;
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

bool Project::uses(std::string_view command) {
  if (!automation_) {
    automation_ = files.text_of("Makefile justfile .gitlab-ci.yml .pre-commit-config.yaml");
    const ProjectFiles workflows = files.within(".github/workflows");
    for (const auto path : workflows.paths()) *automation_ += workflows.read(path).value_or("");
  }
  return has_text(*automation_, command);
}

bool Project::has_make_target(std::string_view target) {
  if (make_targets_) return make_targets_->contains(target);
  Paths& targets = make_targets_.emplace();
  for (const auto& [path, text] : read_makefiles(files)) {
    for (const auto line : split(text, '\n')) {
      const size_t colon = line.find(':');
      if (line.starts_with('\t') || colon == std::string_view::npos || line.find('#') < colon ||
          line.find('=') <= colon + 1) {
        continue;
      }
      for (const auto name : split(line.substr(0, colon), ' ')) targets.emplace(trim(name));
    }
  }
  return targets.contains(target);
}

}  // namespace cordon::verify
