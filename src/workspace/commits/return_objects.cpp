#include "workspace/commits/return_objects.hpp"

#include "base/file.hpp"
#include "base/path.hpp"
#include "host/resolver.hpp"
#include "workspace/commits/git_data.hpp"
#include "workspace/copy/files.hpp"
#include "workspace/file_digests.hpp"
#include "workspace/locks.hpp"
#include "workspace/tree.hpp"

namespace cordon {
namespace {

// Old histories that people fetch have these flaws, which harm nothing.
constexpr const char* kStrict =
    "--strict=zeroPaddedFilemode=ignore,zeroPaddedDate=ignore,badTimezone=ignore,badDate=ignore,"
    "badEmail=ignore,badName=ignore,missingEmail=ignore,missingNameBeforeEmail=ignore,"
    "missingSpaceBeforeDate=ignore,missingSpaceBeforeEmail=ignore";

// The third word of a pack's header counts its objects.
bool has_objects(const Fd& pack) {
  uint32_t count = 0;
  check(pread(pack.get(), &count, sizeof count, 8), "read a pack");
  return count != 0;
}

bool has_promisor_pack(const std::string& objects) {
  return std::ranges::any_of(list_folder(objects + "/pack"),
                             [](const std::string& name) { return name.ends_with(".promisor"); });
}

bool is_object_file(std::string_view path) {
  return is_loose_object(path) ||
         (folder_of(path) == "pack" &&
          (path.ends_with(".pack") || path.ends_with(".idx") || path.ends_with(".promisor")));
}

// Where the file system or the file's owner rules links out, the object is only not held.
void try_to_link(int from, const std::string& name, int to, const std::string& new_name) {
  [[maybe_unused]] const int result = linkat(from, name.c_str(), to, new_name.c_str(), 0);
}

}  // namespace

ObjectReturn::ObjectReturn(const GitPlumbing& git, Folders folders)
    : git_(git),
      folders_(std::move(folders)),
      host_objects_(folders_.host + "/objects"),
      left_objects_(folders_.left + "/objects"),
      host_(git.with_objects(host_objects_)),
      is_partial_(has_promisor_pack(host_objects_)),
      has_fetched_in_part_(is_partial_ && has_promisor_pack(left_objects_)) {
  index_packs();
  find_new_history();
  find_new_boundaries();
}

// A pack that git cannot index is not read at all.
void ObjectReturn::index_packs() {
  for (const auto& name : list_folder(left_objects_ + "/pack")) {
    const std::string file = concat(left_objects_, "/pack/", name);
    if (name.ends_with(".pack")) git_.attempt({"index-pack", file});
    if (name.ends_with(".promisor")) remove_tree(file);
  }
}

void ObjectReturn::find_new_history() {
  const GitPlumbing left = git_.with_objects(left_objects_);
  const std::string listing =
      left.attempt({"cat-file", "--batch-all-objects", "--batch-check=%(objectname)"}).out;
  const auto lines = split(listing, '\n');
  const Strings names(lines.begin(), lines.end());
  const auto on_host = host_.look_up(names);
  Strings fresh;
  for (size_t i = 0; i < names.size(); ++i) {
    if (on_host[i].name.empty()) {
      fresh.push_back(names[i]);
    } else {  // a loose object may have a false name, and must not be read in place of the host's
      remove_tree(concat(left_objects_, "/", names[i].substr(0, 2), "/", names[i].substr(2)));
    }
  }
  in_halves(fresh, [&](const Strings& part) {
    const Captured found = left.attempt({"cat-file", "--buffer", "--batch-check"}, as_lines(part));
    if (found.status != 0) return false;
    for (const auto line : split(found.out, '\n')) {
      const auto words = split(line, ' ');
      if (words.size() == 3 && (words[1] == "commit" || words[1] == "tag"))
        new_history_.emplace_back(words[0]);
    }
    return true;
  });
}

// In a shallow clone, a commit that the command fetched may lack its parents too. One that the host
// has already never becomes a boundary, since that would hide history.
void ObjectReturn::find_new_boundaries() {
  const auto boundaries = read_if_regular(folders_.host + "/shallow");
  if (!boundaries) return;
  const std::set<std::string_view> fresh(new_history_.begin(), new_history_.end());
  const std::string left = read_if_regular(folders_.left + "/shallow").value_or("");
  for (const auto line : split(left, '\n')) {
    if (fresh.contains(line)) new_boundaries_.emplace_back(line);
  }
  create_file(git_.scratch() + "/shallow", 0600, *boundaries + as_lines(new_boundaries_));
}

void ObjectReturn::record_new_boundaries() const {
  if (new_boundaries_.empty()) return;
  const std::string file = folders_.host + "/shallow";
  const GitLock lock(file, folders_.held);
  if (!lock) throw SystemError(concat("lock ", quote(file)), EBUSY);
  AtomicFile(file).commit(read_if_regular(file).value_or("") + as_lines(new_boundaries_));
}

void ObjectReturn::add_held_objects() const {
  if (!path_exists(folders_.held)) return;
  const Fd held = open_real_folder(folders_.held);
  for (const auto& name : list_folder(".", held.get())) {
    std::string path = name;
    if (const size_t gap = path.find('_'); gap != std::string::npos) path[gap] = '/';
    const std::string to = path_in(left_objects_, path);
    if (!is_object_file(path) || path_exists(path_in(host_objects_, path)) || path_exists(to))
      continue;
    struct stat status {};
    const Fd file = open_regular(held.get(), name, status);
    if (!file) continue;
    make_folders(std::string(parent_path(to)));
    copy_with_time(file.get(), to);
  }
}

Strings ObjectReturn::take(const Strings& tips, const Refs& host_refs) {
  if (tips.empty()) return {};
  record_new_boundaries();
  Strings known;
  for (const auto& ref : host_refs) known.push_back(ref.second);
  const auto found = host_.look_up(known);
  std::string excluded;
  for (const auto& object : found) {
    if (!object.name.empty()) excluded += concat("^", object.name, "\n");
  }
  if (try_to_take(tips, excluded)) return {};
  // The host may have pruned what the command built on.
  add_held_objects();
  return in_halves(tips, [&](const Strings& part) { return try_to_take(part, excluded); });
}

bool ObjectReturn::try_to_take(const Strings& tips, const std::string& known) const {
  const std::string checked = git_.scratch() + "/checked";
  remove_tree(checked);
  make_folders(checked + "/pack");
  const Fd pack = open_file(checked + "/unchecked", O_RDWR | O_CREAT | O_EXCL, 0600);
  const auto walk = [&](Strings arguments, const char* missing) {
    if (!is_partial_) return arguments;
    arguments.insert(arguments.begin(), {"-c", "remote.origin.promisor=true"});
    arguments.push_back(concat("--missing=", missing));
    return arguments;
  };
  const std::string revisions = as_lines(tips) + known;
  // --local leaves out what the host has, or borrows from another repository.
  HostCommand packing = git_.with_objects(left_objects_, {host_objects_})
                            .command(walk({"pack-objects", "-q", "--revs", "--local", "--stdout",
                                           "--delta-base-offset"},
                                          "allow-any"));
  packing.descriptors[1] = pack.get();
  if (GitPlumbing::attempt_command(packing, revisions).status != 0) return false;

  const GitPlumbing both = git_.with_objects(checked, {host_objects_});
  if (has_objects(pack)) {
    Strings arguments{"index-pack", "--stdin", is_partial_ ? "--fsck-objects" : kStrict};
    if (has_fetched_in_part_) arguments.emplace_back("--promisor");
    HostCommand indexing = both.command(arguments);
    check(lseek(pack.get(), 0, SEEK_SET), "read a pack");
    indexing.descriptors[0] = pack.get();
    if (GitPlumbing::attempt_command(indexing).status != 0) return false;
  }
  const Strings connecting =
      walk({"rev-list", "--objects", "--quiet", "--stdin"}, "allow-promisor");
  if (both.attempt(connecting, revisions).status != 0) return false;
  move_packs(checked + "/pack");
  return true;
}

// Git sees a pack once its index is there, so that comes last.
void ObjectReturn::move_packs(const std::string& from) const {
  Strings names = list_folder(from);
  std::partition(names.begin(), names.end(), [](auto& name) { return !name.ends_with(".idx"); });
  make_folders(host_objects_ + "/pack", 0777);
  for (const auto& name : names) {
    const std::string to = concat(host_objects_, "/pack/", name);
    if (!path_exists(to))
      put_in_place(open_file(path_in(from, name), O_RDONLY).get(), to, /*keeps_mode=*/true);
  }
}

bool ObjectReturn::take_large_files() const {
  const std::string store = folders_.left + "/lfs/objects";
  if (!path_exists(store)) return true;
  Resolver resolver;
  FileDigests digests;
  TreeCursor cursor(store);
  for (const Entry& entry : scan_tree(store, {}).entries) {
    const std::string to = concat(folders_.host, "/lfs/objects/", entry.path);
    if (!entry.is_file() || path_exists(to)) continue;
    if (!resolver.resolve(to).links.empty()) return false;
    struct stat status {};
    const Fd file = cursor.open(entry.path, &status);
    const auto digest = digests.try_of(file.get(), status);  // git-lfs writes no sparse files
    if (!digest || hex(*digest) != base_name(to)) continue;
    make_folders(std::string(parent_path(to)), 0777);
    put_in_place(file.get(), to);
  }
  return true;
}

void hold_objects(const std::string& objects, const std::string& held) {
  const Fd target = open_file(held, O_DIRECTORY | O_NOFOLLOW);
  Strings folders = list_folder(objects);
  // Packs come last, since a `git gc` at work moves loose objects into them.
  std::ranges::sort(folders);
  for (const auto& folder : folders) {
    if (!is_hex(folder, 2) && folder != "pack") continue;
    const Fd source(open(path_in(objects, folder).c_str(), O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    for (const auto& name : source ? list_folder(".", source.get()) : Strings()) {
      if (is_object_file(path_in(folder, name)))
        try_to_link(source.get(), name, target.get(), concat(folder, "_", name));
    }
  }
}

}  // namespace cordon
