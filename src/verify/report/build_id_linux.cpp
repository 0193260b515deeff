#include <link.h>

#include <cstring>
#include <span>

#include "verify/report/identity.hpp"

namespace cordon::verify {
namespace {

int find_build_id(dl_phdr_info* program, size_t /*size*/, void* result) {
  for (const auto& segment : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    const char* at = reinterpret_cast<const char*>(program->dlpi_addr + segment.p_vaddr);
    for (const char* end = at + segment.p_memsz; at + sizeof(Elf64_Nhdr) <= end;) {
      Elf64_Nhdr note{};
      std::memcpy(&note, at, sizeof note);
      const char* content = at + sizeof note + ((note.n_namesz + 3) & ~3U);
      if (note.n_type == NT_GNU_BUILD_ID)
        static_cast<std::string*>(result)->assign(content, note.n_descsz);
      at = content + ((note.n_descsz + 3) & ~3U);
    }
  }
  return 1;  // the first is the program itself
}

}  // namespace

std::string own_build_id() {
  std::string id;
  dl_iterate_phdr(find_build_id, &id);
  return id;
}

}  // namespace cordon::verify
