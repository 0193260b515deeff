#include <malloc.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>

#include "runner/pool/system.hpp"

namespace cordon {

size_t usable_cpus() {
  cpu_set_t cpus;  // too small only where there are more
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE;
}

void unshare_memory() {
  constexpr size_t kMostOfHeap = 1 << 20, kOfStack = 32 << 10;
  const auto populate = [](char* end, size_t size) {
    const size_t into_page = reinterpret_cast<uintptr_t>(end - size) % getpagesize();
    madvise(end - size - into_page, size + into_page, MADV_POPULATE_WRITE);
  };
  const struct mallinfo2 heap = mallinfo2();
  populate(static_cast<char*>(sbrk(0)) - heap.keepcost,
           std::min(heap.arena - heap.keepcost, kMostOfHeap));
  populate(static_cast<char*>(__builtin_frame_address(0)) + kOfStack / 2, kOfStack);
}

}  // namespace cordon
