// Both ends of the network benchmark: a web server that does nothing else, and its client.
//   traffic serve ADDRESS
//   traffic download|upload|connect HOST CLIENTS direct|proxy   prints bytes or requests a second

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <atomic>
#include <chrono>
#include <cstring>
#include <thread>

#include "base/base64.hpp"
#include "base/error.hpp"
#include "base/file.hpp"

namespace cordon {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto kDuration = std::chrono::milliseconds(500);
constexpr const char* kPort = "8080";
constexpr size_t kBlock = size_t{256} << 10;

const addrinfo* look_up(const std::string& host, const std::string& port) {
  const addrinfo hints{.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), port.c_str(), &hints, &found) != 0) throw_errno("look up", host);
  return found;
}

Fd make_socket() {
  Fd made(check(socket(AF_INET, SOCK_STREAM, 0), "make a socket"));
  const int on = 1;
  check(setsockopt(made.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "set up a socket");
  check(setsockopt(made.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on), "set up a socket");
  return made;
}

void answer_forever(int listener) {
  std::string block(kBlock, 'x');
  for (;;) {
    const Fd client(check(accept(listener, nullptr, nullptr), "accept"));
    if (recv(client.get(), block.data(), block.size(), 0) <= 0) continue;
    if (block.starts_with("GET /download")) {
      while (send(client.get(), block.data(), block.size(), MSG_NOSIGNAL) > 0) continue;
    } else if (block.starts_with("POST")) {
      while (recv(client.get(), block.data(), block.size(), 0) > 0) continue;
    } else {
      constexpr std::string_view kAnswer =
          "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok";
      send(client.get(), kAnswer.data(), kAnswer.size(), MSG_NOSIGNAL);
    }
  }
}

void serve(const std::string& address) {
  const Fd listener = make_socket();
  const addrinfo* own = look_up(address, kPort);
  check(bind(listener.get(), own->ai_addr, own->ai_addrlen), "bind");
  check(listen(listener.get(), SOMAXCONN), "listen");
  for (int i = 0; i < 3; ++i) std::thread(answer_forever, listener.get()).detach();
  write_all(STDOUT_FILENO, "ready\n");
  answer_forever(listener.get());
}

class Client {
 public:
  Client(const std::string& job, const std::string& host, bool by_proxy) : job_(job) {
    request_ = concat(job == "upload" ? "POST /" : "GET /", job, " HTTP/1.1\r\nHost: ", host,
                      job == "upload" ? "\r\nContent-Length: 999999999999" : "", "\r\n\r\n");
    if (!by_proxy) {
      server_ = look_up(host, kPort);
      return;
    }
    const char* variable = std::getenv("https_proxy");
    const std::string url = std::string(variable ? variable : "").substr(std::strlen("http://"));
    const size_t at = url.rfind('@');
    const size_t colon = url.rfind(':');
    server_ = look_up(url.substr(at + 1, colon - at - 1), url.substr(colon + 1));
    tunnel_ = concat("CONNECT ", host, ":", kPort, " HTTP/1.1\r\nHost: ", host, "\r\n");
    if (at != std::string::npos) {
      tunnel_ += concat("Proxy-Authorization: Basic ", base64(url.substr(0, at)), "\r\n");
    }
    tunnel_ += "\r\n";
  }

  uint64_t work_until(Clock::time_point end) const {
    std::string block(kBlock, 'x');
    uint64_t done = 0;
    for (Fd server; Clock::now() < end;) {
      if (!server) server = ask(block);
      const ssize_t moved = job_ == "upload" ? write(server.get(), block.data(), block.size())
                                             : read(server.get(), block.data(), block.size());
      if (moved <= 0) throw_errno("talk to the server");
      if (job_ == "connect") {
        expect_success(block);
        while (read(server.get(), block.data(), block.size()) > 0) continue;
        server.reset();
      }
      done += job_ == "connect" ? 1 : moved;
    }
    return done;
  }

 private:
  static void expect_success(std::string_view answer) {
    if (!answer.starts_with("HTTP/1.1 200")) throw SystemError("get through", EACCES);
  }

  Fd ask(std::string& block) const {
    Fd server = make_socket();
    check(connect(server.get(), server_->ai_addr, server_->ai_addrlen), "connect");
    if (!tunnel_.empty()) {
      write_all(server.get(), tunnel_);
      check(read(server.get(), block.data(), block.size()), "read from the proxy");
      expect_success(block);
    }
    write_all(server.get(), request_);
    return server;
  }

  std::string job_, request_, tunnel_;
  const addrinfo* server_;
};

void measure(const Client& client, uint64_t count) {
  std::atomic<uint64_t> done = 0;
  const auto start = Clock::now();
  {
    std::vector<std::jthread> threads(count);
    for (auto& thread : threads) {
      thread = std::jthread([&] { done += client.work_until(start + kDuration); });
    }
  }
  const std::chrono::duration<double> took = Clock::now() - start;
  write_all(STDOUT_FILENO, std::to_string(static_cast<double>(done) / took.count()) + "\n");
}

}  // namespace
}  // namespace cordon

int main(int count, char** words) try {
  const cordon::Strings given(words + 1, words + count);
  if (given.at(0) == "serve") cordon::serve(given.at(1));
  cordon::measure({given.at(0), given.at(1), given.at(3) == "proxy"}, std::stoul(given.at(2)));
  return 0;
} catch (const std::exception& error) {
  cordon::say(error.what());
  return 1;
}
