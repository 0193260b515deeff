// The other end of libcordon: a pool that hands its tickets out over descriptor 3.

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/message.hpp"
#include "base/pack.hpp"
#include "cli/commands.hpp"
#include "runner/pool/pool.hpp"
#include "runner/pool/request.hpp"
#include "runner/pool/worker.hpp"

namespace cordon::cli {
namespace {

constexpr int kLibrary = 3;

// Without options, the pool serves one run and has nothing to prepare.
std::pair<RunRequest, size_t> read_pool_options(const std::string& text) {
  if (text.empty()) return {};
  const JsonInput options = JsonInput::parse(text, "the pool's options", kMostPaths);
  options.allow_keys({"policy", "size", "ceilings", "cgroup_parent"});
  Strings words;
  if (const auto ceilings = options.find("ceilings")) {
    for (const auto& file : ceilings->texts()) words.push_back("--ceiling=" + file);
  }
  if (const auto parent = options.find("cgroup_parent")) {
    words.push_back("--cgroup-parent=" + parent->text());
  }
  RunRequest base;
  for (Arguments arguments(words); arguments.next_option();) take_shared_option(arguments, base);
  if (const auto policy = options.find("policy")) add_policies(base.policy, *policy);
  const auto size = options.find("size");
  if (size && size->whole_number() > kMostJobs) size->refuse("more than 1024", "ask for fewer");
  return {settle_base(std::move(base)), size ? size->whole_number() : 2};
}

// The message names the streams that come with it; the last descriptor, if any, holds the Task.
bool hand_out_ticket(WarmPool& pool) {
  auto [bytes, descriptors] = receive_message(kLibrary);
  if (bytes.empty()) return false;
  const std::string numbers = bytes.substr(1);
  try {
    const Task task = descriptors.size() > numbers.size()
                          ? unpacked<Task>(read_all(descriptors.back().get(), SIZE_MAX))
                          : Task();
    return send_ticket(kLibrary, pool.take(task, place_streams(numbers, descriptors)));
  } catch (const SystemError& error) {
    const auto [ticket, ends] = make_ticket();
    send_result(ends.channel.get(), result_of({.outcome = outcome_of(error)}));
    return send_ticket(kLibrary, ticket);
  }
}

}  // namespace

int serve_pool_command(Arguments& arguments) {
  std::optional<WarmPool> pool;
  try {
    check(fcntl(kLibrary, F_SETFD, FD_CLOEXEC), "reach libcordon");
    if (arguments.word() != CORDON_VERSION) {
      throw Refusal("libcordon and cordon-helper are of different versions",
                    "start the program again, or install both from one release");
    }
    auto [base, size] = read_pool_options(receive_words(kLibrary).value_or(Strings(1)).at(0));
    pool.emplace(std::move(base), size);
    send_result(kLibrary, {});
  } catch (const std::exception& error) {
    send_result(kLibrary, result_of({.outcome = outcome_of(error)}));
    return kRefused;
  }
  for (bool is_wanted = true;; pool->maintain()) {
    Poller poller;
    poller.on_readable(kLibrary, [&] { is_wanted = hand_out_ticket(*pool); });
    poller.on_readable(pool->descriptor());
    poller.wait();
    if (!is_wanted) return 0;
  }
}

}  // namespace cordon::cli
