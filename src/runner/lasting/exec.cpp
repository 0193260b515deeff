// The client of a lasting sandbox is the supervisor of its own command.

#include "backend/native/failure.hpp"
#include "base/json.hpp"
#include "base/path.hpp"
#include "base/units.hpp"
#include "confine/entry.hpp"
#include "policy/read.hpp"
#include "policy/write.hpp"
#include "runner/lasting/command_policy.hpp"
#include "runner/lasting/names.hpp"
#include "runner/sandbox.hpp"
#include "secrets/secrets.hpp"
#include "supervise/init_supervisor.hpp"

namespace cordon {
namespace {

template <typename... Kinds>
bool is_one_of(const Outcome& outcome) {
  return (std::holds_alternative<Kinds>(outcome) || ...);
}

std::map<std::string, std::string> variables_for(const Policy::Environment& asked) {
  std::map<std::string, std::string> variables = asked.set;
  for (const auto& name : asked.pass) {
    if (const char* value = getenv(name.c_str())) variables.emplace(name, value);
  }
  for (const auto& [name, host_name] : asked.secrets) {
    const char* value = getenv(host_name.c_str());
    if (!value || *value == '\0') {
      throw Refusal(concat("the secret ", quote(name), " has no value"),
                    "export the host variable that --secret names");
    }
    variables[name] = value;
  }
  return variables;
}

// The values come from two environments, that of `start` and this one.
SecretGuard guard_for(const Strings& values) {
  Policy policy;
  Strings entries;
  for (const auto& value : values) {
    const std::string name = concat(entries.size());
    policy.environment.secrets[name] = name;
    entries.push_back(concat(name, "=", value));
  }
  return {policy, Caller{.environment = {entries.begin(), entries.end()}}};
}

// As in a run, the command starts in the current folder if that lies in the workspace.
std::string start_folder(const Policy& asked, const Policy& whole, const Admission& sandbox) {
  const std::string& workspace = sandbox.workspace;
  std::string folder = asked.chdir.value_or("");
  if (!asked.chdir) {
    folder = read_link("/proc/self/cwd").value_or("");
    if (whole.chdir || workspace.empty() || !is_within(folder, workspace))
      return sandbox.start_folder;
  } else if (!folder.starts_with('/')) {
    folder = absolute_path(folder, workspace.empty() ? sandbox.start_folder : workspace,
                           current_caller().home);
  }
  return !workspace.empty() && is_within(folder, workspace)
             ? rebase_path(folder, workspace, sandbox.workspace_inside)
             : folder;
}

class EnteredCommand {
 public:
  EnteredCommand(const SandboxAddress& address, RunRequest& request)
      : request_(request), receipt_{request.command} {
    const Policy& asked = request.policy;
    command_.variables = variables_for(asked.environment);
    Answered answered = call_sandbox(address, "exec", asked == Policy() ? "" : policy_text(asked));
    supervisor_ = std::move(answered.connection);
    parent_.channel = std::move(answered.descriptors.at(0));
    admission_ = unpacked<Admission>(answered.body);
    receipt_.backend["name"] = "native";
    receipt_.policy = read_policy(JsonInput::parse(admission_.policy, "the sandbox's policy"));
    if (!request.receipt_file.empty()) receipt_file_.emplace(request.receipt_file, policy());
    for (const auto& secret : asked.environment.secrets)
      admission_.secrets.push_back(command_.variables.at(secret.first));
    if (!admission_.secrets.empty())
      secrets_.emplace(guard_for(admission_.secrets)).filter(request.options.stdio);
    if (!admission_.cgroup.empty()) {
      cgroup_ = adopt_cgroup(policy().limits, admission_.cgroup);
      if (!cgroup_) throw SystemError("watch the command's cgroup", EINVAL);
    }
  }

  Receipt run() && {
    try {
      supervise();
      take_aftermath();
    } catch (const std::exception& error) {
      receipt_.outcome = outcome_of(error);
    }
    if (secrets_) secrets_->scrub(receipt_);
    if (receipt_file_) receipt_file_->write(receipt_);
    return std::move(receipt_);
  }

 private:
  const Policy& policy() const { return receipt_.policy.value(); }

