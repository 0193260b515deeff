#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cordon {

using Json = nlohmann::json;

// Invalid UTF-8 becomes U+FFFD. `pretty` indents and ends with a newline.
std::string json_text(const Json& value, bool pretty = false);
// Use it for what Cordon reads back, where a changed path would be another file. A byte that is not
// UTF-8 becomes a lone surrogate, \udc80 to \udcff, as in Python. The strings hold no NUL.
std::string exact_json_text(const Json& value, bool pretty = false);
// JSON lets U+0080 to U+009F stand as they are, but a terminal takes them for controls. This
// escapes them in valid JSON that may hold a command's text.
std::string inert_json(std::string text);

// A place in a document that a user wrote. Every mistake is a Refusal that names the place.
// Readers need only this header, which keeps nlohmann's out of most files.
class JsonInput {
 public:
  // Accepts comments, a byte-order mark, UTF-16, CRLF and the escapes of exact_json_text(). Refuses
  // a repeated key, more than 16 MiB, nesting more than 64 deep, and a list that is too long.
  // `origin` names the document in messages.
  static JsonInput parse(std::string_view text, const std::string& origin,
                         size_t longest_list = SIZE_MAX);

  bool is_text() const;
  bool is_list() const;
  bool is_object() const;

  std::string text() const;    // a string without NUL
  std::string scalar() const;  // a string, a number or a boolean, as text
  bool boolean() const;
  uint64_t whole_number() const;
  std::vector<JsonInput> items() const;
  Strings texts() const;
  std::vector<std::pair<std::string, JsonInput>> members() const;

  // Refuses any other key, and names the nearest valid one.
  void allow_keys(const std::vector<std::string_view>& keys) const;
  // Returns nothing if the key is absent or null.
  std::optional<JsonInput> find(std::string_view key) const;
  JsonInput at(std::string_view key) const;

  const Json& value() const { return *value_; }
  [[noreturn]] void refuse(std::string_view problem, const std::string& fix) const;
  // Returns parser(text), and adds this place to its refusal.
  template <typename Parse>
  auto parsed(std::string_view text, Parse parser) const {
    try {
      return parser(text);
    } catch (const Refusal& refusal) {
      refuse(refusal.what(), refusal.fix());
    }
  }

 private:
  struct Document;
  JsonInput(std::shared_ptr<const Document> document, const Json& value, std::string place);
  JsonInput member(std::string_view key, const Json& value) const;
  void expect(bool matches, std::string_view kind) const;

  std::shared_ptr<const Document> document_;
  const Json* value_;
  std::string place_;
};

}  // namespace cordon
