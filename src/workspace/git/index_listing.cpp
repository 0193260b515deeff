#include "workspace/git/index_listing.hpp"

namespace cordon {
namespace {

// Reads a line such as "ctime: 1700000000:123". Anything else gives 0, which matches no file.
int64_t time_after(std::string_view label, std::string_view details) {
  const size_t start = std::min(details.find(label), details.size());
  const auto parts = split(details.substr(start, details.find('\n', start) - start), ':');
  if (parts.size() != 3) return 0;
  return static_cast<int64_t>(parse_unsigned(trim(parts[1])).value_or(0) * 1'000'000'000 +
                              parse_unsigned(parts[2]).value_or(0));
}

}  // namespace

IndexListing list_index(const GitPlumbing& git) {
  GitOutput output = git.start({"ls-files", "-z", "-t", "--stage", "--debug"});
  IndexListing listing;
  TrackedFile* last = nullptr;
  // The indented lines of details follow the NUL of their record, and so start the next piece.
  for (std::string_view piece; !(piece = output.take_until('\0')).empty();) {
    size_t start = 0;
    while (piece.substr(start).starts_with(' '))
      start = std::min(piece.find('\n', start), piece.size() - 1) + 1;
    if (last) {
      last->changed_ns = time_after("ctime", piece.substr(0, start));
      last->modified_ns = time_after("mtime", piece.substr(0, start));
    }
    last = nullptr;
    const size_t tab = piece.find('\t', start);
    const auto fields = split(piece.substr(start, tab - start), ' ');
    if (tab == kNotFound || fields.size() != 4) continue;
    last = &listing[std::string(piece.substr(tab + 1, piece.size() - tab - 2))];
    *last = {std::string(fields[2]), fields[0] == "S"};
  }
  return listing;
}

}  // namespace cordon
