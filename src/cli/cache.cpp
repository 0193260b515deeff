#include <array>
#include <ctime>

#include "base/error.hpp"
#include "base/file.hpp"
#include "cli/commands.hpp"
#include "verify/cache/store.hpp"

namespace cordon::cli {
namespace {

std::string cache_line(const verify::CacheStore::Summary& entry) {
  const time_t used = entry.used;
  tm utc{};
  std::array<char, 32> when{};
  strftime(when.data(), when.size(), "%FT%TZ", gmtime_r(&used, &utc));
  return concat(printable(entry.kind), "\t", entry.bytes, "\t", when.data(), "\t",
                printable(entry.workspace), "\n");
}

}  // namespace

int cache_command(Arguments& arguments) {
  constexpr std::string_view kHelp =
      "Usage: cordon cache list\n       cordon cache clear\n\n"
      "Lists or removes the setups, builds and results that cordon verify keeps.\n";
  if (arguments.next_option()) help_or_refuse(arguments, kHelp);
  const Strings words = arguments.rest();
  const verify::CacheStore store(current_caller());
  if (words == Strings{"list"}) {
    for (const auto& entry : store.list()) write_all(STDOUT_FILENO, cache_line(entry));
    return 0;
  }
  if (words != Strings{"clear"})
    throw Refusal("cache takes 'list' or 'clear'", "see cordon cache --help");
  if (const size_t left = store.clear(); left > 0) {
    throw Refusal(concat(left, " of the cache's entries could not be removed"),
                  "try again once no cordon verify is reading them");
  }
  return 0;
}

}  // namespace cordon::cli
