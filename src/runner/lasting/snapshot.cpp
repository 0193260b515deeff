#include "image/snapshot.hpp"

#include "runner/lasting/names.hpp"
#include "runner/lasting/pause.hpp"

namespace cordon {

std::string snapshot_sandbox(const SandboxAddress& address, const std::string& image) {
  const ImageName name = parse_image_name(image);
  const Answered answered = call_sandbox(address, "snapshot");
  const auto root = unpacked<WritableRoot>(answered.body);
  std::optional<Pause> pause(root.init);
  const auto go_on = [&] {
    pause.reset();
    send_large(answered.connection.get(), kRootIsRead);
    // A sandbox that ends removes its root, so what was read may have been a part.
    if (receive_large(answered.connection.get()).bytes.empty())
      throw Refusal("the sandbox ended during the snapshot", "give it a longer --timeout");
  };
  return save_root(ImageStore(current_caller()), root.folder, name, go_on).text();
}

}  // namespace cordon
