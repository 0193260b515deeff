#include <doctest/doctest.h>

#include <random>

#include "base/program.hpp"
#include "host/settings/rebuild.hpp"
#include "host/settings/toml.hpp"

namespace cordon {
namespace {

using namespace std::literals;

// As `git config --list -z` prints them.
std::string listing(const GitConfig& config) {
  std::string text;
  for (const auto& [section, subsection, key, value] : config.settings) {
    if (!section.empty() || subsection) text += section + ".";
    if (subsection) text += *subsection + ".";
    text += key + (value ? "\n" + *value : "") + '\0';
  }
  return text;
}

std::string generated_config(std::mt19937& random) {
  const auto any = [&](std::initializer_list<std::string_view> choices) {
    return *(choices.begin() + random() % choices.size());
  };
  std::string text(any({"", "", "", "\xef\xbb\xbf"}));
  for (size_t lines = 1 + random() % 5; lines > 0; --lines) {
    text += any({"", "", "\t", "[Core]", "[a.B]\n", "[a \"B.c\"] ", "[a.b\t \"\\\"\\x]\"]\r\n",
                 "[a \"\"]", "[ \"x\"]", "[a \"b\0c\"]"sv, "# [x] \\\n", ";\n"});
    text += any({"key", "Key-2", "k"});
    if (random() % 5 > 0) text += any({"=", " = ", "\t=\t"});
    for (size_t parts = text.back() == 'k' ? 0 : random() % 5; parts > 0; --parts) {
      text += any({"v", "W", " ", "  ", "\" q;# \"", "\"\"", "\\\n", "\\\r\n", "\\n", "\\t", "\\b",
                   "\\\\", "\\\"", "=", "\xc3\xa9", "\0"sv, " # c", "\"\t\r\""});
    }
    text += any({"\n", "\n", "\r\n", " \n\n", ""});
  }
  if (random() % 4 == 0) {
    text.insert(random() % text.size(), any({"\"", "\\", "[", "]", "\n", "_", "1", "\v", "\xef"}));
  }
  return text;
}

// Since version 2.45, git keeps a tab between two words, where it made a space of it before.
std::string with_plain_blanks(std::string text) {
  std::replace_if(
      text.begin(), text.end(), [](char c) { return c == '\t' || c == '\r'; }, ' ');
  return text;
}

TEST_CASE("git's config is parsed as git parses it") {
  std::mt19937 random(1);
  int whole = 0;
  for (int round = 0; round < 1500; ++round) {
    const std::string text = generated_config(random);
    const auto answer = capture({{"/usr/bin/git", "config", "--file", "-", "--list", "-z"}}, text);
    const GitConfig config = parse_git_config(text);
    CAPTURE(printable(text));
    REQUIRE(config.is_whole == (answer.status == 0));
    REQUIRE(printable(with_plain_blanks(listing(config))) ==
            printable(with_plain_blanks(answer.out)));
    auto settings = config.settings;
    std::erase_if(settings, [](const GitSetting& setting) { return setting.section.empty(); });
    if (!contains(text, '\0'))
      REQUIRE(parse_git_config(write_git_config(settings)).settings == settings);
    whole += config.is_whole ? 1 : 0;
  }
  CHECK(whole > 400);
  CHECK(whole < 1400);
}

TEST_CASE("a NUL in a subsection ends the whole name") {
  CHECK(parse_git_config("[core \"hookspath\0\"]\nx = y\n"sv).values("core", "hookspath") ==
        Strings{"y"});
}

TEST_CASE("a URL loses its credentials and nothing else") {
  const std::initializer_list<std::pair<const char*, const char*>> cases{
      {"clone: from https://a:b@c@example.com/x\n", "clone: from https://example.com/x\n"},
      {"https://bob:p/w@example.com/x", "https://example.com/x"},
      {"https://bob:12/3@example.com/x", "https://example.com/x"},
      {"'https://example.com/x?private_token=t' y", "'https://example.com/x' y"},
      {"https://example.com?t=a@b", "https://"},
      {"https://example.com/#t", "https://example.com/"},
      {"https://a.example,https://t@b.example", "https://a.example,https://b.example"},
      {"ssh://git:pw@example.com/a", "ssh://example.com/a"}};
  for (const auto& [text, shown] : cases) CHECK(without_url_credentials(text) == shown);
  for (const char* text : {"ssh://git@example.com:22/a@b", "http://[::1]:80/a@b", "a@b:c?d",
                           "https://example.com:8443/@scope/a", "https://example.com/a@b"}) {
    CHECK(without_url_credentials(text) == text);
  }
}

TEST_CASE("a git config is rebuilt from allowed keys") {
  const std::string plain =
      "[core]\n\tbare = false\n[extensions]\n\tfuture = 1\n[remote \"a.b\"]\n\turl = "
      "git@example.com:a\n"
      "[includeif \"gitdir:~/a/\"]\n\tpath = b\n";
  CHECK(rebuild_settings(SettingsFormat::kGit, plain).text == plain);
  CHECK(!rebuild_settings(SettingsFormat::kGit, plain + "[user]\n").withholds);
  for (const char* more :
       {"[http]\nproxy = bob:CANARY@proxy:8080", "[imap]\npass = CANARY", "# CANARY",
        "[core]\nown = CANARY", "[remote \"o\"]\nurl = https://example.com/?private_token=CANARY",
        "[http \"https://CANARY@a\"]", "[url \"https://u:CANARY x@a/\"]\ninsteadOf = b",
        "[core]\nbare = \"CANARY"}) {
    const Rebuilt rebuilt = rebuild_settings(SettingsFormat::kGit, plain + more);
    CHECK(rebuilt.withholds);
    CHECK(rebuilt.text.starts_with(plain));
    CHECK(rebuilt.text.find("CANARY") == std::string::npos);
  }
}

TEST_CASE("only listed settings are inert") {
  const auto inert = [](const char* text) {
    return is_inert(parse_git_config(text).settings.at(0));
  };
  for (const char* text :
       {"[core]bare", "[remote \"o\"]url=https://[::1]/a", "[submodule \"a\"]update=none",
        "[filter \"lfs\"]clean=git-lfs clean -- %f", "[user]name=A"}) {
    CHECK(inert(text));
  }
  for (const char* text :
       {"[core]fsmonitor=x", "[core]worktree=..", "[core \"a\"]bare", "[include]path=a",
        "[remote \"o\"]url=ext::sh", "[remote \"o\"]url=own://a", "[alias]a=b",
        "[submodule \"a\"]update=!x", "[filter \"lfs\"]clean=git-lfs clean -- %f|x",
        "[extensions]future", "[remote \"o\"]uploadpack=x"}) {
    CHECK(!inert(text));
  }
}

TEST_CASE("a letter outside ASCII is never taken for a space in TOML") {
  for (const std::string_view letter : {"é", "λ", "Ж", "あ", "ﬁ"}) {
    CHECK_FALSE(rebuild_settings(SettingsFormat::kCargo, concat(letter, "a = 1\n")).is_parsed);
    const auto values = toml_values(concat("a = \"\"\"\\\n  ", letter, "\"\"\"\n"));
    REQUIRE(values.size() == 1);
    CHECK(values[0].text == letter);
  }
}

}  // namespace
}  // namespace cordon
