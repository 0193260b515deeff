#pragma once

#include <fcntl.h>

#include "fuzz.hpp"
#include "network/intercept/http_filter.hpp"

// A connection to a host with rules and a secret, which a fuzzer plays both ends of.
struct FilteredConnection {
  // No frame's header and no path can hold a part of this.
  static constexpr std::string_view kSecret = "b long secret/with+spaces";

  static const cordon::RequestPolicy& policy() {
    static const cordon::RequestPolicy made(
        {.allow = {"a.test"},
         .rules = {{{"GET", "HEAD"}, "a.test", "/get/*"}, {{"POST"}, "a.test", "/post"}},
         .secrets = {{"a.test", "KEY", "KEY"}}},
        [](const std::string&) { return std::string(kSecret); });
    return made;
  }

  // This reads the rules in a second way.
  static bool is_allowed(std::string_view method, std::string_view target) {
    const std::string path = cordon::percent_decoded(target.substr(0, target.find('?')));
    if ((path + "/").find("/../") != std::string::npos) return false;
    return method == "POST" ? path == "/post"
                            : (method == "GET" || method == "HEAD") && path.starts_with("/get/");
  }

  // The script is a list of steps: a letter for what happens, a length, and that many bytes.
  void play(cordon::HttpFilter& filter, std::string_view script) {
    while (script.size() >= 2 && filter.state == cordon::HttpFilter::State::kOpen) {
      const int step = script[0] & 7;
      const std::string_view bytes = script.substr(2, static_cast<uint8_t>(script[1]));
      script.remove_prefix(2 + bytes.size());
      if (step == ('t' & 7)) {
        filter.tick();
      } else if (step == ('e' & 7)) {
        has_client_ended = true;
        filter.client_ended();
      } else if (step == ('f' & 7)) {
        has_server_ended = true;
        filter.server_ended(/*is_reset=*/!bytes.empty());
      } else if (step == ('q' & 7) || step == 0) {
        if (!has_client_ended) filter.from_client(bytes);
      } else if (!has_server_ended) {
        filter.from_server(bytes);
      }
      to_server += std::exchange(filter.to_server, {});
      to_client += std::exchange(filter.to_client, {});
      filter.produce();
    }
    log.flush();
  }

  static inline const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
  cordon::RequestLog log{nowhere};
  cordon::RequestGate gate{policy(), log, {"a.test", 443}, /*is_confidential=*/true};
  std::string to_server, to_client;
  bool has_client_ended = false, has_server_ended = false;
};
