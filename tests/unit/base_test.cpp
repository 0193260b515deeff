#include <doctest/doctest.h>

#include "base/error.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace cordon {

TEST_CASE("sizes are powers of 1024 in every spelling") {
  for (const char* text : {"512M", "512m", "512MB", "512MiB", "512 mb", "0.5G", "536870912"}) {
    CHECK(parse_size(text) == 512 << 20);
  }
  for (const char* text : {"", "M", "-1", "1.5", "1,5G", "2X", "1e3", "99999999999T", "1..5G"}) {
    CHECK_THROWS_AS(parse_size(text), Refusal);
  }
}

TEST_CASE("times add their parts") {
  CHECK(parse_duration("500ms") == 500);
  CHECK(parse_duration("90") == 90'000);
  CHECK(parse_duration("0.25") == 250);
  CHECK(parse_duration("1h30m") == 5'400'000);
  CHECK(parse_duration("1h 30m") == 5'400'000);
  for (const char* text : {"", "m", "1h30", "-5s", "5 parsecs", "99999999999999999d"}) {
    CHECK_THROWS_AS(parse_duration(text), Refusal);
  }
}

TEST_CASE("paths are compared by whole names") {
  CHECK(is_within("/a/b", "/a"));
  CHECK(is_within("/a", "/"));
  CHECK_FALSE(is_within("/ab", "/a"));
  CHECK_FALSE(is_within("/a", ""));
  CHECK(normal_path("/a//b/./../c/") == "/a/c");
  CHECK(normal_path("/../..") == "/");
  CHECK(rebase_path("/a/b/c", "/a", "/") == "/b/c");
  CHECK(rebase_path("/a", "/", "/mnt") == "/mnt/a");
}

TEST_CASE("quoted text is one inert line") {
  CHECK(printable("a\n::error::\x1b[2J") == "a\\n::error::\\x1b[2J");
  CHECK(printable("##[error]") == "\\x23#[error]");
  CHECK(printable("caf\xc3\xa9") == "caf\xc3\xa9");
  CHECK(printable("\xc2\x9b") == "\\xc2\\x9b");
  CHECK(printable("\xff") == "\\xff");
  CHECK(shell_quote("it's") == "'it'\\''s'");
}

}  // namespace cordon
