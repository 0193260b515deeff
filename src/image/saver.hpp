#pragma once

#include <memory>

#include "host/facts.hpp"
#include "supervise/extension.hpp"

namespace cordon {

// Carries out --save-image. It refuses at once what it can tell would fail after the run.
std::unique_ptr<Extension> make_image_saver(const std::string& name, const Policy& policy,
                                            const HostFacts& facts, bool announce);

}  // namespace cordon
