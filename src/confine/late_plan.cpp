#include "confine/late_plan.hpp"

#include "base/message.hpp"
#include "base/pack.hpp"

namespace cordon {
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

// The command's process needs only these fields. `transfer` is a Packer or an Unpacker.
void transfer_command_settings(auto& transfer, auto& plan) {
  transfer(plan.sockets, plan.rlimits, plan.cpus, plan.chdir, plan.environment);
}

}  // namespace

void send_late_plan(int init, const Plan& plan, bool hold) {
  Packer settings, whole;
  transfer_command_settings(settings, plan);
  whole(hold, settings.bytes, plan.rules, plan.private_bytes);
  send_pieces(init, whole.bytes);
}

bool receive_rules(int supervisor, int command, Plan& plan) {
  const std::string bytes = receive_pieces(supervisor);
  bool hold = false;
  std::string settings;
  Unpacker{bytes}(hold, settings, plan.rules, plan.private_bytes);
  if (command >= 0) {
    send_pieces(command, settings);
  } else {
    Unpacker unpacker(settings);
    transfer_command_settings(unpacker, plan);
  }
  return hold;
}

void receive_command_settings(int init, Plan& plan) {
  const std::string bytes = receive_pieces(init);
  Unpacker unpacker(bytes);
  transfer_command_settings(unpacker, plan);
}

}  // namespace cordon
