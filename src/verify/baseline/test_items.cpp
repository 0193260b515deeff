#include "verify/baseline/test_items.hpp"

#include <deque>
#include <map>

#include "base/text.hpp"
#include "verify/baseline/text_edits.hpp"

namespace cordon::verify {
namespace {

using Items = std::vector<SourceItem>;

// Returns the change's counterpart of each of the base's items, or null.
std::vector<const SourceItem*> pair_items(const Items& base, const Items& change) {
  std::map<std::pair<std::string_view, bool>, std::deque<const SourceItem*>> free;
  for (const SourceItem& item : change) free[{item.key, item.is_for_tests}].push_back(&item);
  std::vector<const SourceItem*> partners(base.size());
  // The second pass finds the tests that the change no longer marks as such.
  for (const bool is_first_pass : {true, false}) {
    for (size_t i = 0; i < base.size(); ++i) {
      if (partners[i] || (!is_first_pass && !base[i].is_for_tests)) continue;
      auto& candidates = free[{base[i].key, is_first_pass && base[i].is_for_tests}];
      if (candidates.empty()) continue;
      partners[i] = candidates.front();
      candidates.pop_front();
    }
  }
  return partners;
}

// The rest of what is compiled only for tests are helpers, on which the code may come to rely.
bool is_test_proper(const SourceItem& item) {
  return item.is_for_tests &&
         (item.holds_tests || (item.key.starts_with("mod ") && item.key.find("test") != kNotFound));
}

class TestRestorer {
 public:
  TestRestorer(const SourceItems& base, const SourceItems& change, const Doctests& kept)
      : base_(base), change_(change), kept_(kept) {
    note_names(change.items);
  }

  std::optional<std::string> result() && {
    restore(base_.items, change_.items, 0, "");
    settle_added_helpers();
    if (!homeless_docs_.empty())
      edits_.push_back({change_.text.size(), change_.text.size(), homeless_docs_});
    return edited(change_.text, std::move(edits_));
  }

 private:
  void note_names(const Items& items) {
    for (const SourceItem& item : items) {
      if (is_test_proper(item)) continue;
      if (item.key.starts_with("impl ")) {
        for (const SourceItem& member : item.children) members_.insert(member.key);
      } else {
        note_names(item.children);
      }
    }
  }

  // An item's text starts where the one before ends, so that it brings its own layout along.
  std::string text_of(const SourceItem& item) const {
    const size_t start = item.first == 0 ? base_.start_of(0) : base_.end_before(item.first);
    const std::string_view text = base_.text.substr(start, base_.end_before(item.end) - start);
    return concat(text.starts_with('\n') || text.starts_with('\r') ? "" : "\n", text);
  }

  // What precedes the first token may have to stay first, as a byte order mark does.
  size_t offset_before(size_t token) const {
    if (token > 0) return change_.end_before(token);
    return change_.tokens.empty() ? change_.text.size() : change_.start_of(0);
  }

  void replace(const SourceItem& item, std::string text) {
    edits_.push_back({offset_before(item.first), change_.end_before(item.end), std::move(text)});
  }

  // `start` is the first token of the change's scope, and `conditions` the base's cfg attributes.
  void restore(const Items& base, const Items& change, size_t start,
               const std::string& conditions) {
    const auto partners = pair_items(base, change);
    std::set<std::string_view> imported;
    for (const SourceItem& item : change) {
      for (size_t at = item.head; item.key.starts_with("use ") && at < item.end; ++at)
        imported.insert(change_.tokens[at].text);
    }
    size_t place = start;
    for (size_t i = 0; i < base.size(); ++i) {
      const SourceItem& item = base[i];
      const SourceItem* partner = partners[i];
      if (!item.is_for_tests || item.key == kInnerKey) {
        restore_inside(item, partner, conditions + conditions_of(item));
      } else if (partner) {
        const bool has_become_code = !partner->is_for_tests && !is_test_proper(item);
        if (!has_become_code &&
            base_.words(item.first, item.end) != change_.words(partner->first, partner->end))
          replace(*partner, text_of(item));
      } else if (!is_declared_otherwise(item, imported)) {
        edits_.push_back({offset_before(place), offset_before(place),
                          text_of(item) + (place == start ? "\n" : "")});
      }
      // The order matters to Rust's macros. Zig allows nothing between two fields.
      if (partner && change_.language == BraceLanguage::kRust) place = partner->end;
    }
    const std::set<const SourceItem*> paired(partners.begin(), partners.end());
    for (const SourceItem& item : change) {
      if (!paired.contains(&item)) remove_tests(item);
    }
  }

