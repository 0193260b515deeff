#include <doctest/doctest.h>
#include <rapidcheck.h>

#include "base/file.hpp"
#include "base/path.hpp"
#include "workspace/archive.hpp"
#include "workspace/changes/changes.hpp"
#include "workspace/changes/line_diff.hpp"
#include "workspace/git/repository.hpp"

namespace cordon {
namespace {

std::string hunks(std::string_view before, std::string_view after) {
  FileWindow old_file(memory_file(before), before.size()),
      new_file(memory_file(after), after.size());
  std::string text;
  write_hunks(old_file, new_file, [&](std::string_view bytes) { text += bytes; });
  return text;
}

// Applies hunks to a text of whole lines, none of them empty, and checks their context.
std::string patched(const std::string& before, const std::string& patch) {
  const auto lines = split(before, '\n');
  std::string after;
  size_t next = 0;
  const auto copy_up_to = [&](size_t end) {
    while (next < end) after += concat(lines.at(next++), "\n");
  };
  for (const auto line : split(patch, '\n')) {
    if (line[0] == '@') {
      copy_up_to(std::max(std::stoul(std::string(line.substr(4))), 1UL) - 1);
      continue;
    }
    if (line[0] != '+') RC_ASSERT(lines.at(next++) == line.substr(1));
    if (line[0] != '-') after += concat(line.substr(1), "\n");
  }
  copy_up_to(lines.size());
  return after;
}

std::string numbered_lines(int first, int end) {
  std::string text;
  while (first < end) text += concat(first++, "\n");
  return text;
}

std::string any_path() {
  std::string path;
  for (int depth = *rc::gen::inRange(1, 4); depth > 0; --depth)
    path = path_in(path, *rc::gen::element<std::string>("a", "a-b", "a.b", "b"));
  return path;
}

Paths any_paths() {
  Paths paths;
  for (int count = *rc::gen::inRange(0, 6); count > 0; --count) paths.insert(any_path());
  return paths;
}

FileState any_state() {
  FileState state{*rc::gen::element<mode_t>(0, S_IFDIR | 0755, S_IFREG | 0600, S_IFLNK | 0777)};
  if (state.has_content()) state.digest = sha256_hex(any_path());
  return state;
}

}  // namespace

TEST_CASE("line diffs: small edits are written as git writes them") {
  CHECK(hunks("a\n", "a\n").empty());
  CHECK(hunks("", "a\n") == "@@ -0,0 +1,1 @@\n+a\n");
  CHECK(hunks("a\nb\n", "a\nc\n") == "@@ -1,2 +1,2 @@\n a\n-b\n+c\n");
}

TEST_CASE("line diffs: a missing last newline is marked") {
  CHECK(hunks("a", "a\n") == "@@ -1,1 +1,1 @@\n-a\n\\ No newline at end of file\n+a\n");
}

TEST_CASE("line diffs: edits far apart in a large file get a small hunk each") {
  const std::string middle = numbered_lines(0, 30'000);
  CHECK(hunks("x\n" + middle, middle + "y\n") ==
        "@@ -1,4 +1,3 @@\n-x\n 0\n 1\n 2\n@@ -29999,3 +29998,4 @@\n 29997\n 29998\n 29999\n+y\n");
}

TEST_CASE("line diffs: the hunks turn the old text into the new one") {
  CHECK(rc::check([] {
    std::string before, after;
    for (int blocks = *rc::gen::inRange(0, 8); blocks > 0; --blocks) {
      const int first = *rc::gen::inRange(0, 5), sides = *rc::gen::inRange(1, 4);
      const std::string block = numbered_lines(first, first + *rc::gen::inRange(1, 20));
      if ((sides & 1) != 0) before += block;
      if ((sides & 2) != 0) after += block;
    }
    RC_ASSERT(patched(before, hunks(before, after)) == after);
  }));
}

TEST_CASE("archives: values are read back as they were written") {
  CHECK(rc::check([](int64_t number, bool flag) {
    std::string word = any_path(), read_word;
    Paths paths = any_paths(), read_paths;
    Archive writer;
    writer.transfer(number, flag, word, paths);
    int64_t read_number = 0;
    bool read_flag = false;
    Archive(writer.text()).transfer(read_number, read_flag, read_word, read_paths);
    RC_ASSERT(std::tie(number, flag, word) == std::tie(read_number, read_flag, read_word));
    RC_ASSERT(paths == read_paths);
  }));
}

TEST_CASE("archives: the format is fixed, and a text that is cut short is refused") {
  const std::string text = join({"2", "a", "b", ""}, std::string_view("\0", 1));
  Paths paths;
  Archive(text).transfer(paths);
  CHECK(paths == Paths{"a", "b"});
  for (size_t size = 0; size < text.size(); ++size) {
    paths.clear();
    CHECK_THROWS_AS(Archive(text.substr(0, size)).transfer(paths), Refusal);
  }
}

TEST_CASE("changes: an index is read back as it was written") {
  CHECK(rc::check([] {
    Changes changes{"/workspace"};
    for (const auto& path : any_paths())
      changes.list.push_back({path, any_state(), any_state(), *rc::gen::arbitrary<bool>()});
    RC_ASSERT(parse_changes(changes_text(changes)) == changes);
  }));
}

TEST_CASE("changes: an index that Cordon would not write is refused") {
  const FileState folder{S_IFDIR | 0755};
  CHECK_NOTHROW(parse_changes(changes_text({"/w", {{"a", {}, folder}, {"b", {}, folder}}})));
  const std::vector<std::vector<Change>> lists{{{"b", {}, folder}, {"a", {}, folder}},
                                               {{"../a", {}, folder}},
                                               {{"a", {}, {S_IFIFO}}},
                                               {{"a", {}, {S_IFDIR | S_ISGID}}},
                                               {{"a", {}, {S_IFREG, "../digest"}}}};
  for (const auto& list : lists)
    CHECK_THROWS_AS(parse_changes(changes_text({"/w", list})), Refusal);
}

TEST_CASE("paths: a safe one stays in the tree and out of any spelling of .git") {
  for (const char* path : {"a", "a/b", ".github/a", "a.git", "..."}) CHECK(is_safe_path(path));
  for (const char* path : {"", "/a", "a/", "a//b", "a/./b", "a/../b", ".git", "a/.GIT/b", ".git. ",
                           "git~1", ".g\u200cit"}) {
    CAPTURE(path);
    CHECK_FALSE(is_safe_path(path));
  }
}

TEST_CASE("paths: one is covered exactly if it lies in one of the set") {
  CHECK(rc::check([] {
    const Paths paths = any_paths();
    const std::string path = any_path();
    RC_ASSERT(is_covered(path, paths) ==
              std::ranges::any_of(paths, [&](const auto& one) { return is_within(path, one); }));
  }));
}

TEST_CASE("commits: a listing that could not be checked out safely is rejected") {
  CommitFiles files;
  const auto add = [&](const char* path) {
    return add_listed(files, concat("120000 blob ", std::string(40, 'a'), " 1\t", path));
  };
  CHECK((add("a/b") && add("a-b")));
  for (const char* path : {"a", "a/b", "a/b/c", "../x", ".git/config"}) CHECK_FALSE(add(path));
}

}  // namespace cordon
