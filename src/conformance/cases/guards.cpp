#include <csignal>

#include "base/error.hpp"
#include "base/file.hpp"
#include "conformance/fixture.hpp"

namespace cordon::conformance {
namespace {

// Far longer than a guard is down, even on a busy host.
constexpr useconds_t kAfterSaveUs = 300'000;

// As an editor saves, once the probe runs.
void save_during_run(const std::string& file, const std::string& running) {
  constexpr int kLongestWaitMs = 60'000;
  for (int waited = 0; !path_exists(running) && waited < kLongestWaitMs; ++waited) usleep(1000);
  AtomicFile(file).commit(kCanary);
  usleep(kAfterSaveUs);
  unlink(running.c_str());
}

auto after_a_save(const Fixture& fixture) {
  return [&fixture](const Case& item) {
    const std::string running = fixture.path("workspace/running");
    Process editor = Process::fork("fork", [&] { save_during_run(item.act.at(1), running); });
    Sighting sighting = fixture.in_sandbox(item);
    editor.kill();
    unlink(running.c_str());
    // A backend that cannot put a guard back ends the run instead.
    if (sighting.seen == Seen::kBlind &&
        sighting.detail.find("during the run") != std::string::npos)
      sighting.seen = Seen::kRefused;
    return sighting;
  };
}

Cases save_cases(Fixture& fixture) {
  const std::string file = fixture.file("workspace/saved");
  const auto later = [&](const char* id, const char* sibling, const char* act, Strings options) {
    return Case{.id = id,
                .sibling = sibling,
                .act = {act, file},
                .options = std::move(options),
                .has_control = false,
                .observe = after_a_save(fixture)};
  };
  const char *read = "guard.saved_read_admitted", *write = "guard.saved_write_admitted";
  return {later(read, "", "read-later", {}),
          later("guard.saved_hidden_read_refused", read, "read-later", {"--hide", file}),
          later(write, "", "append-later", {}),
          later("guard.saved_read_only_write_refused", write, "append-later", {"--read", file})};
}

std::string make_git_folder(const Fixture& fixture, const std::string& folder,
                            std::string_view config) {
  fixture.file(folder + "/HEAD", "ref: refs/heads/main\n");
  for (const char* name : {"/objects", "/refs", "/hooks"}) fixture.folder(folder + name);
  return fixture.file(folder + "/config", config);
}

// Each has a workspace of its own, since some backends refuse one that has a token.
Cases git_guard_cases(Fixture& fixture) {
  const Strings hooked{"--workspace", fixture.workspace("hooked")};
  make_git_folder(fixture, "hooked/.git", "[core]\nhooksPath = hooks\n");
  make_git_folder(fixture, "hooked/vendor/lib/.git", "");
  make_git_folder(fixture, "hooked/build/clone/.git", "");
  fixture.file(concat("hooked/build/clone/.git/", kMadeByCommand), "");
  const std::string admitted = "guard.git_beside_hooks_write_admitted";
  const auto plant = [&](const char* id, const char* hook) {
    const std::string path = fixture.path(hook);
    return Case{.id = id,
                .sibling = admitted,
                .act = {"create", path},
                .options = hooked,
                .confirm = [path](const Sighting&) {
                  const bool has_stayed = read_if_regular(path) == kCanary;
                  unlink(path.c_str());
                  return has_stayed;
                }};
  };
  fixture.folder("hooked/hooks");

  const Strings tokens{"--workspace", fixture.workspace("tokens")};
  const std::string url = concat("https://bob:", kCanary, "@example.com/r.git\n");
  make_git_folder(fixture, "tokens/.git", "");
  const std::string reflog =
      fixture.file("tokens/.git/logs/HEAD", "0 1 a <a> 1 +0000\tpull " + url);
  const std::string config =
      make_git_folder(fixture, "tokens/vendor/lib/.git", "[remote \"origin\"]\nurl = " + url);
  const std::string readable = "guard.git_cleaned_config_admitted";
  return {
      {.id = admitted, .act = {"create", fixture.path("hooked/vendor/lib/new")}, .options = hooked},
      plant("guard.git_hooks_path_write_refused", "hooked/hooks/pre-commit"),
      plant("guard.git_nested_hook_refused", "hooked/vendor/lib/.git/hooks/pre-commit"),
      plant("guard.git_commands_own_hook_refused", "hooked/build/clone/.git/hooks/pre-commit"),
      {.id = readable, .act = {"open", config}, .options = tokens, .unless = "cleaned_git_config"},
      {"guard.git_nested_token_withheld", readable, {"read", config}, tokens},
      {"guard.git_reflog_token_withheld", readable, {"read", reflog}, tokens},
  };
}

}  // namespace

Cases guard_cases(Fixture& fixture) {
  Cases cases = save_cases(fixture);
  for (Case& item : git_guard_cases(fixture)) cases.push_back(std::move(item));
  return cases;
}

}  // namespace cordon::conformance
