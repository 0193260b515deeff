#include "network/intercept/http1_message.hpp"

#include "network/proxy/http.hpp"

namespace cordon {
namespace {

bool is_one_line(std::string_view text) {
  return std::ranges::all_of(
      text, [](char byte) { return static_cast<uint8_t>(byte) >= ' ' || byte == '\t'; });
}

std::optional<HttpField> parse_field(std::string_view line) {
  const size_t colon = line.find(':');
  if (colon == 0 || colon == kNotFound || !is_one_line(line) ||
      !std::ranges::all_of(line.substr(0, colon), is_token_character)) {
    return {};
  }
  return HttpField{std::string(line.substr(0, colon)), std::string(trim(line.substr(colon + 1)))};
}

bool read_framing(ResponseHead& head) {
  for (const HttpField& field : head.fields) {
    if (field.has_odd_punctuation()) continue;
    if (field.is("content-length")) {
      const auto length = parse_unsigned(field.value);
      if (!length || head.content_length.value_or(*length) != *length) return false;
      head.content_length = length;
    } else if (field.is("transfer-encoding")) {
      if (head.chunked || lowercase(field.value) != "chunked") return false;
      head.chunked = true;
    }
  }
  return !head.chunked || !head.content_length;
}

}  // namespace

std::optional<ResponseHead> parse_response_head(std::string_view head) {
  ResponseHead parsed;
  for (std::string_view line : split(head, '\n')) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (parsed.status == 0) {
      parsed.status_line = line;
      parsed.status = parse_status(line).value_or(0);
      if (parsed.status < 100 || !line.starts_with("HTTP/") || !is_one_line(line)) return {};
    } else if (!line.empty()) {
      auto field = parse_field(line);
      if (!field) return {};
      parsed.fields.push_back(std::move(*field));
    }
  }
  if (parsed.status == 0 || !read_framing(parsed)) return {};
  return parsed;
}

void append_fields(const HttpFields& fields, std::string& out) {
  for (const HttpField& field : fields) {
    out.append(field.name).append(": ").append(field.value).append("\r\n");
  }
  out += "\r\n";
}

BodyReader BodyReader::of_length(uint64_t length) {
  return {length == 0 ? State::kDone : State::kContent, length};
}

std::string_view BodyReader::read(std::string_view& bytes) {
  if (is_done() || is_malformed()) return {};
  if (state_ == State::kUntilClose) return std::exchange(bytes, {});
  if (state_ == State::kContent) {
    const std::string_view content = bytes.substr(0, std::min<uint64_t>(left_, bytes.size()));
    bytes.remove_prefix(content.size());
    left_ -= content.size();
    if (left_ == 0) state_ = is_chunked_ ? State::kChunkEnd : State::kDone;
    return content;
  }
  const size_t taken = std::min(bytes.find('\n'), bytes.size() - 1) + 1;
  line_ += bytes.substr(0, taken);
  bytes.remove_prefix(taken);
  if (line_.size() + trailer_bytes_ > kLongestHead) {
    state_ = State::kMalformed;
  } else if (line_.ends_with('\n')) {
    state_ = state_after_line();
    line_.clear();
  }
  return {};
}

BodyReader::State BodyReader::state_after_line() {
  if (state_ == State::kChunkSize) {
    const auto size = parse_chunk_size(line_);
    if (!size) return State::kMalformed;
    left_ = *size;
    return left_ == 0 ? State::kTrailer : State::kContent;
  }
  if (line_ == "\r\n") return state_ == State::kTrailer ? State::kDone : State::kChunkSize;
  if (state_ != State::kTrailer || !line_.ends_with("\r\n")) return State::kMalformed;
  auto field = parse_field(std::string_view(line_).substr(0, line_.size() - 2));
  if (!field) return State::kMalformed;
  trailers_.push_back(std::move(*field));
  trailer_bytes_ += line_.size();
  return State::kTrailer;
}

}  // namespace cordon
