#pragma once

#include <bitset>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "base/text.hpp"

namespace cordon {

// The texts that stand for some secrets in a reply: plain, in JSON, percent-encoded, base64 and
// hex.
class SecretSpellings {
 public:
  explicit SecretSpellings(const Strings& secrets);

  // Overwrites each one with stars, from `from` on. Lengths that were announced stay true.
  void mask(std::string& text, size_t from = 0) const;
  size_t longest() const { return longest_; }
  // Returns the length of the longest start of one that `text` ends with.
  size_t start_at_end_of(std::string_view text) const;

 private:
  Strings spellings_;
  size_t shortest_ = SIZE_MAX, longest_ = 0;
  std::bitset<65536> pieces_;  // by a hash: each four bytes among the first `shortest_` of each
};

// Masks secrets in one body, however it is cut into pieces.
//
// It holds back the end of an unfinished line, whatever that says. If it held back only the start
// of a secret, a command that can make the server repeat its guesses could test them byte by byte.
class ReplyScrubber {
 public:
  // With no spellings, it passes everything at once.
  ReplyScrubber() = default;
  explicit ReplyScrubber(std::shared_ptr<const SecretSpellings> spellings)
      : spellings_(std::move(spellings)) {}

  // Each of these appends what may be passed on to `out`.
  void add(std::string_view bytes, std::string& out);
  void end(std::string& out);
  // Call it at intervals while waiting for a stream. After a whole interval with no bytes, it
  // holds only four or more characters that start a secret, since the reader may have to answer.
  void tick(std::string& out);

  bool wants_tick() const { return !is_settled_ && held_.size() > passed_; }

 private:
  std::shared_ptr<const SecretSpellings> spellings_;
  std::string held_;
  std::string
      unmasked_;  // `held_` as it came, since a part of a secret may be masked before the whole
  size_t passed_ = 0;  // of `held_`; these are kept so that the rest of a secret is recognised
  bool is_fresh_ = false, is_settled_ = false;
};

}  // namespace cordon