  void supervise() {
    // The sandbox's own timeout counts from its start, and init keeps that.
    Limits limits = policy().limits;
    limits.timeout = request_.policy.limits.timeout;
    const Signals signals;
    Streams streams(request_.options.stdio, {.output = limits.output,
                                             .owns_devices = admission_.outside.uid == 0,
                                             .mounts_stdin = false,
                                             .is_outlived = true});
    send(streams, is_limited(limits.timeout));
    DiskWatch no_disk({});
    InitSupervisor supervisor({limits, signals, &streams, cgroup_.get(), {}, began_ms_}, parent_,
                              {command_.hold, no_disk});
    supervisor.start();
    const Ending ending = supervisor.wait();
    record(ending);
    const bool is_orderly =
        ending.emptied && ending.asked_to_end == 0 && is_one_of<Exited, Signaled>(receipt_.outcome);
    std::vector<int> outputs;
    for (const Fd& output : streams.left_open()) outputs.push_back(output.get());
    const Order last{is_orderly ? Order::kLeaveRunning : Order::kKillAll};
    send_message(parent_.channel.get(), packed(last), outputs);
    // The parent closes the channel once it has killed the rest.
    while (!is_orderly && !ending.abandoned &&
           readable_within(parent_.channel.get(), kKillPatienceMs) &&
           !receive_message(parent_.channel.get(), sizeof(InitReport)).bytes.empty()) {
    }
  }

  void send(Streams& streams, bool hold) {
    command_.words = request_.command;
    command_.chdir = start_folder(request_.policy, policy(), admission_);
    command_.variables.emplace("PWD", command_.chdir);
    command_.rlimits = policy().limits.rlimits;
    command_.stdio = streams.inside();
    command_.hold = hold;
    if (const Terminal* terminal = streams.terminal()) {
      command_.terminal = terminal->wanted();
      // The sandbox may have been started from another terminal, or from none.
      const char* type = getenv("TERM");
      if (type && !policy().environment.set.contains("TERM"))
        command_.variables.emplace("TERM", type);
    }
    send_command(parent_.channel.get(), command_);
    streams.close_inside_ends();
  }

  void record(const Ending& ending) {
    const HostFacts none;
    receipt_.outcome = ending.failure
                           ? explain_failure(*ending.failure, {.chdir = command_.chdir},
                                             {policy(), none, request_.options}, receipt_.command)
                           : ending.outcome;
    was_lost_ = !ending.emptied && !ending.failure && is_one_of<BackendFailed>(receipt_.outcome);
    // Init kills a command whose parent has been killed.
    if (was_lost_ && ending.built) receipt_.outcome = Signaled{SIGKILL};
    // Other commands share the sandbox's memory, so this one need not have reached the limit.
    if (auto* exhausted = std::get_if<ResourceExhausted>(&receipt_.outcome))
      exhausted->outer = exhausted->outer && !is_limited(policy().limits.memory);
    receipt_.enforced = admission_.enforced;
    receipt_.usage = ending.usage;
    receipt_.interrupted = ending.interrupted;
    receipt_.asked_to_end = ending.asked_to_end;
  }

  // The caller may run git next, so this waits until the workspace has been checked.
  void take_aftermath() {
    auto [ours, theirs] = make_channel();
    send_large(supervisor_.get(), packed(CommandEnded{receipt_.command, receipt_.outcome}),
               {std::exchange(theirs, {}).get()});
    const std::string bytes = receive_soon(supervisor_).bytes;
    const Outcome killed = BackendFailed{"its supervisor was killed"};
    auto [ended, unresolved, notices] =
        bytes.empty() ? Aftermath{killed} : unpacked<Aftermath>(bytes);
    if (ended && (was_lost_ || is_one_of<Signaled>(receipt_.outcome)))
      receipt_.outcome = is_one_of<Exited>(*ended) ? Cancelled{SIGTERM} : std::move(*ended);
    if (unresolved) receipt_.network = NetworkLog{.unresolved = std::move(*unresolved)};
    if (request_.announce) write_all(STDERR_FILENO, notices);
    while (is_answered_soon(ours)) {
      const auto notice = receive_words(ours.get());
      if (!notice) break;
      if (request_.announce) say(notice->front());
    }
  }

  // A command that was cut short does not wait for a supervisor that hangs.
  bool is_answered_soon(const Fd& channel) const {
    return !is_one_of<TimedOut, Cancelled>(receipt_.outcome) ||
           readable_within(channel.get(), kKillPatienceMs);
  }
  Message receive_soon(const Fd& channel) const {
    return is_answered_soon(channel) ? receive_large(channel.get()) : Message{};
  }

  RunRequest& request_;
  const uint64_t began_ms_ = monotonic_ms();
  Receipt receipt_;
  EnteringCommand command_{};
  Admission admission_;
  Fd supervisor_;
  Started parent_{};
  std::optional<ReceiptFile> receipt_file_;
  std::optional<SecretGuard> secrets_;
  std::unique_ptr<Cgroup> cgroup_;
  bool was_lost_ = false;
};

}  // namespace

Receipt exec_in_sandbox(const SandboxAddress& address, RunRequest request) try {
  if (request.command.empty()) {
    throw Refusal("there is no command to run",
                  "write it after --, as in: cordon exec NAME -- make test");
  }
  require_command_fields(request.policy);
  return EnteredCommand(address, request).run();
} catch (const std::exception& error) {
  return refuse_run(request, outcome_of(error));
}

}  // namespace cordon
