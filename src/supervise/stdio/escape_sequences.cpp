#include "supervise/stdio/escape_sequences.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace cordon {
namespace {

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
  return text.find_first_not_of(letters) == std::string_view::npos;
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
  constexpr std::array<std::string_view, 4> kSchemes{"https://", "http://", "file://", "mailto:"};
  return text.empty() || std::any_of(kSchemes.begin(), kSchemes.end(),
                                     [&](auto scheme) { return text.starts_with(scheme); });
}

// Numbers in the palette, colours as numbers, and "?" to ask for one.
bool are_colours(std::string_view text) {
  const auto fields = split(text, ';');
  return std::all_of(fields.begin(), fields.end(), [](std::string_view field) {
    const size_t start = field.starts_with("rgb:") ? 4 : field.starts_with('#') ? 1 : 0;
    return field == "?" ||
           has_only(field.substr(start), start == 0 ? kDigits : "0123456789abcdefABCDEF/");
  });
}

}  // namespace

bool is_allowed_escape(std::string_view body) {
  // The cursor, scrolling, tab stops, a reset, the keypad, and screen's flash.
  if (body.size() == 1) return has_only(body, "78DEHMc=>g");
  if (body.size() != 2) return false;
  // Double-sized lines; ASCII and line drawing.
  if (body[0] == '#') return has_only(body.substr(1), "3456");
  return has_only(body.substr(0, 1), "()*+") && has_only(body.substr(1), "0AB");
}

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
           controls.finals.find(final) != std::string_view::npos &&
           (controls.firsts.empty() ||
            is_among(numbers.substr(0, numbers.find(';')), controls.firsts));
  };
  if (std::any_of(kControls.begin(), kControls.end(), matches)) shown.append("\x1b[").append(body);
}

bool is_allowed_command(std::string_view body) {
  if (printable(body) != body) return false;
  const std::string_view number = take_field(body);
  if (is_among(number, "0 1 2")) return true;  // the title, which cannot be asked for
  if (number == "8") return is_allowed_link(body);
  if (number == "9") return body.starts_with("4;") && has_only(body, "0123456789;");  // progress
  return is_among(number, "4 10 11 12 104 110 111 112") && are_colours(body);
}

}  // namespace cordon