  // Tells whether a helper would clash with something that the change has in another place.
  bool is_declared_otherwise(const SourceItem& item,
                             const std::set<std::string_view>& imported) const {
    if (is_test_proper(item)) return false;
    if (!item.key.starts_with("use ")) return members_.contains(item.key);
    const std::string_view last = base_.tokens[item.end - 2].text;
    return last != "*" && last != "}" && imported.contains(last);
  }

  void remove_tests(const SourceItem& item) {
    if (item.key == kInnerKey) return;
    if (is_test_proper(item)) {
      if (item.key.starts_with("mod ")) removed_modules_.insert(item.key.substr(4));
      replace(item, "");
    } else if (item.is_for_tests) {
      added_helpers_.push_back(&item);
    } else {
      for (const SourceItem& child : item.children) remove_tests(child);
    }
  }

  // They stay, but the tests that used them may be gone, and a crate may deny unused code.
  void settle_added_helpers() {
    if (edits_.empty()) return;
    for (const SourceItem* item : added_helpers_) {
      bool needs_removed = false;
      for (size_t at = item->head; at < item->end; ++at)
        needs_removed |= removed_modules_.contains(change_.tokens[at].text);
      if (needs_removed) {
        replace(*item, "");
      } else if (item->head < item->end) {
        insert_line(item->head, "#[allow(unused)]");
      }
    }
  }

  // Puts a line before a token of the change, with that one's indent.
  void insert_line(size_t token, std::string_view line) {
    const size_t gap = change_.end_before(token), at = change_.start_of(token);
    const std::string_view before = change_.text.substr(gap, at - gap);
    edits_.push_back(
        {at, at, concat(line, "\n", before.substr(before.find_last_not_of(" \t") + 1))});
  }

  std::string conditions_of(const SourceItem& item) const {
    std::string conditions;
    for (size_t at = item.first; at + 1 < item.head; ++at) {
      if (base_.tokens[at].text == "[" && base_.tokens[at + 1].text == "cfg")
        conditions += concat("#", base_.words(at, base_.tokens[at].partner + 1), "\n");
    }
    return conditions.find('$') == kNotFound ? conditions : "#[cfg(any())]\n";
  }

  void restore_inside(const SourceItem& item, const SourceItem* partner,
                      const std::string& conditions) {
    std::map<std::string, RustDoc> now;
    for (RustDoc& doc : partner ? docs_of(change_, *partner) : std::vector<RustDoc>())
      now.emplace(doc.subject, std::move(doc));
    for (const RustDoc& doc : docs_of(base_, item)) {
      const auto found = now.find(doc.subject);
      if (doc.tests.empty()) continue;
      if (partner && doc.subject.empty()) {
        if (!std::ranges::includes(found->second.tests, doc.tests))
          replace_doc(doc, found->second, *partner);
      } else if (!std::ranges::includes(kept_, doc.tests)) {
        add_homeless_doc(doc, conditions);
      }
    }
    if (partner && partner->body != 0) {
      restore(item.children, partner->children, partner->body + 1, conditions);
      return;
    }
    for (const SourceItem& child : item.children) {
      if (!child.is_for_tests) restore_inside(child, nullptr, conditions + conditions_of(child));
    }
  }

  void replace_doc(const RustDoc& original, const RustDoc& now, const SourceItem& item) {
    for (const size_t token : now.tokens) {
      const size_t end =
          token + 1 < change_.tokens.size() ? change_.start_of(token + 1) : change_.text.size();
      edits_.push_back({change_.start_of(token), end, ""});
    }
    for (const size_t token : original.tokens) {
      if (item.first < change_.tokens.size()) {
        insert_line(item.first, base_.tokens[token].text);
      } else {
        edits_.push_back({offset_before(item.first), offset_before(item.first),
                          concat("\n", base_.tokens[token].text)});
      }
    }
  }

  // A doctest sees only the crate's public names, so it works as well on any other item.
  void add_homeless_doc(const RustDoc& doc, const std::string& conditions) {
    homeless_docs_ += "\n";
    for (const size_t token : doc.tokens) {
      std::string comment(base_.tokens[token].text);
      comment[2] = comment[1];
      homeless_docs_ += comment + "\n";
    }
    homeless_docs_ +=
        concat(conditions, "#[cfg(doctest)]\nstruct DoctestOfBase", doc.tokens[0], ";\n");
  }

  const SourceItems &base_, &change_;
  const Doctests& kept_;
  std::set<std::string_view> members_;  // of the change's impl blocks
  std::set<std::string, std::less<>> removed_modules_;
  std::vector<const SourceItem*> added_helpers_;
  std::vector<TextEdit> edits_;
  std::string homeless_docs_;
};

}  // namespace

std::optional<std::string> with_test_items_of(const SourceItems& base, const SourceItems& change,
                                              const Doctests& kept) {
  return TestRestorer(base, change, kept).result();
}

}  // namespace cordon::verify
