#include "network/inspector.hpp"

#include <doctest/doctest.h>

namespace cordon {
namespace {

using namespace std::string_literals;

struct Result {
  std::string cleared;
  std::string finding;
  bool operator==(const Result&) const = default;
};

Result inspect_in_pieces(std::string_view stream, size_t piece) {
  Inspector inspector;
  inspector.aim({{"a.test", 443}});
  Result result;
  for (size_t at = 0; at < stream.size(); at += piece) {
    inspector.receive(stream.substr(at, piece));
    if (const auto finding = inspector.next(result.cleared)) {
      const auto* wrong = std::get_if<Inspector::WrongName>(&*finding);
      return {result.cleared, wrong && wrong->named ? wrong->named->host : "unreadable"};
    }
  }
  return result;
}

// However the stream is cut up, the finding is the same, and so is what passes if there is none.
Result inspect(const std::string& stream) {
  Result whole = inspect_in_pieces(stream, stream.size());
  for (const size_t piece : {1, 2, 7, 1000}) {
    const Result cut = inspect_in_pieces(stream, piece);
    CHECK(cut.finding == whole.finding);
    if (whole.finding.empty()) CHECK(cut.cleared == whole.cleared);
  }
  return whole;
}

std::string sized(size_t width, const std::string& bytes) {
  std::string field;
  while (width-- > 0) field += static_cast<char>(bytes.size() >> (8 * width));
  return field + bytes;
}

std::string hello(const Strings& names, size_t record_size = 1000) {
  std::string extensions = "\0\x0a"s + sized(2, "other");
  for (const auto& name : names) extensions += "\0\0"s + sized(2, sized(2, "\0"s + sized(2, name)));
  const std::string message =
      "\1" + sized(3, "\3\3" + std::string(32, 'r') + sized(1, "") + sized(2, "\x13\1") +
                          sized(1, "\0"s) + sized(2, extensions));
  std::string records;
  for (size_t at = 0; at < message.size(); at += record_size) {
    records += "\x16\3\1" + sized(2, message.substr(at, record_size));
  }
  return records;
}

std::string request(const std::string& headers, const std::string& line = "GET / HTTP/1.1") {
  return line + "\r\n" + headers + "\r\n\r\n";
}

}  // namespace

TEST_CASE("a TLS hello passes only with the allowed name, or none") {
  for (const auto& stream : {hello({"a.test"}), hello({"A.test."}, 3), hello({})}) {
    CHECK(inspect(stream + "\x17 more") == Result{stream + "\x17 more"});
  }
  CHECK(inspect(hello({"b.test"})) == Result{"", "b.test"});
  CHECK(inspect(hello({"b.test"}, 1)) == Result{"", "b.test"});
  for (const auto& stream : {hello({"a.test", "b.test"}), hello({"a.test\0.b"s}), hello({""}),
                             "\x15\3\1\0\2\1\0"s + hello({"b.test"})}) {
    CHECK(inspect(stream) == Result{"", "unreadable"});
  }
  const std::string postgres = "\0\0\0\x08\x04\xd2\x16\x2f"s;
  CHECK(inspect(postgres + hello({"b.test"})) == Result{postgres, "b.test"});
}

TEST_CASE("HTTP for the allowed host passes as it is, whatever its bodies hold") {
  const std::string other = request("Host: b.test");
  const std::string stream =
      request(concat("Host: A.test:443\r\nContent-Length: ", other.size()), "QUERY / HTTP/1.1") +
      other + request("Host: a.test\r\nTransfer-Encoding: chunked") + "20;x=y\r\n" + other +
      "\r\n0\r\nDigest: 1\r\n\r\n" + request("host:a.test");
  CHECK(inspect(stream) == Result{stream});
  CHECK(inspect(stream + other) == Result{stream, "b.test"});
}

TEST_CASE("each way to name another host in HTTP is noticed") {
  for (const auto& stream :
       {request("hOsT:\tb.test "), "\r\n " + request("Host: b.test"),
        "GET / HTTP/1.1\nHost: b.test\n\n"s, request("Host: a.test", "GET http://b.test/ HTTP/1.1"),
        request("Host: a.test", "CONNECT b.test:443 HTTP/1.1")}) {
    CHECK(inspect(stream).finding == "b.test");
  }
}

TEST_CASE("HTTP that servers could read in two ways is refused") {
  const std::string host = "Host: a.test\r\n";
  for (const auto& stream :
       {request(host + "Host: b.test"), request("Host : b.test"), request(host + " b.test"),
        request("X: 1\rHost: b.test"), request("Host: a.test@b.test"),
        request(host + "Content-Length: 1\r\nTransfer-Encoding: chunked"),
        request(host + "Content-Length: -1"), request(host + "Transfer-Encoding: xchunked"),
        request(host + "Transfer-Encoding: chunked") + "1\nx\r\n",
        request("Host: b.test", "GET\t/\tHTTP/1.1"), request("Host: b.test", "GET / http/1.1"),
        request("Host: b.test", "GET / HTTP/1.1 x"), request("Host: b.test", "PRI * HTTP/2.0")}) {
    CAPTURE(stream);
    const Result result = inspect(stream);
    CHECK(result.finding == "unreadable");
    CHECK(result.cleared.find("b.test") == std::string::npos);
  }
  const std::string padding(3 * kLongestHead, 'x');
  for (const auto& stream : {request("Host: b.test", "GET /" + padding + " HTTP/1.1"),
                             request("X: " + padding + "\r\nHost: b.test")}) {
    CHECK(inspect_in_pieces(stream, 1000).finding == "unreadable");
  }
}

TEST_CASE("other protocols pass unread and without waiting") {
  for (const auto& stream :
       {"SSH-2.0-x\r\nHost: b.test\r\n\r\n"s, "*1\r\n$4\r\nPING\r\n"s, "GET key\r\n"s, "no end"s,
        "{\"a\": \"GET / HTTP/1.1\"}\n"s, "SET agent libhttp/1.0\r\n"s, "\0\0\0\x10\0\3\0\0"s}) {
    CHECK(inspect(stream) == Result{stream});
  }
}

TEST_CASE("an offer of HTTP/2 is dropped") {
  CHECK(inspect(request("Host: a.test\r\nUpgrade: h2c\r\nHTTP2-Settings: AA")).cleared ==
        request("Host: a.test"));
}

TEST_CASE("a proxy with a password serves only those who send it") {
  const auto finding = [](const std::string& headers) {
    Inspector inspector(basic_authorization("a:b"));
    inspector.receive(request(headers, "CONNECT a.test:443 HTTP/1.1"));
    std::string cleared;
    return inspector.next(cleared).value();
  };
  CHECK(std::holds_alternative<Inspector::Route>(finding("Proxy-Authorization: Basic YTpi")));
  for (const char* header : {"Host: a.test", "Proxy-Authorization: Basic YTpj"}) {
    CHECK(std::holds_alternative<Inspector::Unauthorized>(finding(header)));
  }
}

}  // namespace cordon
