#include "base/program.hpp"

#include <spawn.h>
#include <sys/socket.h>

#include <array>
#include <climits>
#include <csignal>
#include <cstdlib>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/platform.hpp"
#include "base/poller.hpp"

namespace cordon {
namespace {

// Appends what is ready, and closes the descriptor at its end.
void collect(Fd& from, std::string& into) {
  std::array<char, 65536> buffer;
  const ssize_t got = retry([&] { return read(from.get(), buffer.data(), buffer.size()); });
  if (got <= 0) return from.reset();
  into.append(buffer.data(), got);
}

// The calls that prepare a spawn return their error.
void expect(int error) {
  if (error != 0) throw SystemError("prepare to start a program", error);
}

struct SpawnSettings {
  SpawnSettings() {
    expect(posix_spawn_file_actions_init(&actions));
    expect(posix_spawnattr_init(&attributes));
  }
  SpawnSettings(const SpawnSettings&) = delete;
  SpawnSettings& operator=(const SpawnSettings&) = delete;
  ~SpawnSettings() {
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
  }

  posix_spawn_file_actions_t actions{};
  posix_spawnattr_t attributes{};
};

}  // namespace

std::optional<std::string> find_host_program(std::string_view name, std::string_view untrusted) {
  const char* search_path = std::getenv("PATH");
  const std::string folders = concat(search_path ? search_path : "", ":/usr/bin:/bin");
  for (const auto folder : split(folders, ':')) {
    if (!folder.starts_with('/') || is_within(normal_path(folder), untrusted)) continue;
    const std::string path = join_path(folder, name);
    std::array<char, PATH_MAX> real;
    const auto trusted = [&](const std::string& candidate) {
      return realpath(candidate.c_str(), real.data()) && !is_within(real.data(), untrusted);
    };
    if (access(path.c_str(), X_OK) == 0 && trusted(std::string(folder)) && trusted(path)) {
      return path;
    }
  }
  return std::nullopt;
}

std::string program_near(std::string_view folder, const char* libexec, std::string_view name) {
  for (const char* place : {".", libexec}) {
    std::string path = normal_path(concat(folder, "/", place, "/", name));
    if (folder.starts_with('/') && access(path.c_str(), X_OK) == 0) return path;
  }
  throw Refusal(concat(name, " is neither in ", quote(folder), " nor in ", libexec),
                "install all of Cordon, with meson install or from a package");
}

Process spawn(const HostCommand& command) {
  SpawnSettings settings;
  auto& [actions, attributes] = settings;
  const auto& descriptors = command.descriptors;
  const int end = descriptors.empty() ? 3 : std::max(3, descriptors.rbegin()->first + 1);
  // Copies above the child's range, so that one dup2 cannot overwrite the source of the next.
  std::vector<Fd> copies;
  for (int number = 0; number < end; ++number) {
    if (const auto given = descriptors.find(number); given != descriptors.end()) {
      copies.emplace_back(fcntl(given->second, F_DUPFD_CLOEXEC, end));
      if (!copies.back()) throw_errno("copy a descriptor");
      expect(posix_spawn_file_actions_adddup2(&actions, copies.back().get(), number));
    } else if (number < 3) {
      expect(posix_spawn_file_actions_addopen(&actions, number, "/dev/null", O_RDWR, 0));
    }
  }
  const int flags = close_the_rest(actions, descriptors);
  expect(posix_spawn_file_actions_addchdir_np(&actions, command.folder.c_str()));

  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  const int session = command.own_session ? POSIX_SPAWN_SETSID : 0;
  posix_spawnattr_setflags(
      &attributes,
      static_cast<short>(flags | session | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF));

  pid_t child = -1;
  const std::string& program = command.arguments.at(0);
  const int error =
      posix_spawn(&child, program.c_str(), &actions, &attributes,
                  c_strings(command.arguments).data(), c_strings(command.environment).data());
  if (error != 0) throw SystemError(concat("start ", quote(program)), error);
  return Process(child);
}

Captured capture(HostCommand command, std::string_view input) {
  Pipe out = make_pipe();
  Pipe err = make_pipe();
  // A socket, so that a child which stops reading cannot raise SIGPIPE here.
  auto [theirs, ours] = make_socket_pair();
  Pipe in{std::move(theirs), std::move(ours)};
  check(fcntl(in.write.get(), F_SETFL, O_NONBLOCK), "set up a child's input");
  command.descriptors.insert({{0, in.read.get()}, {1, out.write.get()}, {2, err.write.get()}});
  Process child = spawn(command);
  in.read.reset();
  out.write.reset();
  err.write.reset();

  Captured result{};
  while (out.read || err.read) {
    if (input.empty()) in.write.reset();
    Poller poller;
    poller.watch({in.write.get(), POLLOUT}, [&](short) {
      const ssize_t sent = send(in.write.get(), input.data(), input.size(), MSG_NOSIGNAL);
      if (sent >= 0 || errno != EAGAIN) input.remove_prefix(sent < 0 ? input.size() : sent);
    });
    poller.on_readable(out.read.get(), [&] { collect(out.read, result.out); });
    poller.on_readable(err.read.get(), [&] { collect(err.read, result.err); });
    poller.wait();
  }
  in.write.reset();
  result.status = child.wait_for_exit_code();
  return result;
}

}  // namespace cordon
