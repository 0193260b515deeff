#pragma once

#include <functional>

#include "image/store.hpp"

namespace cordon {

// Keeps a writable root as an image: its own image's layers, and one more with what has changed.
// `root_folder` is the sandbox's Substitutes::root. Any process of the same user may call this, if
// it has one thread.
//
// The sandbox may be running. The result is consistent if none of its processes runs from this call
// until `on_read`, which comes before the slow wait for the disk. If this throws, `on_read` may not
// have come. Whatever the sandbox does meanwhile, nothing outside its root is read.
ImageReference save_root(
    const ImageStore& store, const std::string& root_folder, const ImageName& name,
    const std::function<void()>& on_read = [] {});

}  // namespace cordon
