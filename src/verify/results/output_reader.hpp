#pragma once

#include <memory>

#include "verify/results/case_list.hpp"

namespace cordon::verify {

// Cuts a stream into lines, without colours. It drops the end of a very long one.
class LineSplitter {
 public:
  explicit LineSplitter(std::function<void(std::string_view)> take) : take_(std::move(take)) {}
  void add(std::string_view bytes);
  void finish();

 private:
  std::function<void(std::string_view)> take_;
  std::string line_;
};

// Reads what one kind of runner prints. It gets every line that is not empty, whoever printed it.
class OutputReader {
 public:
  explicit OutputReader(Allowance& shared) : allowance(shared), list(shared) {}
  virtual ~OutputReader() = default;
  OutputReader(const OutputReader&) = delete;
  OutputReader& operator=(const OutputReader&) = delete;

  virtual void read(std::string_view line) = 0;
  // The two streams arrive in no fixed order, so a runner that uses one is read from that alone.
  virtual bool reads_stderr() const { return false; }
  bool has_seen_runner() const { return is_seen; }
  // Returns nothing if the output is not this runner's.
  std::optional<CaseList> finish();

 protected:
  virtual void conclude() {}
  // A run has announced itself, and is incomplete until sum_up().
  void begin() { is_seen = is_running = true; }
  void sum_up(const TestCounts& counts);

  Allowance& allowance;
  CaseList list;
  TestCounts totals;  // as the runner gave them
  bool is_seen = false, is_running = false;
};

using MakeReader = std::unique_ptr<OutputReader> (*)(Allowance&);

std::unique_ptr<OutputReader> libtest_reader(Allowance& allowance);
std::unique_ptr<OutputReader> go_text_reader(Allowance& allowance);
// `show` gets what go would have printed without -json.
std::unique_ptr<OutputReader> go_json_reader(Allowance& allowance, bool is_verbose,
                                             std::function<void(std::string_view)> show);
std::unique_ptr<OutputReader> tap_reader(Allowance& allowance);
std::unique_ptr<OutputReader> pytest_reader(Allowance& allowance);
std::unique_ptr<OutputReader> unittest_reader(Allowance& allowance);
std::unique_ptr<OutputReader> ctest_reader(Allowance& allowance);
std::unique_ptr<OutputReader> meson_reader(Allowance& allowance);
std::unique_ptr<OutputReader> automake_reader(Allowance& allowance);
std::unique_ptr<OutputReader> prove_reader(Allowance& allowance);
std::unique_ptr<OutputReader> node_spec_reader(Allowance& allowance);
std::unique_ptr<OutputReader> jest_reader(Allowance& allowance);
std::unique_ptr<OutputReader> vitest_reader(Allowance& allowance);
std::unique_ptr<OutputReader> mocha_reader(Allowance& allowance);
std::unique_ptr<OutputReader> rspec_reader(Allowance& allowance);
std::unique_ptr<OutputReader> minitest_reader(Allowance& allowance);
std::unique_ptr<OutputReader> phpunit_reader(Allowance& allowance);
std::unique_ptr<OutputReader> surefire_reader(Allowance& allowance);
std::unique_ptr<OutputReader> zig_reader(Allowance& allowance);

// These take lines apart.
namespace lines {

inline bool has(std::string_view text, std::string_view part) {
  return text.find(part) != kNotFound;
}
// Returns all of `text` if it lacks the mark.
inline std::string_view before(std::string_view text, std::string_view mark) {
  return text.substr(0, text.find(mark));
}
inline std::string_view before_last(std::string_view text, std::string_view mark) {
  return text.substr(0, text.rfind(mark));
}
// Returns nothing of `text` if it lacks the mark.
inline std::string_view after(std::string_view text, std::string_view mark) {
  const size_t at = text.find(mark);
  return at == kNotFound ? std::string_view() : text.substr(at + mark.size());
}
inline size_t indent_of(std::string_view line) {
  return std::min(line.find_first_not_of(' '), line.size());
}
// These two remove what they find from the start of `text`.
bool skip(std::string_view& text, std::string_view start);
std::optional<uint64_t> skip_number(std::string_view& text);
// These two return 0 if there is no such number.
uint64_t number_before(std::string_view text, std::string_view mark);
uint64_t number_after(std::string_view text, std::string_view mark);
// Returns the counts of a runner that does not say how many passed.
TestCounts out_of(uint64_t total, uint64_t failed, uint64_t skipped);

}  // namespace lines
}  // namespace cordon::verify
