#include "runner/lasting/server.hpp"

#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/json.hpp"
#include "confine/entry.hpp"
#include "plan/planner.hpp"
#include "policy/read.hpp"
#include "policy/values.hpp"
#include "policy/write.hpp"
#include "runner/lasting/command_policy.hpp"
#include "supervise/name_server.hpp"

namespace cordon {
namespace {

constexpr size_t kMostNames = 64;

template <typename Body>
void answer(int connection, const Body& body, std::vector<int> descriptors = {}) {
  send_large(connection, packed(Answer{.body = packed(body)}), std::move(descriptors));
}

void note_names(Strings& noted, const Strings& names) {
  for (const auto& name : names) {
    if (noted.size() < kMostNames && !contains(noted, name)) noted.push_back(name);
  }
}

void allow_all_descriptors() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace

SandboxServer::SandboxServer(ClaimedName name, std::vector<Ceiling> ceilings, Channels channels,
                             std::function<bool(const Receipt&)> on_built)
    : name_(std::move(name)),
      ceilings_(std::move(ceilings)),
      channels_(channels),
      on_built_(std::move(on_built)),
      events_(check(epoll_create1(EPOLL_CLOEXEC), "watch for clients")) {}

void SandboxServer::watch(int descriptor) const {
  epoll_event event{EPOLLIN, {.fd = descriptor}};
  if (descriptor >= 0)
    check(epoll_ctl(events_.get(), EPOLL_CTL_ADD, descriptor, &event), "watch for clients");
}

// To close a descriptor is not enough: a copy in a forked child would keep it in the set.
void SandboxServer::unwatch(int descriptor) const {
  epoll_ctl(events_.get(), EPOLL_CTL_DEL, descriptor, nullptr);
}

void SandboxServer::attach(const BuiltSandbox& sandbox) {
  init_ = sandbox.init;
  root_ = sandbox.root;
  mounts_ = sandbox.mounts;
  offered_name_server_ = &sandbox.name_server;
}

void SandboxServer::on_start() {
  entries_.second.reset();
  // An init that was discarded may have sent its own first.
  while (is_readable(entries_.first.get()))
    users_ = std::move(receive_message(entries_.first.get()).descriptors.at(0));
  name_server_ = std::move(*offered_name_server_);  // unless the relay has taken it
  const Policy& policy = sandbox_->prepared().policy;
  logs_names_ = name_server_ && !needs_relay(policy);
  for (const int descriptor : {name_.listener(), channels_.owner.channel, name_server_.get()})
    watch(descriptor);
  allow_all_descriptors();
  if (!on_built_({.outcome = Exited{0},
                  .backend = {{"name", "native"}},
                  .enforced = sandbox_->inside().enforced,
                  .policy = policy})) {
    stop();
  }
}

void SandboxServer::on_ready() {
  epoll_event event{};
  if (epoll_wait(events_.get(), &event, 1, 0) <= 0) return;
  const int ready = event.data.fd;
  if (ready == name_.listener()) return accept_client();
  if (ready == name_server_.get()) return refuse_name();
  if (ready == channels_.owner.channel) stop();
  const auto client = clients_.find(ready);
  const bool is_client = client != clients_.end();
  if (is_client && has_to_wait(client->second)) return put_off(ready);
  if (is_client && serve(client->second)) return;
  unwatch(ready);
  clients_.erase(ready);
  cgroups_.erase(ready);
  if (ready == root_reader_) root_reader_ = -1;
  for (const int descriptor : std::exchange(put_off_, {})) watch(descriptor);
}

// During a snapshot, only a stop is served.
bool SandboxServer::has_to_wait(const Client& client) const {
  if (root_reader_ < 0 || client.state != Client::kNew) return false;
  std::string start(64, '\0');
  recv(client.connection.get(), start.data(), start.size(), MSG_PEEK);
  return start.find(packed(std::string("stop"))) == kNotFound;
}

void SandboxServer::put_off(int descriptor) {
  unwatch(descriptor);
  put_off_.push_back(descriptor);
}

// If descriptors have run out, clients wait until one has left.
void SandboxServer::accept_client() {
  Fd connection(accept4(name_.listener(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!connection) {
    if (errno == EMFILE) put_off(name_.listener());
    return;
  }
  const int number = connection.get();
  watch(number);
  clients_[number].connection = std::move(connection);
}

// Nothing that a client does, or that is done for one, may end the sandbox.
bool SandboxServer::serve(Client& client) try {
  const int connection = client.connection.get();
  const Message message = receive_large(connection);
  if (message.bytes.empty()) return false;
  if (client.state == Client::kNew) {
    try {
      if (!name_.is_from_owner(connection, message)) {
        throw Refusal("only the user who started a sandbox can reach it",
                      "run this as that user, outside any sandbox");
      }
      return answer_call(client, unpacked<Call>(message.bytes));
    } catch (const std::exception& error) {
      const auto* refusal = dynamic_cast<const Refusal*>(&error);
      const Refused refused{error.what(),
                            refusal ? refusal->fix() : "run fewer commands at a time"};
      send_large(connection, packed(Answer{refused}));
      return false;
    }
  }
  // If init has begun to end the sandbox, close() tells the client why.
  if (is_readable(entries_.first.get())) return true;
  if (client.state == Client::kReadsRoot) {
    send_large(connection, kRootIsRead);
    return false;
  }
  auto [words, outcome] = unpacked<CommandEnded>(message.bytes);
  sandbox_->after_command({std::move(words), std::move(outcome)}, message.descriptors.at(0).get());
  send_large(connection, packed(aftermath_for(client)));
  return false;
} catch (const std::exception&) {
  return false;
}

bool SandboxServer::answer_call(Client& client, const Call& call) {
  if (call.owner != 0 && call.owner != channels_.owner.process) {
    throw Refusal("under a ceiling, a request reaches only the sandboxes of its own batch or pool",
                  "start one there");
  }
  if (call.verb == "stop") {
    client.state = Client::kStops;
    stop();
    return true;
  }
  if (call.version != CORDON_VERSION) {
    throw Refusal("this sandbox was started by cordon " CORDON_VERSION,
                  "stop it, and start it again");
  }
  if (call.verb == "cp") {
    give_file_access(client);
    return false;
  }
  if (call.verb == "snapshot") {
    const std::string& folder = sandbox_->prepared().facts.substitutes.root;
    if (folder.empty()) {
      throw Refusal("a snapshot keeps a writable root, and this sandbox has none",
                    "start it with --image and --writable-root");
    }
    answer(client.connection.get(), WritableRoot{folder, init_});
    client.state = Client::kReadsRoot;
    root_reader_ = client.connection.get();
    return true;
  }
  admit(client, call.policy);
  client.state = Client::kRunsCommand;
  return true;
}

void SandboxServer::admit(Client& client, const std::string& added) {
  const Prepared& prepared = sandbox_->prepared();
  std::optional<Policy> merged;
  if (!added.empty()) {
    merged =
        policy_for_command(prepared.policy, read_policy(JsonInput::parse(added, "the policy")));
    if (const Ceilings ceilings(ceilings_); !ceilings.empty()) {
      HostFacts facts = prepared.facts;
      Resolver resolver;
      ceilings.enforce(*merged, {}, facts, resolver);
    }
  }
  const Policy& policy = merged ? *merged : prepared.policy;
  auto [plan, outer, enforced] = sandbox_->inside();

  auto [ours, theirs] = make_channel();
  Entry entry{theirs.get()};
  Fd users;
  if (policy.user && *policy.user != plan.inside)
    users = make_users_beneath(users_.get(), plan, *policy.user);
  entry.users = users.get();
  Pipe lifetime;
  if (needs_cgroup(policy.limits)) {
    client.cgroup =
        outer ? make_cgroup_beneath(*outer, policy.limits, plan.filter.nested)
              : make_cgroup(policy.limits, sandbox_->options().cgroup_parent, plan.filter.nested);
    entry.cgroup = client.cgroup->entry();
    lifetime = make_pipe();
    entry.lifetime = lifetime.write.get();
    const int number = lifetime.read.get();
    watch(number);
    cgroups_[number] = {std::move(lifetime.read), client.cgroup};
  }
  if (!send_entry(entries_.first.get(), entry))
    throw Refusal("the sandbox is ending", "start it again once it has");

  Admission admission{
      .enforced = std::move(enforced), .start_folder = plan.chdir, .outside = plan.outside};
  if (const auto& workspace = prepared.facts.workspace) {
    admission.workspace = workspace->real;
    admission.workspace_inside = place_inside(policy, prepared.facts, workspace->real);
  }
  if (own_policy_.empty()) own_policy_ = policy_text(prepared.policy);
  admission.policy = merged ? policy_text(*merged) : own_policy_;
  Limits& limits = admission.enforced.limits;
  for (const auto member : {&Limits::timeout, &Limits::cpu_time, &Limits::output})
    limits.*member = policy.limits.*member;
  limits.rlimits = policy.limits.rlimits;
  admission.enforced.network = {.deny = policy.network.deny,
                                .rules = policy.network.rules,
                                .secrets = policy.network.secrets};
  if (client.cgroup) {
    admission.cgroup = client.cgroup->places();
    admission.enforced.cgroup = client.cgroup->version();
    for (const auto member : {&Limits::memory, &Limits::millicpus, &Limits::pids})
      limits.*member = client.cgroup->applied().*member;
  }
  for (const auto& [name, host_name] : prepared.policy.environment.secrets)
    admission.secrets.emplace_back(prepared.facts.caller.variable(host_name).value_or(""));
  answer(client.connection.get(), admission, {ours.get()});
}

void SandboxServer::give_file_access(const Client& client) const {
  const Plan& plan = sandbox_->inside().plan;
  FileAccess access{plan.chdir};
  if (plan.root != RootMethod::kNotRoot) access.acts_as = plan.outside;
  for (const Rule& rule : plan.rules) {
    const auto* show = std::get_if<Show>(&rule.action);
    if (show && show->access == Access::kWrite) access.writable.push_back(show->source);
  }
  const HostFacts& facts = sandbox_->prepared().facts;
  for (const auto* paths : {&facts.hidden, &facts.credentials, &facts.git.controls}) {
    for (const HostPath& path : *paths) access.guarded.push_back(path.real);
  }
  for (const auto& entry : facts.git.configured) access.guarded.push_back(entry.first);
  for (const auto& path : facts.git.absent_controls) access.guarded.push_back(path);
  answer(client.connection.get(), access, {root_, mounts_});
}

// Commands share the network, so each is told of every look-up that was made while it ran.
void SandboxServer::refuse_name() {
  Strings names;
  refuse_look_up(name_server_.get(), names);
  note_names(unresolved_, names);
  for (auto& entry : clients_) note_names(entry.second.unresolved, names);
}

Aftermath SandboxServer::aftermath_for(const Client& client) {
  Aftermath aftermath{.notices = take_notices()};
  if (logs_names_) aftermath.unresolved = client.unresolved;
  return aftermath;
}

std::string SandboxServer::take_notices() {
  if (channels_.notices < 0) return "";
  const off_t size = status_of(channels_.notices).st_size;
  std::string text(size - notices_taken_, '\0');
  if (text.empty()) return text;
  check(pread(channels_.notices, text.data(), text.size(), notices_taken_), "read the notices");
  fallocate(channels_.notices, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, size);
  notices_taken_ = size;
  return text;
}

// The supervisor takes it for a cancel, which gives the processes their grace period.
void SandboxServer::stop() {
  if (!std::exchange(is_stopped_, true)) kill(getpid(), SIGTERM);
}

void SandboxServer::finish(Receipt& receipt) {
  if (is_stopped_ && std::holds_alternative<Cancelled>(receipt.outcome))
    receipt.outcome = Exited{0};
  if (receipt.network) receipt.network->unresolved = std::move(unresolved_);
}

void SandboxServer::close(const Receipt& receipt) {
  for (auto& entry : clients_) entry.second.cgroup.reset();
  cgroups_.clear();
  Summary summary = summary_of(receipt);
  const bool ended_by_itself = root_ >= 0 && !is_stopped_;
  name_.release(ended_by_itself ? summary.message : "");
  if (is_stopped_) summary.notices = take_notices();
  for (const auto& [connection, client] : clients_) {
    if (client.state == Client::kStops) answer(connection, summary);
    if (client.state == Client::kRunsCommand)
      send_large(connection, packed(Aftermath{receipt.outcome}));
  }
}

}  // namespace cordon
