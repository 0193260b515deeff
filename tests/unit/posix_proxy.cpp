// posix-proxy HOST:PORT... -- PROGRAM [ARG...]
// Runs a program beside the proxy as macOS has it, with these hosts allowed as private ones. Then
// it prints the log. There is no sandbox.

#include <poll.h>

#include <array>

#include "base/file.hpp"
#include "base/poller.hpp"
#include "base/program.hpp"
#include "network/loopback_proxy.hpp"

int main(int count, char** words) try {
  using namespace cordon;
  char** const dashes = std::find(words, words + count, std::string_view("--"));
  LoopbackProxy proxy({.allow_private = {words + 1, dashes}}, {.announce = true});
  proxy.open();
  Plan plan;
  proxy.amend(plan);
  Pipe alive = make_pipe();
  HostCommand command{.arguments = {dashes + 1, words + count},
                      .descriptors = {{0, 0}, {1, 1}, {2, 2}, {9, alive.write.get()}},
                      .folder = "."};
  for (const auto& [name, value] : plan.environment) {
    command.environment.push_back(concat(name, "=", value));
  }
  Process child = spawn(command);
  alive.write.reset();
  for (bool has_ended = false; !has_ended;) {
    Poller poller;
    poller.on_readable(alive.read.get(), [&] { has_ended = true; });
    poller.on_readable(proxy.descriptor(), [&] { proxy.on_ready(); });
    poller.wait();
  }
  Receipt receipt;
  proxy.finish(receipt);
  const NetworkLog log = receipt.network.value_or(NetworkLog());
  write_all(STDOUT_FILENO,
            concat("reached ", join(log.reached, " "), "\ndenied ", join(log.denied, " "), "\n"));
  return child.wait_for_exit_code();
} catch (const std::exception& error) {
  cordon::say(error.what());
  return 125;
}
