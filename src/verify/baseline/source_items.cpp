#include "verify/baseline/source_items.hpp"

#include <cctype>

#include "base/text.hpp"

namespace cordon::verify {
namespace {

constexpr size_t kDeepestBrackets = 200;

bool is_name_byte(char byte) {
  return std::isalnum(static_cast<unsigned char>(byte)) != 0 || byte == '_' || (byte & 0x80) != 0;
}

// Each of these takes the text from the start of something, and returns that thing's length.

size_t through(std::string_view text, std::string_view ending, size_t from) {
  const size_t at = text.find(ending, from);
  return at == kNotFound ? text.size() : at + ending.size();
}

size_t quoted_length(std::string_view text) {
  size_t at = 1;
  while (at < text.size() && text[at] != text[0]) at += text[at] == '\\' ? 2 : 1;
  return std::min(at + 1, text.size());
}

size_t nested_comment_length(std::string_view text) {
  size_t depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const std::string_view pair = text.substr(at, 2);
    if (pair == "*/" && --depth == 0) return at + 2;
    if (pair == "/*") ++depth;
    if (pair == "/*" || pair == "*/") ++at;
  }
  return text.size();
}

size_t token_length(std::string_view text, BraceLanguage language) {
  const bool is_rust = language == BraceLanguage::kRust;
  if (text.starts_with("//") || (!is_rust && text.starts_with("\\\\")))
    return std::min(text.find('\n'), text.size());
  if (is_rust && text.starts_with("/*")) return nested_comment_length(text);
  if (text[0] == '"') return quoted_length(text);
  if (text[0] == '\'' && text.size() > 2) {
    // Otherwise it starts a lifetime.
    const bool is_character =
        text[1] == '\\' || text.substr(1 + utf8_length(text.substr(1))).starts_with('\'');
    return is_character ? quoted_length(text) : 1;
  }
  const size_t name = std::ranges::find_if_not(text, is_name_byte) - text.begin();
  const std::string_view prefix = text.substr(0, name);
  if (is_rust && (prefix == "r" || prefix == "br" || prefix == "cr")) {
    const size_t opening = text.find_first_not_of('#', name);
    if (opening != kNotFound && text[opening] == '"')
      return through(text, concat("\"", text.substr(name, opening - name)), opening + 1);
  }
  return std::max<size_t>(name, 1);
}

bool is_plain_comment(std::string_view token, BraceLanguage language) {
  if (!token.starts_with("//") && !token.starts_with("/*")) return false;
  if (language == BraceLanguage::kZig || token.size() < 3) return true;
  const bool is_outer_doc = token[2] == token[1] && token.substr(3, 1) != token.substr(1, 1);
  return token == "/**/" || (token[2] != '!' && !is_outer_doc);
}

bool read_tokens(SourceItems& source) {
  std::string_view rest = source.text;
  if (rest.starts_with("\xef\xbb\xbf")) rest.remove_prefix(3);
  std::vector<size_t> open;
  while (!rest.empty()) {
    const std::string_view token = rest.substr(0, token_length(rest, source.language));
    rest.remove_prefix(token.size());
    if (trim(token).empty() || is_plain_comment(token, source.language)) continue;
    if (token == "(" || token == "[" || token == "{") open.push_back(source.tokens.size());
    if (token == ")" || token == "]" || token == "}") {
      if (open.empty() || open.size() > kDeepestBrackets) return false;
      source.tokens[open.back()].partner = source.tokens.size();
      open.pop_back();
    }
    source.tokens.push_back({token});
  }
  return open.empty();
}

class ItemParser {
 public:
  explicit ItemParser(const SourceItems& source)
      : source_(source), is_rust_(source.language == BraceLanguage::kRust) {}

  std::vector<SourceItem> parse(size_t at, size_t end) const {
    std::vector<SourceItem> items;
    // Every Rust module gets this item, even an empty one, so that two modules always match in it.
    if (is_rust_) {
      items.push_back({.first = at, .key = std::string(kInnerKey)});
      read_attributes(items.back(), end, /*inner=*/true);
      at = items.back().end = items.back().head;
    }
    for (; at < end; at = items.back().end) items.push_back(parse_item(at, end));
    return items;
  }

 private:
  std::string_view text(size_t at) const {
    return at < source_.tokens.size() ? source_.tokens[at].text : "";
  }
  size_t after(size_t at) const { return std::max(at, source_.tokens[at].partner) + 1; }

