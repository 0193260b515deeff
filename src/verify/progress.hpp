#pragma once

#include "verify/checks.hpp"
#include "verify/report.hpp"

// What people read, on stderr.
namespace cordon::verify {

void show_choice(const Report& report, const Checks& checks);
void show_start(const StageResult& stage);
void show_end(const StageResult& stage);
void show_verdict(const Report& report);

}  // namespace cordon::verify
