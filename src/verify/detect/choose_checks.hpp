#pragma once

#include "verify/suite.hpp"

namespace cordon::verify {

// The operator's command, else the cordon.json of `files`, else what is detected in them. `files`
// are the base's, if there is one. It notes the choice in the report.
Checks choose_checks(const VerifyJob& job, const ProjectFiles& files, VerifyReport& report);

}  // namespace cordon::verify
