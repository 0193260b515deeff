#pragma once

#include <optional>
#include <string>

#include "base/text.hpp"

// Reads what it takes to start a 64-bit little-endian ELF file. The file may be hostile.
namespace cordon {

struct ElfNeeds {
  std::string loader;
  Strings needed;   // the names of libraries
  Strings folders;  // of RUNPATH and RPATH
};

std::optional<ElfNeeds> read_elf(const std::string& path);

// Returns the loader's path if these first bytes of a file hold it, as they usually do.
std::string_view elf_loader(std::string_view start);

}  // namespace cordon
