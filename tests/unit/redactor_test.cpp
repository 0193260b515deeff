#include "secrets/redactor.hpp"

#include <doctest/doctest.h>

#include <random>

#include "base/base64.hpp"

namespace cordon {
namespace {

std::string redacted(const Strings& secrets, std::string_view text) {
  return redact(std::make_shared<SecretForms>(secrets), text);
}

}  // namespace

TEST_CASE("base64 matches RFC 4648") {
  CHECK(base64("f") == "Zg==");
  CHECK(base64("fo") == "Zm8=");
  CHECK(base64("foobar") == "Zm9vYmFy");
  CHECK(base64("\xfb\xff\xfe") == "+//+");
}

TEST_CASE("secrets that overlap leave nothing of each other") {
  CHECK(redacted({"abcdef", "defghi"}, "<abcdefghi>") == "<[redacted]>");
  CHECK(redacted({"abcd", "abcdefgh"}, "<abcdefgh><abcdX") == "<[redacted]><[redacted]X");
  CHECK(redacted({"aaab"}, "aaaaab.") == "aa[redacted].");
  CHECK(redacted({"50%25"}, "50%25 50%2525.") == "[redacted] [redacted].");
}

TEST_CASE("each of many secrets is found, however its first characters are written") {
  Strings secrets{"~", "a b+c/d", "\xfb\xef\xbe-key"};
  for (int number = 0; number < 200; ++number) secrets.push_back(concat(number * 7919, "-Token"));
  const auto forms = std::make_shared<SecretForms>(secrets);
  for (const std::string& secret : secrets) {
    const std::string escaped = "%" + hex(secret.substr(0, 1)) + secret.substr(1);
    const std::string wrapped = hex(secret).insert(1, "\n");
    const std::string quoted = secret == "~" ? "\\u007E" : secret;
    for (const auto& text : {secret, escaped, quoted})
      CHECK(redact(forms, "<" + text + ">") == "<[redacted]>");
    CHECK(redact(forms, "<" + wrapped + ">") == "<" + wrapped.substr(0, 2) + "[redacted]>");
  }
  CHECK(redact(forms, "<a+b%2Bc/d> <----LWtleQ==>") == "<[redacted]> <[redacted]>");
}

TEST_CASE("at the end, only a telling start of a secret is redacted") {
  CHECK(redacted({"secret-1"}, "a sec") == "a sec");
  CHECK(redacted({"secret-1"}, "a secr") == "a [redacted]");
  CHECK(redacted({"secret-1"}, "a secr\n") == "a secr\n");
}

TEST_CASE("a line is held back only for a telling start of a secret") {
  Redactor redactor(std::make_shared<SecretForms>(Strings{"secret-1"}));
  CHECK(redactor("port 8073\r\n") == "port 8073\r\n");
  CHECK(redactor("65\n").empty());
  CHECK(redactor("637265742d31\n") == "[redacted]\n");
}

TEST_CASE("a blotted stream keeps its length, wherever it is cut") {
  const auto forms = std::make_shared<SecretForms>(Strings{"Basic c2VzYW1l"});
  const std::string text = "<Basic%20c2VzYW1l> Basic c2Vx Basic";
  for (size_t cut = 0; cut < text.size(); ++cut) {
    InPlaceRedactor redactor(forms);
    std::string passed = redactor(text.substr(0, cut));
    passed += redactor(text.substr(cut));
    CHECK(passed.size() == text.size());
    CHECK(passed.ends_with("*******> Basic c2Vx Basic"));
  }
}

TEST_CASE("short secrets that span lines and overlap give one result, even a byte at a time") {
  std::mt19937 random(1);
  const auto noise = [&](size_t size) {
    std::string text(size, 0);
    for (char& byte : text) byte = "66nn\n\n\\e"[random() % 8];
    return text;
  };
  for (int round = 0; round < 200; ++round) {
    const Strings secrets{"6" + noise(random() % 7) + "n", "n" + noise(random() % 7) + "6"};
    const auto forms = std::make_shared<SecretForms>(secrets);
    const std::string text = noise(200) + secrets[0] + noise(200);
    Redactor redactor(forms);
    std::string shown;
    for (const char& byte : text) shown += redactor({&byte, 1});
    shown += redactor({});
    REQUIRE(shown == redact(forms, text));
    for (const auto& secret : secrets) REQUIRE(shown.find(secret) == std::string::npos);
  }
}

TEST_CASE("the result does not depend on how the output is cut into writes") {
  std::mt19937 random(1);
  const auto noise = [&](size_t size) {
    std::string text(size, 0);
    for (char& byte : text) byte = "ab%2+/=\n\xff\\"[random() % 10];
    return text;
  };
  for (int round = 0; round < 300; ++round) {
    const std::string secret = "k" + noise(6 + random() % 20) + "k";
    const auto forms = std::make_shared<SecretForms>(Strings{secret});
    const std::string text = noise(9) + secret + noise(9) + hex(secret) + noise(9) +
                             base64(noise(random() % 4) + secret + noise(random() % 4));
    Redactor redactor(forms);
    std::string shown;
    for (size_t at = 0, size = 0; at < text.size(); at += size) {
      size = 1 + random() % 9;
      shown += redactor(text.substr(at, size));
    }
    shown += redactor({});
    REQUIRE(shown == redact(forms, text));
    REQUIRE(std::count(shown.begin(), shown.end(), '[') == 3);
  }
}

}  // namespace cordon
