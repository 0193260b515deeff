// Prints the canonical form of each line of JSON, for a test to compare with Node's.

#include "verify/report/canonical_json.hpp"

#include "base/file.hpp"

int main() try {
  using namespace cordon;
  const std::string input = read_all(STDIN_FILENO);
  for (const auto line : split(input, '\n')) {
    write_all(STDOUT_FILENO,
              verify::canonical_json(JsonInput::parse(line, "a line").value()) + "\n");
  }
} catch (const std::exception& error) {
  cordon::say(error.what());
  return 1;
}
