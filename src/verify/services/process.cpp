#include "verify/services/process.hpp"

#include <sys/prctl.h>

#include <csignal>

#include "backend/container/container.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/message.hpp"
#include "base/path.hpp"
#include "base/program.hpp"
#include "base/scratch.hpp"
#include "image/layer_stack.hpp"
#include "image/root_folder.hpp"
#include "image/store.hpp"
#include "policy/values.hpp"
#include "verify/report/output.hpp"

namespace cordon::verify {
namespace {

// Databases refuse to run as uid 0.
constexpr Identity kOrdinary{1000, 1000};

// Returns the fields of the line in an image's /etc/passwd or /etc/group with this name or number.
Strings find_account(const StoredImage& image, std::string_view file, std::string_view who) {
  const std::string accounts = LayerStack(image.trees).read(file).value_or("");
  std::optional<uint64_t> id = parse_unsigned(who);
  for (const auto line : split(accounts, '\n')) {
    if (id || !line.starts_with(concat(who, ":"))) continue;
    const std::string_view rest = line.substr(line.find(':', who.size() + 1) + 1);
    id = parse_unsigned(rest.substr(0, rest.find(':')));
  }
  if (!id || *id >= UINT32_MAX) {
    throw Refusal(concat("its image runs as ", quote(who), ", who is not in the image's ", file),
                  "use an image that has that account");
  }
  Strings fields = account_fields(accounts, *id);
  return fields.size() > 3 ? fields : Strings{"", "", concat(*id), concat(*id)};
}

// The image gives USER or USER:GROUP, by name or number.
Identity user_of(const StoredImage& image) {
  const std::string& text = image.settings.user;
  const size_t colon = text.find(':');
  const Strings user = find_account(image, "/etc/passwd", text.substr(0, colon));
  const std::string group = colon == std::string::npos
                                ? user[3]
                                : find_account(image, "/etc/group", text.substr(colon + 1))[2];
  return parse_identity(concat(user[2], ":", group));
}

void use_own_image(const Service& service, const HostFacts& facts, RunRequest& request) {
  Policy& policy = request.policy;
  policy.image = service.image;
  ImageSettings settings;
  LayerStack files;
  if (policy.backend == BackendKind::kNative) {
    const StoredImage image =
        ImageStore(facts.caller).open(parse_image_reference(service.image.value_or("")));
    settings = image.settings;
    files = LayerStack(image.trees);
    policy.writable_root = !policy.state && Ceilings(request.ceilings).allow_writable_root() &&
                           can_hold_a_root(private_scratch_root());
    // An entry point that finds itself root would try to become another user, and could not.
    if (!policy.user && has_writable_root(policy)) policy.user = facts.caller.id;
    if (!settings.user.empty()) policy.user = user_of(image);
  } else {
    // An engine does not show the image's accounts.
    settings = engine_image_settings(policy, facts);
    if (!settings.user.empty()) policy.user = parse_identity(settings.user);
  }
  for (const auto& volume : settings.volumes) {
    if (has_writable_root(policy) && files.resolve(volume).exists) continue;
    policy.filesystem.tmpfs.push_back(normal_path("/" + volume));
  }
  if (service.run) return;
  request.command = settings.entrypoint;
  request.command.insert(request.command.end(), settings.command.begin(), settings.command.end());
  if (request.command.empty()) throw Refusal("its image has no command", "give the service a run");
  policy.chdir = normal_path("/" + settings.folder);
}

constexpr size_t kLastOutput = 2000;
constexpr size_t kLargestMessage = 16 << 10;

std::string describe_end(const Receipt& receipt) {
  std::string said = describe_outcome(receipt);
  const auto* exited = std::get_if<Exited>(&receipt.outcome);
  if (!exited) return said;
  // The usual advice on a failed look-up is wrong here: no option gives a service a way out.
  const bool at_limit = receipt.usage.pids_limit_hit.value_or(false) && !said.empty();
  return concat("it exited with status ", exited->code, at_limit ? "; " + said : "");
}

void supervise_service(RunRequest request, pid_t parent, int channel) {
  check(prctl(PR_SET_PDEATHSIG, SIGKILL), "tie a service to its verification");
  if (getppid() != parent) _exit(1);
  // Ctrl-C is for the stage. Services are then stopped in their order.
  check(setsid(), "leave the caller's session");
  std::signal(SIGTERM, SIG_DFL);
  const Fd no_input = open_file("/dev/null", O_RDONLY);
  std::string output;
  request.options.stdio.descriptors[0] = no_input.get();
  request.options.stdio.capture = [&](int /*stream*/, std::string_view bytes) {
    output += bytes;
    output.erase(0, output.size() - std::min(output.size(), kLastOutput));
  };
  const std::string how = printable(describe_end(run(request)));
  send_message(channel, concat(how, "\n", trim(plain_text(output))).substr(0, kLargestMessage));
}

}  // namespace

ServiceProcess::ServiceProcess(RunRequest request) {
  auto [ours, theirs] = make_channel();
  const pid_t parent = getpid();
  supervisor_ = Process::fork("start a service", [&, channel = theirs.get()] {
    supervise_service(std::move(request), parent, channel);
  });
  channel_ = std::move(ours);
}

ServiceProcess::~ServiceProcess() {
  supervisor_.signal(SIGTERM);
  supervisor_.reap();
}

ServiceProcess::End ServiceProcess::stop() {
  supervisor_.signal(SIGTERM);
  const std::string told = receive_message(channel_.get(), kLargestMessage).bytes;
  supervisor_.wait();
  const size_t newline = told.find('\n');
  if (newline == std::string::npos) return {"its supervisor was killed"};
  return {told.substr(0, newline), told.substr(newline + 1)};
}

RunRequest request_for_service(const Service& service, RunRequest stage, const HostFacts& facts) {
  RunRequest request = std::move(stage);
  Policy& policy = request.policy;
  policy.network = {.mode = NetworkMode::kNone};
  policy.environment.secrets.clear();
  policy.filesystem.sockets.clear();
  policy.limits.output.reset();
  policy.chdir = policy.workspace.path;
  const Identity usual = has_writable_root(policy) ? Identity{0, 0} : facts.caller.id;
  if (policy.user.value_or(usual).uid == 0) policy.user = kOrdinary;
  request.command = {"/bin/sh", "-c", service.run.value_or("")};
  if (service.image) use_own_image(service, facts, request);
  return request;
}

}  // namespace cordon::verify
