#include "confine/report.hpp"

#include "base/message.hpp"

namespace cordon {

constexpr int kSetupFailed = 125;

void send_report(int channel, const InitReport& report, int descriptor, int second) {
  const std::string_view bytes(reinterpret_cast<const char*>(&report), sizeof report);
  const std::array descriptors{descriptor, second};
  const size_t count = descriptor < 0 ? 0 : second < 0 ? 1 : 2;
  if (!send_message(channel, bytes, std::span(descriptors).first(count))) _exit(kSetupFailed);
}

void fail(int channel, const std::exception& error) {
  InitReport report{InitReport::kFailed};
  if (const auto* system = dynamic_cast<const SystemError*>(&error)) report.code = system->code();
  if (const auto* staged = dynamic_cast<const StageError*>(&error)) {
    report.stage = staged->stage;
    report.rule = staged->rule;
  }
  std::string_view(error.what()).copy(report.text.data(), report.text.size() - 1);
  try {
    send_report(channel, report);
  } catch (const SystemError&) {
    // The supervisor takes a channel that closes early for a failure too.
  }
  _exit(kSetupFailed);
}

}  // namespace cordon
