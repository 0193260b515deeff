#include "workspace/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

namespace cordon {

void in_parallel(size_t count, const std::function<void(size_t first, size_t end)>& work) {
  constexpr size_t kRange = 128;
  constexpr size_t kMostThreads = 16;
  if (count <= kRange) return work(0, count);
  std::atomic<size_t> next = 0;
  const auto take_ranges = [&] {
    for (size_t first = 0; (first = next.fetch_add(kRange)) < count;) {
      work(first, std::min(first + kRange, count));
    }
  };
  const size_t threads =
      std::min({size_t{std::thread::hardware_concurrency()}, count / kRange + 1, kMostThreads});
  std::vector<std::future<void>> others;
  while (others.size() + 1 < threads) others.push_back(std::async(take_ranges));
  take_ranges();
  for (auto& other : others) other.get();
}

}  // namespace cordon
