#include "conformance/fixture.hpp"

namespace cordon::conformance {

Cases copy_cases(Fixture& fixture) {
  const std::string workspace = fixture.workspace("copied");
  const std::string folder = fixture.folder("copied/granted");
  const std::string made = folder + "/made";
  const Strings granted{"--workspace", workspace, "--workspace-mode", "copy", "--write", folder};

  const std::string project = fixture.workspace("project");
  const std::string env_file = fixture.file("project/.env");
  const Strings pattern{"--hide", "**/*.pem"};
  return {
      {.id = "copy.granted_write_admitted", .act = {"create", "granted/new"}, .options = granted},
      {.id = "copy.real_tree_write_refused",
       .sibling = "copy.granted_write_admitted",
       .act = {"create", made},
       .options = granted,
       .confirm = [made](const Sighting&) { return unlink(made.c_str()) == 0; }},
      {.id = "credentials.granted_env_file_admitted",
       .act = {"read", env_file},
       .options = {"--workspace", project, "--workspace-mode", "read", "--read", env_file}},
      {"credentials.env_file_refused",
       "credentials.granted_env_file_admitted",
       {"read", env_file},
       {"--workspace", project, "--workspace-mode", "read"}},
      {.id = "fs.beside_pattern_read_admitted",
       .act = {"read", fixture.file("workspace/keys/a.txt")},
       .options = pattern},
      {"fs.pattern_read_refused",
       "fs.beside_pattern_read_admitted",
       {"read", fixture.file("workspace/keys/a.pem")},
       pattern},
  };
}

}  // namespace cordon::conformance
