#pragma once

#include <memory>

#include "backend/backend.hpp"
#include "image/settings.hpp"

//   supervisor ── spawn ──► docker run ···► engine ···► init (PID 1) ── fork ──► command
//       └──────────────── a socket that is mounted in ──────┘
//
// The engine builds the container and applies the limits. Its first process is Cordon's own, and
// speaks with the supervisor as a native init does. So the command, its environment and its streams
// never pass through the engine, and the container ends when the supervisor does.
namespace cordon {

// Makes the Docker or Podman backend, as the policy says, and fits `facts` to the image.
std::unique_ptr<Backend> make_container_backend(const Policy& policy, HostFacts& facts);

// Asks the engine for the settings of the policy's image.
ImageSettings engine_image_settings(const Policy& policy, const HostFacts& facts);

}  // namespace cordon
