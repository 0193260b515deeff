#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "host/caller.hpp"

namespace cordon::verify {

// One user's cache, on disk. An entry is a folder that appears by one rename, never changes, and
// goes by one rename once nobody reads it. So a kill at any point leaves only whole entries.
class CacheStore {
 public:
  // Refuses a CORDON_CACHE_SIZE that is no size.
  explicit CacheStore(const Caller& caller);

  const std::string& path() const { return path_; }
  // Makes its folder. Returns false if that cannot be a private folder of this user's.
  bool make_usable() const;

  // Calls `use` with each entry of this key, the last used first, until that returns true. The
  // entry stays meanwhile.
  bool find(const std::string& key,
            const std::function<bool(const std::string& folder)>& use) const;

  struct Summary {
    std::string kind, workspace;
    uint64_t bytes = 0;
    int64_t made = 0, used = 0;  // in seconds since 1970
    std::string name;            // of its folder
  };
  // Adds an entry, in place of any that has the same key and variant, and removes others to make
  // room. It does nothing if the entry is too large or cannot be written.
  void add(const std::string& key, const std::string& variant, Summary summary,
           const std::function<void(const std::string& folder)>& fill) const;

  // The last used comes first.
  std::vector<Summary> list() const;
  // Returns the number of entries that stay because they are being read.
  size_t clear() const;

 private:
  bool remove(const std::string& name) const;
  bool make_room(uint64_t bytes) const;

  std::string path_;
  uint64_t most_bytes_ = uint64_t{10} << 30;
};

}  // namespace cordon::verify
