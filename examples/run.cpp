// c++ run.cpp $(pkg-config --cflags --libs cordon)

#include <cordon/cordon.hpp>
#include <cstdio>

int main() try {
  using namespace std::chrono_literals;
  const cordon::Pool pool(cordon::Policy().hide(".env").timeout(60s));

  const cordon::Receipt shout = pool.spawn({{"tr", "a-z", "A-Z"}, {}, "hello\n"}).wait();
  std::printf("%s: %s", shout.outcome.c_str(), shout.out.c_str());

  const cordon::Run slow = pool.spawn({{"sleep", "600"}});
  if (!slow.wait_for(100ms)) slow.cancel();
  std::printf("%s\n", slow.wait().outcome.c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
