#pragma once

#include <string>
#include <string_view>

// The escape sequences that a command may send to the caller's terminal: those that draw, choose
// how keys and the mouse are reported, or ask a question whose answer holds none of the command's
// text. So nothing reaches the clipboard, a file, a printer or an outer terminal.
namespace cordon {

// `body` is what follows ESC.
bool is_allowed_escape(std::string_view body);
// `body` is what follows ESC [. Adds the whole sequence to `shown`, the allowed part of a list of
// modes, or nothing.
void append_allowed_control(std::string_view body, std::string& shown);
// `body` is what lies between ESC ] and the terminator.
bool is_allowed_command(std::string_view body);

}  // namespace cordon
