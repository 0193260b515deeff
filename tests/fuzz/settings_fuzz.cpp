#include "fuzz.hpp"
#include "host/settings.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cordon;
  const std::string cleaned = without_credentials(as_text(data, size));
  must_hold(setting_values(cleaned, "http", "extraheader").empty());
  return 0;
}
