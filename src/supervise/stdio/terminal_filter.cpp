#include "supervise/stdio/terminal_filter.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "base/text.hpp"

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

constexpr std::string_view kDigits = "0123456789";

// Control sequences, by what stands before and after their numbers.
struct Controls {
  std::string_view prefix, intermediate, finals;
  std::string_view firsts;  // if there are any, the first number has to be one of them
};

constexpr std::array kControls{
    Controls{"", "", "m"},                              // colours and styles
    Controls{"", "", "@ABCDEFGHIJKLMPSTXZ`abdefgrsu"},  // the cursor, erasing and scrolling
    Controls{"?", "", "JK"},                            // selective erasing
    Controls{"", "\"", "q"},                            // protection from it
    Controls{"", " ", "@Aq"},         // scrolling sideways, and the cursor's shape
    Controls{"?", "", "c"},           // the cursor's shape on the Linux console
    Controls{"", "$", "rtvxz"},       // rectangles
    Controls{"", "!", "p"},           // a soft reset
    Controls{"", "", "c"},            // which terminal this is
    Controls{">", "", "cq"},          // its version
    Controls{"", "", "n", "5 6"},     // its status, and where the cursor is
    Controls{"?", "", "n", "6 996"},  // where the cursor is, and whether the theme is dark
    Controls{"", "$", "p"},           // whether a mode is set
    Controls{"?", "$", "p"},
    Controls{"", "", "t", "14 16 18 22 23"},  // the window's size; saving and restoring its title
    Controls{">", "", "mnu"},                 // how keys are reported
    Controls{"?", "", "mu"},
    Controls{"<", "", "u"},
    Controls{"=", "", "u"},
};

// Inserting, new lines and the cursor.
constexpr std::string_view kModes = "4 20 34";
// Keys, wrapping, margins, the cursor, the mouse, focus, the other screen, pasting and redrawing.
// Left out are, among others, those that switch to another terminal's language.
constexpr std::string_view kPrivateModes =
    "1 3 4 5 6 7 8 9 12 25 45 47 66 67 69 1000 1002 1003 1004 1005 1006 1007 1015 1016 1034 1036 "
    "1039 1047 1048 1049 2004 2026 2027 2031 2048 7727";

bool has_only(std::string_view text, std::string_view letters) {
  return text.find_first_not_of(letters) == kNotFound;
}

bool is_among(std::string_view word, std::string_view words) {
  return contains(split(words, ' '), word);
}

// Takes from `text` up to the next semicolon.
std::string_view take_field(std::string_view& text) {
  const std::string_view field = text.substr(0, text.find(';'));
  text.remove_prefix(std::min(field.size() + 1, text.size()));
  return field;
}

// A huge count has hung some terminals and overflowed in others.
size_t length_of_numbers(std::string_view text) {
  constexpr size_t kMostDigits = 5;
  size_t length = 0;
  for (size_t digits = 0; length < text.size() && text[length] >= '0' && text[length] <= ';';) {
    digits = text[length] <= '9' ? digits + 1 : 0;
    if (digits > kMostDigits) break;
    ++length;
  }
  return length;
}

void append_modes(std::string_view prefix, std::string_view numbers, char final,
                  std::string& shown) {
  Strings kept;
  for (const auto mode : split(numbers, ';')) {
    if (is_among(mode, prefix.empty() ? kModes : kPrivateModes)) kept.emplace_back(mode);
  }
  if (!kept.empty()) shown += concat("\x1b[", prefix, join(kept, ";")) + final;
}

// A terminal hands any other kind of link to whichever program has claimed it.
bool is_allowed_link(std::string_view text) {
  take_field(text);
  return text.empty() || text.starts_with("https://") || text.starts_with("http://") ||
         text.starts_with("file://") || text.starts_with("mailto:");
}

// Numbers in the palette, colours as numbers, and "?" to ask for one.
bool are_colours(std::string_view text) {
  return std::ranges::all_of(split(text, ';'), [](std::string_view field) {
    const size_t start = field.starts_with("rgb:") ? 4 : field.starts_with('#') ? 1 : 0;
    return field == "?" ||
           has_only(field.substr(start), start == 0 ? kDigits : "0123456789abcdefABCDEF/");
  });
}

// `body` is what follows ESC.
bool is_allowed_escape(std::string_view body) {
  // The cursor, scrolling, tab stops, a reset, the keypad, and screen's flash.
  if (body.size() == 1) return has_only(body, "78DEHMc=>g");
  if (body.size() != 2) return false;
  // Double-sized lines; ASCII and line drawing.
  if (body[0] == '#') return has_only(body.substr(1), "3456");
  return has_only(body.substr(0, 1), "()*+") && has_only(body.substr(1), "0AB");
}

// `body` is what follows ESC [. This adds the whole sequence to `shown`, the allowed part of a list
// of modes, or nothing.
void append_allowed_control(std::string_view body, std::string& shown) {
  const char final = body.back();
  const std::string_view prefix = body.substr(0, body[0] >= '<' && body[0] <= '?' ? 1 : 0);
  std::string_view rest = body.substr(prefix.size(), body.size() - prefix.size() - 1);
  const std::string_view numbers = rest.substr(0, length_of_numbers(rest));
  rest.remove_prefix(numbers.size());

  const bool sets_modes = (final == 'h' || final == 'l') && (prefix.empty() || prefix == "?");
  const bool saves_modes = (final == 's' || final == 'r') && prefix == "?";
  if (rest.empty() && (sets_modes || saves_modes)) {
    return append_modes(prefix, numbers, final, shown);
  }
  const auto matches = [&](const Controls& controls) {
    return controls.prefix == prefix && controls.intermediate == rest &&
           controls.finals.find(final) != kNotFound &&
           (controls.firsts.empty() ||
            is_among(numbers.substr(0, numbers.find(';')), controls.firsts));
  };
  if (std::ranges::any_of(kControls, matches)) shown.append("\x1b[").append(body);
}

// `body` is what lies between ESC ] and the terminator.
bool is_allowed_command(std::string_view body) {
  if (printable(body) != body) return false;
  const std::string_view number = take_field(body);
  if (is_among(number, "0 1 2")) return true;  // the title, which cannot be asked for
  if (number == "8") return is_allowed_link(body);
  if (number == "9") return body.starts_with("4;") && has_only(body, "0123456789;");  // progress
  return is_among(number, "4 10 11 12 104 110 111 112") && are_colours(body);
}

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
  const bool has_controls = !is_utf8_ && std::ranges::any_of(held_, is_c1);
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
    return TerminalFilter(locale.find('.') == kNotFound || locale.find(".utf") != kNotFound);
  }
  return TerminalFilter();
}

}  // namespace cordon
