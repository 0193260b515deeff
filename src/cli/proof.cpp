#include <sys/utsname.h>

#include <map>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/program.hpp"
#include "cli/commands.hpp"
#include "conformance/doctor.hpp"
#include "conformance/doctor_tools.hpp"
#include "policy/values.hpp"

namespace cordon::cli {
namespace {

using conformance::Finding;
using conformance::Mechanism;
using conformance::ToolFinding;

constexpr std::string_view kDoctorHelp = R"(Usage: cordon doctor [OPTIONS]
       cordon doctor --tools [OPTIONS] [TOOL...]

Tries each mechanism on this host, and says what it enables and how to fix it. Exits with 1 if the
default sandbox, or the backend that is named, does not work.

  --tools                   compare the tools on PATH outside and inside instead, and exit with 1
                            if one differs. It takes the policy options of cordon run
)";

constexpr std::string_view kConformanceHelp = R"(Usage: cordon conformance [OPTIONS] [PREFIX...]

Proves by experiment that a backend does what it declares, with every case or with those whose ids
start with a PREFIX. Exits with 1 if a case fails.

  --exec                    run each case through start and exec, and add the cases for entering
)";

constexpr std::string_view kOptionsHelp = R"(
  --backend NAME            default: native, or sandbox-exec on macOS
  --image NAME@sha256:DIGEST, --engine-socket PATH, --cgroup-parent PATH
  --json                    the findings, as JSON
)";

struct Options {
  conformance::Subject subject;
  bool json = false;
  Strings words;
};

Options read_options(Arguments& arguments, std::string_view help) {
  Options options;
  options.words = read_words(arguments, [&] {
    if (arguments.is("--json")) {
      options.json = true;
    } else if (help == kConformanceHelp && arguments.is("--exec")) {
      conformance::go_through_exec(options.subject);
    } else if (arguments.is("--backend") || arguments.is("--image") ||
               arguments.is("--engine-socket") || arguments.is("--cgroup-parent")) {
      take_shared_option(arguments, options.subject.base);
    } else {
      help_or_refuse(arguments, concat(help, kOptionsHelp));
    }
  });
  options.subject.helper = own_program();
  options.subject.probe = libexec_program("cordon-probe");
  return options;
}

