// With no overlays every copy is a real one, and no folder has a mark.

#include "base/error.hpp"
#include "workspace/copy/overlay.hpp"

namespace cordon {

bool overlay_works(const std::string&, const std::string&, const Caller&) { return false; }
bool suits_overlay(const HostPath&, const Caller&) { return false; }

std::map<std::string, std::string> bind_mounts_of(const std::string&, const Strings&) { return {}; }

std::optional<std::string> overlay_mark(const std::string&, const char*, bool) { return {}; }

void set_overlay_mark(const std::string&, const char*, std::string_view, bool) {
  throw SystemError("mark an overlay's folder", ENOTSUP);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): Linux's keeps it
std::unique_ptr<Extension> make_folder_renamer(const TreeCopy&) {
  throw SystemError("watch an overlay", ENOTSUP);
}

}  // namespace cordon
