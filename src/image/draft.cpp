#include "image/draft.hpp"

#include <sys/file.h>

#include <cstdio>
#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"

namespace cordon {
namespace {

Fd lock_store(const ImageStore& store) {
  Fd folder = open_file(store.path(), O_RDONLY | O_DIRECTORY);
  check(retry([&] { return flock(folder.get(), LOCK_EX); }), "lock", store.path());
  return folder;
}

// Returns none if a run is using the image.
Fd lock_image(const ImageStore& store, const std::string& id) {
  Fd folder = open_file(store.image_folder(id), O_RDONLY | O_DIRECTORY);
  return flock(folder.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(folder) : Fd();
}

std::string drafts_of(const ImageStore& store) { return store.path() + "/drafts"; }

// It becomes a draft that nobody holds, so a later sweep removes it if this process is killed.
std::string move_to_drafts(const ImageStore& store, const std::string& folder) {
  std::string draft = join_path(drafts_of(store), random_name());
  check(rename(folder.c_str(), draft.c_str()), "remove", folder);
  return draft;
}

std::set<std::string> abandoned_drafts(const ImageStore& store) {
  std::set<std::string> drafts;
  sweep_abandoned(drafts_of(store), [&](const std::string& path) { drafts.insert(path); });
  return drafts;
}

// Moves out the layers that no image or live draft uses, and the flat trees that layers replaced.
void discard_unused(const ImageStore& store) {
  const Fd lock = lock_store(store);
  const auto dead_drafts = abandoned_drafts(store);
  std::set<std::string> used;
  for (const auto& id : store.ids()) {
    const auto layers = store.layers_of(id);
    const std::string flat = store.image_folder(id) + "/rootfs";
    // An image that cannot be read, as one that sudo has added, may use any layer.
    if (!layers && !path_exists(flat)) return;
    if (!layers) continue;
    for (const StoredLayer& layer : *layers) used.insert(layer.key);
    if (!path_exists(flat)) continue;
    if (const Fd unused = lock_image(store, id)) move_to_drafts(store, flat);
  }
  for (const auto& name : list_folder(drafts_of(store))) {
    const std::string draft = join_path(drafts_of(store), name);
    if (dead_drafts.contains(draft)) continue;
    for (auto& key : list_folder(draft + "/uses")) used.insert(std::move(key));
  }
  for (const auto& key : list_folder(store.path() + "/layers")) {
    if (!used.contains(key)) move_to_drafts(store, store.layer_folder(key));
  }
}

// An abandoned draft is the sign that layers may have lost their last user, so it goes last.
void sweep(const ImageStore& store) {
  discard_unused(store);
  sweep_abandoned(drafts_of(store), remove_leftover);
}

// Waits until the tree is on the disk. To sync the whole file system is faster for many files, but
// also waits for what every other program has written.
void write_out(const std::string& tree) {
  constexpr size_t kFewFiles = 100;
  std::vector<Fd> files;
  const auto enter = [&](int folder, const std::string& name) {
    struct stat status {};
    if (files.size() > kFewFiles) return Fd();
    check(fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW), "inspect", name);
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) return Fd();
    const int file = files.emplace_back(open_file(name, O_RDONLY, 0, folder)).get();
    if (S_ISDIR(status.st_mode)) return open_file(".", O_RDONLY, 0, file);
    sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE);
    return Fd();
  };
  walk_tree(tree, AT_FDCWD, {enter});
  if (files.size() > kFewFiles) {
    check(syncfs(files[0].get()), "write out", tree);
  } else {
    for (const Fd& file : files) check(fsync(file.get()), "write out", tree);
  }
}

void put_file(const std::string& path, std::string_view content) {
  write_all(open_file(path, O_WRONLY | O_CREAT | O_TRUNC, 0600).get(), content);
}

void put_link(const std::string& draft, const std::string& target, const std::string& path) {
  const std::string link = draft + "/link";
  check(symlink(target.c_str(), link.c_str()), "make the symlink", path);
  check(rename(link.c_str(), path.c_str()), "make the symlink", path);
}

