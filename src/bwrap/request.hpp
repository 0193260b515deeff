#pragma once

#include <linux/filter.h>
#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "policy/policy.hpp"

namespace cordon::bwrap {

enum OperationKind {
  kBind,
  kReadOnlyBind,
  kDeviceBind,
  kOverlay,
  kTemporaryOverlay,
  kReadOnlyOverlay,
  kProc,
  kDev,
  kTmpfs,
  kMqueue,
  kDir,
  kFile,
  kData,
  kReadOnlyData,
  kSymlink,
  kRemountReadOnly,
  kChmod,
};

// An option that acts on the file tree.
struct Operation {
  OperationKind kind;
  std::string target;
  Strings sources;  // as written; of an overlay, the lowest layer first
  int descriptor = -1;
  mode_t mode = 0;  // its permissions; those of the folders made above it follow from them
  uint64_t size = 0;
  bool optional = false;
};

// This holds all that a command line asks for.
struct Request {
  pid_t parent = 0;  // as it was at the start
  Strings command;
  std::optional<std::string> argv0, chdir, hostname, exec_label, file_label;
  std::vector<Operation> operations;
  Strings lock_files;

  // These changes apply in order, after any clearing. One without a value removes the variable.
  bool clears_environment = false;
  std::vector<std::pair<std::string, std::optional<std::string>>> variables;

  int namespaces = 0;  // CLONE_NEW...
  bool tries_user_namespace = false;
  bool disable_userns = false, assert_userns_disabled = false;
  std::optional<uint32_t> uid, gid;
  std::optional<int> userns, userns2, pidns;

  // The capabilities are unset if no option changed them.
  std::optional<uint64_t> capabilities;
  std::vector<std::vector<sock_filter>> filters;
  bool new_session = false, die_with_parent = false, as_pid_1 = false;
  std::optional<int> sync_fd, block_fd, userns_block_fd, info_fd, status_fd;

  Limits limits;
  std::string receipt_file;

  bool unshares(int flag) const { return (namespaces & flag) != 0; }
  // With one of Cordon's own options, nothing outlives the command.
  bool is_supervised() const { return limits != Limits() || !receipt_file.empty(); }
};

// --help, --version and a command line without a command throw this.
struct Printout {
  std::string text;
  int status;
};

// Fills in `request` as far as it gets. `words` begins with the program's name.
void parse(std::span<char* const> words, Request& request);

}  // namespace cordon::bwrap
