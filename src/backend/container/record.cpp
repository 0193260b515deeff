#include "backend/container/record.hpp"

#include "base/error.hpp"

namespace cordon {
namespace {

// A client prints a list of one where the socket gives the object.
JsonInput only_record(std::string_view json, const std::string& origin) {
  const JsonInput document = JsonInput::parse(json, origin);
  return document.is_list() && document.items().size() == 1 ? document.items()[0] : document;
}

bool is_pinned_by(const JsonInput& record, const ImageReference& reference) {
  const auto names = record.find("RepoDigests");
  Strings known = names ? names->texts() : Strings();
  known.push_back(record.at("Id").text());
  if (const auto digest = record.find("Digest")) known.push_back(digest->text());
  return std::any_of(known.begin(), known.end(),
                     [&](const std::string& name) { return name.ends_with(reference.hex); });
}

}  // namespace

EngineReply read_engine_reply(std::string_view http) {
  const size_t body = http.find("\r\n\r\n");
  if (!http.starts_with("HTTP/") || body == std::string_view::npos) return {};
  return {parse_unsigned(http.substr(http.find(' ') + 1, 3)).value_or(0),
          std::string(http.substr(body + 4))};
}

EngineImage read_engine_image(std::string_view json, const ImageReference& reference,
                              const std::string& id) {
  const JsonInput record = only_record(json, "the engine's record of the image");
  EngineImage image{record.at("Id").text()};
  // Podman leaves out the "sha256:".
  const bool is_digest =
      !digest_hex(image.id).empty() || !digest_hex(concat(kDigestPrefix, image.id)).empty();
  const bool has_id = !id.empty() && image.id.ends_with(id);
  if (!is_digest || !(has_id || is_pinned_by(record, reference))) {
    throw Refusal(concat("the engine gave the image ", quote(image.id), " for ", reference.text()),
                  "remove the tag that has that digest for its name");
  }
  if (const auto config = record.find("Config")) image.settings = read_image_settings(*config);
  if (!image.settings.volumes.empty()) {
    throw Refusal(concat("the image declares the VOLUME ", quote(image.settings.volumes[0]),
                         ", which would stay writable"),
                  "use an image without one, or import it and use --backend native");
  }
  return image;
}

ContainerState read_container_state(std::string_view json) {
  const JsonInput state = only_record(json, "its record").at("State");
  return {state.at("Status").text(), state.at("Error").text(),
          parse_unsigned(state.at("ExitCode").scalar()), state.at("OOMKilled").boolean()};
}

}  // namespace cordon
