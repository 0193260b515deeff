#include "network/intercept/reply_scrubber.hpp"

#include <cstring>
#include <set>
#include <utility>

#include "base/base64.hpp"

namespace cordon {
namespace {

// Less than this is likelier to be chance.
constexpr size_t kShortestStart = 4, kShortestBase64 = 6, kShortestRun = 16;
constexpr size_t kPiece = sizeof(uint32_t);

std::string in_upper_case(std::string text) {
  for (char& letter : text) {
    if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
  }
  return text;
}

std::string percent_encoded(std::string_view text, std::string_view kept, bool upper) {
  std::string encoded;
  for (const char& byte : text) {
    const std::string digits = hex({&byte, 1});
    const bool is_kept = std::isalnum(static_cast<uint8_t>(byte)) != 0 || contains(kept, byte);
    encoded += is_kept ? std::string(1, byte) : "%" + (upper ? in_upper_case(digits) : digits);
  }
  return encoded;
}

std::string with_backslashes(std::string_view text, std::string_view escaped) {
  std::string result;
  for (const char byte : text) {
    if (contains(escaped, byte)) result += '\\';
    result += byte;
  }
  return result;
}

// Returns the digits that depend on the secret alone, where `offset` bytes come before it.
std::string base64_within(const std::string& secret, size_t offset) {
  const size_t first = (offset * 8 + 5) / 6, end = (offset + secret.size()) * 8 / 6;
  return base64(std::string(offset, '\0') + secret).substr(first, end - first);
}

// Encoders differ in which punctuation they escape, and a server may change the first two
// characters, by giving a word a capital or by decoding a "%" that was put before it. So each long
// run of letters and digits counts by itself. The start of a JWT is the same in many.
Strings long_runs_in(std::string secret) {
  for (char& byte : secret) byte = std::isalnum(static_cast<uint8_t>(byte)) != 0 ? byte : ' ';
  Strings runs;
  for (const auto run : split(secret, ' ')) {
    if (run.size() >= kShortestRun && !run.starts_with("eyJ")) runs.emplace_back(run.substr(2));
  }
  return runs;
}

uint16_t hash_of_piece(const char* bytes) {
  uint32_t piece = 0;
  std::memcpy(&piece, bytes, kPiece);
  return piece * 0x9e3779b1U >> 16;
}

}  // namespace

SecretSpellings::SecretSpellings(const Strings& secrets) {
  std::set<std::string> all;
  for (const std::string& secret : secrets) {
    Strings texts{secret};
    all.insert({lowercase(secret), in_upper_case(secret), hex(secret), in_upper_case(hex(secret))});
    for (const auto& run : long_runs_in(secret))
      all.insert({run, lowercase(run), in_upper_case(run)});
    for (size_t offset = 0; offset < 3; ++offset) {
      std::string digits = base64_within(secret, offset);
      if (digits.size() < kShortestBase64) continue;
      texts.push_back(digits);
      std::ranges::replace(digits, '+', '-');
      std::ranges::replace(digits, '/', '_');
      all.insert(digits);
    }
    for (const std::string& text : texts) {
      all.insert({text, with_backslashes(text, "\"\\"), with_backslashes(text, "\"\\/"),
                  percent_encoded(text, "-._~", true), percent_encoded(text, "-._~", false),
                  percent_encoded(text, "-._~/", true)});
    }
  }
  all.erase("");
  spellings_.assign(all.begin(), all.end());
  for (const std::string& spelling : spellings_) {
    shortest_ = std::min(shortest_, spelling.size());
    longest_ = std::max(longest_, spelling.size());
  }
  for (const std::string& spelling : spellings_) {
    for (size_t at = 0; at + kPiece <= shortest_; ++at) pieces_.set(hash_of_piece(&spelling[at]));
  }
}

void SecretSpellings::mask(std::string& text, size_t from) const {
  // All are found before any is overwritten, since they may overlap.
  std::vector<std::pair<char*, size_t>> found;
  const auto search = [&](size_t first_start, size_t last_start) {
    for (const std::string& spelling : spellings_) {
      char* const end = text.data() + std::min(text.size(), last_start + spelling.size());
      for (char* at = text.data() + first_start;
           (at = static_cast<char*>(memmem(at, end - at, spelling.data(), spelling.size())));
           ++at) {
        found.emplace_back(at, spelling.size());
      }
    }
  };
  if (shortest_ < kPiece) {
    search(from, text.size());
  } else if (!spellings_.empty()) {
    // At this stride, one look falls within the first `shortest_` bytes of any that is there.
    const size_t stride = shortest_ - kPiece + 1;
    for (size_t at = from + stride - 1; at + kPiece <= text.size(); at += stride) {
      if (pieces_[hash_of_piece(&text[at])]) search(at + 1 - stride, at);
    }
  }
  for (const auto& [at, size] : found) std::memset(at, '*', size);
}

size_t SecretSpellings::start_at_end_of(std::string_view text) const {
  for (; !text.empty(); text.remove_prefix(1)) {
    const auto next = std::ranges::lower_bound(spellings_, text);
    if (next != spellings_.end() && next->starts_with(text)) break;
  }
  return text.size();
}

void ReplyScrubber::add(std::string_view bytes, std::string& out) {
  if (!spellings_) return void(out += bytes);
  const size_t start = out.size();
  out.append(unmasked_).append(bytes);
  // No secret has a control character.
  size_t kept = 0;
  const size_t most = std::min(out.size() - start, spellings_->longest() - 1);
  while (kept < most && static_cast<uint8_t>(out[out.size() - 1 - kept]) >= ' ') ++kept;
  unmasked_.assign(out, out.size() - kept);
  spellings_->mask(out, start);
  for (size_t at = 0; at < held_.size(); ++at) {
    if (held_[at] == '*') out[start + at] = '*';
  }
  const size_t done = out.size() - start - kept;
  held_.assign(out, start + done);
  out.resize(start + done);
  out.erase(start, std::min(passed_, done));
  passed_ -= std::min(passed_, done);
  is_fresh_ = true;
  is_settled_ = false;
}

void ReplyScrubber::end(std::string& out) {
  out.append(held_, std::exchange(passed_, 0));
  held_.clear();
  unmasked_.clear();
}

void ReplyScrubber::tick(std::string& out) {
  if (!wants_tick() || std::exchange(is_fresh_, false)) return;
  const size_t start = spellings_->start_at_end_of(unmasked_);
  const size_t end = std::max(passed_, held_.size() - (start < kShortestStart ? 0 : start));
  out.append(held_, passed_, end - passed_);
  passed_ = end;
  is_settled_ = true;
}

}  // namespace cordon
