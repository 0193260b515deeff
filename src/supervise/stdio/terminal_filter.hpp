#pragma once

#include <string>
#include <string_view>

namespace cordon {

// Lets through to a terminal only text, and the escape sequences that draw, choose how keys and the
// mouse are reported, or ask a question whose answer holds none of the command's text. So nothing
// reaches the clipboard, a file, a printer or an outer terminal.
// A sequence is held until it is whole, so it makes no difference where the output is cut.
class TerminalFilter {
 public:
  // A terminal with a single-byte character set obeys bytes 0x80 to 0x9f even within UTF-8.
  explicit TerminalFilter(bool is_utf8 = true) : is_utf8_(is_utf8) {}

  std::string operator()(std::string_view bytes);

 private:
  enum class State {
    kText,
    kCharacter,     // within a UTF-8 character
    kEscape,        // after ESC
    kControl,       // after ESC [
    kString,        // after ESC ], or the start of another string
    kStringEscape,  // after an ESC within a string
  };

  void take(unsigned char byte);
  void take_text(unsigned char byte);
  void take_character(unsigned char byte);
  void take_sequence(unsigned char byte);
  void take_string(unsigned char byte);
  void end_string(std::string_view terminator);
  void enter(State state);
  void hold(unsigned char byte);

  bool is_utf8_;
  State state_ = State::kText;
  std::string held_;
  bool is_too_long_ = false;
  std::string shown_;
};

// Returns a filter for the terminal that the locale's variables describe.
TerminalFilter filter_for_own_terminal();

}  // namespace cordon
