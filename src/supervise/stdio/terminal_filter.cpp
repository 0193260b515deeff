#include "supervise/stdio/terminal_filter.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/text.hpp"
#include "supervise/stdio/escape_sequences.hpp"

namespace cordon {
namespace {

constexpr unsigned char kBell = 0x07, kCancel = 0x18, kSubstitute = 0x1a, kEscape = 0x1b;
// Enough for a hyperlink.
constexpr size_t kLongestSequence = 4096;

// Printable ASCII; NUL and DEL, which pad; and BEL to SI, which ring, move and draw lines.
bool is_plain(unsigned char byte) {
  return (byte >= 0x20 && byte < 0x80) || (byte >= kBell && byte <= 0x0f) || byte == 0;
}

bool is_c1(unsigned char byte) { return byte >= 0x80 && byte < 0xa0; }

}  // namespace

std::string TerminalFilter::operator()(std::string_view bytes) {
  shown_.reserve(bytes.size());
  while (!bytes.empty()) {
    size_t plain = 0;
    if (state_ == State::kText) {
      while (plain < bytes.size() && is_plain(bytes[plain])) ++plain;
      shown_.append(bytes.data(), plain);
    }
    if (plain == 0) take(bytes[0]);
    bytes.remove_prefix(std::max<size_t>(plain, 1));
  }
  return std::exchange(shown_, {});
}

void TerminalFilter::enter(State state) {
  state_ = state;
  held_.clear();
  is_too_long_ = false;
}

void TerminalFilter::hold(unsigned char byte) {
  is_too_long_ = held_.size() == kLongestSequence;
  if (!is_too_long_) held_ += static_cast<char>(byte);
}

void TerminalFilter::take(unsigned char byte) {
  switch (state_) {
    case State::kText:
      return take_text(byte);
    case State::kCharacter:
      return take_character(byte);
    case State::kEscape:
    case State::kControl:
      return take_sequence(byte);
    case State::kString:
      return take_string(byte);
    case State::kStringEscape:
      if (byte == '\\') return end_string("\x1b\\");
      enter(State::kEscape);
      return take_sequence(byte);
  }
}

void TerminalFilter::take_text(unsigned char byte) {
  if (byte == kEscape) return enter(State::kEscape);
  if (is_utf8_ && byte >= 0xc2 && byte <= 0xf4) {
    enter(State::kCharacter);
    hold(byte);
  } else if (is_plain(byte) || (!is_utf8_ && byte >= 0xa0)) {
    shown_ += static_cast<char>(byte);
  } else if (byte >= 0x80) {
    shown_ += is_utf8_ ? "\ufffd" : "?";
  }
}

void TerminalFilter::take_character(unsigned char byte) {
  const auto lead = static_cast<unsigned char>(held_[0]);
  const bool continues = (byte & 0xc0) == 0x80;
  if (continues) hold(byte);
  if (continues && held_.size() < (lead >= 0xf0 ? 4U : lead >= 0xe0 ? 3U : 2U)) return;
  // U+0080 to U+009F are controls, some of which start sequences.
  const bool is_text = utf8_length(held_) != 0 && !(lead == 0xc2 && is_c1(byte));
  shown_ += is_text ? std::string_view(held_) : "\ufffd";
  enter(State::kText);
  if (!continues) take_text(byte);
}

void TerminalFilter::take_sequence(unsigned char byte) {
  if (byte == kEscape || byte == kCancel || byte == kSubstitute || byte >= 0x80) {
    enter(State::kText);
    return take_text(byte);
  }
  // A terminal obeys a control in the middle of a sequence, and then goes on with the sequence.
  if (byte < 0x20 || byte == 0x7f) return take_text(byte);
  const bool is_control = state_ == State::kControl;
  if (!is_control && held_.empty()) {
    if (byte == '[') return enter(State::kControl);
    // OSC, DCS, SOS, PM, APC, and screen's title.
    if (contains(std::string_view("]PX^_k"), static_cast<char>(byte))) state_ = State::kString;
  }
  hold(byte);
  if (state_ == State::kString || byte < (is_control ? 0x40 : 0x30)) return;
  if (!is_too_long_ && is_control) append_allowed_control(held_, shown_);
  if (!is_control && is_allowed_escape(held_)) shown_.append("\x1b").append(held_);
  enter(State::kText);
}

void TerminalFilter::take_string(unsigned char byte) {
  if (byte == kBell) return end_string("\a");
  if (byte == kEscape) {
    state_ = State::kStringEscape;
  } else if (byte == '\n' || byte == kCancel || byte == kSubstitute) {
    // So a string that is never ended takes no more than its line with it.
    enter(State::kText);
    take_text(byte);
  } else if (byte == 0x9c && (!is_utf8_ || held_.ends_with('\xc2'))) {
    enter(State::kText);
  } else {
    hold(byte);
  }
}

void TerminalFilter::end_string(std::string_view terminator) {
  const bool has_controls = !is_utf8_ && std::any_of(held_.begin(), held_.end(), is_c1);
  if (held_[0] == ']' && !is_too_long_ && !has_controls &&
      is_allowed_command(std::string_view(held_).substr(1))) {
    shown_.append("\x1b").append(held_).append(terminator);
  }
  enter(State::kText);
}

TerminalFilter filter_for_own_terminal() {
  for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    const char* value = std::getenv(name);
    if (!value || *value == '\0') continue;
    // A locale that names no character set, such as C, is mostly used on a UTF-8 terminal.
    const std::string locale = lowercase(value);
    return TerminalFilter(locale.find('.') == std::string::npos ||
                          locale.find(".utf") != std::string::npos);
  }
  return TerminalFilter();
}

}  // namespace cordon
