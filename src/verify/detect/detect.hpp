#pragma once

#include <functional>
#include <string>

#include "verify/detect/checks.hpp"
#include "verify/detect/makefile.hpp"
#include "verify/detect/project_files.hpp"

// Detects the checks of a project that has no cordon.json. cordon-detection(7) has the rules.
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

// Gives no stages unless one of them runs tests.
Checks detect_checks(const ProjectFiles& files, const DetectOptions& options);

// One folder that may be a project, and the checks found in it so far.
class Project {
 public:
  Project(const ProjectFiles& all, std::string folder, const DetectOptions& detect_options)
      : files(all.within(folder)),
        makefile(files),
        options(detect_options),
        folder_(std::move(folder)) {}

  const ProjectFiles files;
  const Makefile makefile;
  const DetectOptions& options;
  bool has_other_tests = false;  // a kind that was tried earlier has some
  Checks checks;

  // Starts the stages of one kind of project. `prepare` goes before the command of each.
  void begin(std::string kind, std::string prepare = "");
  // Notes that the project has something to fetch, and tells whether setup may use the network.
  bool ask_to_fetch();
  // Each result is valid until the next stage is added.
  Stage& add_setup(std::string run, const char* name = "install");
  Stage& add_stage(const char* name, std::string run);
  Stage& add_advisory(const char* name, std::string run);
  // With a `runner`, the end of `run` is that runner's call.
  Stage& add_test(std::string run, std::string runner = "");

  // Finds a file of an installed dependency. The result is absolute, or relative to this folder.
  std::optional<std::string> installed(const std::string& path) const;
  // Returns the text of its CI's settings.
  const std::string& workflows();
  // Tells whether its Makefile, hooks or CI workflows run `command`.
  bool uses(std::string_view command);

 private:
  Stage& add(std::vector<Stage>& list, const char* name, std::string run);

  std::string folder_;
  std::string prepare_;
  std::optional<std::string> workflows_;
};

// What one of these adds is dropped unless it includes a test stage.
void detect_autotools(Project& project);
void detect_bats(Project& project);
void detect_cargo(Project& project);
void detect_cmake(Project& project);
void detect_cmake_programs(Project& project);
void detect_go(Project& project);
void detect_java(Project& project);
void detect_lua(Project& project);
void detect_make(Project& project);
void detect_make_program(Project& project);
void detect_meson(Project& project);
void detect_node(Project& project);
void detect_perl(Project& project);
void detect_php(Project& project);
void detect_python(Project& project);
void detect_ruby(Project& project);
void detect_script(Project& project);
void detect_zig(Project& project);

}  // namespace cordon::verify
