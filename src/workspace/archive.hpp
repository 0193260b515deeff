#pragma once

#include <map>
#include <string>
#include <string_view>

#include "workspace/tree.hpp"

namespace cordon {

// Values in a file of Cordon's own, for a later process. One function lists them for both ways.
class Archive {
 public:
  Archive() = default;  // to write
  // To read. Refuses text that has been cut short.
  explicit Archive(std::string_view text) : unread_(text), reads_(true) {}

  template <typename... Values>
  void transfer(Values&... values) {
    (transfer_one(values), ...);
  }
  const std::string& text() const { return written_; }

 private:
  void transfer_one(std::string& word);
  void transfer_one(Paths& paths);
  void transfer_one(std::map<std::string, std::string, PathOrder>& pairs);
  void transfer_one(Tree& tree);
  template <std::integral Number>
  void transfer_one(Number& number) {
    number = static_cast<Number>(transfer_number(static_cast<uint64_t>(number)));
  }
  uint64_t transfer_number(uint64_t number);

  std::string written_;
  std::string_view unread_;
  bool reads_ = false;
};

}  // namespace cordon
