#include "supervise/guard/folder_events.hpp"

#include <doctest/doctest.h>

#include "base/file.hpp"
#include "base/scratch.hpp"

namespace cordon {
namespace {

// The guard process takes events only once after the run's end, and must then miss none.
TEST_CASE("one call takes the events of all folders") {
  const ScratchFolder top;
  const FolderEvents events;
  std::vector<Fd> folders;
  for (int i = 0; i < 100; ++i) {
    const std::string path = concat(top.path(), "/", i);
    make_folders(path);
    FolderEvents::expect(folders.emplace_back(open_file(path, O_RDONLY)), /*with_content=*/false);
    make_folders(path + "/new");
  }
  CHECK(events.take().value_or(std::vector<int>()).size() == folders.size());
}

}  // namespace
}  // namespace cordon
