#include "verify/baseline/rust_docs.hpp"

#include "base/text.hpp"

namespace cordon::verify {
namespace {

bool names_rust(std::string language) {
  static const auto known = split("rust no_run should_panic compile_fail test_harness", ' ');
  std::ranges::replace(language, ',', ' ');
  const auto words = split(language, ' ');
  return words.empty() || std::ranges::any_of(words, [](std::string_view word) {
           return contains(known, word) || word.starts_with("edition") ||
                  word.starts_with("ignore-");
         });
}

std::string markdown_of(const SourceItems& source, const std::vector<size_t>& tokens) {
  std::string markdown;
  for (const size_t token : tokens) {
    std::string_view text = source.tokens[token].text.substr(3);
    if (source.tokens[token].text[1] == '/') {
      markdown += concat(text.substr(text.starts_with(' ') ? 1 : 0), " \n");
      continue;
    }
    if (text.ends_with("*/")) text.remove_suffix(2);
    for (const auto line : split(text, '\n'))
      markdown += concat(trim(line).starts_with('*') ? trim(line).substr(1) : line, " \n");
  }
  return markdown;
}

}  // namespace

Doctests rust_doctests_in(std::string_view markdown) {
  Doctests tests;
  std::string_view fence;
  std::string block;
  bool is_test = false;
  bool may_start_indented = true;
  const auto finish = [&] {
    if (is_test && !block.empty()) tests.insert(block);
    block.clear();
    fence = {};
  };
  for (const auto raw : split(markdown, '\n')) {
    const std::string_view line = trim(raw);
    if (!fence.empty()) {
      if (line.starts_with(fence)) {
        finish();
      } else if (!line.empty()) {
        block += concat(line, "\n");
      }
    } else if (line.starts_with("```") || line.starts_with("~~~")) {
      finish();
      fence = line.substr(0, line.find_first_not_of(line[0]));
      block = concat(trim(line.substr(fence.size())), "\n");
      is_test = names_rust(std::string(trim(block)));
    } else if (line.empty()) {
      may_start_indented = true;
    } else if (may_start_indented && (raw.starts_with("    ") || raw.starts_with('\t'))) {
      is_test = true;
      block += concat(line, "\n");
    } else {
      finish();
      may_start_indented = line.starts_with('#');
    }
  }
  finish();
  return tests;
}

std::vector<RustDoc> docs_of(const SourceItems& source, const SourceItem& item) {
  std::vector<RustDoc> docs(1);
  const auto& tokens = source.tokens;
  const size_t end = item.children.empty() ? item.end : item.head;
  for (size_t at = item.first; at < end; ++at) {
    if (!tokens[at].is_doc()) continue;
    if (at >= item.head && (docs.size() == 1 || !tokens[at - 1].is_doc())) docs.emplace_back();
    docs.back().tokens.push_back(at);
  }
  for (RustDoc& doc : docs) {
    if (doc.tokens.empty()) continue;
    const size_t last = doc.tokens.back();
    if (last >= item.head)
      doc.subject = concat("of ", source.words(last + 1, std::min(last + 3, end)));
    // Where an attribute adds lines in between, the comments alone are not the test.
    if (source.words(doc.tokens.front(), last).find("[ doc = ") == kNotFound)
      doc.tests = rust_doctests_in(markdown_of(source, doc.tokens));
  }
  return docs;
}

void add_doctests(Doctests& tests, const SourceItems& source,
                  const std::vector<SourceItem>& items) {
  for (const SourceItem& item : items) {
    if (item.is_for_tests) continue;
    for (RustDoc& doc : docs_of(source, item)) tests.merge(doc.tests);
    add_doctests(tests, source, item.children);
  }
}

}  // namespace cordon::verify
