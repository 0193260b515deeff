#include "backend/container/engine.hpp"

#include <sys/socket.h>
#include <sys/syscall.h>

#include "backend/container/socket.hpp"
#include "base/digest.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "base/units.hpp"
#include "policy/values.hpp"

namespace cordon {
namespace {

constexpr const char* kDockerSocket = "/var/run/docker.sock";

std::string content_of(const Fd& file) {
  check(lseek(file.get(), 0, SEEK_SET), "read the engine's answer");
  return read_all(file.get());
}

// No one can change a file and keep its ctime.
bool is_unchanged(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino && a.st_size == b.st_size &&
         a.st_ctim.tv_sec == b.st_ctim.tv_sec && a.st_ctim.tv_nsec == b.st_ctim.tv_nsec;
}

std::string checked_socket(const std::string& path, const std::string& workspace) {
  const HostPath found = Resolver().resolve(path);
  if (!found.exists() || !S_ISSOCK(found.mode) || access(found.real.c_str(), W_OK) < 0) {
    const int error = !found.exists() ? found.error : S_ISSOCK(found.mode) ? errno : ENOTSOCK;
    throw Refusal(concat("cannot use the engine's socket ", quote(path), ": ", error_text(error)),
                  concat(error == EACCES ? "join its group" : "start the engine",
                         ", or give --engine-socket the path of a local socket that you "
                         "may use; DOCKER_HOST and contexts are ignored"));
  }
  if (is_within(found.real, workspace) || found.escapes(workspace)) {
    throw Refusal(concat("the engine's socket ", quote(path), " is in the workspace"),
                  "keep it where commands cannot reach or replace it");
  }
  return found.real;
}

// An engine may fail a request that arrives while the container is ending: Podman does if the
// process goes while it reads /proc, and Docker does if it is still cleaning up.
template <typename Ask>
auto with_retries(Ask ask) {
  constexpr useconds_t kLongestPause = 640'000;
  for (useconds_t pause = 5000;; pause *= 2) {
    const uint64_t asked_at = monotonic_ms();
    try {
      return ask();
    } catch (const std::exception&) {
      const bool is_hung = monotonic_ms() - asked_at >= kEnginePatienceMs / 2;
      if (is_hung || pause > kLongestPause) throw;
    }
    usleep(pause);
  }
}

}  // namespace

std::string complaint(const Captured& call) {
  const auto lines = split(call.err, '\n');
  const auto is_error = [](std::string_view line) {
    return !line.starts_with("time=") && lowercase(line).find("error") != std::string::npos;
  };
  const auto found = std::find_if(lines.begin(), lines.end(), is_error);
  if (lines.empty()) return concat("its client exited with ", call.status);
  return std::string(trim(found == lines.end() ? lines.front() : *found));
}

ClientCall::ClientCall(HostCommand command) : out_(memory_file()), err_(memory_file()) {
  command.descriptors.insert({{1, out_.get()}, {2, err_.get()}});
  process_ = spawn(command);
  ended_ = Fd(check(syscall(SYS_pidfd_open, process_.pid(), 0), "watch the engine's client"));
}

Captured ClientCall::finish() {
  if (!ends_by(monotonic_ms() + kEnginePatienceMs)) {
    throw SystemError("get an answer from the engine", ETIMEDOUT);
  }
  const int status = process_.wait_for_exit_code();
  return {status, content_of(out_), content_of(err_)};
}

Engine::Engine(const Policy& policy, const HostFacts& facts)
    : name_(name_of(*policy.backend)), store_(facts.caller) {
  const std::string workspace = facts.workspace ? facts.workspace->real : "";
  const auto found = find_host_program(name_, workspace);
  if (!found) {
    throw Refusal(concat(name_, " is not on PATH, outside the workspace"),
                  "install it, or use --backend native, which runs images too");
  }
  client_ = *found;
  client_file_ = open_file(client_, O_RDONLY);
  check(fstat(client_file_.get(), &client_status_), "inspect", client_);
  if (policy.engine_socket || !is_podman()) {
    socket_ = checked_socket(policy.engine_socket.value_or(kDockerSocket), workspace);
  }
  // Docker's settings would name another engine, and Podman's say where its own store is.
  environment_ = {
      concat("PATH=", parent_path(client_), ":/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"),
      "HOME=" + facts.caller.home};
  if (!is_podman()) environment_.emplace_back("DOCKER_CONFIG=/nonexistent");
  for (const char* name :
       {"XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "DBUS_SESSION_BUS_ADDRESS"}) {
    if (const auto value = facts.caller.variable(name)) {
      environment_.push_back(concat(name, "=", *value));
    }
  }
}

std::string Engine::hash_client() const {
  check(lseek(client_file_.get(), 0, SEEK_SET), "read", client_);
  return concat(kDigestPrefix, Hasher().add_file(client_file_.get(), UINT64_MAX).finish_hex());
}

HostCommand Engine::command(const Strings& arguments) const {
  struct stat now {};
  if (stat(client_.c_str(), &now) < 0 || !is_unchanged(now, client_status_)) {
    throw std::runtime_error(concat("the engine's client ", quote(client_), " has changed"));
  }
  // Ctrl-C at the terminal is for the command.
  HostCommand command{.arguments = {client_}, .environment = environment_, .own_session = true};
  command.arguments.push_back(socket_.empty()
                                  ? "--remote=false"
                                  : concat(is_podman() ? "--url" : "--host", "=unix://", socket_));
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  return command;
}

std::string Engine::own_folder(const std::string& part) const {
  const std::string engine = sha256_hex(name_ + socket_).substr(0, 16);
  std::string folder = concat(private_scratch_root(), "/engines/", engine, "/", part);
  make_folders(folder);
  return folder;
}

std::string Engine::ask_about(const ImageReference& reference, const std::string& id) const {
  // An image that was loaded or built here has no registry's digest, only that of its
  // configuration.
  Strings names{reference.text(), reference.digest()};
  if (!id.empty() && id != reference.hex) names.push_back(concat(kDigestPrefix, id));
  Captured answer;
  for (const auto& name : names) {
    answer = call({"image", "inspect", name});
    if (answer.status == 0) return answer.out;
  }
  if (call({"version"}).status != 0) {
    throw Refusal(concat(name_, " does not answer: ", complaint(answer)),
                  "start the engine, or name its socket with --engine-socket");
  }
  // Saving an image in another format changes its configuration too, and so makes another image.
  const std::string fix =
      id.empty() ? concat("Cordon never pulls; run: ", name_, " pull ", reference.text())
                 : concat("give what you imported to ", name_, " load, or use --backend native");
  throw Refusal(concat(name_, " does not have the image ", reference.text()), fix);
}

EngineImage Engine::find_image(const ImageReference& reference, bool afresh) const {
  const std::string kept = join_path(own_folder("images"), reference.hex);
  // Podman does not know the manifest that it writes when it saves an image, but an import of that
  // archive has checked which configuration the manifest pins.
  const std::string id = store_.id_for(reference.hex);
  try {
    if (const auto known = afresh ? std::nullopt : read_if_regular(kept)) {
      return read_engine_image(*known, reference, id);
    }
  } catch (const Refusal&) {
    // A crash has damaged the cached record, so the engine is asked again.
  }
  const std::string text = ask_about(reference, id);
  EngineImage image = read_engine_image(text, reference, id);
  AtomicFile(kept).commit(text);
  return image;
}

EngineReply Engine::request(std::string_view line) const {
  const Fd connection = connect_to_socket(socket_, SOCK_STREAM);
  const timeval patience{kEnginePatienceMs / 1000};
  check(setsockopt(connection.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience),
        "set a timeout");
  // A reply in HTTP/1.0 comes in one piece, and ends with the connection.
  write_all(connection.get(), concat(line, " HTTP/1.0\r\nHost: engine\r\n\r\n"));
  return read_engine_reply(read_all(connection.get()));
}

// Starting the client would take far longer than a request does.
std::string Engine::ask(const Strings& arguments, std::string_view line, uint64_t also_good) const {
  if (socket_.empty()) {
    Captured answer = call(arguments);
    if (answer.status != 0) throw std::runtime_error(complaint(answer));
    return std::move(answer.out);
  }
  EngineReply reply = request(line);
  if (reply.status == 0) throw std::runtime_error("it hung up");
  if (reply.status / 100 == 2 || reply.status == also_good) return std::move(reply.body);
  throw std::runtime_error(concat("it answered ", reply.status, " ", quote(trim(reply.body))));
}

ContainerState Engine::state_of(const std::string& container) const {
  return with_retries([&] {
    return read_container_state(
        ask({"container", "inspect", container}, concat("GET /containers/", container, "/json")));
  });
}

ContainerState Engine::final_state(const std::string& container, uint64_t start_took_ms,
                                   const std::function<void()>& end_it) const {
  // Podman cleans up when a container ends. If our client wants its database at the same moment,
  // one of the two sleeps for 50 ms. So the client starts a little before the end, but not so early
  // that it finds the container running. How long the start took shows how fast this host is.
  const uint64_t lead_ms = std::min<uint64_t>(start_took_ms / 6, 12);
  std::optional<ClientCall> early;
  if (socket_.empty()) {
    early.emplace(command({"container", "inspect", container}));
    early->ends_by(monotonic_ms() + lead_ms);
  }
  end_it();
  if (const Captured answer = early ? early->finish() : Captured{1}; answer.status == 0) {
    if (auto state = read_container_state(answer.out); !state.may_change()) return state;
  }
  // Docker answers once it has recorded the end. Podman would look only four times a second.
  if (!is_podman()) with_retries([&] { request(concat("POST /containers/", container, "/wait")); });
  const uint64_t deadline = monotonic_ms() + kEnginePatienceMs;
  for (;; usleep(2000)) {
    ContainerState state = state_of(container);
    if (!state.may_change() || monotonic_ms() > deadline) return state;
  }
}

ClaimedFolder Engine::claim_container() const { return claim_folder(own_folder("containers")); }

void Engine::remove_once(const std::string& claim) const {
  constexpr uint64_t kGoneAlready = 404;
  const std::string container(base_name(claim));
  ask({"rm", "--force", "--ignore", "--time=0", container},
      concat("DELETE /containers/", container, "?force=1"), kGoneAlready);
  remove_tree(claim);
}

void Engine::remove(const std::string& claim) const {
  with_retries([&] { remove_once(claim); });
}

void Engine::sweep() const {
  sweep_abandoned(own_folder("containers"), [&](const std::string& claim) {
    try {
      remove_once(claim);
    } catch (const std::exception&) {
      // This run is not affected. The container stays on record for the next sweep.
    }
  });
}

}  // namespace cordon
