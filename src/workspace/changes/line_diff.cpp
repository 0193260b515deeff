#include "workspace/changes/line_diff.hpp"

#include <array>
#include <unordered_map>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cordon {
namespace {

constexpr uint64_t kContext = 3;
constexpr size_t kAgreement = 2 * kContext + 1;               // lines between two hunks
constexpr size_t kNearest = 32, kFarthest = size_t{1} << 17;  // lines that are looked ahead

// The start of a line, or the end of the file.
struct LinePosition {
  uint64_t offset = 0, line = 0;
};
using LinePositions = std::array<LinePosition, 2>;

// Passes one line to `take`, in pieces.
template <typename Take>
void pass_line(FileWindow& file, LinePosition& place, Take take) {
  for (bool ended = false; !ended && place.offset < file.size();) {
    std::string_view piece = file.at(place.offset);
    const size_t end = piece.find('\n');
    ended = end != std::string_view::npos;
    if (ended) piece = piece.substr(0, end + 1);
    take(piece);
    place.offset += piece.size();
  }
  ++place.line;
}

LinePosition advanced(FileWindow& file, LinePosition place, uint64_t lines) {
  for (; lines > 0 && place.offset < file.size(); --lines) pass_line(file, place, [](auto) {});
  return place;
}

class Differ {
 public:
  Differ(FileWindow& before, FileWindow& after, const PatchSink& sink)
      : before_(before), after_(after), sink_(sink) {}

  void write() {
    LinePositions start{};
    for (LinePosition context = pass_common(start); !is_end(start);) {
      LinePositions end = start, next = start;
      LinePosition next_context;
      // Digests find the place, but only the bytes can say that nothing differs there.
      do {
        next = end = find_agreement(next);
        next_context = pass_common(next);
      } while (!is_end(next) && next[0].line - end[0].line < kAgreement);
      write_hunk(context, start, end);
      start = next;
      context = next_context;
    }
  }

 private:
  bool is_end(const LinePositions& places) const {
    return places[0].offset == before_.size() && places[1].offset == after_.size();
  }

  // Moves past the lines that are equal. Returns where the last few of them start.
  LinePosition pass_common(LinePositions& places) {
    const LinePositions first = places;
    std::array<uint64_t, kContext + 1> starts{first[0].offset};
    uint64_t lines = 0;
    for (uint64_t passed = 0;;) {
      const std::string_view one = before_.at(first[0].offset + passed);
      const std::string_view other = after_.at(first[1].offset + passed);
      const std::string_view same =
          one.substr(0, std::ranges::mismatch(one, other).in1 - one.begin());
      for (size_t at = 0; (at = same.find('\n', at)) != std::string_view::npos;) {
        starts.at(++lines % starts.size()) = first[0].offset + passed + ++at;
      }
      passed += same.size();
      if (!same.empty()) continue;
      const bool lacks_newline = starts.at(lines % starts.size()) < before_.size();
      if (one.empty() && other.empty() && lacks_newline)
        starts.at(++lines % starts.size()) = before_.size();
      break;
    }
    const uint64_t bytes = starts.at(lines % starts.size()) - first[0].offset;
    for (LinePosition& place : places) place = {place.offset + bytes, place.line + lines};
    const uint64_t line = lines - std::min(lines, kContext);
    return {starts.at(line % starts.size()), first[0].line + line};
  }

  struct Ahead {
    std::vector<LinePosition> places;  // of each line, and of their end
    std::vector<uint64_t> digests;     // of kAgreement lines from each place
  };
  static Ahead look_ahead(FileWindow& file, LinePosition place, size_t lines) {
    constexpr uint64_t kPrime = 0x100000001b3;
    Ahead ahead{{place}};
    std::vector<uint64_t>& digests = ahead.digests;
    while (digests.size() < lines && place.offset < file.size()) {
      uint64_t digest = kPrime;
      pass_line(file, place, [&](std::string_view piece) {
        for (const char byte : piece) digest = (digest ^ static_cast<uint8_t>(byte)) * kPrime;
      });
      digests.push_back(digest);
      ahead.places.push_back(place);
    }
    const size_t count = digests.size() - std::min(digests.size(), kAgreement - 1);
    for (size_t i = 0; i < count; ++i) {
      for (size_t j = 1; j < kAgreement; ++j) digests[i] = digests[i] * kPrime + digests[i + j];
    }
    digests.resize(count);
    return ahead;
  }

  // The result always lies past `from`.
  LinePositions find_agreement(const LinePositions& from) {
    if (from[0].offset == before_.size() || from[1].offset == after_.size()) {
      return {advanced(before_, from[0], UINT64_MAX), advanced(after_, from[1], UINT64_MAX)};
    }
    for (size_t lines = kNearest;; lines *= 4) {
      const Ahead one = look_ahead(before_, from[0], lines);
      const Ahead other = look_ahead(after_, from[1], lines);
      std::unordered_map<uint64_t, size_t> first;
      for (size_t i = 0; i < one.digests.size(); ++i) first.try_emplace(one.digests[i], i);
      std::pair best(one.places.size() - 1, other.places.size() - 1);
      const auto whole = best;
      for (size_t j = 0; j < std::min(other.digests.size(), best.first + best.second); ++j) {
        const auto found = first.find(other.digests[j]);
        if (found == first.end() || found->second + j == 0) continue;
        if (found->second + j < best.first + best.second) best = {found->second, j};
      }
      const LinePositions places{one.places[best.first], other.places[best.second]};
      if (best != whole || lines >= kFarthest || is_end(places)) return places;
    }
  }

  void write_lines(FileWindow& file, LinePosition from, LinePosition to, std::string_view sign) {
    while (from.offset < to.offset) {
      bool ended = false;
      sink_(sign);
      pass_line(file, from, [&](std::string_view piece) {
        sink_(piece);
        ended = piece.ends_with('\n');
      });
      if (!ended) sink_("\n\\ No newline at end of file\n");
    }
  }

  void write_hunk(LinePosition context, const LinePositions& start, const LinePositions& end) {
    const LinePosition last = advanced(before_, end[0], kContext);
    const uint64_t leading = start[0].line - context.line, trailing = last.line - end[0].line;
    const auto range = [&](size_t side) {
      const uint64_t count = leading + end.at(side).line - start.at(side).line + trailing;
      return concat(start.at(side).line - leading + (count > 0 ? 1 : 0), ",", count);
    };
    sink_(concat("@@ -", range(0), " +", range(1), " @@\n"));
    write_lines(before_, context, start[0], " ");
    write_lines(before_, start[0], end[0], "-");
    write_lines(after_, start[1], end[1], "+");
    write_lines(before_, end[0], last, " ");
  }

  FileWindow &before_, &after_;
  const PatchSink& sink_;
};

}  // namespace

std::string_view FileWindow::at(uint64_t offset) {
  constexpr uint64_t kPiece = 65536;
  if (offset >= size_) return {};
  if (offset < start_ || offset >= start_ + held_.size()) {
    start_ = offset - offset % kPiece;
    held_.resize(std::min(kPiece, size_ - start_));
    const ssize_t got = retry(
        [&] { return pread(file_.get(), held_.data(), held_.size(), static_cast<off_t>(start_)); });
    if (got < std::ssize(held_)) throw SystemError("read a kept file", got < 0 ? errno : ESTALE);
  }
  return std::string_view(held_).substr(offset - start_);
}

void write_hunks(FileWindow& before, FileWindow& after, const PatchSink& sink) {
  Differ(before, after, sink).write();
}

}  // namespace cordon
