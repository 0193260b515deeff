#pragma once

#include <string>
#include <string_view>
#include <vector>

// Splits Rust and Zig into declarations, as far as it takes to tell tests from code.
namespace cordon::verify {

enum class BraceLanguage { kRust, kZig };

struct SourceToken {
  std::string_view text;
  size_t partner = 0;  // the index of the closing bracket, for an opening one

  bool is_doc() const { return text.size() > 2 && text[0] == '/'; }
};

// A declaration. The numbers are indexes of tokens.
struct SourceItem {
  size_t first = 0, head = 0, end = 0;  // its documentation and attributes lie before `head`
  size_t body = 0;                      // its opening brace, if it has children
  std::string key;                      // tells it from its neighbours, as "fn add" does
  bool is_for_tests = false;            // it is compiled only into the tests
  bool holds_tests = false;
  std::vector<SourceItem> children;
};

// The key of the item that stands for the inner attributes and documentation of a module.
inline constexpr std::string_view kInnerKey = "!";

struct SourceItems {
  // It borrows `source`.
  SourceItems(std::string_view source, BraceLanguage written_in);

  size_t start_of(size_t token) const { return tokens[token].text.data() - text.data(); }
  // Returns the offset at which the token before this one ends.
  size_t end_before(size_t token) const {
    return token == 0 ? 0 : start_of(token - 1) + tokens[token - 1].text.size();
  }
  // Returns the tokens with a space after each, so without layout or comments.
  std::string words(size_t first, size_t end) const;

  std::string_view text;
  BraceLanguage language;
  std::vector<SourceToken> tokens;
  std::vector<SourceItem> items;
  bool is_understood = true;  // false if brackets do not match, or lie too deep
};

}  // namespace cordon::verify
