#pragma once

#include <functional>

#include "host/caller.hpp"
#include "host/resolver.hpp"
#include "policy/tables.hpp"

namespace cordon {

// Finds the rows of a table whose paths may exist, and leaves out most of the others. It goes by
// the names that the host has, so a start does not grow with the tables in policies/.
class RowSearch {
 public:
  // Beneath a folder for which this holds, the rows of absent paths are found too.
  using WantsAbsent = std::function<bool(const HostPath& folder)>;

  RowSearch(Resolver& resolver, tables::Index index, WantsAbsent wants_absent = {})
      : resolver_(resolver), index_(index), wants_absent_(std::move(wants_absent)) {}

  // Adds the rows whose paths start with `base` and a "/", taking `base` for `folder`.
  RowSearch& add_beneath(std::string_view base, const std::string& folder);
  // Adds the rows of absolute paths, of the caller's folders, and of each variable that is set.
  RowSearch& add_for(const Caller& caller);

  // In the order of the table.
  std::vector<tables::Row> rows() const { return tables::rows_of(found_); }

 private:
  void search(std::string_view lines, size_t prefix_size, const std::string& folder);

  Resolver& resolver_;
  tables::Index index_;
  WantsAbsent wants_absent_;
  std::vector<std::string_view> found_;  // runs of lines
};

}  // namespace cordon
