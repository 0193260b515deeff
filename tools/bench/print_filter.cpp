// Prints the built-in seccomp program for this caller, so that bubblewrap can be given the same.

#include <unistd.h>

#include "plan/seccomp/filter.hpp"

int main() {
  const auto program = cordon::builtin_filter(false, geteuid() == 0);
  return write(STDOUT_FILENO, program.data(), program.size_bytes()) < 0 ? 1 : 0;
}
