#include "base/path.hpp"
#include "host/git/blobs.hpp"
#include "host/git/layout.hpp"
#include "host/settings/site.hpp"

namespace cordon {

bool must_stay_as_tracked(Resolver& resolver, const HostPath& file, bool withholds_values) {
  const auto tree = find_working_tree(resolver, std::string(parent_path(file.real)));
  if (!tree || !find_git_folders(resolver, *tree)) return false;
  const auto checkout = checkout_at(resolver, *tree);
  return checkout && must_stay_as_tracked(*checkout, file.real, withholds_values);
}

}  // namespace cordon
