#include "workspace/commits/git_record.hpp"

#include "base/error.hpp"
#include "base/file.hpp"
#include "workspace/tree.hpp"

namespace cordon {
namespace {

constexpr std::string_view kHeader = "cordon-git 1";
constexpr std::string_view kEnd("\0", 1);

}  // namespace

void write_git_record(const std::string& folder, const GitRecord& record) {
  std::string text = concat(kHeader, kEnd, record.workspace, kEnd);
  for (const auto& [inside, on_host, tree] : record.checkouts) {
    text += concat("/", inside, kEnd, "/", on_host, kEnd, "/", tree, kEnd);
  }
  AtomicFile(folder + "/record").commit(text, 0644);
}

std::optional<GitRecord> read_git_record(const std::string& folder) {
  const std::string file = folder + "/record";
  if (!path_exists(file)) return std::nullopt;
  const std::string text = read_if_regular(file).value_or("");
  const auto fields = split(text, '\0');
  const auto refuse = [&] {
    throw Refusal(concat(quote(file), " is damaged, or of a newer Cordon"), "upgrade Cordon");
  };
  if (fields.size() % 3 != 2 || fields[0] != kHeader || !fields[1].starts_with('/')) refuse();
  const auto path = [&](std::string_view field) {
    if (field != "/" && !is_safe_path(field.substr(1))) refuse();
    return std::string(field.substr(1));
  };
  GitRecord record{std::string(fields[1])};
  for (size_t i = 2; i < fields.size(); i += 3) {
    record.checkouts.push_back({path(fields[i]), path(fields[i + 1]), path(fields[i + 2])});
  }
  return record;
}

void copy_masked_paths(const std::string& from, const std::string& to) {
  if (const auto listing = read_if_regular(path_in(from, kMaskedPaths)))
    write_all(open_file(path_in(to, kMaskedPaths), O_WRONLY | O_CREAT, 0644).get(), *listing);
}

}  // namespace cordon