// Replaces the file in one step, with content that is on the disk.
void replace_file(const std::string& draft, const std::string& path, std::string_view content) {
  const std::string file = draft + "/file";
  put_file(file, content);
  write_out(file);
  check(rename(file.c_str(), path.c_str()), "write", path);
}

Refusal no_such_image(const std::string& text) {
  return {concat("there is no image ", quote(text)), "give one that cordon image list shows"};
}

}  // namespace

bool is_out_of_room(const SystemError& error) {
  return error.code() == ENOSPC || error.code() == EDQUOT;
}

void with_room_in_store(const std::function<void()>& work) try {
  work();
} catch (const SystemError& error) {
  if (!is_out_of_room(error)) throw;
  throw Refusal("there is no room for the image",
                "free some, or set XDG_DATA_HOME to a folder on another disk");
}

ImageDraft::ImageDraft(const ImageStore& store) : store_(store) {
  for (const char* part : {"drafts", "unpacked", "digests", "layers", "tags"}) {
    make_folders(join_path(store.path(), part));
  }
  if (!abandoned_drafts(store).empty()) sweep(store);
  folder_ = claim_folder(drafts_of(store));
}

ImageDraft::~ImageDraft() {
  if (!may_leave_unused_) {
    remove_leftover(path());
    return;
  }
  folder_.lock.reset();
  try {
    sweep(store_);
  } catch (const std::exception&) {
    // The next change to the store tries again.
  }
}

std::string ImageDraft::flat_tree(const std::string& id) const {
  return concat(path(), "/new/", id, "/rootfs");
}

bool ImageDraft::can_hold_whiteouts() const {
  const std::string probe = path() + "/whiteout";
  if (mknod(probe.c_str(), S_IFCHR, 0) == 0 || errno == EEXIST) return true;
  if (const SystemError error("write to the store"); is_out_of_room(error)) throw error;
  return false;
}

void ImageDraft::require_whiteouts() const {
  if (can_hold_whiteouts()) return;
  throw Refusal(concat("the file system of ", quote(store_.path()), " cannot hold layers"),
                "set XDG_DATA_HOME to a folder on a local disk");
}

std::string ImageDraft::own_layer(const std::string& key) const {
  return concat(path(), "/new/layer-", key);
}

std::string ImageDraft::layer_folder(const std::string& key) const {
  return path_exists(own_layer(key)) ? own_layer(key) : store_.layer_folder(key);
}

std::optional<uint64_t> ImageDraft::hold_layer(const std::string& key) const {
  const Fd lock = lock_store(store_);
  const auto size = parse_unsigned(read_trimmed(layer_folder(key), "size"));
  if (!size) return {};
  may_leave_unused_ = true;
  make_folders(path() + "/uses");
  put_file(concat(path(), "/uses/", key), "");
  return size;
}

void ImageDraft::add_layer(const std::string& folder, const StoredLayer& layer) const {
  if (hold_layer(layer.key)) return remove_tree(folder);
  put_file(folder + "/size", concat(layer.size, "\n"));
  make_folders(path() + "/new");
  check(rename(folder.c_str(), own_layer(layer.key).c_str()), "keep a layer in", path());
}

void ImageDraft::move_layers(const std::vector<StoredLayer>& layers) const {
  for (const StoredLayer& layer : layers) {
    const std::string place = store_.layer_folder(layer.key);
    if (path_exists(place)) continue;
    check(rename(own_layer(layer.key).c_str(), place.c_str()), "add a layer to", store_.path());
  }
}

