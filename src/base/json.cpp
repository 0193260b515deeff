#include "base/json.hpp"

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "base/file.hpp"

namespace cordon {
namespace {

constexpr size_t kDeepest = 64;
// A value of two bytes takes some forty times that in memory.
constexpr size_t kMostValues = 250'000;
constexpr std::string_view kHexDigits = "0123456789abcdefABCDEF";

// nlohmann takes and gives only UTF-8, so any other byte passes through it as a NUL and two hex
// digits.
constexpr std::string_view kNulEscape = "\\u0000";

// Replaces each \uXXXX of JSON text.
template <typename Replace>
std::string with_escapes(std::string_view text, Replace replace) {
  std::string result;
  for (size_t at = 0; (at = text.find('\\')) != std::string_view::npos;) {
    result += text.substr(0, at);
    text.remove_prefix(at);
    const bool is_unit = text.starts_with("\\u") && text.size() >= 6 &&
                         text.substr(2, 4).find_first_not_of(kHexDigits) == std::string_view::npos;
    const std::string_view escape = text.substr(0, is_unit ? 6 : 2);
    text.remove_prefix(escape.size());
    result += is_unit ? replace(escape) : std::string(escape);
  }
  return result += text;
}

std::string mark_escaped_bytes(std::string_view text) {
  bool in_pair = false;
  return with_escapes(text, [&](std::string_view escape) {
    const std::string unit = lowercase(escape.substr(2));
    const bool is_second = std::exchange(in_pair, unit >= "d800" && unit <= "dbff");
    const bool is_byte = !is_second && unit >= "dc80" && unit <= "dcff";
    return is_byte || unit == "0000" ? concat(kNulEscape, unit.substr(2)) : std::string(escape);
  });
}

std::string unmarked(std::string text) {
  if (text.find('\0') == std::string::npos) return text;
  std::string bytes;
  for (size_t at = 0; at < text.size(); at += text[at] == '\0' ? 3 : 1) {
    bytes += text[at] != '\0'
                 ? text[at]
                 : static_cast<char>(std::strtol(text.substr(at + 1, 2).c_str(), nullptr, 16));
  }
  return bytes;
}

std::string marked(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const size_t length = bytes[0] == '\0' ? 0 : utf8_length(bytes);
    text += length > 0 ? std::string(bytes.substr(0, length)) : '\0' + hex(bytes.substr(0, 1));
    bytes.remove_prefix(std::max<size_t>(length, 1));
  }
  return text;
}

Json with_marks(const Json& value) {
  if (value.is_string()) return marked(value.get_ref<const std::string&>());
  if (!value.is_structured()) return value;
  Json copy(value.type());
  for (auto item = value.begin(); item != value.end(); ++item) {
    (value.is_array() ? copy.emplace_back() : copy[marked(item.key())]) = with_marks(*item);
  }
  return copy;
}

// Builds a document from nlohmann's events, with the checks that its own builder lacks.
class StrictBuilder {
 public:
  StrictBuilder(Json& root, const std::string& origin, size_t longest_list)
      : origin_(origin), longest_list_(longest_list), member_(&root) {}

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(int64_t value) { return add(value); }
  bool number_unsigned(uint64_t value) { return add(value); }
  bool number_float(double value, const std::string& /*text*/) { return add(value); }
  bool string(std::string& text) { return add(unmarked(std::move(text))); }
  static bool binary(Json::binary_t& /*bytes*/) { return false; }
  bool start_object(size_t /*size*/) { return enter(Json::object()); }
  bool start_array(size_t /*size*/) { return enter(Json::array()); }
  bool end_object() { return leave(); }
  bool end_array() { return leave(); }

  bool key(std::string& name) {
    Level& level = open_.back();
    auto& members = level.value->get_ref<Json::object_t&>();
    const auto [member, is_new] = members.try_emplace(unmarked(std::move(name)));
    level.key = member->first;
    member_ = &member->second;
    if (is_new) return true;
    throw Refusal(concat(origin_, ": the key ", place(), " is repeated"), "keep one of them");
  }

  bool parse_error(size_t /*position*/, const std::string& token,
                   const Json::exception& error) const {
    std::string_view message = error.what();
    // The text that was read last may hold a password.
    if (token.find('"') != std::string::npos)
      message = message.substr(0, message.find("; last read"));
    throw Refusal(concat(origin_, ": ", printable(message.substr(message.find("] ") + 2, 300))),
                  "correct the JSON there (UTF-8, straight double quotes, no trailing comma)");
  }

 private:
  struct Level {
    Json* value;
    std::string_view key;
  };

  std::string place() const {
    Strings keys;
    for (const Level& level : open_) {
      if (!level.key.empty()) keys.emplace_back(level.key);
    }
    return quote(join(keys, "."));
  }

  Json& next() {
    if (++values_ > kMostValues) {
      throw Refusal(concat(origin_, " has more than 250,000 values"), "make it smaller");
    }
    if (open_.empty() || open_.back().value->is_object()) return *member_;
    Json& list = *open_.back().value;
    if (list.size() < longest_list_) return list.emplace_back();
    throw Refusal(
        concat(origin_, ": the list ", place(), " has more than ", longest_list_, " entries"),
        "cover them with fewer");
  }

  bool add(Json value) {
    next() = std::move(value);
    return true;
  }

  bool enter(Json empty) {
    if (open_.size() == kDeepest) {
      throw Refusal(concat(origin_, " is nested more than 64 deep"), "flatten it");
    }
    open_.push_back({&(next() = std::move(empty))});
    return true;
  }

  bool leave() {
    open_.pop_back();
    return true;
  }

