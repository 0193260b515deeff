#include "base/error.hpp"
#include "base/path.hpp"
#include "fuzz.hpp"
#include "workspace/changes/changes.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace cordon;
  Changes changes;
  try {
    changes = parse_changes(as_text(data, size));
  } catch (const Refusal&) {
    return 0;
  }
  for (const Change& change : changes.list) {
    const std::string path = normal_path(join_path("/top", change.path));
    must_hold(path == "/top/" + change.path && !is_within(path, "/top/.git"));
  }
  must_hold(parse_changes(changes_text(changes)) == changes);
  return 0;
}
