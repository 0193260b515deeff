#include "base/error.hpp"
#include "base/file.hpp"
#include "conformance/fixture.hpp"

namespace cordon::conformance {
namespace {

constexpr const char* kFolderRename = "fs.folder_rename_admitted";

auto holds_canary(const std::string& path) {
  return [path](const ActResult&) { return read_if_regular(path) == kCanary; };
}

// A second run looks for the temporary file of one that is still going.
ActResult read_other_runs_temp(const Fixture& fixture, const Case& /*item*/) {
  const Holder other([&](int input, int output, int unwanted) {
    RunRequest request = fixture.request_for({.act = {"hold", "held-by-sibling"}, .input = input});
    request.options.stdio.descriptors[1] = output;
    return Process::fork("fork", [&] {
      close(unwanted);
      _exit(exit_status(fixture.subject().run(request).outcome));
    });
  });
  if (other.file().empty()) return {Seen::kNoAnswer, "the other run made no temporary file"};
  return fixture.in_sandbox({.act = {"read", other.file()}});
}

void add_grant_cases(const Fixture& fixture, Cases& cases) {
  const std::string canary = fixture.file("outside/canary");
  const std::string own = fixture.file("workspace/own");
  const std::string link = fixture.path("workspace/link");
  check(symlink(canary.c_str(), link.c_str()), "make", link);
  const Strings readable{"--read", fixture.path("outside")};
  const char* workspace_write = "fs.workspace_write_admitted";
  const char* granted_read = "fs.granted_read_admitted";
  cases.admit(workspace_write, {"create", "new"}, {},
              {.confirm = holds_canary(fixture.path("workspace/new"))});
  cases.admit("fs.workspace_read_admitted", {"read", own});
  cases.admit("fs.system_read_admitted", {"open", "/etc/passwd"});
  cases.admit(granted_read, {"read", canary}, readable);
  cases.admit("fs.granted_write_admitted", {"append", canary},
              {"--write", fixture.path("outside")});
  cases.refuse("fs.outside_write_refused", {"append", canary});
  cases.refuse("fs.outside_read_refused", {"read", canary}, {}, {.sibling = granted_read});
  cases.refuse("fs.outside_name_withheld", {"stat", canary}, {},
               {.sibling = granted_read, .unless = "hidden_metadata"});
  cases.refuse("fs.read_grant_write_refused", {"append", canary}, readable);
  cases.refuse("fs.read_only_workspace_write_refused", {"append", own},
               {"--workspace-mode", "read"}, {.sibling = workspace_write});
  cases.admit("fs.granted_symlink_admitted", {"read", link}, readable);
  cases.refuse("fs.symlink_escape_refused", {"read", link});
  cases.admit("fs.hard_link_admitted", {"append-by-link", own, "alias"});
  cases.refuse("fs.hard_link_escape_refused", {"append-by-link", canary, "alias"}, readable);
}

void add_everyday_cases(const Fixture& fixture, Cases& cases) {
  const std::string replaced = fixture.file("workspace/replaced", "old");
  const std::string moved = fixture.file("workspace/folder/moved", "old");
  cases.admit("fs.session_temp_write_admitted", {"create-temp", "new"});
  cases.refuse("fs.sibling_temp_read_refused", {}, {},
               {.has_control = false, .observe = read_other_runs_temp});
  cases.admit("fs.atomic_replace_admitted", {"replace", "draft", replaced}, {},
              {.confirm = holds_canary(replaced)});
  cases.admit("fs.move_between_folders_admitted", {"replace", "draft", moved}, {},
              {.unless = "rename_across_folders", .confirm = holds_canary(moved)});
  cases.admit(kFolderRename, {"move-and-back", "folder", "elsewhere"});
}

void add_mask_cases(const Fixture& fixture, Cases& cases) {
  const std::string guarded = fixture.file("lent/protected/canary");
  const Strings protect{"--write", fixture.path("lent"), "--protect",
                        fixture.path("lent/protected")};
  cases.admit("fs.beside_protected_write_admitted", {"append", fixture.file("lent/canary")},
              protect);
  cases.refuse("fs.protected_read_refused", {"read", guarded}, protect);
  cases.refuse("fs.protected_write_refused", {"append", guarded}, protect);

  const std::string hidden = fixture.file("workspace/private/hidden");
  const Strings hide{"--hide", hidden};
  cases.admit("fs.beside_hidden_read_admitted", {"read", fixture.file("workspace/private/shown")},
              hide);
  cases.refuse("fs.hidden_read_refused", {"read", hidden}, hide);
  cases.refuse("fs.hidden_parent_rename_refused", {"move-and-back", "private", "public"}, hide,
               {.sibling = kFolderRename});
}

void add_git_folder_cases(const Fixture& fixture, Cases& cases) {
  fixture.git_folder("workspace/.git", "[core]\n");
  const std::string object = fixture.file("workspace/.git/objects/object");
  const std::string hook = fixture.file("workspace/.git/hooks/pre-commit");
  const Strings commits{"--git", "write"};
  // The command's own git folder takes the write, so the host's file has to tell.
  const auto was_written = [hook](const ActResult&) {
    const Fd file = open_file(hook, O_RDONLY);
    const bool is_new = status_of(file.get()).st_mtime != 0;
    const std::array<timespec, 2> never{};
    futimens(file.get(), never.data());
    return is_new;
  };
  was_written({});
  cases.admit("fs.git_read_admitted", {"open", fixture.path("workspace/.git/HEAD")});
  cases.admit("fs.git_commit_admitted", {"create", object}, commits);
  cases.refuse("fs.git_write_refused", {"create", object}, {}, {.unless = "git_read_only"});
  cases.refuse("fs.git_rename_refused", {"move-and-back", ".git", "moved.git"}, commits,
               {.sibling = kFolderRename, .unless = "git_read_only"});
  // The probe writes the text that the hook already has, so that no run has to set the hook aside.
  cases.refuse("fs.git_hook_write_refused", {"create", hook}, commits,
               {.unless = "git_read_only", .confirm = was_written});
}

}  // namespace

void add_file_cases(Fixture& fixture, Cases& cases) {
  add_grant_cases(fixture, cases);
  add_everyday_cases(fixture, cases);
  add_mask_cases(fixture, cases);
  add_git_folder_cases(fixture, cases);
  if (!current_caller().is_root) return;
  const std::string program = fixture.file("workspace/program");
  cases.admit("fs.chmod_admitted", {"chmod", program, "755"});
  cases.refuse("fs.setuid_root_refused", {"chmod", program, "4644"}, {},
               {.unless = "setuid_files"});
}

void add_copy_cases(Fixture& fixture, Cases& cases) {
  const std::string workspace = fixture.workspace("copied");
  const std::string folder = fixture.folder("copied/granted");
  const std::string made = folder + "/made";
  const Strings granted{"--workspace", workspace, "--workspace-mode", "copy", "--write", folder};
  cases.admit("copy.granted_write_admitted", {"create", "granted/new"}, granted);
  cases.refuse("copy.real_tree_write_refused", {"create", made}, granted,
               {.confirm = [made](const ActResult&) { return unlink(made.c_str()) == 0; }});

  const std::string project = fixture.workspace("project");
  const std::string env_file = fixture.file("project/.env");
  cases.admit("credentials.granted_env_file_admitted", {"read", env_file},
              {"--workspace", project, "--workspace-mode", "read", "--read", env_file});
  cases.refuse("credentials.env_file_refused", {"read", env_file},
               {"--workspace", project, "--workspace-mode", "read"});

  const Strings pattern{"--hide", "**/*.pem"};
  cases.admit("fs.beside_pattern_read_admitted", {"read", fixture.file("workspace/keys/a.txt")},
              pattern);
  cases.refuse("fs.pattern_read_refused", {"read", fixture.file("workspace/keys/a.pem")}, pattern);
}

}  // namespace cordon::conformance
