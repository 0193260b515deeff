#pragma once

#include "base/error.hpp"
#include "verify/report/report.hpp"

namespace cordon::verify {

// Runs `work`, and gives any error that has no verdict of its own this one.
template <typename Work>
auto with_reason(Reason reason, Work work) {
  try {
    return work();
  } catch (const Refusal& refusal) {
    throw VerifyError(reason, concat(refusal.what(), "; ", refusal.fix()));
  } catch (const SystemError& error) {
    if (error.code() == ENOSPC || error.code() == EDQUOT) throw;
    throw VerifyError(reason, error.what());
  }
}

}  // namespace cordon::verify
