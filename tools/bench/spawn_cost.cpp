// usage: spawn-cost ROUNDS
// Median milliseconds to run `true` through libcordon: from a small process, from a large one, and
// from the large one with a pool.

#include <cordon/cordon.hpp>
#include <cstdio>
#include <future>
#include <thread>

namespace {

template <typename Spawn>
void print_median(int rounds, Spawn spawn) {
  std::vector<double> times;
  for (int round = 0; round < rounds; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    const auto began = std::chrono::steady_clock::now();
    const cordon::Run run = spawn(cordon::Command{{"/usr/bin/true"}});
    const cordon::Receipt receipt = run.wait();
    if (!receipt.succeeded()) throw std::runtime_error(receipt.json);
    const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - began;
    times.push_back(took.count());
  }
  std::sort(times.begin(), times.end());
  std::printf("%f\n", times[times.size() / 2]);
}

}  // namespace

int main(int count, char** words) try {
  const int rounds = count > 1 ? std::stoi(words[1]) : 100;
  print_median(rounds, cordon::spawn);

  const std::vector<char> memory(size_t{4} << 30, 1);
  std::vector<std::jthread> threads;
  std::promise<void> done;
  const std::shared_future<void> finished = done.get_future();
  while (threads.size() < 64) threads.emplace_back([finished] { finished.wait(); });
  print_median(rounds, cordon::spawn);
  const cordon::Pool pool;
  print_median(rounds, [&](const auto& command) { return pool.spawn(command); });
  const volatile char* touched = memory.data();
  return touched[0] - 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
