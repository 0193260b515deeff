// Settings in TOML, such as Cargo's config.

// Only the parser is compiled in, and nothing that needs the C++ library's streams, whose
// start-up would slow every run.
#include <version>
#undef TOML_HEADER_ONLY
#undef TOML_SHARED_LIB
#define TOML_ENABLE_FORMATTERS 0
#define TOML_EXCEPTIONS 0
// Its assertions fail on some malformed files, just before it would report them as such.
#define TOML_ASSERT(condition) static_cast<void>(0)
#define TOML_MAX_NESTED_VALUES 16
#ifdef __GLIBCXX__
#define TOML_FLOAT_CHARCONV 1
#endif
// Asked whether a Greek or accented letter is a space, version 3.3 gets to code that it marks as
// unreachable, where it should say no.
#if __has_include(<toml++/impl/preprocessor.h>)
#include <toml++/impl/preprocessor.h>
#undef TOML_UNREACHABLE
#define TOML_UNREACHABLE \
  return {}
#endif
#include <toml++/toml.h>

#include "host/settings/filter.hpp"
#include "host/settings/toml.hpp"

namespace cordon {
namespace {

constexpr size_t kDeepestKey = 5;

std::optional<toml::table> parse_toml(std::string_view text) {
  // The parser recurses for each part of a dotted key, with no limit of its own.
  constexpr ptrdiff_t kMostDotsInLine = 500;
  for (const auto line : split(text, '\n')) {
    if (std::ranges::count(line, '.') > kMostDotsInLine) return std::nullopt;
  }
  auto parsed = toml::parse(text);
  if (!parsed) return std::nullopt;
  return std::move(parsed).table();
}

void add_values(const toml::node& node, Strings& key, std::vector<TomlValue>& values) {
  constexpr size_t kLongestKey = 8, kLongestName = 256;
  if (const toml::table* table = node.as_table()) {
    for (const auto& [name, inner] : *table) {
      if (key.size() == kLongestKey || name.str().size() > kLongestName) continue;
      key.emplace_back(name.str());
      add_values(inner, key, values);
      key.pop_back();
    }
  } else if (const toml::array* list = node.as_array()) {
    for (const toml::node& item : *list) add_values(item, key, values);
  } else if (const auto* flag = node.as_boolean()) {
    values.push_back({key, flag->get() ? "true" : "false"});
  } else if (const auto* text = node.as_string()) {
    values.push_back({key, text->get()});
  }
}

class Writer {
 public:
  explicit Writer(SettingsFilter& filter) : filter_(filter) {}

  std::string table(const toml::table& entries, const std::string& header) {
    std::string values, tables;
    for (const auto& [name, node] : entries) {
      key_.push_back(name.str());
      if (key_.size() > kDeepestKey || name.length() > 200) {
        filter_.withhold();
      } else if (const toml::table* inner = node.as_table()) {
        if (inner->empty()) filter_.withhold_comment();
        tables += table(*inner, concat(header, header.empty() ? "" : ".", spelled(name.str())));
      } else if (const auto shown = value(node)) {
        values += concat(spelled(name.str()), " = ", *shown, "\n");
      }
      key_.pop_back();
    }
    return concat(values.empty() || header.empty() ? "" : concat("[", header, "]\n"), values,
                  tables);
  }

 private:
  std::string spelled(std::string_view name) {
    const bool is_bare = !name.empty() && is_word(name, "-_");
    return is_bare ? std::string(name) : in_double_quotes(filter_.pass_name(name));
  }

  // A table in a list, such as one of uv's indexes, has its keys beneath the list's.
  std::optional<std::string> list_item(const toml::table& entries) {
    Strings items;
    for (const auto& [name, node] : entries) {
      key_.push_back(name.str());
      if (const auto shown = value(node))
        items.push_back(concat(spelled(name.str()), " = ", *shown));
      key_.pop_back();
    }
    return items.empty() ? std::nullopt : std::optional(concat("{", join(items, ", "), "}"));
  }

  std::optional<std::string> value(const toml::node& node) {
    if (const auto* text = node.as_string()) {
      const auto shown = filter_.pass(key_, text->get());
      return shown ? std::optional(in_double_quotes(*shown)) : std::nullopt;
    }
    if (const auto* number = node.as_integer()) return filter_.pass(key_, concat(number->get()));
    if (const auto* flag = node.as_boolean())
      return filter_.pass(key_, flag->get() ? "true" : "false");
    if (const auto* entries = node.as_table()) return list_item(*entries);
    const toml::array* list = node.as_array();
    if (!list) filter_.withhold();  // no allowed key takes a date or a fraction
    if (!list || !filter_.pass(key_, "")) return std::nullopt;
    Strings items;
    for (const toml::node& item : *list) {
      if (auto shown = value(item)) items.push_back(std::move(*shown));
    }
    return concat("[", join(items, ", "), "]");
  }

  SettingsFilter& filter_;
  std::vector<std::string_view> key_;
};

}  // namespace

std::vector<TomlValue> toml_values(std::string_view text) {
  std::vector<TomlValue> values;
  Strings key;
  if (const auto table = parse_toml(text)) add_values(*table, key, values);
  return values;
}

Sifted sift_toml(std::string_view text, SettingsFilter& filter) {
  const auto table = parse_toml(text);
  if (!table) return std::nullopt;
  return Writer(filter).table(*table, "");
}

std::optional<std::string> cargo_rustc_wrapper(std::string_view text) {
  if (text.size() > kLargestSettings || text.find("rustc-wrapper") == kNotFound) return {};
  const auto table = parse_toml(text);
  return table ? (*table)["build"]["rustc-wrapper"].value_exact<std::string>() : std::nullopt;
}

}  // namespace cordon
