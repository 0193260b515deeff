#include "image/saver.hpp"

#include "base/file.hpp"
#include "image/draft.hpp"
#include "image/snapshot.hpp"

namespace cordon {
namespace {

class ImageSaver : public Extension {
 public:
  ImageSaver(const std::string& name, const HostFacts& facts, bool announce)
      : name_(parse_image_name(name)), facts_(facts), store_(facts.caller), announce_(announce) {
    with_room_in_store([&] { ImageDraft(store_).require_whiteouts(); });
  }

  bool holds_the_start() const override { return false; }

  // The command has run, so a failure is no refusal. It is not thrown, since other extensions still
  // have to finish.
  void finish(Receipt& receipt) override try {
    const auto* exited = std::get_if<Exited>(&receipt.outcome);
    if (!exited || exited->code != 0) return;
    const std::string reference = save_root(store_, facts_.substitutes.root, name_).text();
    receipt.backend["saved_image"] = reference;
    if (announce_) say("saved the image " + reference);
  } catch (const std::exception& error) {
    receipt.outcome = BackendFailed{"cannot save the image: " + message_of(error)};
  }

 private:
  const ImageName name_;
  const HostFacts& facts_;
  const ImageStore store_;
  const bool announce_;
};

}  // namespace

std::unique_ptr<Extension> make_image_saver(const std::string& name, const Policy& policy,
                                            const HostFacts& facts, bool announce) {
  if (!has_writable_root(policy)) {
    throw Refusal("--save-image keeps a writable root, and this run has none",
                  "add --image and --writable-root");
  }
  return std::make_unique<ImageSaver>(name, facts, announce);
}

}  // namespace cordon