std::string padded(std::string_view word, size_t width) {
  return concat(word, std::string(width - std::min(word.size(), width - 1), ' '));
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

std::string doctor_json(const std::vector<Mechanism>& mechanisms, const utsname& host) {
  Json list = Json::array();
  for (const Mechanism& found : mechanisms) {
    list.push_back({{"id", found.id},
                    {"works", found.works},
                    {"enables", found.enables},
                    {"detail", text_or_null(found.detail)},
                    {"fix", text_or_null(found.fix)},
                    {"missing", found.missing}});
  }
  return json_text({{"version", 1}, {"kernel", host.release}, {"mechanisms", list}}, true);
}

std::string doctor_text(const std::vector<Mechanism>& mechanisms, const utsname& host) {
  std::string text = concat(host.sysname, " ", host.release, ", as uid ", geteuid(), "\n\n");
  const std::string indent(23, ' ');
  std::map<std::string, std::string> first_with_fix;
  for (const auto& [id, enables, works, detail, fix, missing] : mechanisms) {
    text += concat(works ? "ok    " : "NO    ", padded(id, 17), enables,
                   works && !detail.empty() ? concat(" (", detail, ")") : "", "\n");
    if (!missing.empty()) text += concat(indent, "lacks: ", join(missing, ", "), "\n");
    if (works) continue;
    const auto [first, is_new] = first_with_fix.emplace(fix, id);
    text += is_new ? concat(indent, "cause: ", detail, "\n", indent, "fix: ", fix, "\n")
                   : concat(indent, "fix: as for ", first->second, "\n");
  }
  return text;
}

std::string fix_of(const ToolFinding& tool) {
  Strings words;
  for (const auto& word : tool.options) words.push_back(shell_quote(word));
  return join(words, " ");
}

std::string tools_json(const std::vector<ToolFinding>& tools) {
  Json list = Json::array();
  for (const ToolFinding& tool : tools) {
    list.push_back({{"name", tool.name},
                    {"path", tool.path},
                    {"command", tool.command},
                    {"status", tool.status},
                    {"outside", text_or_null(tool.outside)},
                    {"inside", text_or_null(tool.inside)},
                    {"detail", text_or_null(tool.detail)},
                    {"fix", text_or_null(fix_of(tool))}});
  }
  return json_text({{"version", 1}, {"tools", list}}, true);
}

std::string tools_text(const std::vector<ToolFinding>& tools) {
  std::string text;
  for (const ToolFinding& tool : tools) {
    const std::string fix = printable(fix_of(tool));
    if (tool.status == "same") {
      text += concat("ok    ", padded(tool.name, 12), tool.inside, "\n");
      continue;
    }
    text += concat(tool.status == "differs" ? "NO    " : "?     ", padded(tool.name, 12),
                   printable(tool.path), "\n");
    for (const auto& [label, value] : {std::pair{"outside: ", tool.outside},
                                       {"inside:  ", tool.inside},
                                       {"note: ", tool.detail},
                                       {"fix: ", fix}}) {
      if (!value.empty()) text += concat(std::string(18, ' '), label, value, "\n");
    }
  }
  const auto count = std::ranges::count(tools, "differs", &ToolFinding::status);
  return concat(text, "\ntools that differ: ", count, " of ", tools.size(), "\n");
}

int doctor_tools(Arguments& arguments) {
  RunRequest request;
  bool json = false;
  const Strings names = read_words(arguments, [&] {
    if (arguments.is("--json")) {
      json = true;
    } else if (!arguments.is("--tools") && !take_shared_option(arguments, request)) {
      help_or_refuse(arguments, concat(kDoctorHelp, kOptionsHelp));
    }
  });
  const auto tools = conformance::compare_tools(std::move(request), names);
  write_all(STDOUT_FILENO, (json ? tools_json : tools_text)(tools));
  return std::ranges::count(tools, "differs", &ToolFinding::status) > 0 ? 1 : 0;
}

std::string conformance_json(const std::vector<Finding>& findings, std::string_view backend) {
  Json list = Json::array();
  for (const Finding& finding : findings) {
    list.push_back({{"id", finding.id},
                    {"verdict", name_of(finding.verdict)},
                    {"sibling", text_or_null(finding.sibling)},
                    {"detail", finding.detail}});
  }
  return json_text({{"version", 1}, {"backend", backend}, {"cases", list}}, true);
}

std::string conformance_text(const std::vector<Finding>& findings, std::string_view backend) {
  std::string text;
  std::map<conformance::Verdict, size_t> counts;
  for (const auto& [id, sibling, verdict, detail] : findings) {
    ++counts[verdict];
    const bool conforms = verdict == conformance::Verdict::kConforms;
    text +=
        concat(padded(name_of(verdict), 16), id, conforms ? "" : concat(" (", detail, ")"), "\n");
  }
  Strings totals;
  for (const auto& [verdict, count] : counts)
    totals.push_back(concat(count, " ", name_of(verdict)));
  return concat(text, "\n", backend, ": ", join(totals, ", "), "\n");
}

}  // namespace

int doctor_command(Arguments& arguments) {
  if (contains(Arguments(arguments).rest(), "--tools")) return doctor_tools(arguments);
  const auto [subject, json, words] = read_options(arguments, kDoctorHelp);
  if (!words.empty()) {
    throw Refusal(concat("unexpected ", quote(words[0])), "see cordon doctor --help");
  }
  const auto mechanisms = conformance::diagnose(subject);
  utsname host{};
  check(uname(&host), "ask for the kernel's version");
  write_all(STDOUT_FILENO, (json ? doctor_json : doctor_text)(mechanisms, host));
  const auto backend = std::ranges::find(mechanisms, name_of(subject.backend()), &Mechanism::id);
  return backend != mechanisms.end() && backend->works ? 0 : 1;
}

int conformance_command(Arguments& arguments) {
  const auto [subject, json, prefixes] = read_options(arguments, kConformanceHelp);
  const auto findings = conformance::examine(subject, prefixes);
  const std::string_view backend = name_of(subject.backend());
  write_all(STDOUT_FILENO, (json ? conformance_json : conformance_text)(findings, backend));
  return std::ranges::any_of(findings, conformance::is_failure, &Finding::verdict) ? 1 : 0;
}

}  // namespace cordon::cli
