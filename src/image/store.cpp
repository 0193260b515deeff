#include "image/store.hpp"

#include <sys/file.h>

#include <cstdio>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "host/resolver.hpp"

namespace cordon {
namespace {

Refusal absent(const ImageReference& reference) {
  // Only skopeo's own format keeps every digest as the registry has it.
  return {concat("the image ", reference.text(), " has not been imported"),
          concat("fetch it: skopeo copy --all docker://", reference.text(),
                 " dir:image && cordon image import --name ", reference.name, " image")};
}

}  // namespace

ImageStore::ImageStore(const Caller& caller)
    : path_(Resolver().resolve(caller.expand("$XDG_DATA_HOME/cordon/images/v1")).real) {}

std::string ImageStore::image_folder(const std::string& id) const {
  return concat(path_, "/unpacked/", id);
}

StoredImage ImageStore::open(const ImageReference& reference) const {
  const auto link = read_link(concat(path_, "/digests/", reference.hex));
  if (!link) throw absent(reference);
  const std::string folder = image_folder(std::string(base_name(*link)));
  Fd lock(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock || flock(lock.get(), LOCK_SH | LOCK_NB) < 0) throw absent(reference);
  const std::string file = folder + "/settings.json";
  const auto settings = read_if_regular(file);
  if (!settings) throw absent(reference);
  return {folder + "/rootfs", std::move(lock),
          read_image_settings(JsonInput::parse(*settings, file))};
}

Strings ImageStore::references_of(const std::string& id) const {
  const std::string text = read_if_regular(image_folder(id) + "/references").value_or("");
  const auto lines = split(text, '\n');
  return {lines.begin(), lines.end()};
}

Strings ImageStore::list() const {
  Strings references;
  for (const auto& id : list_folder(path_ + "/unpacked")) {
    for (auto& reference : references_of(id)) references.push_back(std::move(reference));
  }
  std::sort(references.begin(), references.end());
  return references;
}

std::string ImageStore::only_match(const std::string& reference) const {
  Strings ids;
  if (reference.find('@') != std::string::npos) {
    const auto link = read_link(concat(path_, "/digests/", parse_image_reference(reference).hex));
    if (link && holds(std::string(base_name(*link)))) ids.emplace_back(base_name(*link));
  }
  for (const auto& id : list_folder(path_ + "/unpacked")) {
    const Strings known = references_of(id);
    const auto has_name = [&](const auto& text) { return text.starts_with(reference + "@"); };
    if (std::any_of(known.begin(), known.end(), has_name)) ids.push_back(id);
  }
  if (ids.size() == 1) return ids[0];
  throw Refusal(
      concat(ids.empty() ? "there is no image " : "several images are named ", quote(reference)),
      "give one of the lines of cordon image list");
}

void ImageStore::remove(const std::string& reference) const {
  const ClaimedFolder bin = begin_draft();
  try {
    const Fd store = lock_store();
    const std::string id = only_match(reference);
    const Fd image = open_file(image_folder(id), O_RDONLY | O_DIRECTORY);
    if (flock(image.get(), LOCK_EX | LOCK_NB) < 0) {
      throw Refusal(concat(quote(reference), " is in use"), "wait for its runs to end");
    }
    check(rename(image_folder(id).c_str(), (bin.path + "/old").c_str()), "remove", reference);
    for (const auto& digest : list_folder(path_ + "/digests")) {
      const std::string link = concat(path_, "/digests/", digest);
      if (base_name(read_link(link).value_or("")) == id) remove_tree(link);
    }
  } catch (const Refusal&) {
    remove_tree(bin.path);
    throw;
  }
  remove_tree(bin.path);
}

bool ImageStore::holds(const std::string& id) const { return path_exists(image_folder(id)); }

ClaimedFolder ImageStore::begin_draft() const {
  for (const char* part : {"drafts", "unpacked", "digests"}) make_folders(join_path(path_, part));
  sweep_abandoned(path_ + "/drafts", [](const std::string& path) { remove_tree(path); });
  return claim_folder(path_ + "/drafts");
}

void ImageStore::commit(const std::string& draft, const std::string& id) const {
  check(syncfs(open_file(draft, O_RDONLY | O_DIRECTORY).get()), "write out", draft);
  if (rename(draft.c_str(), image_folder(id).c_str()) < 0 && errno != ENOTEMPTY &&
      errno != EEXIST) {
    throw_errno("add an image to", path_);
  }
}

void ImageStore::add_reference(const std::string& id, const ImageReference& reference,
                               const Strings& aliases) const {
  const Fd store = lock_store();
  Strings digests = aliases;
  digests.push_back(reference.hex);
  for (const auto& digest : digests) {
    const std::string link = concat(path_, "/digests/", digest);
    if (symlink(concat("../unpacked/", id).c_str(), link.c_str()) < 0 && errno != EEXIST) {
      throw_errno("make the symlink", link);
    }
  }
  Strings references = references_of(id);
  if (contains(references, reference.text())) return;
  references.push_back(reference.text());
  AtomicFile(image_folder(id) + "/references").commit(join(references, "\n") + "\n");
}

Fd ImageStore::lock_store() const {
  Fd folder = open_file(path_, O_RDONLY | O_DIRECTORY);
  check(retry([&] { return flock(folder.get(), LOCK_EX); }), "lock", path_);
  return folder;
}

}  // namespace cordon
