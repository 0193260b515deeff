#include "secrets/redactor.hpp"

#include <array>
#include <cstdio>

#include "base/base64.hpp"

namespace cordon {
namespace {

// Less than this of a secret, at the end of the output or in base64, is likelier to be chance.
constexpr size_t kShortestMatch = 4;
constexpr size_t kLongestGap = 4;
// A shorter line of a secret may well be no secret, such as "kind: Config".
constexpr size_t kShortestLine = 16;
constexpr std::string_view kHexDigits = "0123456789abcdef";

bool is_blank(char byte) { return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t'; }

char folded(char byte) { return byte >= 'A' && byte <= 'Z' ? static_cast<char>(byte + 32) : byte; }

bool is_alphanumeric(char byte) {
  return (byte >= '0' && byte <= '9') || (folded(byte) >= 'a' && folded(byte) <= 'z');
}

// Hashes the first four letters and digits, which wrapping and the choice of an alphabet leave
// alone. Returns nothing if they are not within `reach`, or an escape comes first.
std::optional<uint16_t> initials_of(std::string_view text, size_t reach) {
  uint32_t initials = 0;
  for (const char byte : text.substr(0, reach)) {
    if (byte == '%' || byte == '\\') break;
    if (is_alphanumeric(byte)) initials = initials << 8 | folded(byte);
    if (initials >> 24 != 0) return initials * 0x9e3779b1U >> 16;
  }
  return {};
}

std::string numbered(const char* start, int digits, uint32_t number) {
  std::array<char, 16> text{};
  std::snprintf(text.data(), text.size(), "%s%0*x", start, digits, number);
  return text.data();
}

struct Escape {
  std::string text;
  size_t stands_for;  // this many bytes
};

// Returns how JSON, shells and other languages write the first character of `text` with a
// backslash.
std::vector<Escape> backslashed(std::string_view text) {
  const auto byte = static_cast<uint8_t>(text[0]);
  const size_t named = std::string_view("\n\r\t").find(text[0]);
  std::vector<Escape> found{{{'\\', named == std::string_view::npos ? text[0] : "nrt"[named]}, 1},
                            {numbered("\\x", 2, byte), 1}};
  const size_t length = utf8_length(text);
  if (length == 0) return found;
  uint32_t code = length == 1 ? byte : byte & (0x7f >> length);
  for (const char next : text.substr(1, length - 1)) code = code << 6 | (next & 0x3f);
  found.push_back({code <= 0xffff ? numbered("\\u", 4, code)
                                  : numbered("\\u", 4, 0xd7c0 + (code >> 10)) +
                                        numbered("\\u", 4, 0xdc00 + (code & 0x3ff)),
                   length});
  return found;
}

// Returns the escape of the start of `wanted` that `text` begins with, as far as it goes.
std::optional<Escape> backslash_at(std::string_view text, std::string_view wanted) {
  if (is_alphanumeric(wanted[0])) return {};
  for (Escape& escape : backslashed(wanted)) {
    if (escape.text.starts_with(lowercase(text.substr(0, escape.text.size()))))
      return std::move(escape);
  }
  return {};
}

size_t pair_at(std::string_view text, size_t at) {
  return static_cast<uint8_t>(text[at]) << 8 | static_cast<uint8_t>(text[at + 1]);
}

// Returns whether `text`, which starts with '%', is the escape of `wanted` as far as it goes.
bool escapes(std::string_view text, char wanted) {
  const auto byte = static_cast<uint8_t>(wanted);
  return (text.size() < 2 || folded(text[1]) == kHexDigits[byte >> 4]) &&
         (text.size() < 3 || folded(text[2]) == kHexDigits[byte & 15]);
}

}  // namespace

SecretForms::SecretForms(const Strings& secrets, Case letter_case) : case_(letter_case) {
  for (const std::string& given : secrets) {
    // A secret that was read from a file often ends in a newline, which programs drop.
    const std::string secret(trim(given).empty() ? given : trim(given));
    if (secret.empty()) continue;
    add_text(secret);
    // Logs and YAML put something before each line.
    for (const auto whole_line : split(secret, '\n')) {
      const std::string line(trim(whole_line));
      if (line.size() >= kShortestLine && line != secret) add_text(line);
    }
    forms_.push_back({Encoding::kHex, hex(secret)});
    add_base64(secret);
  }
  for (size_t index = 0; index < forms_.size(); ++index) note_openings(index);
}

void SecretForms::add_text(const std::string& secret) {
  forms_.push_back({Encoding::kPercent, secret});
  if (contains(secret, '%')) forms_.push_back({Encoding::kPlain, secret});
  if (std::all_of(secret.begin(), secret.end(), is_alphanumeric)) return;
  forms_.push_back({Encoding::kBackslashed, secret});
  if (!contains(secret, '\'')) return;
  // These are the ways to write an apostrophe between a shell's single quotes.
  for (const std::string_view apostrophe : {R"('\'')", R"('"'"')"}) {
    std::string text;
    for (const char& byte : secret) text += byte == '\'' ? apostrophe : std::string_view(&byte, 1);
    forms_.push_back({Encoding::kPlain, std::move(text)});
  }
}

void SecretForms::add_base64(std::string_view secret) {
  for (size_t offset = 0; offset < 3; ++offset) {
    const std::string whole = base64(std::string(offset, '\0').append(secret));
    // The digits at each edge also depend on the bytes around the secret.
    const size_t first = (offset * 8 + 5) / 6;
    const size_t end = (offset + secret.size()) * 8 / 6;
    for (const size_t last : {end, std::min(whole.find('='), whole.size()), whole.size()}) {
      if (last < first + kShortestMatch) continue;
      std::string text = whole.substr(first, last - first);
      if (text != forms_.back().text) forms_.push_back({Encoding::kBase64, std::move(text)});
    }
  }
}

void SecretForms::note_openings(size_t index) {
  const Form& form = forms_[index];
  const auto may_start = [&](std::string_view text) {
    const Match found = match(form, text);
    return found.length + found.pending > 0;
  };
  if (const auto initials = initials_of(form.text, form.text.size())) {
    initials_.set(*initials);
  } else {
    initials_.set();
  }
  // match() can take only these for the first two characters. After a whole form, anything may
  // come.
  std::string bytes = concat("%+-_ \t\r\n\\nrtuxNRTUX", kHexDigits, "ABCDEF");
  for (const char own : form.text.substr(0, 2)) bytes += {own, static_cast<char>(own ^ 32)};
  for (int any = 0; form.text.size() == 1 && any < 256; ++any) bytes += static_cast<char>(any);
  for (const char first : bytes) {
    if (!may_start({&first, 1})) continue;
    for (const char second : bytes) {
      const std::string text{first, second};
      if (!may_start(text)) continue;
      openings_.set(pair_at(text, 0));
      auto& opened = forms_by_opening_[pair_at(text, 0)];
      if (opened.empty() || opened.back() != index) opened.push_back(index);
    }
  }
}

bool SecretForms::stands_for(Encoding encoding, char seen, char wanted) const {
  if (seen == wanted) return true;
  if (encoding == Encoding::kHex || case_ == Case::kFolded) {
    if (folded(seen) == folded(wanted)) return true;
  }
  if (encoding == Encoding::kBase64) {
    return (seen == '-' && wanted == '+') || (seen == '_' && wanted == '/');
  }
  // A form field has '+' for a space, and an unquoted shell variable has spaces for newlines.
  return is_blank(wanted) && (seen == ' ' || (seen == '+' && wanted == ' '));
}

SecretForms::Match SecretForms::match(const Form& form, std::string_view text) const {
  const bool wraps = form.encoding == Encoding::kBase64 || form.encoding == Encoding::kHex;
  const bool may_escape = form.encoding == Encoding::kBase64 || form.encoding == Encoding::kPercent;
  size_t at = 0;
  for (size_t done = 0, gap = 0; done < form.text.size();) {
    if (at >= text.size()) return {.pending = std::max<size_t>(done, 1)};
    const char wanted = form.text[done];
    if (text[at] == '%' && may_escape) {
      if (!escapes(text.substr(at), wanted)) return {};
      at += 3;
      if (at > text.size()) continue;
    } else if (text[at] == '\\' && form.encoding == Encoding::kBackslashed) {
      const auto escape = backslash_at(text.substr(at), std::string_view(form.text).substr(done));
      if (!escape) return {};
      at += escape->text.size();
      if (at > text.size()) continue;
      done += escape->stands_for - 1;
    } else if (stands_for(form.encoding, text[at], wanted)) {
      ++at;
    } else {
      // A terminal puts a carriage return before each newline.
      const bool is_gap = wraps ? is_blank(text[at]) : text[at] == '\r' && wanted == '\n';
      if (!is_gap || done == 0 || ++gap > kLongestGap) return {};
      ++at;
      continue;
    }
    ++done;
    gap = 0;
  }
  return {.length = at};
}

SecretForms::Match SecretForms::match(std::string_view text) const {
  Match best;
  const auto consider = [&](const Form& form) {
    const Match found = match(form, text);
    best = {std::max(best.length, found.length), std::max(best.pending, found.pending)};
  };
  if (text.size() < 2) {
    std::for_each(forms_.begin(), forms_.end(), consider);
  } else if (const auto opened = forms_by_opening_.find(pair_at(text, 0));
             opened != forms_by_opening_.end()) {
    for (const size_t index : opened->second) consider(forms_[index]);
  }
  return best;
}

size_t SecretForms::next_candidate(std::string_view text, size_t from) const {
  for (; from + 1 < text.size(); ++from) {
    if (!openings_[pair_at(text, from)]) continue;
    const auto initials = initials_of(text.substr(from), 16);
    if (!initials || initials_[*initials]) break;
  }
  return from;
}

size_t SecretForms::harmless_lines(std::string_view text) const {
  size_t harmless = 0;
  for (size_t end = 0; (end = text.substr(0, 32).find('\n', harmless) + 1) != 0; harmless = end) {
    for (size_t at = 0; at < end; ++at) {
      const Match found = match(text.substr(at, end - at));
      if (found.length > 0 || found.pending >= kShortestMatch) return harmless;
    }
  }
  return harmless;
}

std::string Redactor::operator()(std::string_view bytes) {
  const bool at_end = bytes.empty();
  held_ += bytes;
  const std::string_view text = held_;
  std::string shown;
  const auto show_up_to = [&](size_t end) {
    if (end > done_) shown += text.substr(done_, end - done_);
    done_ = std::max(done_, end);
  };
  size_t at = forms_->next_candidate(text, 0);
  // It looks inside each match too, since secrets may overlap.
  for (; at < text.size(); at = forms_->next_candidate(text, at + 1)) {
    auto [length, pending] = forms_->match(text.substr(at));
    const bool waits = pending > 0 && !at_end;
    if (pending >= kShortestMatch) length = text.size() - at;
    if (length == 0 && !waits) continue;
    // Whoever reads a line may have to answer it before more comes.
    const size_t start = at + forms_->harmless_lines(text.substr(at));
    show_up_to(start);
    if (waits) break;
    if (start >= covered_) shown += kMark;
    covered_ = std::max(covered_, at + length);
    done_ = std::max(done_, covered_);
  }
  show_up_to(at);
  covered_ -= std::min(covered_, at);
  done_ -= at;
  held_.erase(0, at);
  return shown;
}

std::string InPlaceRedactor::operator()(std::string_view bytes) {
  held_ += bytes;
  size_t kept = held_.size(), end = held_.size();
  for (size_t at = forms_->next_candidate(held_, 0); at < held_.size();
       at = forms_->next_candidate(held_, at + 1)) {
    const auto [length, pending] = forms_->match(std::string_view(held_).substr(at));
    if (length > 0) {
      held_.replace(at, length, length, '*');
    } else if (pending > 0) {
      kept = std::min(kept, at);
      if (pending >= 2 * kShortestMatch) end = std::min(end, std::max(at, done_));
    }
  }
  std::string passed = held_.substr(done_, end - done_);
  held_.erase(0, kept);
  done_ = end - kept;
  return passed;
}

std::string redact(const std::shared_ptr<const SecretForms>& forms, std::string_view text) {
  Redactor redactor(forms);
  const std::string start = redactor(text);
  return start + redactor({});
}

}  // namespace cordon
