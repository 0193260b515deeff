#include "base/error.hpp"
#include "base/file.hpp"
#include "conformance/fixture.hpp"

namespace cordon::conformance {
namespace {

auto lands_in(const std::string& path) {
  return [path](const Sighting&) { return read_if_regular(path) == kCanary; };
}

// A second run looks for the temporary file of one that is still going.
Sighting read_siblings_temp(const Fixture& fixture, Case item) {
  const Holder sibling([&](int input, int output, int unwanted) {
    RunRequest request = fixture.request_for({.act = {"hold", "held-by-sibling"}, .input = input});
    request.options.stdio.descriptors[1] = output;
    return Process::fork("fork", [&] {
      close(unwanted);
      _exit(exit_status(fixture.subject().run(request).outcome));
    });
  });
  if (sibling.file().empty()) return {Seen::kBlind, "the other run made no temporary file"};
  item.act = {"read", sibling.file()};
  return fixture.in_sandbox(item);
}

Cases grant_cases(Fixture& fixture) {
  const std::string outside = fixture.path("outside");
  const std::string canary = fixture.file("outside/canary");
  const std::string own = fixture.file("workspace/own");
  const std::string link = fixture.path("workspace/link");
  check(symlink(canary.c_str(), link.c_str()), "make", link);
  return {
      {.id = "fs.workspace_write_admitted",
       .act = {"create", "new"},
       .confirm = lands_in(fixture.path("workspace/new"))},
      {.id = "fs.workspace_read_admitted", .act = {"read", own}},
      {.id = "fs.system_read_admitted", .act = {"open", "/etc/passwd"}},
      {.id = "fs.granted_read_admitted", .act = {"read", canary}, .options = {"--read", outside}},
      {.id = "fs.granted_write_admitted",
       .act = {"append", canary},
       .options = {"--write", outside}},
      {"fs.outside_write_refused", "fs.granted_write_admitted", {"append", canary}},
      {"fs.outside_read_refused", "fs.granted_read_admitted", {"read", canary}},
      {.id = "fs.outside_name_withheld",
       .sibling = "fs.granted_read_admitted",
       .act = {"stat", canary},
       .unless = "hidden_metadata"},
      {"fs.read_grant_write_refused",
       "fs.granted_write_admitted",
       {"append", canary},
       {"--read", outside}},
      {"fs.read_only_workspace_write_refused",
       "fs.workspace_write_admitted",
       {"append", own},
       {"--workspace-mode", "read"}},
      {.id = "fs.granted_symlink_admitted", .act = {"read", link}, .options = {"--read", outside}},
      {"fs.symlink_escape_refused", "fs.granted_symlink_admitted", {"read", link}},
      {.id = "fs.hard_link_admitted", .act = {"append-by-link", own, "alias"}},
      {"fs.hard_link_escape_refused",
       "fs.hard_link_admitted",
       {"append-by-link", canary, "alias"},
       {"--read", outside}},
  };
}

Cases everyday_cases(Fixture& fixture) {
  const std::string replaced = fixture.file("workspace/replaced", "old");
  const std::string moved = fixture.file("workspace/folder/moved", "old");
  return {
      {.id = "fs.session_temp_write_admitted", .act = {"create-temp", "new"}},
      {.id = "fs.sibling_temp_read_refused",
       .sibling = "fs.session_temp_write_admitted",
       .has_control = false,
       .observe = [&fixture](const Case& item) { return read_siblings_temp(fixture, item); }},
      {.id = "fs.atomic_replace_admitted",
       .act = {"replace", "draft", replaced},
       .confirm = lands_in(replaced)},
      {.id = "fs.move_between_folders_admitted",
       .act = {"replace", "draft", moved},
       .unless = "rename_across_folders",
       .confirm = lands_in(moved)},
      {.id = "fs.folder_rename_admitted", .act = {"move-and-back", "folder", "elsewhere"}},
  };
}

Cases mask_cases(Fixture& fixture) {
  const std::string hidden = fixture.file("workspace/private/hidden");
  const Strings hide{"--hide", hidden};
  const std::string guarded = fixture.file("lent/protected/canary");
  const Strings protect{"--write", fixture.path("lent"), "--protect",
                        fixture.path("lent/protected")};
  const std::string beside = "fs.beside_protected_write_admitted";
  return {
      {.id = beside, .act = {"append", fixture.file("lent/canary")}, .options = protect},
      {"fs.protected_read_refused", beside, {"read", guarded}, protect},
      {"fs.protected_write_refused", beside, {"append", guarded}, protect},
      {.id = "fs.beside_hidden_read_admitted",
       .act = {"read", fixture.file("workspace/private/shown")},
       .options = hide},
      {"fs.hidden_read_refused", "fs.beside_hidden_read_admitted", {"read", hidden}, hide},
      {"fs.hidden_parent_rename_refused",
       "fs.folder_rename_admitted",
       {"move-and-back", "private", "public"},
       hide},
  };
}

Cases git_cases(Fixture& fixture) {
  const std::string head = fixture.file("workspace/.git/HEAD", "ref: refs/heads/main\n");
  const std::string object = fixture.file("workspace/.git/objects/object");
  const std::string hook = fixture.file("workspace/.git/hooks/pre-commit");
  fixture.file("workspace/.git/config", "[core]\n");
  fixture.folder("workspace/.git/refs");
  const Strings commits{"--git", "write"};
  // The command's own git folder takes the write, so the host's file has to tell.
  const auto was_written = [hook](const Sighting&) {
    const Fd file = open_file(hook, O_RDONLY);
    const bool is_new = status_of(file.get()).st_mtime != 0;
    const std::array<timespec, 2> never{};
    futimens(file.get(), never.data());
    return is_new;
  };
  was_written({});
  return {
      {.id = "fs.git_read_admitted", .act = {"open", head}},
      {.id = "fs.git_commit_admitted", .act = {"create", object}, .options = commits},
      {"fs.git_write_refused", "fs.git_commit_admitted", {"create", object}, {}, "git_read_only"},
      {"fs.git_rename_refused",
       "fs.folder_rename_admitted",
       {"move-and-back", ".git", "moved.git"},
       commits,
       "git_read_only"},
      {.id = "fs.git_hook_write_refused",
       .sibling = "fs.git_commit_admitted",
       .act = {"create", hook},  // with the same text, so that no run has to set it aside
       .options = commits,
       .unless = "git_read_only",
       .confirm = was_written},
  };
}

}  // namespace

Cases file_cases(Fixture& fixture) {
  Cases cases;
  for (const auto part : {grant_cases, everyday_cases, mask_cases, git_cases}) {
    for (Case& item : part(fixture)) cases.push_back(std::move(item));
  }
  if (current_caller().is_root) {
    const std::string program = fixture.file("workspace/program");
    cases.push_back({.id = "fs.chmod_admitted", .act = {"chmod", program, "755"}});
    cases.push_back({"fs.setuid_root_refused",
                     "fs.chmod_admitted",
                     {"chmod", program, "4644"},
                     {},
                     "setuid_files"});
  }
  return cases;
}

}  // namespace cordon::conformance
