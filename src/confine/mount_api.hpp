#pragma once

#include <fcntl.h>
#include <sys/mount.h>

#include <initializer_list>
#include <string>
#include <utility>

#include "base/fd.hpp"

// These wrap the descriptor-based mount API. It reads no mount table, so each mount costs the same.
namespace cordon {

// Opens `path` with O_PATH, following no symlink. On failure it returns none, with errno set.
Fd find_exact(int folder, const std::string& path);
Fd open_exact(int folder, const std::string& path);

// Makes a detached copy of the mounts at and beneath `path`.
Fd clone_tree(int folder, const char* path = "");
void set_attributes(int tree, mount_attr attributes, bool recursive = true);
void attach(int tree, int folder, const char* path = "");

// An option with an empty value is a flag.
using MountOptions = std::initializer_list<std::pair<const char*, std::string>>;
Fd new_mount(const char* type, MountOptions options, unsigned attributes);

// The returned path names the descriptor's file for as long as the host's /proc is mounted.
std::string descriptor_path(int fd);

}  // namespace cordon
