// Settings in YAML: conda's and Yarn's.

#include <yaml.h>

#include <new>

#include "host/settings/filter.hpp"

namespace cordon {
namespace {

// conda also takes a token as a part of the path: https://host/t/TOKEN/channel.
std::string without_conda_token(std::string url, SettingsFilter& filter) {
  const size_t mark = url.find("/t/");
  if (mark == kNotFound) return url;
  filter.withhold();
  return url.erase(mark, url.find('/', mark + 3) - mark);
}

// Reads the parser's events, so that no alias and no depth can blow a small file up.
class YamlReader {
 public:
  YamlReader(std::string_view text, SettingsFilter& filter) : filter_(filter) {
    if (yaml_parser_initialize(&parser_) == 0) throw std::bad_alloc();
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const yaml_char_t*>(text.data()),
                                 text.size());
  }
  YamlReader(const YamlReader&) = delete;
  YamlReader& operator=(const YamlReader&) = delete;
  ~YamlReader() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  Sifted document() {
    next();  // the start of the stream
    if (next() == YAML_STREAM_END_EVENT) return "";
    if (next() != YAML_MAPPING_START_EVENT) return std::nullopt;
    std::string text;
    for (const auto& entry : entries(0)) text += entry + "\n";
    next();  // the end of the document
    if (next() != YAML_STREAM_END_EVENT) return std::nullopt;
    return text;
  }

 private:
  yaml_event_type_t next() {
    yaml_event_delete(&event_);
    failed_ = failed_ || yaml_parser_parse(&parser_, &event_) == 0 || event_.type == YAML_NO_EVENT;
    return event_.type;
  }

  std::string scalar() const {
    return {reinterpret_cast<const char*>(event_.data.scalar.value), event_.data.scalar.length};
  }

  // In quotes, true and 3 would be strings.
  static std::string spelled(const std::string& text, bool was_plain) {
    if (was_plain && text.empty()) return "null";
    return was_plain && is_word(text, "_.~") ? text : in_double_quotes(text);
  }

  Strings entries(size_t depth) {
    Strings shown;
    while (next() == YAML_SCALAR_EVENT) {
      const std::string name = scalar();
      key_.push_back(name);
      next();
      if (const auto text = value(depth + 1)) {
        shown.push_back(concat(spelled(without_conda_token(filter_.pass_name(name), filter_), true),
                               ": ", *text));
      }
      key_.pop_back();
    }
    failed_ = failed_ || event_.type != YAML_MAPPING_END_EVENT;
    return shown;
  }

  std::optional<std::string> value(size_t depth) {
    constexpr size_t kDeepest = 8;
    failed_ = failed_ || depth > kDeepest;
    if (failed_) return std::nullopt;
    if (event_.type == YAML_SCALAR_EVENT) {
      const auto shown = filter_.pass(key_, without_conda_token(scalar(), filter_));
      const bool is_plain = event_.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
      return shown ? std::optional(spelled(*shown, is_plain)) : std::nullopt;
    }
    if (event_.type == YAML_MAPPING_START_EVENT) {
      const Strings shown = entries(depth);
      if (shown.empty()) filter_.withhold_comment();
      return shown.empty() ? std::nullopt : std::optional(concat("{", join(shown, ", "), "}"));
    }
    if (event_.type != YAML_SEQUENCE_START_EVENT) {
      filter_.withhold();
      return std::nullopt;
    }
    Strings items;
    while (next() != YAML_SEQUENCE_END_EVENT && !failed_) {
      if (auto shown = value(depth + 1)) items.push_back(std::move(*shown));
    }
    if (!filter_.pass(key_, "")) return std::nullopt;
    return concat("[", join(items, ", "), "]");
  }

  SettingsFilter& filter_;
  yaml_parser_t parser_{};
  yaml_event_t event_{};
  bool failed_ = false;  // no further event comes then
  std::vector<std::string_view> key_;
};

}  // namespace

Sifted sift_yaml(std::string_view text, SettingsFilter& filter) {
  return text.empty() ? "" : YamlReader(text, filter).document();
}

}  // namespace cordon
