#include "verify/cache/kept_files.hpp"

#include "base/disk_reserve.hpp"
#include "base/file.hpp"
#include "base/setup_bounds.hpp"

namespace cordon::verify {
namespace {

constexpr const char* kDescriptionFile = "/description";
// An entry has two folders: what was written to the tree, and to the suite's other folders.
constexpr std::array<const char*, 2> kEntryParts{"/tree", "/other"};
using EntryParts = std::array<Tree, 2>;

// A crash, or a tool that cleans caches, leaves files short or missing.
std::string digest_sizes(const EntryParts& parts) {
  Hasher hasher;
  for (const Tree& part : parts) {
    for (const Entry& entry : part.entries)
      hasher.add(concat(entry.is_file() ? entry.stamp.size : 0, " ", entry.path)).add(kNul);
  }
  return hasher.finish_hex();
}

// Installed dependencies are in the copy of a working tree, and laid over that of a commit.
std::string dependency_places_of(const SourceTree& sources) {
  std::string places;
  for (const auto& [path, source] : sources.installed)
    places += source == path_in(sources.tree.top, path) ? "copied " : "borrowed ";
  return places;
}

bool writes_dependencies(const SourceTree& sources, const EntryParts& parts, const Paths& removed) {
  return std::ranges::any_of(sources.installed, [&](const auto& folder) {
    const std::string upper = concat("layers/", layer_name(folder.second), "/upper");
    const Entry* layer = parts[1].find(upper);
    const bool has_more = layer && layer != &parts[1].entries.back();
    return parts[0].find(folder.first) || removed.contains(folder.first) ||
           (has_more && is_within(layer[1].path, upper));
  });
}

Tree written_to_tree(const TreeCopy& copy, const Paths& touched) {
  Paths wanted;
  for (std::string_view path : touched) {
    while (!path.empty() && wanted.emplace(path).second) path = folder_of(path);
  }
  const auto keep = [&](const std::string& path, bool) { return wanted.contains(path); };
  return scan_tree(copy.upper(), {.keep = keep, .unlock = true});
}

Tree written_elsewhere(SuiteFiles& files) {
  const std::string own_layer = concat("layers/", layer_name(files.tree().source()));
  const auto keep = [&](const std::string& path, bool) {
    const auto names = split(path, '/');
    if (names[0] == "root") return names.size() < 2 || names[1] == "upper";
    if (names[0] != "layers")
      return contains(split("home caches tmp var-tmp output", ' '), names[0]);
    return path != own_layer && (names.size() < 3 || names[2] == "upper");
  };
  return scan_tree(files.folder(), {.keep = keep, .unlock = true});
}

void keep_only(Tree& tree, const std::function<bool(std::string_view)>& only) {
  Paths wanted;
  for (const Entry& entry : tree.entries) {
    std::string_view path = entry.path;
    if (!only(path)) continue;
    while (!path.empty() && wanted.emplace(path).second) path = folder_of(path);
  }
  std::erase_if(tree.entries, [&](const Entry& entry) { return !wanted.contains(entry.path); });
}

// Returns nothing if a copy would lack something: a FIFO or a socket.
std::optional<uint64_t> bytes_to_copy(const EntryParts& parts) {
  uint64_t bytes = 0;
  for (const Tree& part : parts) {
    for (const Entry& entry : part.entries) {
      if (S_ISFIFO(entry.stamp.mode) || S_ISSOCK(entry.stamp.mode)) return std::nullopt;
      bytes += kBytesPerFile + std::min(entry.stamp.size, uint64_t{1} << 40);
    }
  }
  return bytes;
}

std::optional<KeptFiles> read_description(const std::string& folder) try {
  const std::string text =
      read_all(open_file(folder + kDescriptionFile, O_RDONLY).get(), SIZE_MAX - 1);
  Archive archive(text);
  KeptFiles kept;
  kept.transfer(archive);
  return kept;
} catch (const Refusal&) {
  return std::nullopt;
} catch (const SystemError&) {
  return std::nullopt;
}

}  // namespace

std::string StageInputs::digest_in(const Tree& tree) const {
  Hasher hasher;
  for (const Entry& entry : tree.entries) {
    // No watch notices that a symlink is read.
    const bool is_read = entry.is_link() || used.contains(entry.path);
    if (!is_read && !all_names && !used.contains(folder_of(entry.path))) continue;
    hasher.add(concat(entry.stamp.mode & (S_IFMT | S_IXUSR), " ", entry.path)).add(kNul);
    hasher.add(is_read ? hex(entry.digest) : "").add(kNul);
  }
  return hasher.finish_hex().substr(0, 32);
}

void KeptFiles::transfer(Archive& archive) {
  archive.transfer(inputs.used, inputs.all_names, inputs_digest, compiled, digests, times, removed,
                   dependency_places, sizes_digest);
}

void keep_files(const Cache& cache, const VerifyJob& job, SuiteFiles& files,
                KeepRequest request) try {
  KeptFiles& kept = request.description;
  EntryParts parts{Tree{files.tree().upper()}, written_elsewhere(files)};
  if (request.only) {
    keep_only(parts[1], request.only);
  } else {
    Omissions omitted;
    Paths touched = files.tree().touched(omitted);
    std::erase_if(touched, [](const auto& path) { return is_within(path, ".git"); });
    if (!omitted.empty()) return;
    parts[0] = written_to_tree(files.tree(), touched);
    for (const auto& path : touched) {
      if (!parts[0].find(path)) kept.removed.insert(kept.removed.end(), path);
    }
  }
  const auto bytes = bytes_to_copy(parts);
  if (!bytes) return;
  if (writes_dependencies(job.sources, parts, kept.removed))
    kept.dependency_places = dependency_places_of(job.sources);
  kept.sizes_digest = digest_sizes(parts);
  Archive archive;
  kept.transfer(archive);
  const CacheStore::Summary summary{request.kind, job.sources.workspace,
                                    *bytes + archive.text().size()};
  cache.store.add(request.key, kept.inputs_digest, summary, [&](const std::string& folder) {
    for (size_t i = 0; i < parts.size(); ++i) {
      make_folders(folder + kEntryParts.at(i));
      mirror_tree(std::move(parts.at(i)), folder + kEntryParts.at(i), job.facts.caller.is_root);
    }
    create_file(folder + kDescriptionFile, 0600, archive.text());
  });
} catch (const Refusal&) {
  // The stages left too many files to keep, which is no verdict.
} catch (const SystemError&) {
  // Or they left paths that are too long.
}

std::optional<KeptFiles> restore_files(const Cache& cache, const VerifyJob& job, SuiteFiles& files,
                                       const std::string& key,
                                       const std::function<bool(const KeptFiles&)>& suits) {
  std::optional<KeptFiles> restored;
  cache.store.find(key, [&](const std::string& folder) {
    auto kept = read_description(folder);
    if (!kept || !suits(*kept)) return false;
    const std::string& places = kept->dependency_places;
    if (!places.empty() && places != dependency_places_of(job.sources)) return false;
    EntryParts parts;
    for (size_t i = 0; i < parts.size(); ++i) {
      if (path_exists(folder + kEntryParts.at(i)))
        parts.at(i) = scan_tree(folder + kEntryParts.at(i), {});
    }
    if (digest_sizes(parts) != kept->sizes_digest) return false;
    const SetupBounds bounds(job.deadline_ms);
    for (const auto& path : kept->removed) files.tree().remove(path);
    const bool for_root = job.facts.caller.is_root;
    if (!parts[0].entries.empty()) mirror_tree(std::move(parts[0]), files.tree().upper(), for_root);
    if (!parts[1].entries.empty()) mirror_tree(std::move(parts[1]), files.folder(), for_root);
    restored = std::move(kept);
    return true;
  });
  return restored;
}

}  // namespace cordon::verify
