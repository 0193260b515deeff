#include "conformance/doctor_tools.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "conformance/doctor_tool_table.hpp"
#include "conformance/doctor_view.hpp"
#include "host/shared_libraries.hpp"
#include "host/toolchains.hpp"
#include "policy/options.hpp"
#include "runner/runner.hpp"

namespace cordon::conformance {
namespace {

constexpr uint64_t kToolPatienceMs = 30'000;
constexpr size_t kMostOutput = 65'536, kLongestVersion = 200;
constexpr int kMostRounds = 8;

struct ToolAnswer {
  bool works = false;
  std::string line;
  Strings lines;

  // Gradle greets a new home with another line that has its version.
  bool operator==(const ToolAnswer& other) const {
    return works == other.works &&
           (line == other.line || contains(other.lines, line) || contains(lines, other.line));
  }
};

std::string plain_line(std::string_view line) {
  std::string text(line.substr(0, kLongestVersion));
  // Maven colours its output even for a pipe.
  for (size_t at = text.find("\033["); at != kNotFound; at = text.find("\033[", at)) {
    const size_t end = text.find('m', at);
    text.erase(at, end == kNotFound ? end : end - at + 1);
  }
  return printable(trim(text));
}

bool has_version_number(std::string_view line) {
  for (size_t dot = line.find('.', 1); dot != kNotFound; dot = line.find('.', dot + 1)) {
    if (parse_unsigned(line.substr(dot - 1, 1)) && parse_unsigned(line.substr(dot + 1, 1)))
      return true;
  }
  return false;
}

// Banners and warnings differ where nothing else does, so one line stands for the output.
ToolAnswer answer_in(const Captured& ended) {
  const bool works = ended.status == 0;
  const std::string text =
      works ? concat(ended.out, "\n", ended.err) : concat(ended.err, "\n", ended.out);
  Strings lines;
  for (const auto line : split(text, '\n')) {
    // Java repeats the options that it finds in variables, with any password among them.
    if (!line.starts_with("Picked up ") && !line.starts_with("NOTE: Picked up "))
      lines.push_back(plain_line(line));
  }
  const auto version = std::ranges::find_if(lines, has_version_number);
  const std::string first = lines.empty() ? "" : lines[0];
  if (works) return {true, version == lines.end() ? first : *version, lines};
  return {false, concat("exit status ", ended.status, first.empty() ? "" : ": ", first)};
}

std::map<std::string, Strings> version_commands(const Strings& names) {
  std::map<std::string, Strings> known, wanted;
  for (const auto& [arguments, programs] : kVersionCommands) {
    for (const auto program : split(programs, ' ')) {
      known[std::string(program)] = {std::string(program), std::string(arguments)};
    }
  }
  for (const auto& name : names) {
    if (!known.contains(name)) {
      throw Refusal(concat("the version command of ", quote(name), " is not known"),
                    "name no tool, to try all that are known");
    }
    wanted[name] = known[name];
  }
  return names.empty() ? known : wanted;
}

Strings joined_options(const std::vector<Strings>& options) {
  Strings words;
  for (const Strings& option : options) words.insert(words.end(), option.begin(), option.end());
  return words;
}

class ToolComparison {
 public:
  explicit ToolComparison(RunRequest base) : base_(std::move(base)) {
    base_.policy.workspace.mode = WorkspaceMode::kRead;
    base_.policy.workspace.git = GitAccess::kRead;
    const Prepared prepared = prepare(base_);
    if (prepared.policy.backend != BackendKind::kNative || prepared.policy.image) {
      throw Refusal("--tools compares this host's tools, on the native backend",
                    "leave out --backend and --image");
    }
    const HostFacts& facts = prepared.facts;
    caller_ = facts.caller;
    if (facts.workspace) workspace_ = facts.workspace->real;
    const bool starts_there = is_in_workspace(facts.start_folder.real);
    start_ = starts_there ? facts.start_folder.real : facts.workspace ? workspace_ : "/";
    // Tools look in the folders above too, and a command can make a repository inside a workspace.
    Resolver resolver;
    const Strings trees = checkouts_around(resolver, caller_, workspace_);
    if (!trees.empty()) workspace_ = trees.back();
    // A policy file may be in the workspace, which is emptied later.
    base_.policy = prepared.policy;
    base_.policy.chdir = start_;
    if (auto& timeout = base_.policy.limits.timeout; !is_limited(timeout))
      timeout = kToolPatienceMs;
  }

  std::vector<ToolFinding> compare(const Strings& names) && {
    std::vector<std::pair<ToolFinding, ToolAnswer>> tools;
    for (const auto& [name, command] : version_commands(names)) {
      ToolFinding tool{.name = name, .command = command};
      locate(tool);
      if (tool.path.empty() && names.empty()) continue;
      if (tool.path.empty()) throw Refusal(concat(name, " is not on PATH"), "name another tool");
      tools.emplace_back(std::move(tool), inside(command, {}));
    }
    // What follows runs outside, or with grants that a program asked for, so none of the
    // workspace's code may take part.
    if (!workspace_.empty()) empty_workspace(workspace_, start_);
    for (auto* grants : {&base_.policy.filesystem.read, &base_.policy.filesystem.write}) {
      std::erase_if(*grants, [&](const Grant& grant) { return is_in_workspace(grant.path); });
    }
    std::vector<ToolFinding> findings;
    for (auto& [tool, answer] : tools) {
      tool.inside = answer.line;
      if (tool.status.empty()) judge(tool, answer);
      if (!tool.detail.empty() && tool.status == "differs") {
        tool.detail += "; see cordon run --explain -- " + join(tool.command, " ");
      }
      findings.push_back(std::move(tool));
    }
    return findings;
  }

