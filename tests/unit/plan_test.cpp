#include <doctest/doctest.h>
#include <rapidcheck.h>

#include "base/path.hpp"
#include "plan/planner.hpp"

namespace cordon {
namespace {

HostPath folder(std::string path) { return {.real = std::move(path), .mode = S_IFDIR | 0755}; }

std::string any_path(std::string top) {
  for (int depth = *rc::gen::inRange(1, 4); depth > 0; --depth) {
    top += *rc::gen::element<std::string>("/a", "/b", "/a-b");
  }
  return top;
}

// The host path that shows at `inside` after all the steps, or nothing.
std::string shown_at(const std::vector<Rule>& steps, const std::string& inside) {
  std::string shown;
  for (const auto& step : steps) {
    if (!is_within(inside, step.target)) continue;
    if (const auto* bind = std::get_if<Show>(&step.action)) {
      shown = rebase_path(inside, step.target, bind->source);
    } else if (std::holds_alternative<Hide>(step.action) ||
               std::holds_alternative<Private>(step.action)) {
      shown.clear();
    }
  }
  return shown;
}

}  // namespace

TEST_CASE("no mix of grants shows a hidden path, and a grant shows what is not hidden") {
  CHECK(rc::check([] {
    HostFacts facts{.home = folder("/home/user")};
    for (int count = *rc::gen::inRange(1, 7); count > 0; --count) {
      facts.grants.push_back({*rc::gen::element(GrantKind::kRead, GrantKind::kWrite),
                              folder(any_path("/data")),
                              *rc::gen::arbitrary<bool>() ? any_path("/mnt") : ""});
    }
    const std::string hidden = any_path("/data");
    facts.hidden.push_back(folder(hidden));
    const auto steps = make_plan({}, facts, {}).rules;
    for (const auto& grant : facts.grants) {
      const std::string& at = grant.at.empty() ? grant.source.real : grant.at;
      if (is_within(hidden, grant.source.real)) {
        RC_ASSERT(!is_within(shown_at(steps, rebase_path(hidden, grant.source.real, at)), hidden));
      }
      RC_ASSERT(!is_within(shown_at(steps, at), hidden));
      if (grant.at.empty() && !is_within(at, hidden)) RC_ASSERT(shown_at(steps, at) == at);
    }
  }));
}

}  // namespace cordon
