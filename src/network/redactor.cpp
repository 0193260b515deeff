#include "network/redactor.hpp"

#include "base/base64.hpp"

namespace cordon {
namespace {

// Less than this of a secret, at the end of the output or in base64, is likelier to be chance.
constexpr size_t kTelling = 4;
constexpr size_t kLongestGap = 4;
constexpr std::string_view kHexDigits = "0123456789abcdef";

bool is_blank(char byte) { return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t'; }

char folded(char byte) { return byte >= 'A' && byte <= 'Z' ? static_cast<char>(byte + 32) : byte; }

size_t pair_at(std::string_view text, size_t at) {
  return static_cast<uint8_t>(text[at]) << 8 | static_cast<uint8_t>(text[at + 1]);
}

// Whether `text`, which starts with '%', is the escape of `wanted` as far as it goes.
bool escapes(std::string_view text, char wanted) {
  const auto byte = static_cast<uint8_t>(wanted);
  return (text.size() < 2 || folded(text[1]) == kHexDigits[byte >> 4]) &&
         (text.size() < 3 || folded(text[2]) == kHexDigits[byte & 15]);
}

}  // namespace

SecretForms::SecretForms(const Strings& secrets, Case letter_case) : case_(letter_case) {
  for (const std::string& given : secrets) {
    // One that was read from a file often ends in a newline, which programs drop.
    const std::string secret(trim(given).empty() ? given : trim(given));
    if (secret.empty()) continue;
    forms_.push_back({Encoding::kPercent, secret});
    if (secret.find('%') != std::string::npos) forms_.push_back({Encoding::kPlain, secret});
    forms_.push_back({Encoding::kHex, hex(secret)});
    add_base64(secret);
  }
  for (size_t index = 0; index < forms_.size(); ++index) note_openings(index);
}

void SecretForms::add_base64(std::string_view secret) {
  for (size_t offset = 0; offset < 3; ++offset) {
    const std::string whole = base64(std::string(offset, '\0').append(secret));
    // The digits at each edge also depend on the bytes around the secret.
    const size_t first = (offset * 8 + 5) / 6;
    const size_t end = (offset + secret.size()) * 8 / 6;
    for (const size_t last : {end, std::min(whole.find('='), whole.size()), whole.size()}) {
      if (last < first + kTelling) continue;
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
  // All that match() can take for the first two characters. After a whole form, anything may come.
  std::string bytes = concat("%+-_ \t\r\n", kHexDigits, "ABCDEF");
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
  while (from + 1 < text.size() && !openings_[pair_at(text, from)]) ++from;
  return from;
}

std::string Redactor::operator()(std::string_view bytes) {
  const bool at_end = bytes.empty();
  held_ += bytes;
  const std::string_view text = held_;
  std::string shown;
  size_t at = forms_->next_candidate(text, 0);
  // It looks inside each match too, since secrets may overlap.
  for (; at < text.size(); at = forms_->next_candidate(text, at + 1)) {
    auto [length, pending] = forms_->match(text.substr(at));
    if (pending > 0 && !at_end) break;
    if (pending >= kTelling) length = text.size() - at;
    if (length == 0) continue;
    if (at >= covered_) shown.append(text.substr(covered_, at - covered_)).append(kMark);
    covered_ = std::max(covered_, at + length);
  }
  if (at > covered_) shown += text.substr(covered_, at - covered_);
  covered_ -= std::min(covered_, at);
  held_.erase(0, at);
  return shown;
}

std::string redact(const std::shared_ptr<const SecretForms>& forms, std::string_view text) {
  Redactor redactor(forms);
  const std::string start = redactor(text);
  return start + redactor({});
}

}  // namespace cordon
