#include "runner/lasting/names.hpp"

#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <ctime>

#include "base/file.hpp"
#include "base/path.hpp"
#include "base/scratch.hpp"
#include "base/units.hpp"
#include "confine/mount_api.hpp"
#include "policy/values.hpp"

namespace cordon {
namespace {

constexpr const char* kSocket = "socket";
constexpr const char* kAbout = "about";  // the workspace and the image, each ended by a NUL
constexpr const char* kEnded = "ended";
constexpr time_t kRememberEnded = time_t{24} * 60 * 60;

std::string names_folder() { return scratch_root() + "/sandboxes"; }

Fd open_folder(const std::string& path) {
  return Fd(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

// The folder's own path may be too long for a socket's address.
template <typename Act>
Fd socket_in(const Fd& folder, Act bind_or_connect) {
  Fd made(check(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), "make a socket"));
  sockaddr_un address{AF_UNIX};
  join_path(descriptor_path(folder.get()), kSocket).copy(address.sun_path, sizeof address.sun_path);
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  if (retry([&] { return bind_or_connect(made.get(), generic, sizeof address); }) == 0) return made;
  if (errno != ENOENT && errno != ECONNREFUSED) throw_errno("reach the sandbox");
  return {};
}

ucred peer_of(int connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  check(getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size), "identify a peer");
  return peer;
}

bool is_same_file(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

// A sandbox that was granted the scratch root is still in a user namespace of its own.
bool is_own_user(const ucred& peer) {
  struct stat ours {};
  struct stat theirs {};
  return peer.uid == geteuid() && stat("/proc/self/ns/user", &ours) == 0 &&
         stat(concat("/proc/", peer.pid, "/ns/user").c_str(), &theirs) == 0 &&
         is_same_file(ours, theirs);
}

// Removes the folder of a sandbox that has ended, unless it says why and is recent. Returns why.
std::string tidy_up(const std::string& path, const Fd& folder) {
  const auto why = read_if_regular(kEnded, folder.get());
  if (why && time(nullptr) < status_of(folder.get()).st_mtime + kRememberEnded) return *why;
  if (flock(folder.get(), LOCK_EX | LOCK_NB) < 0 || status_of(folder.get()).st_nlink == 0)
    return "";
  const bool was_killed = path_exists(kSocket, folder.get());
  remove_tree(path);
  if (!was_killed) return "";
  sweep_cgroups("");
  sweep_scratch();
  return "its supervisor was killed";
}

void write_in(const Fd& folder, const char* name, std::string_view content) {
  write_all(open_file(name, O_WRONLY | O_CREAT | O_TRUNC, 0600, folder.get()).get(), content);
}

}  // namespace

std::string parse_sandbox_name(std::string_view text) try {
  return parse_state_name(text);
} catch (const Refusal& refusal) {
  throw Refusal(concat(quote(text), " is not a name for a sandbox"), refusal.fix());
}

ClaimedName::ClaimedName(const std::string& name, const Policy& policy)
    : path_(join_path(names_folder(), name)) {
  private_scratch_root();
  // A lock with no listener is about to go: its holder is dying, or tidying up.
  for (const uint64_t deadline = monotonic_ms() + 1000;; usleep(1000)) {
    make_folders(path_);
    folder_ = open_folder(path_);
    if (folder_ && flock(folder_.get(), LOCK_EX | LOCK_NB) == 0 &&
        status_of(folder_.get()).st_nlink > 0) {
      break;
    }
    if ((folder_ && socket_in(folder_, connect)) || monotonic_ms() >= deadline) {
      throw Refusal(concat("there is already a sandbox named ", quote(name)),
                    concat("choose another name, or run: cordon stop ", name));
    }
  }
  for (const char* old : {kSocket, kEnded}) unlinkat(folder_.get(), old, 0);
  const std::string_view end("\0", 1);
  write_in(folder_, kAbout,
           concat(policy.workspace.path.value_or(""), end, policy.image.value_or(""), end));
  listener_ = socket_in(folder_, bind);
  check(listen(listener_.get(), SOMAXCONN), "listen in", path_);
}

// Landlock cannot always keep a command from a socket, but it does keep it from opening the folder.
bool ClaimedName::is_from_owner(int connection, const Message& call) const {
  if (call.descriptors.size() != 1) return false;
  const int shown = call.descriptors[0].get();
  return (fcntl(shown, F_GETFL) & O_PATH) == 0 &&
         is_same_file(status_of(shown), status_of(folder_.get())) &&
         is_own_user(peer_of(connection));
}

void ClaimedName::release(const std::string& why_ended) {
  try {
    unlinkat(folder_.get(), kSocket, 0);
    why_ended.empty() ? remove_tree(path_) : write_in(folder_, kEnded, why_ended);
  } catch (const SystemError&) {
    // The name is free all the same.
  }
  // Closing would not do, since a child that outlives the supervisor may have a copy.
  flock(folder_.get(), LOCK_UN);
  listener_.reset();
}

Answered call_sandbox(const SandboxAddress& address, const std::string& verb,
                      const std::string& policy) {
  const std::string& name = address.name;
  const std::string path = join_path(names_folder(), parse_sandbox_name(name));
  const Fd folder = is_private_folder(scratch_root()) ? open_folder(path) : Fd();
  Fd connection = folder ? socket_in(folder, connect) : Fd();
  Message message;
  if (const ucred peer = connection ? peer_of(connection.get()) : ucred{}; is_own_user(peer)) {
    if (verb == "stop") kill(peer.pid, SIGCONT);
    send_large(connection.get(), packed(Call{verb, CORDON_VERSION, policy, address.owner}),
               {folder.get()});
    message = receive_large(connection.get());
  }
  if (message.bytes.empty()) {
    const std::string why = folder ? tidy_up(path, folder) : "";
    throw Refusal(concat("no sandbox named ", quote(name), " is running", why.empty() ? "" : " (",
                         why, why.empty() ? "" : ")"),
                  concat("see cordon ps, or run: cordon start ", name));
  }
  auto [refused, body] = unpacked<Answer>(message.bytes);
  if (refused) throw Refusal(refused->reason, refused->fix);
  return {std::move(connection), std::move(body), std::move(message.descriptors)};
}

std::vector<RunningSandbox> list_sandboxes() {
  std::vector<RunningSandbox> running;
  Strings names = is_private_folder(scratch_root()) ? list_folder(names_folder()) : Strings();
  std::ranges::sort(names);
  for (const auto& name : names) {
    const std::string path = join_path(names_folder(), name);
    const Fd folder = open_folder(path);
    const Fd connection = folder ? socket_in(folder, connect) : Fd();
    const Fd file(connection ? openat(folder.get(), kAbout, O_RDONLY | O_CLOEXEC) : -1);
    if (file) {
      const std::string about = read_all(file.get());
      const size_t end = std::min(about.find('\0'), about.size() - 1);
      running.push_back({name, peer_of(connection.get()).pid, status_of(file.get()).st_mtime,
                         about.substr(0, end), about.c_str() + end + 1});
    } else if (folder && !connection) {
      tidy_up(path, folder);
    }
  }
  return running;
}

}  // namespace cordon