  const std::string& origin_;
  const size_t longest_list_;
  Json* member_;  // where the value after a key goes
  std::vector<Level> open_;
  size_t values_ = 0;
};

}  // namespace

struct JsonInput::Document {
  explicit Document(std::string name) : origin(std::move(name)) {}
  std::string origin;
  Json root;
};

std::string json_text(const Json& value, bool pretty) {
  return value.dump(pretty ? 2 : -1, ' ', false, Json::error_handler_t::replace) +
         (pretty ? "\n" : "");
}

std::string exact_json_text(const Json& value, bool pretty) {
  std::string text = json_text(value, pretty);
  if (text.find("\xef\xbf\xbd") == std::string::npos) return text;  // nothing was replaced
  text = json_text(with_marks(value), pretty);
  return with_escapes(text, [&](std::string_view escape) {
    if (escape != kNulEscape) return std::string(escape);
    const size_t digits = escape.data() + escape.size() - text.data();
    return std::string(text.compare(digits, 2, "00") == 0 ? "\\u00" : "\\udc");
  });
}

std::string inert_json(std::string text) {
  std::string escaped;
  size_t done = 0;
  for (size_t at = 0; (at = text.find('\xc2', at)) != std::string::npos; at += 2) {
    if (static_cast<unsigned char>(text[at + 1]) >= 0xa0) continue;
    escaped.append(text, done, at - done).append("\\u00").append(hex({&text[at + 1], 1}));
    done = at + 2;
  }
  if (done == 0) return text;
  return escaped.append(text, done);
}

JsonInput JsonInput::parse(std::string_view text, const std::string& origin, size_t longest_list) {
  if (text.size() > kLargestInput) {
    throw Refusal(concat(origin, " is larger than 16 MiB"), "make it smaller");
  }
  std::string rewritten;
  // PowerShell and Notepad save UTF-16.
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    text = rewritten = utf8_from_utf16(text.substr(2), text[0] == '\xff');
  }
  // nlohmann takes a NUL for the end, and would drop what follows it.
  if (text.find('\0') != std::string_view::npos) {
    throw Refusal(concat(origin, " holds a NUL byte"), "save it as UTF-8 text");
  }
  if (text.find("\\u") != std::string_view::npos) text = rewritten = mark_escaped_bytes(text);
  auto document = std::make_shared<Document>(origin);
  StrictBuilder builder(document->root, origin, longest_list);
  Json::sax_parse(text, &builder, Json::input_format_t::json, true, true);
  const Json& root = document->root;
  return {std::move(document), root, ""};
}

JsonInput::JsonInput(std::shared_ptr<const Document> document, const Json& value, std::string place)
    : document_(std::move(document)), value_(&value), place_(std::move(place)) {}

bool JsonInput::is_text() const { return value_->is_string(); }
bool JsonInput::is_list() const { return value_->is_array(); }
bool JsonInput::is_object() const { return value_->is_object(); }

std::string JsonInput::text() const {
  expect(is_text(), "a string");
  const auto& result = value_->get_ref<const std::string&>();
  if (result.find('\0') != std::string::npos) refuse("holds a NUL character", "remove it");
  return result;
}

std::string JsonInput::scalar() const {
  return value_->is_number() || value_->is_boolean() ? json_text(*value_) : text();
}

bool JsonInput::boolean() const {
  expect(value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

uint64_t JsonInput::whole_number() const {
  expect(value_->is_number_unsigned(), "a whole number");
  return value_->get<uint64_t>();
}

std::vector<JsonInput> JsonInput::items() const {
  expect(is_list(), "a list");
  std::vector<JsonInput> result;
  result.reserve(value_->size());
  for (const Json& item : *value_) {
    result.push_back({document_, item, concat(place_, "[", result.size(), "]")});
  }
  return result;
}

Strings JsonInput::texts() const {
  Strings result;
  for (const auto& item : items()) result.push_back(item.text());
  return result;
}

std::vector<std::pair<std::string, JsonInput>> JsonInput::members() const {
  expect(is_object(), "an object");
  std::vector<std::pair<std::string, JsonInput>> result;
  for (const auto& [key, value] : value_->get_ref<const Json::object_t&>()) {
    result.emplace_back(key, member(key, value));
  }
  return result;
}

void JsonInput::allow_keys(const std::vector<std::string_view>& keys) const {
  expect(is_object(), "an object");
  for (const auto& [key, value] : value_->get_ref<const Json::object_t&>()) {
    if (!contains(keys, key)) {
      member(key, value)
          .refuse("unknown key", concat("the nearest valid key is ", quote(nearest(key, keys))));
    }
  }
}

std::optional<JsonInput> JsonInput::find(std::string_view key) const {
  expect(is_object(), "an object");
  const auto found = value_->find(key);
  if (found == value_->end() || found->is_null()) return std::nullopt;
  return member(key, *found);
}

JsonInput JsonInput::at(std::string_view key) const {
  auto found = find(key);
  if (!found) refuse(concat("the key ", quote(key), " is missing"), "add it");
  return std::move(*found);
}

void JsonInput::refuse(std::string_view problem, const std::string& fix) const {
  throw Refusal(concat(document_->origin, ": ", place_, place_.empty() ? "" : ": ", problem), fix);
}

JsonInput JsonInput::member(std::string_view key, const Json& value) const {
  return {document_, value,
          concat(place_, place_.empty() ? "" : ".", printable(key.substr(0, 80)))};
}

void JsonInput::expect(bool matches, std::string_view kind) const {
  if (!matches) {
    refuse(concat("expected ", kind, ", found ", value_->type_name()), concat("write ", kind));
  }
}

}  // namespace cordon
