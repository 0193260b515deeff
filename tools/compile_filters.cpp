// Prints the built-in seccomp programs as C++, so that a run does not have to compile them.

#include <unistd.h>

#include "base/file.hpp"
#include "plan/seccomp/filter.hpp"

namespace {

std::string array_of(std::string_view name, const cordon::FilterProgram& program) {
  std::string text = cordon::concat("constexpr sock_filter ", name, "[] = {\n");
  for (const auto& [code, if_true, if_false, operand] : program) {
    text += cordon::concat("  {", code, ", ", if_true, ", ", if_false, ", ", operand, "U},\n");
  }
  return text + "};\n";
}

}  // namespace

int main() try {
  using cordon::compile_filter;
  const std::string source = cordon::concat(
      "#include \"plan/seccomp/filter.hpp\"\nnamespace cordon {\n",
      array_of("kUser", compile_filter({})), array_of("kRoot", compile_filter({.for_root = true})),
      array_of("kNestedUser", compile_filter({.nested = true})),
      array_of("kNestedRoot", compile_filter({.nested = true, .for_root = true})),
      array_of("kInit", cordon::compile_init_filter()), R"(
std::span<const sock_filter> builtin_filter(bool nested, bool for_root) {
  if (nested && for_root) return kNestedRoot;
  if (nested) return kNestedUser;
  if (for_root) return kRoot;
  return kUser;
}
std::span<const sock_filter> builtin_init_filter() { return kInit; }
}
)");
  cordon::write_all(STDOUT_FILENO, source);
} catch (const std::exception& error) {
  cordon::say(error.what());
  return 1;
}
