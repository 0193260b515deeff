#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "image/reference.hpp"
#include "image/settings.hpp"

// These functions parse an engine's answers. They throw a Refusal for malformed text.
namespace cordon {

struct EngineReply {
  uint64_t status = 0;  // 0 if it is not HTTP
  std::string body;
};
EngineReply read_engine_reply(std::string_view http);

struct EngineImage {
  std::string id;  // what the engine calls it
  ImageSettings settings;
};
// Parses `image inspect`. Refuses the record of another image, and an image with a VOLUME.
// `id` has the digits of the configuration that the reference is known to pin, if any.
EngineImage read_engine_image(std::string_view json, const ImageReference& reference,
                              const std::string& id = "");

struct ContainerState {
  std::string status, error;
  std::optional<uint64_t> exit_code;  // none where the engine has lost it
  bool killed_for_memory;

  bool has_ended() const { return status == "exited" || status == "stopped"; }
  // An engine learns of an end some time after the kernel does.
  bool may_change() const { return status == "running" || status == "stopping"; }
};
// Parses `container inspect`, or the answer to the same request on the socket.
ContainerState read_container_state(std::string_view json);

}  // namespace cordon
