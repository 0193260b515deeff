#include "plan/seccomp/compact.hpp"

#include <cstddef>
#include <cstring>
#include <stdexcept>

namespace cordon {
namespace {

// Every call of a native ABI has a lower number than this; x32's numbers start at kForeignCalls.
constexpr uint32_t kCallsEnd = 1024;
constexpr uint32_t kForeignCalls = 0x4000'0000;

struct Run {
  uint32_t first, action;
};

bool holds(const sock_filter& jump, uint32_t value) {
  switch (BPF_OP(jump.code)) {
    case BPF_JEQ:
      return value == jump.k;
    case BPF_JGT:
      return value > jump.k;
    case BPF_JGE:
      return value >= jump.k;
    default:
      return (value & jump.k) != 0;
  }
}

FilterProgram search(std::span<const Run> runs) {
  if (runs.size() == 1) return {BPF_STMT(BPF_RET | BPF_K, runs[0].action)};
  const size_t half = runs.size() / 2;
  const FilterProgram below = search(runs.first(half));
  const FilterProgram above = search(runs.subspan(half));
  if (below.size() > UINT8_MAX) throw std::length_error("the filter has too many runs of calls");
  FilterProgram program{
      BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, runs[half].first, static_cast<uint8_t>(below.size()), 0)};
  program.insert(program.end(), below.begin(), below.end());
  program.insert(program.end(), above.begin(), above.end());
  return program;
}

}  // namespace

FilterAnswer evaluate(std::span<const sock_filter> program, const seccomp_data& call) {
  uint32_t value = 0;
  bool used_arguments = false;
  for (size_t at = 0;; ++at) {
    const sock_filter& step = program[at];
    if (step.code == (BPF_RET | BPF_K)) return {step.k, used_arguments};
    if (step.code == (BPF_LD | BPF_W | BPF_ABS)) {
      std::memcpy(&value, reinterpret_cast<const char*>(&call) + step.k, sizeof value);
      used_arguments = used_arguments || step.k >= offsetof(seccomp_data, instruction_pointer);
    } else if (step.code == (BPF_ALU | BPF_AND | BPF_K)) {
      value &= step.k;
    } else if (step.code == (BPF_JMP | BPF_JA)) {
      at += step.k;
    } else if (BPF_CLASS(step.code) == BPF_JMP && BPF_SRC(step.code) == BPF_K) {
      at += holds(step, value) ? step.jt : step.jf;
    } else {
      throw std::logic_error("the filter has an instruction that libseccomp does not emit");
    }
  }
}

FilterProgram compact(const FilterProgram& program, uint32_t architecture) {
  std::vector<Run> runs;
  const auto sample = [&](uint32_t number) {
    const FilterAnswer verdict = evaluate(program, {static_cast<int>(number), architecture});
    if (verdict.used_arguments) throw std::logic_error("the allow-list looks at an argument");
    if (runs.empty() || runs.back().action != verdict.action)
      runs.push_back({number, verdict.action});
  };
  for (uint32_t number = 0; number <= kCallsEnd; ++number) sample(number);
  sample(kForeignCalls);
  sample(UINT32_MAX);  // a tracer's way to skip a call

  FilterProgram result{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
                       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, architecture, 1, 0),
                       BPF_STMT(BPF_RET | BPF_K, evaluate(program, {0, ~architecture}).action),
                       BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  const FilterProgram tree = search(runs);
  result.insert(result.end(), tree.begin(), tree.end());
  return result;
}

}  // namespace cordon
