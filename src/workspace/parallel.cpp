#include "workspace/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

#include "workspace/interruption.hpp"

namespace cordon {

void in_parallel(size_t count, const std::function<void(size_t first, size_t end)>& work,
                 size_t range, size_t threads_per_cpu) {
  constexpr size_t kMostThreads = 16;
  if (count == 0) return;
  if (count <= range) return work(0, count);
  std::atomic<size_t> next = 0;
  const auto take_ranges = [&] {
    try {
      for (size_t first = 0; (first = next.fetch_add(range)) < count;) {
        stop_if_asked();
        work(first, std::min(first + range, count));
      }
    } catch (...) {
      next = count;
      throw;
    }
  };
  const size_t threads = std::min({threads_per_cpu * std::thread::hardware_concurrency(),
                                   (count - 1) / range + 1, kMostThreads});
  std::vector<std::future<void>> others;
  while (others.size() + 1 < threads) others.push_back(std::async(take_ranges));
  take_ranges();
  for (auto& other : others) other.get();
}

}  // namespace cordon
