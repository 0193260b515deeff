#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

// These keep a command from taking the memory that the rest of the host needs.
namespace cordon {

// A file in tmpfs takes about 1 KiB of the kernel's memory that its size does not show, so their
// number is bounded along with the size.
inline uint64_t files_for(uint64_t bytes) { return bytes / 4096 + 1024; }

// Lets this tmpfs grow by `bytes`, and by files_for() them. 0 leaves it as it is.
void limit_growth(int tmpfs, uint64_t bytes);

inline constexpr std::string_view kFirstOomVictim = "1000";  // for oom_score_adj

// When memory runs out, the kernel kills this process and its descendants before any other.
// `process` is its folder in /proc. Where that cannot be written, the order stays as it is.
void make_first_oom_victim(const std::string& process, int folder);

// Tells whether /run, which shares its space with the other private folders, has none left.
bool private_folders_are_full();

}  // namespace cordon
