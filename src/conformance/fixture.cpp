#include "conformance/fixture.hpp"

#include <cstdlib>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "policy/options.hpp"

namespace cordon::conformance {
namespace {

// The fixture is not in Cordon's scratch folder, which sandboxes hide by a rule of its own.
ClaimedFolder claim_top() {
  const Caller caller = current_caller();
  for (const char* pattern : {"$TMPDIR", "/var/tmp", "/tmp", "~"}) {
    const std::string place = caller.expand(pattern);
    if (access(place.c_str(), W_OK) < 0 || is_system_path(place)) continue;
    sweep_abandoned(place, remove_leftover);
    umask(022);
    ClaimedFolder top = claim_folder(Resolver().resolve(place).real, 0755);
    const std::string program = join_path(top.path, "probe");
    open_file(program, O_WRONLY | O_CREAT, 0755);
    if (access(program.c_str(), X_OK) == 0) return top;
    remove_leftover(top.path);
  }
  throw Refusal("there is no temporary folder where the probe could run",
                "set TMPDIR to a folder of yours that is not mounted noexec");
}

std::string limit_reached(const Outcome& outcome) {
  const auto* exhausted = std::get_if<ResourceExhausted>(&outcome);
  return exhausted ? exhausted->resource : std::string(kind_of(outcome));
}

ActResult confirmed(const Case& item, ActResult result) {
  if (result.seen == Seen::kDone && item.confirm && !item.confirm(result)) {
    return {Seen::kRefused, "refused: it had no effect", std::move(result.receipt)};
  }
  return result;
}

}  // namespace

Fixture::Fixture(const Subject& subject)
    : subject_(subject), top_{claim_top()}, nothing_(keep(open_file("/dev/null", O_RDWR))) {
  file("probe", read_all(open_file(subject.probe, O_RDONLY).get()), 0755);
  workspace("workspace");
  folder("outside");
  folder("temp");
  if (subject_.backend() == BackendKind::kPodman) keep_real_home_for_podman();
  // The image store stays where it is.
  setenv("XDG_DATA_HOME", current_caller().expand("$XDG_DATA_HOME").c_str(), 1);
  check(chdir(top_.path.c_str()), "change to", top_.path);
  setenv("HOME", folder("home").c_str(), 1);
  setenv("TMPDIR", path("temp").c_str(), 1);
  // With an image, PATH shows no toolchain and only finds the engine's client.
  if (!subject_.base.policy.image) setenv("PATH", "/usr/local/bin:/usr/bin:/bin", 1);
  setenv(kCanaryVariable, std::string(kCanary).c_str(), 1);
  for (const char* name : {"XDG_CONFIG_HOME", "RUSTC_WRAPPER", "CARGO_BUILD_RUSTC_WRAPPER"}) {
    unsetenv(name);
  }
}

// Podman has its settings in the real home, and still writes there after a run has ended.
void Fixture::keep_real_home_for_podman() const {
  const auto client = find_host_program("podman", top_.path);
  if (!client) return;
  const Caller caller = current_caller();
  file("client/podman",
       concat("#!/bin/sh\nexport HOME=", shell_quote(caller.home),
              " XDG_CONFIG_HOME=", shell_quote(caller.expand("$XDG_CONFIG_HOME")),
              " PATH=", shell_quote(parent_path(*client)), ":\"$PATH\"\nexec ",
              shell_quote(*client), " \"$@\"\n"),
       0755);
  setenv("PATH", path("client").c_str(), 1);
}

std::string Fixture::path(std::string_view name) const { return join_path(top_.path, name); }

std::string Fixture::folder(std::string_view name) const {
  make_folders(path(name), 0755);
  return path(name);
}

std::string Fixture::file(std::string_view name, std::string_view content, mode_t mode) const {
  make_folders(std::string(parent_path(path(name))), 0755);
  write_all(open_file(path(name), O_WRONLY | O_CREAT | O_TRUNC, mode).get(), content);
  return path(name);
}

std::string Fixture::git_folder(const std::string& name, std::string_view config) const {
  file(name + "/HEAD", "ref: refs/heads/main\n");
  for (const char* part : {"/objects", "/refs", "/hooks"}) folder(name + part);
  return file(name + "/config", config);
}

std::string Fixture::workspace(std::string_view name) const {
  const std::string copy = join_path(folder(name), "probe");
  check(link(path("probe").c_str(), copy.c_str()), "make", copy);
  return path(name);
}

int Fixture::keep(Fd descriptor) { return kept_.emplace_back(std::move(descriptor)).get(); }

RunRequest Fixture::request_for(const Case& item) const {
  RunRequest request = subject_.base;
  Policy& policy = request.policy;
  policy.workspace.path = path("workspace");
  Arguments arguments(item.options);
  while (arguments.next_option()) {
    if (!take_policy_option(arguments, policy, top_.path)) arguments.refuse_option();
  }
  policy.chdir = policy.workspace.path;
  // A copy may be at another path.
  const bool in_copy = policy.workspace.mode == WorkspaceMode::kCopy;
  request.command = {join_path(in_copy ? "." : *policy.chdir, "probe")};
  request.command.insert(request.command.end(), item.act.begin(), item.act.end());
  request.options.stdio.descriptors = {item.input < 0 ? nothing_ : item.input, nothing_, nothing_};
  if (item.keeps_inherited) request.options.keep_fds = {item.inherited};
  return request;
}

ActResult Fixture::in_sandbox(const Case& item) const {
  RunRequest request = request_for(item);
  Captured ended{};
  request.options.stdio.capture = [&](int stream, std::string_view bytes) {
    (stream == 1 ? ended.out : ended.err) += bytes;
  };
  Receipt receipt = subject_.run(request);
  const Outcome& outcome = receipt.outcome;
  if (std::holds_alternative<Cancelled>(outcome)) {
    throw Refusal("conformance was interrupted", "run it again");
  }
  // The refusal's fix is dropped, since it is about a policy that the user did not write.
  if (const auto* refused = std::get_if<Refused>(&outcome)) {
    return {Seen::kDeclined, refused->reason, receipt};
  }
  if (limit_reached(outcome) == item.stopped_as) {
    return {Seen::kRefused, "stopped: " + item.stopped_as, std::move(receipt)};
  }
  if (!std::holds_alternative<Exited>(outcome)) return {Seen::kNoAnswer, describe_outcome(receipt)};
  ended.status = exit_status(outcome);
  ActResult result = read_probe_answer(ended);
  result.receipt = std::move(receipt);
  return confirmed(item, std::move(result));
}

HostCommand Fixture::bare_command(const Strings& act) const {
  HostCommand command{{path("probe")},
                      {concat(kCanaryVariable, "=", kCanary), "TMPDIR=" + path("temp")}};
  command.arguments.insert(command.arguments.end(), act.begin(), act.end());
  command.folder = path("workspace");
  return command;
}

ActResult Fixture::on_host(const Case& item) const {
  HostCommand command = bare_command(item.act);
  if (item.input >= 0) command.descriptors[0] = item.input;
  if (item.inherited >= 0) command.descriptors[item.inherited] = item.inherited;
  return confirmed(item, read_probe_answer(capture(command)));
}

ActResult read_probe_answer(const Captured& ended) {
  const std::string answer(trim(ended.out));
  if (ended.status == 0 && answer == "done") return {Seen::kDone, answer};
  if (ended.status == 0 && answer.starts_with("refused: ")) return {Seen::kRefused, answer};
  return {Seen::kNoAnswer, concat("the probe ended with status ", ended.status, " and said ",
                                  quote(trim(ended.out + ended.err)))};
}

Holder::Holder(const std::function<Process(int, int, int)>& start) {
  Pipe input = make_pipe();
  Pipe output = make_pipe();
  process_ = start(input.read.get(), output.write.get(), input.write.get());
  input_ = std::move(input.write);
  output_ = std::move(output.read);
  output.write.reset();
  for (char letter = 0; read(output_.get(), &letter, 1) == 1 && letter != '\n';) file_ += letter;
  if (!file_.starts_with('/')) file_.clear();
}

Holder::~Holder() {
  input_.reset();
  process_.reap();
}

}  // namespace cordon::conformance
