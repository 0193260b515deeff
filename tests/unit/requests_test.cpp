#include <doctest/doctest.h>
#include <fcntl.h>
#include <rapidcheck.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <csignal>

#include "base/process.hpp"
#include "host/kernel.hpp"
#include "network/confinement.hpp"
#include "network/intercept/authority.hpp"
#include "network/intercept/request_gate.hpp"
#include "policy/request_rules.hpp"

namespace cordon {
namespace {

// Takes a rule's path, a space, and a request's.
bool rule_matches(std::string_view pair) {
  const auto rule = RequestPath::of_rule(split(pair, ' ').at(0));
  const auto request = RequestPath::of_request(split(pair, ' ').at(1));
  return rule && request && rule->matches(*request);
}

// Returns the first letter of each act that succeeds in a child, after `confine`.
std::string acts_after(void (*confine)()) {
  const std::string all = "ewpiuxsf";
  const int done =
      Process::fork("test", [&] {
        const pid_t parent = getppid();
        confine();
        const std::array succeeded{
            open("/etc/hosts", O_RDONLY) >= 0,
            open("/dev/null", O_WRONLY) >= 0,
            open("/proc/self/environ", O_RDONLY) >= 0,
            socket(AF_INET, SOCK_STREAM, 0) >= 0,
            socket(AF_UNIX, SOCK_STREAM, 0) >= 0,
            mmap(nullptr, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED,
            kill(parent, 0) == 0,
            execl("/no/such/program", "", nullptr) < 0 && errno == ENOENT};
        int bits = 0;
        for (size_t at = 0; at < succeeded.size(); ++at) bits |= succeeded.at(at) ? 1 << at : 0;
        _exit(bits);
      }).wait_for_exit_code();
  std::string letters;
  for (size_t at = 0; at < all.size(); ++at)
    letters += (done >> at & 1) != 0 ? all.substr(at, 1) : "";
  return letters;
}

}  // namespace

TEST_CASE("a rule matches a path in each of its readings, or not at all") {
  for (const char* pair : {"/a /%61", "/a/* /a/", "/a/* /a/b%2fc//d;e%25", "/*.tgz /a/b.tgz",
                           "/*/info/* /a/b/info/refs", "/g%2Fp/* /g%2fp/x", "/a%20b /a%20b",
                           "/* /.well-known/a..b", "/*ab /aabab", "/%2a /*"}) {
    CAPTURE(pair);
    CHECK(rule_matches(pair));
  }
  for (const char* pair :
       {"/a /A", "/a /a/", "/a/* /a", "/a/* /a%2fb", "/a/* /ab/", "/%2a /x", "/a*a /a"}) {
    CAPTURE(pair);
    CHECK_FALSE(rule_matches(pair));
  }
  for (const char* pair : {"/*.png /admin;.png", "/*.png /admin%3f.png", "/*.png /admin%23.png",
                           "/*.png /admin%253f.png", "/a/*/b /a//b", "/g%2Fp /g/p"}) {
    CAPTURE(pair);
    CHECK_FALSE(rule_matches(pair));
  }
  for (const char* path :
       {"/a/.", "/a/..%20/b", "/%25%32%65./b", "/a%", "/%u002e", "/a%0d", "/%2fhost", "*"}) {
    CAPTURE(path);
    CHECK_FALSE(RequestPath::of_request(path));
  }
}

TEST_CASE("any host is a public one, and a denial beats every grant") {
  const AllowList list({.allow = {"*", "a.test:22"},
                        .allow_private = {"x.b.test:80"},
                        .deny = {"a.test", "*.b.test:80"}});
  for (const char* text : {"c.test:80", "x.b.test:443", "b.test:80", "192.88.99.1:443"}) {
    CHECK(list.permit(Endpoint::parse(text).value()) == AllowList::Permit::kPublic);
  }
  for (const char* text : {"c.test:22", "a.test:22", "a.test:443", "x.b.test:80", "localhost:80",
                           "10.0.0.1:80", "169.254.169.254:80", "[::1]:80", "0.0.0.0:80"}) {
    CHECK(list.permit(Endpoint::parse(text).value()) == AllowList::Permit::kNone);
  }
}

TEST_CASE("a secret is masked wherever a reply is cut") {
  const auto spellings = std::make_shared<SecretSpellings>(Strings{"tok/en+12345"});
  const std::string reply = "a tok/en+12345\ntok%2Fen%2B12345 tok\\/en+12345 tok/en+1234";
  CHECK(rc::check([&] {
    ReplyScrubber scrubber(spellings);
    std::string out;
    for (size_t at = 0, size = 0; at < reply.size(); at += size) {
      size = *rc::gen::inRange(1, 20);
      scrubber.add(std::string_view(reply).substr(at, size), out);
    }
    scrubber.end(out);
    RC_ASSERT(out == "a ************\n**************** ************* tok/en+1234");
  }));
}

TEST_CASE("a secret whose punctuation or first letters were changed is masked too") {
  const auto spellings = std::make_shared<SecretSpellings>(Strings{"aB3dE6gH9jK2mN5pQ+z"});
  const std::string reply = "aB3dE6gH9jK2mN5pQ\\u002Bz Ab3de6gh9jk2mn5pq+z aB3dE6gH9jK2mN5pQ+z";
  const std::string run(15, '*');
  for (size_t cut = 0; cut < reply.size(); ++cut) {
    ReplyScrubber scrubber(spellings);
    std::string out;
    scrubber.add(reply.substr(0, cut), out);
    scrubber.add(reply.substr(cut), out);
    scrubber.end(out);
    CHECK(out == concat("aB", run, "\\u002Bz Ab", run, "+z ****", run));
  }
}

TEST_CASE("a denied address is denied in each of its forms") {
  const AllowList list({.allow = {"*"}, .deny = {"192.88.99.1", "64:ff9b::c058:6302"}});
  for (const char* host : {"64:ff9b::c058:6301", "2002:c058:6301::1", "192.88.99.2"}) {
    CHECK(list.is_denied({host, 443}));
  }
  CHECK_FALSE(list.is_denied({"64:ff9b::c058:6303", 443}));
}

TEST_CASE("a secret is not put into the name of the host") {
  const Fd nowhere(open("/dev/null", O_WRONLY));
  RequestLog log(nowhere.get());
  const RequestPolicy policy({.allow = {"*.a.test"}, .secrets = {{"*.a.test", "k", "k"}}},
                             [](const std::string&) { return std::string("value"); });
  const std::string host = placeholder_for("k") + ".a.test";
  HttpRequest request{"GET", "/", {host}, {{"Host", host}, {"X-Key", host}}};
  CHECK_FALSE(RequestGate(policy, log, {host, 443}, true).admit(request));
  CHECK(request.fields[0].value == host);
  CHECK(request.fields[1].value == "value.a.test");
}

TEST_CASE("what is held back of a reply does not confirm a guess at a secret") {
  const auto passed = [](std::string_view reply, int ticks) {
    ReplyScrubber scrubber(std::make_shared<SecretSpellings>(Strings{"token12345"}));
    std::string out;
    scrubber.add(reply, out);
    while (ticks-- > 0) scrubber.tick(out);
    return out;
  };
  CHECK(passed("line\ntoken1", 1) == "line\n");
  CHECK(passed("line\ntoken2", 1) == "line\n");
  // Only a pause of the server's tells them apart.
  CHECK(passed("line\ntoken1", 2) == "line\n");
  CHECK(passed("line\ntoken2", 2) == "line\ntoken2");
}

TEST_CASE("the authority signs only for its hosts") {
  Authority authority({HostPattern::parse("a.test"), HostPattern::parse("*.b.test")});
  const TlsContext context(SSL_CTX_new(TLS_server_method()));
  const Owned<SSL, SSL_free> connection(SSL_new(context.get()));
  const Certificate root = certificate_from(authority.certificate());
  for (const char* host : {"a.test", "x.b.test"}) {
    authority.vouch_for(host, connection.get());
    CHECK(X509_verify(SSL_get_certificate(connection.get()), X509_get0_pubkey(root.get())) == 1);
  }
  for (const char* host : {"x.a.test", "b.test", "xb.test", "localhost"}) {
    CHECK_THROWS(authority.vouch_for(host, connection.get()));
  }
}

TEST_CASE("the relay's processes can do only what they need to") {
  CHECK(acts_after([] {}) == "ewpiuxsf");
  CHECK(acts_after(confine_relay) == (landlock_abi() > 0 ? "ei" : "epi"));
  CHECK(acts_after(confine_interceptor).empty());
}

}  // namespace cordon
