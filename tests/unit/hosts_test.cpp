#include "policy/hosts.hpp"

#include <doctest/doctest.h>

#include "base/error.hpp"
#include "network/proxy/sockets.hpp"

namespace cordon {

using enum AllowList::Permit;

TEST_CASE("a host has one spelling") {
  CHECK(parse_allowed_host(" Example.COM. ") == "example.com");
  CHECK(parse_allowed_host("*.Example.com.:8080") == "*.example.com:8080");
  CHECK(parse_allowed_host("3000:0::01") == "[3000::1]");
  CHECK(parse_allowed_host("1password.0day.test") == "1password.0day.test");
  CHECK(parse_private_host("[::ffff:10.0.0.1]:5432") == "10.0.0.1:5432");
}

TEST_CASE("numeric look-alikes and stray characters are no hosts") {
  for (const char* text :
       {"",           ".",        "127.1",     "2130706433", "0x7f.0.0.1", "0x7f000001",
        "0177.0.0.1", "1.2.3.4.", "a..b",      ".a",         "a..",        "a b",
        "a\nb",       "a/b",      "a@b",       "a%2eb",      "a:",         "a:0",
        "a:65536",    "a:+1",     "[a]",       "[::1",       "[::1]x",     "*a.b",
        "a.*.b",      "*.",       "*.1.2.3.4", "fe80::1%lo", "0.0.0.0",    "[::]"}) {
    CAPTURE(text);
    CHECK_THROWS_AS(parse_allowed_host(text), Refusal);
  }
  CHECK_FALSE(canonical_host(std::string_view("a.test\0.b", 9)));
  CHECK_FALSE(canonical_host(std::string(64, 'a') + ".test"));
}

TEST_CASE("entries match at label boundaries, on their own ports") {
  const AllowList list({.allow = {"a.test", "*.b.test:22"}, .allow_private = {"x.b.test:22"}});
  CHECK(list.permit({"a.test", 80}) == kPublic);
  CHECK(list.permit({"a.test", 443}) == kPublic);
  CHECK(list.permit({"y.x.b.test", 22}) == kPublic);
  CHECK(list.permit({"x.b.test", 22}) == kPrivate);
  for (const char* text : {"a.test:22", "x.a.test:80", "xa.test:80", "a.test.c:80", "b.test:22",
                           "xb.test:22", "x.b.test:80", "test:80"}) {
    CHECK(list.permit(Endpoint::parse(text).value()) == kNone);
  }
  CHECK(AllowList({}).permit({"a.test", 80}) == kNone);
}

TEST_CASE("a name may lead only to the addresses that its option is for") {
  const auto allows = [](AllowList::Permit permit, const char* address) {
    return may_dial({"a.test", 80}, permit, ip(address));
  };
  for (const char* address : {"9.255.255.255", "11.0.0.0", "172.15.255.255", "172.32.0.0",
                              "100.128.0.0", "3000::1", "64:ff9b::11.0.0.1", "::ffff:11.0.0.1"}) {
    CAPTURE(address);
    CHECK(allows(kPublic, address));
    CHECK_FALSE(allows(kNone, address));
  }
  for (const char* address :
       {"127.8.8.8", "10.0.0.1", "172.31.255.255", "192.168.0.1", "100.64.0.1", "198.19.0.1", "::1",
        "fd00::1", "::ffff:127.0.0.1", "64:ff9b::10.0.0.1", "2002:a00:1::"}) {
    CAPTURE(address);
    CHECK_FALSE(allows(kPublic, address));
    CHECK(allows(kPrivate, address));
  }
  for (const char* address :
       {"169.254.169.254", "::ffff:169.254.169.254", "fd00:ec2::254", "100.100.100.200", "fe80::1",
        "0.0.0.0", "::", "::127.0.0.1", "224.0.0.1", "ff02::1", "255.255.255.255"}) {
    CAPTURE(address);
    CHECK_FALSE(allows(kPublic, address));
    CHECK_FALSE(allows(kPrivate, address));
  }
  CHECK(may_dial({"169.254.1.1", 80}, kPrivate, ip("169.254.1.1")));
}

TEST_CASE("a proxy's URL") {
  const auto proxy = upstream_proxy_of("HTTP://me:p%40s%@Proxy.test:3128/");
  CHECK(proxy.endpoint.text() == "proxy.test:3128");
  CHECK(proxy.credentials == "me:p@s%");
  CHECK(upstream_proxy_of("proxy.test").endpoint.port == 80);
  CHECK_THROWS_AS(upstream_proxy_of("https://proxy.test"), Refusal);
}

}  // namespace cordon
