#pragma once

#include <exception>

#include "base/error.hpp"
#include "confine/launch.hpp"

namespace cordon {

// This error says where the set-up failed, so that the supervisor can name the fix.
struct StageError : SystemError {
  StageError(const SystemError& error, InitReport::Stage at, uint32_t index = 0)
      : SystemError(error), stage(at), rule(index) {}
  InitReport::Stage stage;
  uint32_t rule;
};

template <typename Work>
auto in_stage(InitReport::Stage stage, Work work, uint32_t rule = 0) {
  try {
    return work();
  } catch (const StageError&) {
    throw;
  } catch (const SystemError& error) {
    throw StageError(error, stage, rule);
  }
}

// Exits if the supervisor is gone.
void send_report(int channel, const InitReport& report, int descriptor = -1, int second = -1);
[[noreturn]] void fail(int channel, const std::exception& error);

}  // namespace cordon
