#pragma once

#include "verify/report/report.hpp"
#include "verify/suite_files.hpp"

namespace cordon::verify {

// The regular files that match `globs` in the suite's tree, and those in its output folder. They
// are copied into `folder` unless that is -1.
Artifacts collect_artifacts(SuiteFiles& files, const Tree& original, const Strings& globs,
                            int folder);

}  // namespace cordon::verify
