#include "verify/results/test_names.hpp"

#include <tuple>
#include <utility>

#include "base/scratch.hpp"
#include "verify/report/output.hpp"
#include "verify/results/output_reader.hpp"

namespace cordon::verify {
namespace {

using namespace lines;

std::string from_top(std::string_view text, const NameSetting& setting) {
  std::string result(text);
  for (const std::string& top : setting.tops) {
    if (top.size() < 2 || !has(result, top)) continue;
    const std::string whole = std::exchange(result, ""), mark = top + "/";
    for (std::string_view rest = whole; !rest.empty(); rest = after(rest, mark))
      result += before(rest, mark);
  }
  return result;
}

// Takes out what differs from run to run: the addresses of objects, and temporary names.
std::string stable_name(std::string_view name) {
  constexpr size_t kShortestAddress = 9;
  std::string result;
  while (!name.empty()) {
    const bool is_address = name.starts_with("0x");
    if (is_address || name.starts_with("/tmp/")) {
      const size_t start = is_address ? 2 : 5;
      const size_t end = std::min(is_address ? name.find_first_not_of("0123456789abcdef", start)
                                             : name.find_first_of(" '\")],", start),
                                  name.size());
      if (!is_address || end - start >= kShortestAddress) {
        result.append(name.substr(0, start)).append("...");
        name.remove_prefix(end);
        continue;
      }
    }
    result += name.front();
    name.remove_prefix(1);
  }
  return result.empty() ? "(unnamed)" : printable(result);
}

// A runner may give a path from the workspace, from its own folder, or from a package or a root of
// sources beneath that.
class FileFinder {
 public:
  explicit FileFinder(const NameSetting& setting) : setting_(setting) {}

  const std::string& find(const std::string& given) {
    const auto [place, is_new] = found_.try_emplace(given);
    if (is_new && !given.empty()) place->second = search(from_top(given, setting_));
    return place->second;
  }

 private:
  std::string search(std::string_view path) {
    skip(path, "./");
    for (const std::string& whole : {path_in(setting_.dir, path), std::string(path)}) {
      if (setting_.tree.find(whole)) return whole;
    }
    if (backwards_.empty()) {
      for (const Entry& entry : setting_.tree.entries) backwards_.push_back(reversed(entry.path));
      std::ranges::sort(backwards_);
    }
    const std::string end = reversed(path) + "/";
    const auto first = std::ranges::lower_bound(backwards_, end);
    const auto fits = [&](auto at) { return at != backwards_.end() && at->starts_with(end); };
    return fits(first) && !fits(first + 1) ? reversed(*first) : "";
  }

  static std::string reversed(std::string_view text) { return {text.rbegin(), text.rend()}; }

  const NameSetting& setting_;
  std::map<std::string, std::string> found_;
  Strings backwards_;  // the tree's paths, to search by their ends
};

// A test can put a secret in its name in any encoding. Without a salt that nobody learns, a digest
// would let a guess at the secret be checked.
std::string stand_in_for(std::string_view name) {
  static const std::string kSalt = random_name();
  return "withheld-" + sha256_hex(concat(kSalt, name)).substr(0, 12);
}

}  // namespace

void settle_names(TestResults& results, const NameSetting& setting) {
  FileFinder files(setting);
  for (TestCase& test : results.cases) {
    test.file = files.find(test.file);
    for (std::string* name : {&test.name, &test.group}) {
      *name = stable_name(from_top(*name, setting));
      if (setting.is_withheld) *name = stand_in_for(*name);
    }
    test.message = setting.is_withheld ? "" : plain_text(from_top(test.message, setting));
  }
  // Tests of one name are numbered by their status, since they may end in any order.
  std::ranges::stable_sort(results.cases, [](const TestCase& left, const TestCase& right) {
    return std::tie(left.name, left.status) < std::tie(right.name, right.status);
  });
  std::string last;
  size_t count = 0;
  for (TestCase& test : results.cases) {
    count = test.name == last ? count + 1 : 1;
    last = test.name;
    if (count > 1) test.name += concat(" #", count);
  }
}

}  // namespace cordon::verify
