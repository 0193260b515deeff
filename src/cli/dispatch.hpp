#pragma once

#include <span>
#include <string_view>

#include "policy/options.hpp"

namespace cordon::cli {

struct Command {
  std::string_view name;
  int (*function)(Arguments&);
  std::string_view summary;  // empty for one that only Cordon itself calls
};

// All of main(). The program has the commands of every system, and those of `own`.
int dispatch(std::span<const Command> own, int count, char** words);

}  // namespace cordon::cli
