#pragma once

#include <set>

#include "verify/detect/checks.hpp"
#include "verify/report/report.hpp"

// These write what people read, on stderr.
namespace cordon::verify {

void show_choice(const VerifyReport& report, const Checks& checks);
void show_start(const StageResult& stage);
// Shows the notices that are not yet in `shown`.
void show_network_notices(const StageResult& stage, std::set<std::string>& shown);
void show_retry(const StageResult& stage, uint64_t retries);
void show_end(const StageResult& stage, const std::string& remark = {});
void show_verdict(const VerifyReport& report);

}  // namespace cordon::verify
