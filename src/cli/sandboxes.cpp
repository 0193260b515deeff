// `cordon ps`, `cp` and `snapshot`.

#include <array>
#include <ctime>
#include <nlohmann/json.hpp>

#include "base/file.hpp"
#include "base/json.hpp"
#include "base/units.hpp"
#include "cli/commands.hpp"
#include "runner/lasting/names.hpp"

namespace cordon::cli {
namespace {

constexpr std::string_view kPsHelp = R"(Usage: cordon ps [--json]

Lists your sandboxes that cordon start has built.

  --json                    print a list of objects
)";

constexpr std::string_view kCpHelp = R"(Usage: cordon cp SRC DEST

Copies a file or a folder into or out of a sandbox. One of the two is NAME:PATH. If DEST is a folder,
the copy goes into it. FOLDER/. names what a folder holds. Symlinks are copied, and never followed.
)";

constexpr std::string_view kSnapshotHelp = R"(Usage: cordon snapshot NAME IMAGE

Keeps the writable root of a sandbox as an image, and prints its reference. The sandbox goes on.
)";

Json json_of(const RunningSandbox& sandbox) {
  std::array<char, 32> started{};
  tm parts{};
  strftime(started.data(), started.size(), "%FT%TZ", gmtime_r(&sandbox.started, &parts));
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return {{"name", sandbox.name},
          {"pid", sandbox.supervisor},
          {"started", started.data()},
          {"workspace", or_null(sandbox.workspace)},
          {"image", or_null(sandbox.image)}};
}

std::string table_of(const std::vector<RunningSandbox>& sandboxes) {
  std::vector<std::array<std::string, 4>> rows{{"NAME", "PID", "UP", "WORKSPACE"}};
  for (const auto& [name, supervisor, started, workspace, image] : sandboxes) {
    const uint64_t seconds = std::max<time_t>(time(nullptr) - started, 1);
    rows.push_back({name, concat(supervisor), format_duration(seconds * 1000),
                    workspace.empty() ? "-" : printable(workspace)});
  }
  std::array<size_t, 3> widths{};
  for (const auto& row : rows) {
    for (size_t at = 0; at < widths.size(); ++at) widths[at] = std::max(widths[at], row[at].size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (size_t at = 0; at < widths.size(); ++at)
      text += row[at] + std::string(widths[at] + 2 - row[at].size(), ' ');
    text += row.back() + "\n";
  }
  return text;
}

}  // namespace

int ps_command(Arguments& arguments) {
  bool as_json = false;
  const Strings words = read_words(arguments, [&] {
    as_json = arguments.is("--json");
    if (!as_json) help_or_refuse(arguments, kPsHelp);
  });
  if (!words.empty()) throw Refusal(concat("unexpected ", quote(words[0])), "see cordon ps --help");
  const auto sandboxes = list_sandboxes();
  Json list = Json::array();
  for (const auto& sandbox : sandboxes) list.push_back(json_of(sandbox));
  write_all(STDOUT_FILENO, as_json ? inert_json(json_text(list, true)) : table_of(sandboxes));
  return 0;
}

int snapshot_command(Arguments& arguments) {
  const Strings words = read_words(arguments, [&] { help_or_refuse(arguments, kSnapshotHelp); });
  if (words.size() != 2)
    throw Refusal("snapshot takes two names", "write it like: cordon snapshot dev ready:1");
  write_all(STDOUT_FILENO, snapshot_sandbox({words[0]}, words[1]) + "\n");
  return 0;
}

int cp_command(Arguments& arguments) {
  const Strings words = read_words(arguments, [&] { help_or_refuse(arguments, kCpHelp); });
  if (words.size() != 2)
    throw Refusal("cp takes two paths", "write it like: cordon cp report.xml NAME:/tmp");
  for (const auto& notice : copy_files(words[0], words[1])) say(notice);
  return 0;
}

}  // namespace cordon::cli
