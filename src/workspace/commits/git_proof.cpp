#include "workspace/commits/git_proof.hpp"

#include <ctime>

#include "base/file.hpp"
#include "base/path.hpp"
#include "workspace/system.hpp"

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

}  // namespace

std::string proof_of(const std::string& work) {
  return concat(scratch_root(), "/", kPrefix, work.substr(work.rfind('-') + 1));
}

void make_proof(const ClaimedFolder& work) {
  remove_old_proofs(private_scratch_root());
  const std::string proof = proof_of(work.path);
  make_folders(proof);
  write_all(open_file(proof + kPath, O_WRONLY | O_CREAT | O_EXCL, 0600).get(), work.path);
  write_all(open_file(proof + kInode, O_WRONLY | O_CREAT | O_EXCL, 0600).get(),
            inode_of(work.lock));
}

bool is_proven(const Fd& work) {
  const std::string path = path_of(work.get());
  if (!is_random_name(base_name(path)) || !is_private_folder(scratch_root())) return false;
  const std::string proof = proof_of(path);
  return read_if_regular(proof + kPath) == path ||
         read_if_regular(proof + kInode) == inode_of(work);
}

}  // namespace cordon
