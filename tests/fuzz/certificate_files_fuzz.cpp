#include "fuzz.hpp"
#include "network/intercept/certificate_files.hpp"

// Whatever the store was, the result is one of Java's that holds the new certificate.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cordon;
  const std::string store = java_store_with(std::string(as_text(data, size)), "the certificate");
  must_hold(store.starts_with("\xfe\xed\xfe\xed") && store.find("the certificate") != kNotFound);
  for (const std::string& one : certificates_in_pem(as_text(data, size))) {
    must_hold(certificates_in_pem(as_pem(one)) == Strings{one});
  }
  return 0;
}
