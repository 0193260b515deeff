#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "host/caller.hpp"
#include "host/resolver.hpp"
#include "supervise/extension.hpp"

// This is what copies need to know of overlays, which only Linux has.
namespace cordon {

class TreeCopy;

// Tells whether this caller can lay an overlay on `source` that writes to `scratch`, a folder of
// its own, and in which folders can be renamed. Only trying tells.
bool overlay_works(const std::string& source, const std::string& scratch, const Caller& caller);
// Tells whether an overlay would show all of `source`, and let the caller change what it owns.
bool suits_overlay(const HostPath& source, const Caller& caller);

// Returns the other paths at which bind mounts show `folder` or a part of it, each with its path by
// way of `folder`. Only those in or above one of `near` are looked at.
std::map<std::string, std::string> bind_mounts_of(const std::string& folder, const Strings& near);

// An overlay marks a folder of its upper layer that was replaced or renamed.
inline constexpr const char* kOpaque = "opaque";
inline constexpr const char* kRedirect = "redirect";
std::optional<std::string> overlay_mark(const std::string& folder, const char* mark, bool for_root);
void set_overlay_mark(const std::string& folder, const char* mark, std::string_view value,
                      bool for_root);

// An unprivileged overlay answers EXDEV to renaming a folder of its lower layer. This watches
// renames, and first rebuilds such a folder in the upper layer. The kernel still decides each call.
std::unique_ptr<Extension> make_folder_renamer(const TreeCopy& copy);

}  // namespace cordon
