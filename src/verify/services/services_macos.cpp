#include "base/error.hpp"
#include "verify/services/services.hpp"

namespace cordon::verify {

std::unique_ptr<Services> make_services(const VerifyJob& /*job*/, bool /*withhold_output*/) {
  throw Refusal("services need Linux", "run there, or use a --profile without services");
}

}  // namespace cordon::verify
