#include "verify/results/stage_output.hpp"

namespace cordon::verify {
namespace {

// The first of these run whole programs, and may show what the other runners printed in those.
constexpr size_t kHarnesses = 4;
constexpr MakeReader kReaders[] = {
    ctest_reader, meson_reader,  automake_reader, prove_reader,     libtest_reader,  go_text_reader,
    tap_reader,   pytest_reader, unittest_reader, node_spec_reader, jest_reader,     vitest_reader,
    mocha_reader, rspec_reader,  minitest_reader, phpunit_reader,   surefire_reader, zig_reader};

}  // namespace

StageOutput::StageOutput(Allowance& allowance, std::unique_ptr<OutputReader> own)
    : own_(std::move(own)),
      streams_{LineSplitter([this](std::string_view line) { read(1, line); }),
               LineSplitter([this](std::string_view line) { read(2, line); })} {
  for (const MakeReader make : kReaders) others_.push_back(make(allowance));
}

void StageOutput::add(int stream, std::string_view bytes) {
  if (own_ || !others_.empty()) streams_.at(stream - 1).add(bytes);
}

void StageOutput::read(int stream, std::string_view line) {
  // A guess is not worth slowing down a stage that prints without end.
  constexpr size_t kMostGuessedLines = 1'000'000;
  if (++lines_ > kMostGuessedLines || (own_ && own_->has_seen_runner())) others_.clear();
  if (own_ && (stream == 1 || own_->reads_stderr())) own_->read(line);
  for (const auto& reader : others_) {
    if (stream == 1 || reader->reads_stderr()) reader->read(line);
  }
}

std::optional<CaseList> StageOutput::own_results() {
  for (LineSplitter& stream : streams_) stream.finish();
  return own_ ? own_->finish() : std::nullopt;
}

std::optional<CaseList> StageOutput::other_results() {
  std::optional<CaseList> all;
  for (size_t i = 0; i < others_.size() && !(i == kHarnesses && all); ++i) {
    auto found = others_[i]->finish();
    if (found && all) all->append(std::move(*found));
    if (found && !all) all = std::move(found);
  }
  return all;
}

}  // namespace cordon::verify
