#include "base/error.hpp"
#include "fuzz.hpp"
#include "runner/pool/request.hpp"

// Whatever a request holds and a command prints, each answer is one line of JSON.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cordon;
  Request request;
  Outcome outcome = Exited{0};
  try {
    read_request(JsonInput::parse(as_text(data, size), "line 1"), request);
  } catch (const Refusal& refusal) {
    outcome = outcome_of(refusal);
  }
  Output output{std::string(as_text(data, size))};
  std::string reply, streamed;
  write_reply(request, result_of({request.command, outcome}),
              {output, Output{request.input, size % 2}}, [&](auto piece) { reply += piece; });
  write_streamed(request, 1, output, false, [&](auto piece) { streamed += piece; });
  for (const auto& line : {reply, streamed}) {
    must_hold(line.find('\n') == std::string::npos);
    must_hold(line.empty() || JsonInput::parse(line, "the answer").is_object());
  }
  must_hold(output.bytes.size() < 4);
  return 0;
}
