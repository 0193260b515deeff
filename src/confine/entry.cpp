#include "confine/entry.hpp"

#include <sched.h>
#include <sys/prctl.h>

#include "base/file.hpp"
#include "base/message.hpp"
#include "base/pack.hpp"
#include "base/process.hpp"
#include "confine/identity.hpp"

namespace cordon {
namespace {

std::vector<int*> descriptors_in(Entry& entry) {
  std::vector<int*> numbers{&entry.channel, &entry.lifetime, &entry.users, &entry.cgroup.folder};
  for (int& tasks : entry.cgroup.tasks) numbers.push_back(&tasks);
  return numbers;
}

std::vector<int*> descriptors_in(EnteringCommand& command) {
  return {command.stdio.data(), &command.stdio[1], &command.stdio[2]};
}

// Each descriptor travels beside the value, and gets its new number on arrival.
template <typename Value>
bool send_with_descriptors(int channel, Value value) {
  std::vector<int> numbers;
  for (const int* number : descriptors_in(value)) {
    if (*number >= 0) numbers.push_back(*number);
  }
  return send_large(channel, packed(value), std::move(numbers));
}

template <typename Value>
std::optional<Value> receive_with_new_numbers(int channel, std::vector<Fd>& descriptors) {
  Message message = receive_large(channel);
  if (message.bytes.empty()) return std::nullopt;
  descriptors = std::move(message.descriptors);
  auto value = unpacked<Value>(message.bytes);
  size_t next = 0;
  for (int* number : descriptors_in(value)) {
    if (*number >= 0) *number = descriptors.at(next++).get();
  }
  return value;
}

}  // namespace

bool send_entry(int entries, const Entry& entry) { return send_with_descriptors(entries, entry); }

std::optional<Entry> receive_entry(int entries, std::vector<Fd>& descriptors) {
  return receive_with_new_numbers<Entry>(entries, descriptors);
}

bool send_command(int channel, const EnteringCommand& command) {
  return send_with_descriptors(channel, command);
}

std::optional<EnteringCommand> receive_command(int channel, std::vector<Fd>& descriptors) {
  return receive_with_new_numbers<EnteringCommand>(channel, descriptors);
}

Fd make_users_beneath(int sandbox_users, const Plan& plan, Identity wanted) {
  auto [ours, theirs] = make_channel();
  const Process maker = Process::fork("make a user namespace", [&, channel = theirs.get()] {
    check(setns(sandbox_users, CLONE_NEWUSER), "join the sandbox's users");
    if (plan.root != RootMethod::kNotRoot) become(plan.inside);
    check(prctl(PR_SET_DUMPABLE, 1), "open the maps");
    check(unshare(CLONE_NEWUSER), "make a user namespace");
    write_id_maps(open_file("/proc/self", O_PATH).get(), wanted, plan.inside);
    send_message(channel, "made", std::array{open_file("/proc/self/ns/user", O_RDONLY).get()});
  });
  theirs.reset();
  Message made = receive_message(ours.get());
  if (made.descriptors.empty()) throw SystemError("make a user namespace for --user", EPERM);
  return std::move(made.descriptors[0]);
}

}  // namespace cordon
