#include "image/store.hpp"

#include <sys/file.h>

#include <cstdio>
#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "host/resolver.hpp"

namespace cordon {
namespace {

Refusal absent(const ImageReference& reference) {
  // Only skopeo's own format keeps every digest as the registry has it.
  const std::string folder = "image-" + reference.hex.substr(0, 12);
  return {
      concat("the image ", reference.text(), " has not been imported"),
      concat("fetch it: skopeo copy --all docker://", reference.text(), " dir:", folder,
             " && cordon image import --name ", reference.name, " ", folder, " && rm -r ", folder)};
}

Strings references_in(const std::string& folder) {
  const std::string text = read_if_regular(folder + "/references").value_or("");
  const auto lines = split(text, '\n');
  return {lines.begin(), lines.end()};
}

}  // namespace

ImageStore::ImageStore(const Caller& caller)
    : path_(Resolver().resolve(caller.expand("$XDG_DATA_HOME/cordon/images/v1")).real) {}

std::string ImageStore::image_folder(const std::string& id) const {
  return concat(path_, "/unpacked/", id);
}

std::string ImageStore::id_for(const std::string& digest) const {
  const auto link = read_link(concat(path_, "/digests/", digest));
  return link ? std::string(base_name(*link)) : "";
}

// Returns whether the digest pins another image that the store holds.
bool ImageStore::is_taken(const std::string& digest, const std::string& id) const {
  const std::string pinned = id_for(digest);
  return !pinned.empty() && pinned != id && holds(pinned);
}

StoredImage ImageStore::open(const ImageReference& reference) const {
  const std::string id = id_for(reference.hex);
  if (id.empty()) throw absent(reference);
  const std::string folder = image_folder(id);
  Fd lock(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock && errno != ENOENT) throw_errno("open", folder);
  if (!lock || flock(lock.get(), LOCK_SH | LOCK_NB) < 0) throw absent(reference);
  const std::string file = folder + "/settings.json";
  const auto settings = read_if_regular(file);
  if (!settings) throw absent(reference);
  return {folder + "/rootfs", std::move(lock),
          read_image_settings(JsonInput::parse(*settings, file))};
}

Strings ImageStore::list() const {
  std::set<std::string> references;
  for (const auto& id : list_folder(path_ + "/unpacked")) {
    for (const auto& line : references_in(image_folder(id))) {
      // Two images may list the same index digest, but it pins only one. The other goes by its ID.
      ImageReference reference = parse_image_reference(line);
      if (is_taken(reference.hex, id)) reference.hex = id;
      references.insert(reference.text());
    }
  }
  return {references.begin(), references.end()};
}

std::string ImageStore::only_match(const std::string& reference) const {
  Strings ids;
  if (reference.find('@') != std::string::npos) {
    const std::string id = id_for(parse_image_reference(reference).hex);
    if (!id.empty() && holds(id)) ids.push_back(id);
  }
  for (const auto& id : list_folder(path_ + "/unpacked")) {
    const Strings known = references_in(image_folder(id));
    const auto has_name = [&](const auto& text) { return text.starts_with(reference + "@"); };
    if (std::any_of(known.begin(), known.end(), has_name)) ids.push_back(id);
  }
  if (ids.size() == 1) return ids[0];
  throw Refusal(
      concat(ids.empty() ? "there is no image " : "several images are named ", quote(reference)),
      "give one of the lines of cordon image list");
}

// It makes nothing new, so that it works on a full disk.
void ImageStore::remove(const std::string& reference) const {
  sweep_drafts();
  Fd store = lock_store();
  const std::string id = only_match(reference);
  const Fd image = open_file(image_folder(id), O_RDONLY | O_DIRECTORY);
  if (flock(image.get(), LOCK_EX | LOCK_NB) < 0) {
    throw Refusal(concat(quote(reference), " is in use"), "wait for its runs to end");
  }
  // The image becomes a locked draft, so that a later sweep removes it if this process is killed.
  const std::string bin = concat(path_, "/drafts/", random_name());
  check(rename(image_folder(id).c_str(), bin.c_str()), "remove", reference);
  for (const auto& digest : list_folder(path_ + "/digests")) {
    if (id_for(digest) == id) remove_tree(concat(path_, "/digests/", digest));
  }
  store.reset();
  remove_tree(bin);
}

bool ImageStore::holds(const std::string& id) const { return path_exists(image_folder(id)); }

void ImageStore::sweep_drafts() const {
  for (const char* part : {"drafts", "unpacked", "digests"}) make_folders(join_path(path_, part));
  sweep_abandoned(path_ + "/drafts", [](const std::string& path) { remove_tree(path); });
}

ClaimedFolder ImageStore::begin_draft() const {
  sweep_drafts();
  return claim_folder(path_ + "/drafts");
}

// The rename comes last, so no image is ever in the store without a name to list or remove it by.
ImageReference ImageStore::add(const std::string& draft, const std::string& id,
                               const std::string& name, Strings digests) const {
  const Fd store = lock_store();
  // An index can list several images for this machine, and a bundle can lack any of them.
  std::erase_if(digests, [&](const std::string& digest) { return is_taken(digest, id); });
  if (digests.empty()) {
    throw Refusal(concat("sha256:", id, " pins another image already"), "remove that one first");
  }
  ImageReference reference{name, digests.front()};
  const bool is_new = !holds(id);
  const std::string folder = is_new ? draft : image_folder(id);
  if (!path_exists(folder)) {
    throw Refusal(concat(reference.text(), " was removed while it was imported"),
                  "import it again");
  }
  if (Strings references = references_in(folder); !contains(references, reference.text())) {
    references.push_back(reference.text());
    AtomicFile(folder + "/references").commit(join(references, "\n") + "\n");
  }
  if (is_new) check(syncfs(store.get()), "write out", draft);
  for (const auto& digest : digests) {
    if (id_for(digest) == id) continue;
    const std::string link = concat(path_, "/digests/", digest);
    remove_tree(link);  // a killed import or removal may have left it dangling
    check(symlink(concat("../unpacked/", id).c_str(), link.c_str()), "make the symlink", link);
  }
  if (is_new) check(rename(draft.c_str(), image_folder(id).c_str()), "add an image to", path_);
  return reference;
}

Fd ImageStore::lock_store() const {
  Fd folder = open_file(path_, O_RDONLY | O_DIRECTORY);
  check(retry([&] { return flock(folder.get(), LOCK_EX); }), "lock", path_);
  return folder;
}

}  // namespace cordon
