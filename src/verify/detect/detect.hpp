#pragma once

#include <functional>
#include <string>

#include "verify/detect/checks.hpp"
#include "verify/detect/project_files.hpp"

// Detects the checks of a project that has no cordon.json. docs/verify.md has the table.
namespace cordon::verify {

// Describes what the checks will find around them. Paths are from the top of the workspace.
struct DetectOptions {
  bool setup_is_online = false;
  bool has_build_output = false;  // compiled files that git does not ignore
  std::string start_folder;
  // Returns where a command finds this file of an installed dependency. The path is absolute or, in
  // a copy whose path is not yet known, relative to its top.
  std::function<std::optional<std::string>(const std::string& path)> find_installed;
};

Checks detect_checks(const ProjectFiles& files, const DetectOptions& options);

// One folder that may be a project, and the checks found in it so far.
class Project {
 public:
  Project(const ProjectFiles& all, std::string folder, const DetectOptions& detect_options)
      : files(all.within(folder)), options(detect_options), folder_(std::move(folder)) {}

  const ProjectFiles files;
  const DetectOptions& options;
  Checks checks;

  void begin(std::string kind) { checks.detected.push_back(std::move(kind)); }
  OutputPatterns& add_setup(std::string run) {
    return add(checks.setup, "install", std::move(run));
  }
  OutputPatterns& add_stage(const char* name, std::string run) {
    return add(checks.stages, name, std::move(run));
  }

  // Finds a file of an installed dependency. The result is absolute, or relative to this folder.
  std::optional<std::string> installed(const std::string& path) const;
  // Tells whether its Makefile, hooks or CI workflows run `command`.
  bool uses(std::string_view command);
  bool has_make_target(std::string_view target);

 private:
  OutputPatterns& add(std::vector<Stage>& list, const char* name, std::string run);

  std::string folder_;
  std::optional<std::string> automation_;
  std::optional<Paths> make_targets_;
};

void detect_cargo(Project& project);
void detect_go(Project& project);
void detect_java(Project& project);
void detect_meson_or_cmake(Project& project);
void detect_make(Project& project);
void detect_node(Project& project);
void detect_python(Project& project);

}  // namespace cordon::verify
