// The Test Anything Protocol, with subtests.

#include "verify/results/output_reader.hpp"

namespace cordon::verify {
namespace {

using namespace lines;

struct TapPoint {
  std::string name;
  TestStatus status;
};

// Reads "not ok 3 - name # TODO why".
std::optional<TapPoint> read_tap_point(std::string_view line) {
  TapPoint point{"", skip(line, "not ") ? TestStatus::kFailed : TestStatus::kPassed};
  if (line != "ok" && !line.starts_with("ok ")) return std::nullopt;
  line = trim(line.substr(2));
  skip_number(line);
  line = trim(line);
  skip(line, "- ");
  for (size_t at = 0; at < line.size(); ++at) {
    if (line[at] == '#' && (at == 0 || line[at - 1] == ' ')) {
      const std::string word = lowercase(trim(line.substr(at + 1, 8)));
      const bool is_excused = word.starts_with("skip") || word.starts_with("todo");
      if (is_excused) point.status = TestStatus::kSkipped;
      if (is_excused || word.starts_with("time")) break;
    }
    if (line.substr(at).starts_with("\\#") || line.substr(at).starts_with("\\\\")) ++at;
    point.name += line[at];
  }
  point.name = std::string(trim(point.name)).substr(0, kLongestTestName);
  return point;
}

class TapReader : public OutputReader {
 public:
  using OutputReader::OutputReader;

  void read(std::string_view line) override {
    const size_t indent = indent_of(line);
    std::string_view text = line.substr(indent);
    if (yaml_indent_ && indent >= *yaml_indent_) return read_yaml(text, indent == *yaml_indent_);
    yaml_indent_.reset();
    const size_t depth = indent / 4;
    const bool is_aligned = indent % 4 == 0 && depth < kDeepest;
    if (text == "---" && last_) {
      yaml_indent_ = indent;
      is_explaining_ = true;
    } else if (text.starts_with('#')) {
      if (last_ && !text.starts_with("# Subtest") && !text.starts_with("# tests "))
        explain(text.substr(1));
    } else if (!is_aligned) {
      return;
    } else if (text.starts_with("ok") || text.starts_with("not ok")) {
      const bool opens = text.ends_with(" {") && has(text, " # time=");
      auto point = read_tap_point(text);
      if (point && opens) buffered_[depth] = std::move(*point);
      if (point && !opens) take(std::move(*point), depth);
    } else if (text == "}") {
      if (const auto point = buffered_.extract(depth)) take(std::move(point.mapped()), depth);
    } else if (depth == 0 && skip(text, "1..")) {
      read_plan(text);
    } else if (depth == 0 && text.starts_with("TAP version ")) {
      end_stream();
      begin();
    } else if (text.starts_with("Bail out!")) {
      list.results().is_complete = false;
    }
  }

 private:
  static constexpr size_t kDeepest = 16;

  // A test point is held until all that describes it has been read.
  struct Held {
    TapPoint point;
    size_t depth;
    std::string message, file;
    bool is_suite = false;
  };

  void take(TapPoint point, size_t depth) {
    settle();
    if (depth == 0) ++points_;
    last_ = {std::move(point), depth};
  }

  void explain(std::string_view text) {
    constexpr size_t kEnough = 4096;
    if (last_ && last_->point.status == TestStatus::kFailed && last_->message.size() < kEnough)
      last_->message.append(text).append("\n");
  }

  void read_yaml(std::string_view text, bool is_key) {
    if (is_key && text == "...") return yaml_indent_.reset();
    if (is_key && last_) {
      const std::string_view key = before(text, ":"), value = trim(after(text, ":"));
      if (key == "type") last_->is_suite = value == "'suite'";
      if (key == "location") last_->file = before(after(value, "'"), ":");
      is_explaining_ = !contains(
          split("duration_ms type location failureType code name stack at source", ' '), key);
      if (key == "error" || key == "message") text = value;
      if (text.starts_with('|') || text.starts_with('>')) return;
    }
    if (is_explaining_) explain(text);
  }

  // Subtests come before the test that holds them, which then stands only for a failure of its own.
  void settle() {
    if (!last_) return;
    const Held held = std::move(*last_);
    last_.reset();
    const auto& [name, status] = held.point;
    while (levels_.size() <= held.depth) levels_.emplace_back(allowance);
    CaseList inner(allowance);
    for (; levels_.size() > held.depth + 1; levels_.pop_back())
      inner.append(std::move(levels_.back()));
    const TestCounts counts = inner.results().counts();
    const bool is_file = !has(name, " ") && (name.ends_with("js") || name.ends_with(".ts"));
    const bool fits = allowance.take(3 * name.size() * inner.cases().size());
    inner.results().names_every_test &= fits;
    for (TestCase& test : inner.cases()) {
      if (status == TestStatus::kSkipped) test.status = status;
      if (!fits) continue;
      test.name = test.name.empty() ? name : concat(name, " > ", test.name);
      test.group = held.is_suite || is_file ? concat(name, " > ", test.group) : name;
      if (is_file) test.file = name;
    }
    CaseList& level = levels_.back();
    level.append(std::move(inner));
    const bool has_failed = status == TestStatus::kFailed;
    if (has_failed ? counts.failed > 0
                   : counts.total() > 0 || (held.is_suite && status == TestStatus::kPassed))
      return;
    level.add(name, status, "", is_file ? name : held.file);
    level.explain(held.message);
  }

  void read_plan(std::string_view text) {
    const auto count = skip_number(text);
    if (!count || !(text.empty() || trim(text).starts_with('#'))) return;
    if (planned_) end_stream();
    settle();
    begin();
    planned_ = count;
    if (points_ > 0) end_stream();
  }

  // Lines that start with "ok" are common. Without a plan or a version they are not TAP.
  void end_stream() {
    settle();
    if (is_running) {
      if (!planned_ || points_ < *planned_) list.results().is_complete = false;
      for (CaseList& level : levels_) list.append(std::move(level));
    }
    levels_.clear();
    planned_.reset();
    points_ = 0;
    is_running = false;
  }

  void conclude() override { end_stream(); }

  std::vector<CaseList> levels_;         // the tests at each depth that wait for their parent
  std::map<size_t, TapPoint> buffered_;  // older versions of tap put subtests in braces after these
  std::optional<Held> last_;
  std::optional<size_t> yaml_indent_;
  bool is_explaining_ = false;
  std::optional<uint64_t> planned_;
  uint64_t points_ = 0;
};

}  // namespace

std::unique_ptr<OutputReader> tap_reader(Allowance& allowance) {
  return std::make_unique<TapReader>(allowance);
}

}  // namespace cordon::verify
