#include "network/proxy/inspector.hpp"

#include <doctest/doctest.h>

namespace cordon {
namespace {

using namespace std::string_literals;

struct Result {
  std::string cleared;
  std::string finding;
  bool operator==(const Result&) const = default;
};

Result inspect_in_pieces(std::string_view stream, size_t piece, uint16_t port = 443) {
  Inspector inspector;
  inspector.set_destination({{"a.test", port}});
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
Result inspect(const std::string& stream, uint16_t port = 443) {
  Result whole = inspect_in_pieces(stream, stream.size(), port);
  for (const size_t piece : {1, 2, 7, 1000}) {
    const Result cut = inspect_in_pieces(stream, piece, port);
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

TEST_CASE("after an upgrade that was declined, a proxy's request arrives whole however it is cut") {
  const std::string upgrade = "GET http://a.test/ HTTP/1.1\r\nUpgrade: x\r\n\r\n";
  for (const std::string host : {"a.test", "b.test"}) {
    const std::string rest = "/next HTTP/1.1\r\nHost: " + host + "\r\n\r\n";
    const std::string absolute = concat("GET http://", host, rest);
    for (size_t cut = 1; cut < absolute.size(); ++cut) {
      Inspector inspector = Inspector::for_proxy();
      inspector.set_destination({{"a.test", 80}});
      std::string cleared;
      inspector.receive(upgrade);
      REQUIRE(!inspector.next(cleared));
      cleared.clear();
      for (const auto& piece : {absolute.substr(0, cut), absolute.substr(cut)}) {
        inspector.receive(piece);
        while (const auto finding = inspector.next(cleared)) {
          inspector.set_destination({std::get<Inspector::Route>(*finding).to});
          cleared.clear();
        }
      }
      CHECK((cleared == absolute || cleared == "GET " + rest));
    }
  }
}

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
    CHECK(inspect_in_pieces(stream, 1000, 8080).finding == "unreadable");
  }
}

TEST_CASE("other protocols pass without waiting, except on the web's ports") {
  for (const auto& stream :
       {"SSH-2.0-x\r\nHost: b.test\r\n\r\n"s, "*1\r\n$4\r\nPING\r\n"s, "GET key\r\n"s, "no end"s,
        "{\"a\": \"GET / HTTP/1.1\"}\n"s, "SET agent libhttp/1.0\r\n"s, "\0\0\0\x10\0\3\0\0"s,
        "GET /key\r\nSET /key http://b.test/\r\nPI"s, "EHLO me\r\nDATA\r\nHost: b.test\r\n"s,
        request("CSeq: 1", "DESCRIBE rtsp://a.test:554/x RTSP/1.0")}) {
    CAPTURE(stream);
    CHECK(inspect(stream, 8080) == Result{stream});
    CHECK(inspect(stream + "\n", 80).finding == "unreadable");
    CHECK(inspect(stream + "\n", 443).finding == (stream.starts_with("SSH") ? "" : "unreadable"));
  }
}

TEST_CASE("a request that only a lenient server would take names no other host") {
  const std::string upgrade = request("Host: a.test\r\nUpgrade: websocket");
  for (const char* line : {"GET /", "GET x", "GET / RTSP/1.0", "OPTIONS * RTSP/1.0", "GET\xa0/",
                           "\x85GET\x1c/", "GET /\r\nX: 1\rY: 2", "GET /\r\n\r\n\1GET /"}) {
    CAPTURE(line);
    const std::string own = request("Host: a.test", line);
    const std::string other = request("Host: b.test", line);
    CHECK(inspect(own, 8080) == Result{own});
    CHECK(inspect(other, 8080).finding == "b.test");
    CHECK(inspect(upgrade + other, 80).finding == "b.test");
    for (const uint16_t port : {80, 443}) CHECK(inspect(own, port).finding == "unreadable");
  }
  CHECK(inspect(request("Host: b.test", "GET\xa0/ HTTP/1.1"), 8080).finding == "unreadable");
  CHECK(inspect(request("Host: b.test", "SSH-2.0-x /")).finding == "b.test");
  CHECK(inspect("GET /\r\nX: 1\rhost:b.test\n", 8080).finding == "b.test");
  CHECK(inspect("GET http://b.test/\r\n", 8080).finding == "b.test");
  CHECK(inspect_in_pieces("GET /\r\nHost: b.test", 1, 8080).cleared == "GET /\r\nHost");
}

TEST_CASE("neither an odd first word nor a PROXY header hides a request") {
  const std::string binary_header = "\r\n\r\n\0\r\nQUIT\n\x21\x11"s + sized(2, "ab\ncd efghij");
  for (const auto& start : {"G{T"s, "\0"s, "\x16x"s, "\x81\xff"s, "\0\0\0\x08x"s,
                            binary_header + "GET", "PROXY TCP4 192.0.2.1 192.0.2.2 1 2\r\nGET"s}) {
    CAPTURE(start);
    const std::string own = request("Host: a.test", start + " / HTTP/1.1");
    CHECK(inspect(own, 8080) == Result{own});
    CHECK(inspect(request("Host: b.test", start + " / HTTP/1.1"), 8080).finding == "b.test");
    CHECK(inspect(own, 80).cleared.find("HTTP") == std::string::npos);
  }
  CHECK(inspect("G{T / HTTP/1.1\rHost: b.test\r\r", 8080).finding == "b.test");
  CHECK(inspect(binary_header + hello({"b.test"}), 8443).finding == "b.test");
}

TEST_CASE("a binary protocol's data is not taken for a request") {
  const std::string quoted = request("Host: b.test");
  for (const auto& start :
       {"\0\0\0\x10\0\3\0\0Q\0insert into log values ('"s, std::string(2 * kLongestHead, '\0')}) {
    CHECK(inspect(start + quoted, 5432) == Result{start + quoted});
  }
}

TEST_CASE("an offer of HTTP/2 is dropped") {
  CHECK(inspect(request("Host: a.test\r\nUpgrade: h2c\r\nHTTP2-Settings: AA")).cleared ==
        request("Host: a.test"));
}

}  // namespace cordon
