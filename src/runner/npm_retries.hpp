#pragma once

#include <memory>

#include "host/facts.hpp"
#include "supervise/extension.hpp"

namespace cordon {

// npm waits 70 seconds to retry a download, and no answer of the relay's can stop it. This shortens
// the wait in a project that needs a host which is not allowed. It returns null for any other, so
// that an install which can succeed still outlasts a registry's hiccup.
std::unique_ptr<Extension> shorten_npm_retries(const Policy& policy, const HostFacts& facts);

}  // namespace cordon
