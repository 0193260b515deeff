#pragma once

#include <fcntl.h>
#include <sys/mount.h>

#include <initializer_list>
#include <string>
#include <utility>

#include "base/fd.hpp"

// The descriptor-based mount API. It needs no mount table, so each mount costs the same.
namespace cordon {

// An O_PATH descriptor for `path`, reached without following any symlink. None, with errno set,
// if that fails.
Fd find_exact(int folder, const std::string& path);
Fd open_exact(int folder, const std::string& path);

// A detached copy of the mounts at and beneath `path`.
Fd clone_tree(int folder, const char* path = "");
void set_attributes(int tree, mount_attr attributes, bool recursive = true);
void attach(int tree, int folder, const char* path = "");

// An option with an empty value is a flag.
using MountOptions = std::initializer_list<std::pair<const char*, std::string>>;
Fd new_mount(const char* type, MountOptions options, unsigned attributes);

// A path that names what a descriptor refers to, for as long as the host's /proc is mounted.
std::string descriptor_path(int fd);

}  // namespace cordon
