#include "base/json.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/file.hpp"

namespace cordon {
namespace {

constexpr size_t kDeepest = 64;

// PowerShell and Notepad save UTF-16. JSON's own escapes carry its code units unchanged.
std::string narrow_utf16(std::string_view text) {
  const bool little = text[0] == '\xff';
  std::string result;
  for (size_t i = 2; i + 1 < text.size(); i += 2) {
    const std::string unit{text[i + (little ? 1 : 0)], text[i + (little ? 0 : 1)]};
    result += unit[0] == 0 && (unit[1] & 0x80) == 0 ? unit.substr(1) : "\\u" + hex(unit);
  }
  return result;
}

// nlohmann's builder, with the checks that it lacks.
class StrictBuilder : public nlohmann::detail::json_sax_dom_parser<Json> {
 public:
  StrictBuilder(Json& result, const std::string& origin)
      : json_sax_dom_parser(result), origin_(origin) {}

  bool start_object(size_t size) { return enter() && json_sax_dom_parser::start_object(size); }
  bool start_array(size_t size) { return enter() && json_sax_dom_parser::start_array(size); }
  bool end_object() { return leave() && json_sax_dom_parser::end_object(); }
  bool end_array() { return leave() && json_sax_dom_parser::end_array(); }

  bool key(std::string& name) {
    open_.back().key = name;
    if (!open_.back().seen.emplace(name, true).second) {
      Strings place;
      for (const auto& level : open_) {
        if (!level.key.empty()) place.push_back(level.key);
      }
      throw Refusal(concat(origin_, ": the key ", quote(join(place, ".")), " is repeated"),
                    "keep one of them");
    }
    return json_sax_dom_parser::key(name);
  }

 private:
  struct Level {
    std::string key;
    std::map<std::string, bool> seen;
  };

  bool enter() {
    if (open_.size() == kDeepest) {
      throw Refusal(concat(origin_, " is nested more than 64 deep"), "flatten it");
    }
    open_.emplace_back();
    return true;
  }
  bool leave() {
    open_.pop_back();
    return true;
  }

  const std::string& origin_;
  std::vector<Level> open_;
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

JsonInput JsonInput::parse(std::string_view text, const std::string& origin) {
  if (text.size() > kLargestInput) {
    throw Refusal(concat(origin, " is larger than 16 MiB"), "make it smaller");
  }
  std::string narrowed;
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    narrowed = narrow_utf16(text);
    text = narrowed;
  }
  // nlohmann takes a NUL for the end, and would drop what follows it.
  if (text.find('\0') != std::string_view::npos) {
    throw Refusal(concat(origin, " holds a NUL byte"), "save it as UTF-8 text");
  }
  auto document = std::make_shared<Document>(origin);
  StrictBuilder builder(document->root, origin);
  try {
    Json::sax_parse(text, &builder, Json::input_format_t::json, true, true);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    throw Refusal(concat(origin, ": ", printable(message.substr(message.find("] ") + 2, 300))),
                  "correct the JSON there (UTF-8, straight double quotes, no trailing comma)");
  }
  const Json& root = document->root;
  return {std::move(document), root, ""};
}

JsonInput::JsonInput(std::shared_ptr<const Document> document, const Json& value, std::string place)
    : document_(std::move(document)), value_(&value), place_(std::move(place)) {}

bool JsonInput::is_null() const { return value_->is_null(); }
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