// The image's rename comes after its references, so it always has one to list or remove it by.
ImageReference ImageDraft::commit(NewImage image) {
  may_leave_unused_ = true;
  const std::string& id = image.id;
  const std::string own = concat(path(), "/new/", id);
  const auto pinned = [&] {
    // An index can list several images for this machine, and a bundle can lack any of them.
    std::erase_if(image.digests, [&](const auto& digest) { return store_.is_taken(digest, id); });
    if (!image.digests.empty()) return ImageReference{image.name.name, image.digests.front()};
    throw Refusal(concat("sha256:", id, " pins another image already"), "remove that one first");
  };
  const bool has_files = image.layers || path_exists(flat_tree(id));
  const bool is_prepared = has_files && !store_.holds(id);
  if (is_prepared) {
    make_folders(own);
    put_file(own + "/settings.json", image.settings);
    put_file(own + "/config.json", image.config);
    put_file(own + "/references", pinned().text() + "\n");
    if (image.layers) put_file(own + "/layers", layers_text(*image.layers));
    write_out(path() + "/new");
  }

  const Fd lock = lock_store(store_);
  ImageReference reference = pinned();
  const bool is_new = !store_.holds(id);
  if (is_new && !is_prepared) {
    throw Refusal(concat(reference.text(), " was removed meanwhile"), "try again");
  }
  const std::string list = (is_new ? own : store_.image_folder(id)) + "/references";
  const std::string known = read_if_regular(list).value_or("");
  if (!contains(split(known, '\n'), reference.text())) {
    replace_file(path(), list, concat(known, reference.text(), "\n"));
  }
  for (const auto& digest : image.digests) {
    if (store_.id_for(digest) == id) continue;
    put_link(path(), concat("../unpacked/", id), concat(store_.path(), "/digests/", digest));
  }
  if (is_new) {
    if (image.layers) move_layers(*image.layers);
    check(rename(own.c_str(), store_.image_folder(id).c_str()), "add an image to", store_.path());
  }
  const std::string tag = image.name.short_text();
  if (!image.name.tag.empty() && tag.size() <= kLongestName) {
    put_link(path(), reference.text(), store_.tag_link(tag));
  }
  may_leave_unused_ = has_files && !is_new;
  return reference;
}

void ImageDraft::commit_layers_of(const std::string& id, const std::vector<StoredLayer>& layers) {
  if (path_exists(path() + "/new")) write_out(path() + "/new");
  const Fd lock = lock_store(store_);
  may_leave_unused_ = true;
  if (store_.layers_of(id)) return;
  move_layers(layers);
  replace_file(path(), store_.image_folder(id) + "/layers", layers_text(layers));
}

ImageReference tag_image(const ImageStore& store, const std::string& text, const ImageName& name) {
  const auto found = store.find(text);
  if (!found) throw no_such_image(text);
  return ImageDraft(store).commit({store.id_for(found->hex), name, {found->hex}});
}

// It makes nothing new, so that it works on a full disk.
void remove_image(const ImageStore& store, const std::string& text) {
  if (!path_exists(store.path())) throw no_such_image(text);
  make_folders(drafts_of(store));
  Fd lock = lock_store(store);
  const auto found = store.find(text);
  if (!found) {
    lock.reset();
    sweep(store);  // finishes a removal that was killed
    throw no_such_image(text);
  }
  const std::string id = store.id_for(found->hex);
  Strings tags;
  for (const auto& [tag, reference] : store.tags()) {
    if (store.id_for(reference.hex) == id) tags.push_back(tag);
  }
  const std::string named = contains(text, '@') ? "" : read_image_name(text).short_text();
  if (tags.size() > 1 && contains(tags, named)) return remove_tree(store.tag_link(named));
  Fd image = lock_image(store, id);
  if (!image) throw Refusal(concat(quote(text), " is in use"), "wait for its runs to end");
  move_to_drafts(store, store.image_folder(id));
  image.reset();
  for (const auto& tag : tags) remove_tree(store.tag_link(tag));
  for (const auto& digest : list_folder(store.path() + "/digests")) {
    if (store.id_for(digest) == id) remove_tree(concat(store.path(), "/digests/", digest));
  }
  lock.reset();
  sweep(store);
}

}  // namespace cordon
