#include <array>

#include "fuzz.hpp"
#include "network/proxy/inspector.hpp"

// The first byte chooses how the client connects, to which port, and how its stream is cut up.
// Whatever is let through for a host would be let through again, unchanged.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cordon;
  if (size == 0) return 0;
  const std::string_view stream = as_text(data + 1, size - 1);
  parse_status(stream);
  const size_t piece = 1 + data[0] / 8;
  Inspector::Destination destination{
      {"a.test", std::array<uint16_t, 4>{80, 80, 443, 8080}.at(data[0] / 2 % 4)}};
  Inspector inspector = data[0] % 2 == 0 ? Inspector() : Inspector::for_proxy();
  inspector.set_destination(destination);
  std::string cleared;
  for (size_t at = 0; at < stream.size(); at += piece) {
    inspector.receive(stream.substr(at, piece));
    while (const auto finding = inspector.next(cleared)) {
      const auto* route = std::get_if<Inspector::Route>(&*finding);
      if (!route) return 0;
      destination.target = route->to;
      inspector.set_destination(destination);
      cleared.clear();
    }
  }
  Inspector second;
  second.set_destination(destination);
  second.receive(cleared);
  std::string again;
  must_hold(!second.next(again) && cleared.starts_with(again));
  return 0;
}