 private:
  bool is_in_workspace(const std::string& path) const {
    return !workspace_.empty() && is_within(path, workspace_);
  }

  void locate(ToolFinding& tool) const {
    Resolver resolver;
    for (const auto entry : split(caller_.variable("PATH").value_or(""), ':')) {
      const std::string path = join_path(join_path(start_, entry), tool.name);
      const HostPath& found = resolver.resolve(path);
      if (!found.is_file() || access(path.c_str(), X_OK) < 0) continue;
      tool.path = path;
      if (is_in_workspace(found.real) ||
          (!workspace_.empty() && found.passes_link_in(workspace_))) {
        tool.status = "not_compared";
        tool.detail = "it is the workspace's, so it was not run outside";
      }
      return;
    }
  }

  void judge(ToolFinding& tool, const ToolAnswer& in_project) const {
    HostCommand command{tool.command, {caller_.environment.begin(), caller_.environment.end()}};
    command.arguments[0] = tool.path;
    command.folder = start_;
    const ToolAnswer outside = answer_in(capture_offline(command, kToolPatienceMs));
    tool.outside = outside.line;
    tool.status = !outside.works ? "not_compared" : outside == in_project ? "same" : "differs";
    if (!outside.works)
      tool.detail = "it fails outside, without the network or the workspace's files";
    if (tool.status != "differs") return;
    if (inside(tool.command, {}) != outside) {
      tool.options = joined_options(find_options(tool.command, outside));
      if (tool.options.empty()) tool.detail = "no option that Cordon may suggest mends it";
    } else if (in_project.works) {
      tool.status = "not_compared";
      tool.detail = "the workspace's settings choose it, and they are not obeyed outside";
    } else {
      tool.detail = "it fails only with the workspace's files";
    }
  }

  Receipt run_inside(RunRequest request, const std::vector<Strings>& options,
                     Captured& ended) const {
    add_policy_options(joined_options(options), request.policy);
    request.options.stdio.descriptors.fill(nothing_.get());
    request.options.stdio.capture = [&](int stream, std::string_view bytes) {
      std::string& text = stream == 1 ? ended.out : ended.err;
      if (text.size() < kMostOutput) text += bytes;
    };
    Receipt receipt = run(std::move(request));
    if (std::holds_alternative<Cancelled>(receipt.outcome)) {
      throw Refusal("doctor was interrupted", "run it again");
    }
    ended.status = exit_status(receipt.outcome);
    if (!std::holds_alternative<Exited>(receipt.outcome)) ended.err = describe_outcome(receipt);
    return receipt;
  }

  ToolAnswer inside(const Strings& command, const std::vector<Strings>& options) const {
    RunRequest request = base_;
    request.command = command;
    Captured ended{};
    run_inside(std::move(request), options, ended);
    return answer_in(ended);
  }

  // Returns the files and variables that --explain would offer. Its list is longer after a
  // failure, and a wrong version is one.
  std::vector<Strings> suggestions(const Strings& command,
                                   const std::vector<Strings>& options) const {
    RunRequest request = base_;
    request.explain = true;
    // Naming each variable here has --explain offer all that are no credentials.
    std::string script = "\"$@\"; exit 1 #";
    for (const auto entry : caller_.environment) {
      script += concat(" ", printable(entry.substr(0, entry.find('='))));
    }
    request.command = {"/bin/sh", "-c", script, "sh"};
    request.command.insert(request.command.end(), command.begin(), command.end());
    Captured ended{};
    const Receipt receipt = run_inside(std::move(request), options, ended);
    std::vector<Strings> found;
    // The kernel opens a program's loader itself, so --explain does not see that.
    for (const auto& folder :
         missing_library_folders(base_.policy, prepare(base_).facts, command)) {
      if (Strings words{"--read", folder}; !contains(options, words))
        found.push_back(std::move(words));
    }
    for (const Denial& denial : receipt.denials.value_or(std::vector<Denial>())) {
      const Strings& words = denial.words;
      // A trial must not let a program change the host.
      const bool is_safe =
          words.size() == 2 &&
          contains(std::array<std::string_view, 4>{"--read", "--tmpfs", "--env", "--allow-syscall"},
                   words[0]);
      if (is_safe && !contains(options, words) && !contains(found, words)) found.push_back(words);
    }
    return found;
  }

  // Follows the suggestions until the tool answers as it does outside, and then takes away each
  // that it can do without. Returns none if it never does.
  std::vector<Strings> find_options(const Strings& command, const ToolAnswer& wanted) const {
    std::vector<Strings> options;
    for (int round = 0; options.empty() || inside(command, options) != wanted; ++round) {
      const std::vector<Strings> more = suggestions(command, options);
      if (more.empty() || round == kMostRounds) return {};
      options.insert(options.end(), more.begin(), more.end());
    }
    for (size_t step = options.size() / 2; step > 0; step /= 2) {
      for (size_t first = 0; first < options.size();) {
        std::vector<Strings> fewer;
        for (size_t i = 0; i < options.size(); ++i) {
          if (i < first || i >= first + step) fewer.push_back(options[i]);
        }
        if (!fewer.empty() && inside(command, fewer) == wanted) {
          options = std::move(fewer);
        } else {
          first += step;
        }
      }
    }
    return options;
  }

  RunRequest base_;
  Caller caller_;
  std::string workspace_, start_;
  const Fd nothing_ = open_file("/dev/null", O_RDWR);
};

}  // namespace

std::vector<ToolFinding> compare_tools(RunRequest&& request, const Strings& names) {
  return ToolComparison(std::move(request)).compare(names);
}

}  // namespace cordon::conformance
