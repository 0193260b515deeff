#pragma once

#include "verify/report.hpp"
#include "verify/scene.hpp"

namespace cordon::verify {

// The regular files that match `globs` in the scene's tree, and those in its output folder. They
// are copied into `folder` unless that is -1.
Artifacts collect_artifacts(Scene& scene, const Tree& original, const Strings& globs, int folder);

}  // namespace cordon::verify
