#include "plan/seccomp/ioctl_filter.hpp"

#include <linux/seccomp.h>
#include <seccomp.h>
#include <sys/ioctl.h>

#include <array>
#include <bit>
#include <cerrno>
#include <cstddef>

// A file system answers ioctls for the whole of itself, and knows nothing of the mounts that a
// sandbox is made of. A btrfs snapshot of a folder, for one, holds the files that masks cover.
namespace cordon {
namespace {

// Requests are matched by their low 16 bits, which are the type and the number. The rest is the
// size of the argument, and differs between ABIs.
struct Requests {
  uint32_t type, first = 0, last = 0xff;
};

constexpr std::array kListed{
    Requests{'T'},           // terminals, and FIONREAD, FIONBIO and FIOCLEX of any descriptor
    Requests{0x89},          // sockets
    Requests{0, 0, 2},       // a file's block size
    Requests{'f', 1, 2},     // a file's flags, as with lsattr and chattr
    Requests{'f', 11, 11},   // FIEMAP
    Requests{'v', 1, 1},     // a file's generation
    Requests{'X', 30, 32},   // the alignment for O_DIRECT, and a file's extended flags
    Requests{0x94, 9, 9},    // FICLONE
    Requests{0x94, 13, 13},  // FICLONERANGE
    Requests{0x94, 54, 54},  // FIDEDUPERANGE
    Requests{'R', 0, 0},     // the entropy count
    Requests{'!'},           // a seccomp listener
    Requests{0xb7},          // namespaces
    Requests{0xff},          // pidfds
    Requests{'$'},           // perf events, where the policy lets the command open one
    Requests{0xaa},          // userfaultfd, likewise
};

// A driver may use any type, so a run that has a device can only be refused those of file systems.
constexpr std::array kOfFileSystems{
    Requests{0x94},       // btrfs
    Requests{0xbc},       // bcachefs
    Requests{'X'},        // XFS, and freezing or trimming any file system
    Requests{'f'},        // ext4, fscrypt and Lustre
    Requests{0xf5},       // f2fs
    Requests{'Z'},        // ZFS, through its control device
    Requests{0x83},       // ZFS, through a file
    Requests{0x97},       // Ceph
    Requests{0xcf},       // SMB
    Requests{0x93},       // autofs
    Requests{'n', 0x80},  // NILFS
    Requests{'o', 1, 6},  // OCFS2
    Requests{'r'},        // FAT
};

enum class Answer { kAllow, kUnknown, kForbidden };

// Each test of the request jumps to one of three answers at the end.
class Tests {
 public:
  void add(const Requests& requests, Answer answer) {
    const uint32_t first = requests.type << 8 | requests.first;
    const uint32_t last = requests.type << 8 | requests.last;
    if (first != last) program_.push_back(BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, last, 1, 0));
    jumps_.emplace_back(program_.size(), answer);
    const uint16_t code = BPF_JMP | BPF_K | (first == last ? BPF_JEQ : BPF_JGE);
    program_.push_back({code, 0, 0, first});
  }

  FilterProgram finish(Answer otherwise) && {
    // ENOTTY is how a file system says that it lacks a feature, so programs do without.
    constexpr std::array kActions{SCMP_ACT_ALLOW, SCMP_ACT_ERRNO(ENOTTY), SCMP_ACT_ERRNO(EPERM)};
    program_.push_back(BPF_STMT(BPF_JMP | BPF_JA, static_cast<uint32_t>(otherwise)));
    for (const auto& [at, answer] : jumps_) {
      program_[at].jt = program_.size() - at - 1 + static_cast<size_t>(answer);
    }
    for (const uint32_t action : kActions) program_.push_back(BPF_STMT(BPF_RET | BPF_K, action));
    return std::move(program_);
  }

 private:
  // The kernel ignores the upper half of the request, so this loads only the lower.
  static_assert(std::endian::native == std::endian::little);
  FilterProgram program_{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[1])),
                         BPF_STMT(BPF_ALU | BPF_AND | BPF_K, 0xffff)};
  std::vector<std::pair<size_t, Answer>> jumps_;
};

FilterProgram judge_request(Ioctls allowed) {
  Tests tests;
  for (const uint32_t request : {TIOCSTI, TIOCLINUX}) {
    tests.add({_IOC_TYPE(request), _IOC_NR(request), _IOC_NR(request)}, Answer::kForbidden);
  }
  for (const Requests& requests : kListed) tests.add(requests, Answer::kAllow);
  if (allowed == Ioctls::kDevices) {
    for (const Requests& requests : kOfFileSystems) tests.add(requests, Answer::kUnknown);
  }
  return std::move(tests).finish(allowed == Ioctls::kListed ? Answer::kUnknown : Answer::kAllow);
}

}  // namespace

FilterProgram compile_ioctl_filter(Ioctls allowed, std::span<const uint32_t> architectures) {
  constexpr size_t kStepsForEach = 4;
  FilterProgram program;
  for (const uint32_t architecture : architectures) {
    const auto call =
        static_cast<uint32_t>(seccomp_syscall_resolve_name_arch(architecture, "ioctl"));
    const auto to_request =
        static_cast<uint8_t>(architectures.size() * kStepsForEach - program.size() - 3);
    program.insert(program.end(), {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
                                   BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, architecture, 0, 2),
                                   BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                   BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, to_request, 0)});
  }
  program.push_back(BPF_STMT(BPF_RET | BPF_K, SCMP_ACT_ALLOW));
  const FilterProgram request = judge_request(allowed);
  program.insert(program.end(), request.begin(), request.end());
  return program;
}

}  // namespace cordon
