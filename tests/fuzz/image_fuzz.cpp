#include <sys/stat.h>

#include <cstdlib>

#include "backend/container/record.hpp"
#include "base/digest.hpp"
#include "base/file.hpp"
#include "base/scratch.hpp"
#include "fuzz.hpp"
#include "image/layer.hpp"
#include "image/manifest.hpp"

namespace cordon {
namespace {

void put(const std::string& path, std::string_view content) {
  write_all(open_file(path, O_WRONLY | O_CREAT | O_TRUNC, 0600).get(), content);
}

void check_listing(const std::string& path, const std::string& folder) {
  UnpackLimit limit;
  const Bundle bundle(path, folder, limit, [](uint64_t spooled) {
    if (spooled > kLargestInput) throw bad_image("it would slow the search down");
  });
  for (const ListedImage& image : list_images(bundle)) {
    must_hold(image.name.name == image_name(image.name.name));
    for (const auto& digits : image.digests) {
      must_hold(!digest_hex(concat(kDigestPrefix, digits)).empty());
    }
    read_image_settings(JsonInput::parse(image.settings, "settings"));
  }
}

// Three times, so that it also meets a lower layer, in its own tree and beneath it. Nothing beside
// the layers may change.
void layer(std::string_view tar, const std::string& folder) {
  make_folders(folder + "/layers/lower");
  make_folders(folder + "/layers/rootfs");
  put(folder + "/canary", "safe");
  const Fd lower = open_file(folder + "/layers/lower", O_RDONLY | O_DIRECTORY);
  const Fd upper = open_file(folder + "/layers/rootfs", O_RDONLY | O_DIRECTORY);
  const auto bytes = [tar] { return [left = tar]() mutable { return std::exchange(left, {}); }; };
  try {
    size_t entries = 0;
    for (int pass = 0; pass < 2; ++pass) apply_layer(lower.get(), LayerStack(), bytes(), entries);
    FrameWriter frame(folder + "/layers");
    apply_layer(upper.get(), LayerStack(lower.get(), LayerStack()), frame.record(bytes()), entries,
                &frame);
    frame.finish();
  } catch (const std::runtime_error&) {
    // What it did until then counts too.
  }
  struct stat canary {};
  must_hold(stat((folder + "/canary").c_str(), &canary) == 0 && canary.st_nlink == 1 &&
            (canary.st_mode & 0777) == 0600 && read_input(folder + "/canary") == "safe" &&
            list_folder(folder).size() == 2);
}

// A document a line, the last of which is manifest.json. "@" stands for the digest of the line
// before, which no mutation could find.
void manifests(std::string_view lines, const std::string& folder) {
  std::string digits, text;
  for (const auto line : split(lines.substr(0, 8192), '\n')) {
    text.clear();
    for (const char letter : line) text += letter == '@' ? digits : std::string(1, letter);
    digits = sha256_hex(text);
    put(concat(folder, "/", digits), text);
  }
  put(folder + "/manifest.json", text);
  check_listing(folder, folder);
}

void on_disk(char kind, std::string_view input) {
  const ScratchFolder scratch;
  if (kind == 'L') return layer(input, scratch.path());
  if (kind == 'M') return manifests(input, scratch.path());
  put(scratch.path() + "/archive", input);
  check_listing(scratch.path() + "/archive", scratch.path());
}

void reference(std::string_view text) {
  const std::string pinned = parse_image_reference(text).text();
  // It goes into a command that a refusal suggests.
  must_hold(shell_quote(pinned) == pinned && !pinned.starts_with('-'));
  must_hold(parse_image_reference(pinned).text() == pinned);
}

}  // namespace
}  // namespace cordon

// The first byte chooses: a Layer, Manifests, an Archive, a Reference, or an engine's record of an
// Image or a Container.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cordon;
  if (size == 0) return 0;
  const char kind = as_text(data, size)[0];
  const std::string_view input = as_text(data, size).substr(1);
  try {
    if (kind == 'L' || kind == 'M' || kind == 'A') on_disk(kind, input);
    if (kind == 'R') reference(input);
    if (kind == 'C') read_container_state(read_engine_reply(input).body);
    if (kind == 'I') {
      const EngineImage image = read_engine_image(input, {"a", std::string(64, '1')});
      must_hold(shell_quote(image.id) == image.id && image.settings.volumes.empty());
    }
  } catch (const Refusal&) {
    // Most input is none of those.
  } catch (const SystemError&) {
    // A name that the file system does not take.
  }
  return 0;
}
