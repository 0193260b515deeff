#include "fuzz.hpp"
#include "secrets/redactor.hpp"

// No secret gets through, and it makes no difference where the output is cut.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cordon;
  static const Strings secrets{"kk%2+/ k\nk", "k\nk-_?>"};
  static const auto forms = std::make_shared<SecretForms>(secrets);
  const std::string_view text = as_text(data, size);
  Redactor redactor(forms);
  std::string shown;
  for (size_t at = 0; at < size; ++at) shown += redactor(text.substr(at, 1));
  shown += redactor({});
  must_hold(shown == redact(forms, text));
  for (const auto& secret : secrets) must_hold(shown.find(secret) == std::string::npos);

  // This one keeps every byte in its place.
  InPlaceRedactor in_place(forms);
  std::string passed;
  for (size_t at = 0; at < size; at += 3) passed += in_place(text.substr(at, 3));
  must_hold(passed.size() <= size && passed.find(secrets[0]) == std::string::npos);
  for (size_t at = 0; at < passed.size(); ++at)
    must_hold(passed[at] == text[at] || passed[at] == '*');
  return 0;
}