  // `open` is the bracket of the attribute.
  bool is_test_mark(size_t open) const {
    size_t name = open + 1;
    while (text(name + 1) == ":" && text(name + 2) == ":") name += 3;
    static const auto marks = split("test bench rstest test_case quickcheck proptest", ' ');
    return contains(marks, text(name)) || text(name).ends_with("_test");
  }

  bool requires_test(size_t open) const {
    if (text(open + 1) != "cfg") return false;
    const size_t list = text(open + 3) == "all" ? open + 4 : open + 2;
    if (text(list) != "(") return false;
    for (size_t at = list + 1; at < source_.tokens[list].partner; at = after(at)) {
      if (text(at) == "test") return true;
    }
    return false;
  }

  void read_attributes(SourceItem& item, size_t end, bool inner) const {
    size_t& at = item.head = item.first;
    while (is_rust_ && at < end) {
      const size_t open = at + (inner ? 2 : 1);
      if (source_.tokens[at].is_doc() && (text(at)[2] == '!') == inner) {
        ++at;
      } else if (text(at) == "#" && (!inner || text(at + 1) == "!") && text(open) == "[") {
        item.is_for_tests |= is_test_mark(open) || requires_test(open);
        at = after(open);
      } else {
        break;
      }
    }
  }

  // Returns the index of the word that says what kind of item it is, if it has a name.
  size_t find_keyword(size_t at, size_t end) const {
    static const auto named = split("fn mod struct enum union trait type macro_rules", ' ');
    static const auto values = split("const static var", ' ');
    static const auto modifiers =
        split("pub ( unsafe async extern default inline export threadlocal", ' ');
    for (; at < end; at = after(at)) {
      const bool is_value = contains(values, text(at));
      if (contains(named, text(at))) return at;
      if (is_value && text(at + 1) != "fn" && !contains(modifiers, text(at + 1))) return at;
      if (!is_value && !contains(modifiers, text(at)) && !text(at).starts_with('"')) break;
    }
    return end;
  }

  bool has_tests(const SourceItem& item) const {
    for (size_t at = item.first; at < item.end; ++at) {
      if (is_rust_ ? text(at) == "#" && text(at + 1) == "[" && is_test_mark(at + 1)
                   : text(at) == "test") {
        return true;
      }
    }
    return false;
  }

  SourceItem parse_item(size_t first, size_t end) const {
    SourceItem item{.first = first};
    read_attributes(item, end, /*inner=*/false);
    const size_t keyword = find_keyword(item.head, end);
    const std::string_view kind = keyword < end ? text(keyword) : "";
    const bool is_value = kind == "const" || kind == "static" || kind == "var";
    size_t brace = end;
    size_t& at = item.end = item.head;
    for (bool has_ended = false; at < end && !has_ended; at = after(at)) {
      if (text(at) == "{") brace = at;
      has_ended = text(at) == ";" || (!is_rust_ && text(at) == ",") ||
                  (brace == at && !is_value && text(after(at)) != ";");
    }
    size_t start = item.head;
    while (start < at && (text(start) == "pub" || (text(start) == "(" && start > item.head)))
      start = after(start);
    const size_t name = keyword + (text(keyword + 1) == "!" || text(keyword + 1) == "mut" ? 2 : 1);
    const bool is_use = text(start) == "use";
    item.key = kind.empty() ? source_.words(start, is_use ? at : std::min(brace, at))
                            : concat(kind, " ", text(name));
    if (!is_rust_) item.is_for_tests = text(item.head) == "test";
    item.holds_tests = has_tests(item);
    // Zig declares types, and so their tests, inside values and functions.
    const bool is_leaf = is_rust_ && (is_use || is_value || kind == "fn" || kind == "struct" ||
                                      kind == "enum" || kind == "union");
    if (brace == end || is_leaf) return item;
    item.body = brace;
    item.children = parse(brace + 1, source_.tokens[brace].partner);
    return item;
  }

  const SourceItems& source_;
  const bool is_rust_;
};

}  // namespace

SourceItems::SourceItems(std::string_view source, BraceLanguage written_in)
    : text(source), language(written_in) {
  is_understood = read_tokens(*this);
  if (is_understood) items = ItemParser(*this).parse(0, tokens.size());
}

std::string SourceItems::words(size_t first, size_t end) const {
  std::string joined;
  for (size_t at = first; at < end; ++at) (joined += tokens[at].text) += ' ';
  return joined;
}

}  // namespace cordon::verify
