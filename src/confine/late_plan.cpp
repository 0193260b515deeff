#include "confine/late_plan.hpp"

#include "base/message.hpp"
#include "confine/pack.hpp"

namespace cordon {

// clang-format off
template <> inline constexpr int kMembers<Rule> = 3;
template <> inline constexpr int kMembers<Show> = 5;
template <> inline constexpr int kMembers<ShowPublic> = 1;
template <> inline constexpr int kMembers<CopyOnWrite> = 5;
template <> inline constexpr int kMembers<Symlink> = 1;
template <> inline constexpr int kMembers<Generate> = 2;
template <> inline constexpr int kMembers<GitView> = 3;
template <> inline constexpr int kMembers<GitEntry> = 4;
template <> inline constexpr int kMembers<Pin> = 1;
template <> inline constexpr int kMembers<ExactSymlink> = 1;
template <> inline constexpr int kMembers<NewFileSystem> = 3;
template <> inline constexpr int kMembers<Layers> = 4;
template <> inline constexpr int kMembers<SocketRules> = 4;
// clang-format on

namespace {

constexpr size_t kPiece = 8192;

// Each piece starts with a mark that says whether more follow.
void send_pieces(int channel, std::string_view bytes) {
  for (; bytes.size() >= kPiece; bytes.remove_prefix(kPiece - 1)) {
    if (!send_message(channel, concat("+", bytes.substr(0, kPiece - 1)))) return;
  }
  send_message(channel, concat(".", bytes));
}

std::string receive_pieces(int channel) {
  for (std::string bytes;;) {
    const std::string piece = receive_message(channel, kPiece).bytes;
    if (piece.empty()) _exit(1);  // the run was refused, or the sender has gone
    bytes.append(piece, 1);
    if (piece[0] == '.') return bytes;
  }
}

template <typename Transfer, typename SomePlan>
void transfer_lockdown(Transfer& transfer, SomePlan& plan) {
  transfer(plan.sockets, plan.rlimits, plan.cpus, plan.chdir, plan.environment);
}

}  // namespace

void send_late_plan(int init, const Plan& plan, bool hold) {
  Packer lockdown, whole;
  transfer_lockdown(lockdown, plan);
  whole(hold, lockdown.bytes, plan.rules, plan.private_bytes);
  send_pieces(init, whole.bytes);
}

bool receive_steps(int supervisor, int command, Plan& plan) {
  const std::string bytes = receive_pieces(supervisor);
  bool hold = false;
  std::string lockdown;
  Unpacker{bytes}(hold, lockdown, plan.rules, plan.private_bytes);
  send_pieces(command, lockdown);
  return hold;
}

void receive_lockdown(int init, Plan& plan) {
  const std::string bytes = receive_pieces(init);
  Unpacker unpacker(bytes);
  transfer_lockdown(unpacker, plan);
}

}  // namespace cordon
