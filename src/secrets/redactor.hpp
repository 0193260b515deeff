#pragma once

#include <bitset>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/text.hpp"

namespace cordon {

// Knows how secrets may show up in output: plain, quoted, percent-encoded, hex, and base64
// or base64url at any offset. Encoded text may be wrapped into lines.
class SecretForms {
 public:
  // Host names are folded to lower case, and so is a secret that is put in one.
  enum class Case { kExact, kFolded };
  explicit SecretForms(const Strings& secrets, Case letter_case = Case::kExact);

  struct Match {
    size_t length = 0;   // of the longest whole form
    size_t pending = 0;  // the most characters of a form that more text could complete
  };
  // Matches at the start of `text`.
  Match match(std::string_view text) const;
  // Returns the first place from `from` on where a form might start.
  size_t next_candidate(std::string_view text, size_t from) const;
  // Returns the length of the leading whole lines that hold too little of any form to reveal it.
  size_t harmless_lines(std::string_view text) const;

 private:
  enum class Encoding { kPlain, kBackslashed, kPercent, kBase64, kHex };
  struct Form {
    Encoding encoding;
    std::string text;
  };

  void add_text(const std::string& secret);
  void add_base64(std::string_view secret);
  void note_openings(size_t index);
  Match match(const Form& form, std::string_view text) const;
  bool stands_for(Encoding encoding, char seen, char wanted) const;

  Case case_;
  std::vector<Form> forms_;
  std::bitset<65536> openings_;  // by their first two bytes
  std::unordered_map<size_t, std::vector<size_t>> forms_by_opening_;
  std::bitset<65536> initials_;  // by a hash of their first letters and digits
};

// Replaces secrets in one stream. It holds back only what may be the start of one.
class Redactor {
 public:
  static constexpr std::string_view kMark = "[redacted]";

  explicit Redactor(std::shared_ptr<const SecretForms> forms) : forms_(std::move(forms)) {}
  // Takes the next bytes, or none at the end, and returns what can be shown.
  std::string operator()(std::string_view bytes);

 private:
  std::shared_ptr<const SecretForms> forms_;
  std::string held_;
  size_t covered_ = 0;  // of `held_`, up to the end of the last mark
  size_t done_ = 0;     // of `held_`, already shown or covered
};

// Overwrites secrets in a stream that has to keep its length, and whose reader cannot wait for
// more. It lets up to seven characters of one through, and holds back only a longer start.
class InPlaceRedactor {
 public:
  explicit InPlaceRedactor(std::shared_ptr<const SecretForms> forms) : forms_(std::move(forms)) {}
  std::string operator()(std::string_view bytes);

 private:
  std::shared_ptr<const SecretForms> forms_;
  std::string held_;
  size_t done_ = 0;  // of `held_`, already passed on
};

std::string redact(const std::shared_ptr<const SecretForms>& forms, std::string_view text);

}  // namespace cordon
