#include "verify/baseline/python_docs.hpp"

#include <map>

#include "base/text.hpp"
#include "verify/baseline/text_edits.hpp"

namespace cordon::verify {
namespace {

// Where a body starts, and the docstring that is there, if any.
struct Docstring {
  size_t start;
  std::string_view literal;
  std::string separator;  // what has to follow a statement that is put before the body
};
// The key is the dotted name, and how many before it have that name.
using Docstrings = std::map<std::pair<std::string, size_t>, Docstring>;

// Returns 0 unless the text starts with a string literal.
size_t python_string_length(std::string_view text) {
  const size_t opening = text.substr(0, 3).find_first_not_of("rRuUbBfF");
  if (opening == kNotFound || (text[opening] != '"' && text[opening] != '\'')) return 0;
  const std::string triple(3, text[opening]);
  const size_t quotes = text.substr(opening).starts_with(triple) ? 3 : 1;
  for (size_t at = opening + quotes; at < text.size(); ++at) {
    if (text.substr(at, quotes) == text.substr(opening, quotes)) return at + quotes;
    if (text[at] == '\n' && quotes == 1) return at;
    if (text[at] == '\\') at += text.substr(at + 1).starts_with("\r\n") ? 2 : 1;
  }
  return text.size();
}

std::string_view python_token(std::string_view text) {
  if (const size_t length = python_string_length(text)) return text.substr(0, length);
  if (text[0] == '#') return text.substr(0, text.find('\n'));
  if (text[0] == '\\') return text.substr(0, text.substr(1).starts_with('\r') ? 3 : 2);
  const auto ends_name = [](char byte) {
    return std::isalnum(static_cast<unsigned char>(byte)) == 0 && byte != '_' && (byte & 0x80) == 0;
  };
  return text.substr(0, std::max<size_t>(std::ranges::find_if(text, ends_name) - text.begin(), 1));
}

class DocstringFinder {
 public:
  explicit DocstringFinder(std::string_view text) : text_(text) {}

  Docstrings find() && {
    size_t line = text_.starts_with("\xef\xbb\xbf") ? 3 : 0;
    bool starts_line = true;
    for (size_t at = line; at < text_.size();) {
      const std::string_view token = python_token(text_.substr(at));
      if (token == "\n" && depth_ == 0) {
        line = at + 1;
        starts_line = true;
      } else if (!trim(token).empty() && token[0] != '#' && token[0] != '\\') {
        take(token, at,
             std::exchange(starts_line, false) ? std::optional(at - line) : std::nullopt);
      }
      at += token.size();
    }
    return std::move(found_);
  }

 private:
  enum Awaited { kNothing, kName, kColon, kBody };

  // The first token of a line has an indent.
  void take(std::string_view token, size_t at, std::optional<size_t> indent) {
    constexpr size_t kLongestName = 1024;
    if (awaited_ == kBody) {
      const std::string name = scopes_.empty() ? "" : scopes_.back().second;
      found_[{name, counts_[name]++}] = {
          at, python_string_length(token) > 0 ? token : "",
          indent ? concat("\n", text_.substr(at - *indent, *indent)) : "; "};
      awaited_ = kNothing;
    }
    if (indent) {
      indent_ = *indent;
      while (!scopes_.empty() && scopes_.back().first >= indent_) scopes_.pop_back();
    }
    if (token == "(" || token == "[" || token == "{") ++depth_;
    if ((token == ")" || token == "]" || token == "}") && depth_ > 0) --depth_;
    if (awaited_ == kName) {
      const std::string name = concat(scopes_.empty() ? "" : scopes_.back().second, ".", token);
      scopes_.emplace_back(indent_, name.substr(0, kLongestName));
      awaited_ = kColon;
    } else if (token == "def" || token == "class") {
      awaited_ = kName;
    } else if (awaited_ == kColon && token == ":" && depth_ == 0) {
      awaited_ = kBody;
    }
  }

  std::string_view text_;
  Docstrings found_;
  std::map<std::string, size_t> counts_;
  std::vector<std::pair<size_t, std::string>> scopes_;  // each one's indent and name
  Awaited awaited_ = kBody;
  size_t depth_ = 0, indent_ = 0;
};

std::string examples_in_literal(std::string_view literal) {
  const size_t opening = literal.find_first_of("\"'");
  if (opening == kNotFound) return "";
  const size_t quotes =
      literal.substr(opening).starts_with(std::string(3, literal[opening])) ? 3 : 1;
  const std::string_view rest = literal.substr(opening + quotes);
  return python_examples_in(rest.substr(0, rest.size() - std::min(quotes, rest.size())));
}

}  // namespace

std::string python_examples_in(std::string_view text) {
  std::string examples;
  size_t indent = kNotFound;  // of the example that a line is in
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    const std::string_view words = trim(line);
    if (words.starts_with(">>>")) indent = line.find('>');
    if (words.empty()) indent = kNotFound;
    if (indent == kNotFound) continue;
    const size_t own = words.data() - line.data();
    examples += concat(std::string(own - std::min(own, indent), ' '), words, "\n");
  }
  return examples;
}

std::optional<std::string> with_docstrings_of(std::string_view base, std::string_view change) {
  if (base.find(">>>") == kNotFound) return std::nullopt;
  const Docstrings now = DocstringFinder(change).find();
  std::vector<TextEdit> edits;
  for (const auto& [name, original] : DocstringFinder(base).find()) {
    const std::string examples = examples_in_literal(original.literal);
    const auto found = now.find(name);
    if (examples.empty() || found == now.end()) continue;
    const auto& [start, literal, separator] = found->second;
    if (examples_in_literal(literal) == examples) continue;
    edits.push_back({start, start + literal.size(),
                     concat(original.literal, literal.empty() ? separator : "")});
  }
  return edited(change, std::move(edits));
}

}  // namespace cordon::verify
