#pragma once

#include "policy/options.hpp"

namespace cordon::cli {

int doctor_command(Arguments& arguments);
int conformance_command(Arguments& arguments);

}  // namespace cordon::cli
