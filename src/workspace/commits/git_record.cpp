#include "workspace/commits/git_record.hpp"

#include <ctime>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "workspace/copy/files.hpp"
#include "workspace/system.hpp"
#include "workspace/tree.hpp"

namespace cordon {
namespace {

constexpr std::string_view kPrefix = "git-proof-";
// The path outlasts a reboot that numbers the disks anew, and the inode a move of the repository.
constexpr const char *kPath = "/path", *kInode = "/inode";

std::string inode_of(const Fd& work) {
  const struct stat status = status_of(work.get());
  return concat(status.st_dev, " ", status.st_ino);
}

// A proof stays behind where its repository is deleted with the work in it.
void remove_old_proofs(const std::string& root) {
  constexpr time_t kMonth = time_t{30} * 24 * 60 * 60;
  for (const auto& name : list_folder(root)) {
    const std::string proof = join_path(root, name);
    struct stat status {};
    if (name.starts_with(kPrefix) && lstat(proof.c_str(), &status) == 0 &&
        time(nullptr) - status.st_mtime > kMonth &&
        !path_exists(read_if_regular(proof + kPath).value_or(""))) {
      remove_leftover(proof);
    }
  }
}

constexpr std::string_view kHeader = "cordon-git 1";

}  // namespace

void write_git_record(const std::string& folder, const GitRecord& record) {
  std::string text = concat(kHeader, kNul, record.workspace, kNul);
  for (const auto& [inside, on_host, tree] : record.checkouts) {
    text += concat("/", inside, kNul, "/", on_host, kNul, "/", tree, kNul);
  }
  AtomicFile(folder + "/record").commit(text, 0644);
}

std::optional<GitRecord> read_git_record(const std::string& folder) {
  const std::string file = folder + "/record";
  if (!path_exists(file)) return std::nullopt;
  const std::string text = read_if_regular(file).value_or("");
  const auto fields = split(text, '\0');
  const auto refuse = [&] {
    throw Refusal(concat(quote(file), " is damaged, or of a newer Cordon"), "upgrade Cordon");
  };
  if (fields.size() % 3 != 2 || fields[0] != kHeader || !fields[1].starts_with('/')) refuse();
  const auto path = [&](std::string_view field) {
    if (field != "/" && !is_safe_path(field.substr(1))) refuse();
    return std::string(field.substr(1));
  };
  GitRecord record{std::string(fields[1])};
  for (size_t i = 2; i < fields.size(); i += 3) {
    record.checkouts.push_back({path(fields[i]), path(fields[i + 1]), path(fields[i + 2])});
  }
  return record;
}

void copy_masked_paths(const std::string& from, const std::string& to) {
  if (const auto listing = read_if_regular(path_in(from, kMaskedPaths)))
    write_all(open_file(path_in(to, kMaskedPaths), O_WRONLY | O_CREAT, 0644).get(), *listing);
}

std::string proof_of(const std::string& work) {
  return concat(scratch_root(), "/", kPrefix, work.substr(work.rfind('-') + 1));
}

void make_proof(const ClaimedFolder& work) {
  remove_old_proofs(private_scratch_root());
  const std::string proof = proof_of(work.path);
  make_folders(proof);
  create_file(proof + kPath, 0600, work.path);
  create_file(proof + kInode, 0600, inode_of(work.lock));
}

bool is_proven(const Fd& work) {
  const std::string path = path_of(work.get());
  if (!is_random_name(base_name(path)) || !is_private_folder(scratch_root())) return false;
  const std::string proof = proof_of(path);
  return read_if_regular(proof + kPath) == path ||
         read_if_regular(proof + kInode) == inode_of(work);
}

}  // namespace cordon
