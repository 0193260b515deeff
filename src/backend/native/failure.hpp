#pragma once

#include "backend/backend.hpp"
#include "confine/launch.hpp"

// These turn a failed set-up into an outcome that names the cause and the fix.
namespace cordon {

Outcome explain_failure(const InitReport& report, const Plan& plan, const Job& job,
                        const Strings& command);
Outcome namespace_failure(int error, const std::string& text, const Caller& caller);

}  // namespace cordon
