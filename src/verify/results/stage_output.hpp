#pragma once

#include <array>

#include "verify/results/output_reader.hpp"

namespace cordon::verify {

// Passes the output of a stage to the reader of every runner, as it arrives.
class StageOutput {
 public:
  // `own` reads the runner that the stage is known to start, and may be null.
  StageOutput(Allowance& allowance, std::unique_ptr<OutputReader> own);
  StageOutput(const StageOutput&) = delete;
  StageOutput& operator=(const StageOutput&) = delete;

  void add(int stream, std::string_view bytes);
  // Call this one first, when the stage has ended.
  std::optional<CaseList> own_results();
  // Returns the results of whatever other runners it recognised.
  std::optional<CaseList> other_results();

 private:
  void read(int stream, std::string_view line);

  std::unique_ptr<OutputReader> own_;
  std::vector<std::unique_ptr<OutputReader>> others_;
  std::array<LineSplitter, 2> streams_;
  size_t lines_ = 0;
};

}  // namespace cordon::verify
