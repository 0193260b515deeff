#pragma once

#include <set>

#include "network/proxy/journal.hpp"
#include "policy/receipt.hpp"

namespace cordon {

// What the interceptor tells the supervisor. It holds no header, query or body, and its size is
// bounded however long the sandbox lasts.
class RequestLog {
 public:
  explicit RequestLog(int channel) : journal_(channel) {}

  void count(const std::string& host, const std::string& rule, const RequestCount& more);
  // `wanted_rule` would have let it through, or is empty.
  void deny(const std::string& host, const std::string& message, const std::string& wanted_rule);
  void tell(const std::string& message);
  // The client refused the run's certificate, or hung up on seeing it.
  void note_distrust(const std::string& host, bool is_certain);

  bool has_news() const { return has_news_; }
  // Sends the counts, which would cost too much one by one.
  void flush();

 private:
  Journal journal_;
  RequestCounts unsent_;
  std::set<std::string> hung_up_;  // hosts whose client made no request
  size_t told_ = 0;
  bool has_news_ = false;
};

}  // namespace cordon
