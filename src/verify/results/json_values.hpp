#pragma once

#include <functional>
#include <string_view>

namespace cordon::verify {

// Goes through a JSON document without building it. A place is the keys that lead there, each
// after a "/". The items of a list have the place of the list.
struct JsonVisitor {
  std::function<void(std::string_view place, std::string_view text)> on_text;
  std::function<void(std::string_view place)> on_object_end = [](auto) {};
};

// Returns false if the text is not one whole document.
bool visit_json(std::string_view text, const JsonVisitor& visitor);

}  // namespace cordon::verify
