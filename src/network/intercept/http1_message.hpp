#pragma once

#include <optional>

#include "network/intercept/request_gate.hpp"

// The parts of HTTP/1 that proxy/http.hpp does not read: the head of a response, and bodies.
namespace cordon {

struct ResponseHead {
  std::string_view status_line;
  unsigned status = 0;
  HttpFields fields;
  std::optional<uint64_t> content_length;
  bool chunked = false;
};

// Returns nothing if it is malformed, or if its body could end in two places.
std::optional<ResponseHead> parse_response_head(std::string_view head);
void append_fields(const HttpFields& fields, std::string& out);

// Takes the framing off one body.
class BodyReader {
 public:
  static BodyReader of_length(uint64_t length);
  static BodyReader in_chunks() { return {State::kChunkSize, 0}; }
  static BodyReader until_close() { return {State::kUntilClose, 0}; }

  // Consumes the start of `bytes`, and returns the content in it. Call it until `bytes` is empty or
  // the body is over.
  std::string_view read(std::string_view& bytes);

  bool is_done() const { return state_ == State::kDone; }
  bool is_malformed() const { return state_ == State::kMalformed; }
  bool ends_at_close() const { return state_ == State::kUntilClose; }
  bool is_chunked() const { return is_chunked_; }
  const HttpFields& trailers() const { return trailers_; }

 private:
  enum class State { kContent, kUntilClose, kChunkSize, kChunkEnd, kTrailer, kDone, kMalformed };

  BodyReader(State state, uint64_t left)
      : state_(state), left_(left), is_chunked_(state == State::kChunkSize) {}
  State state_after_line();

  State state_;
  uint64_t left_;  // of the content, or of this chunk
  bool is_chunked_;
  std::string line_;
  HttpFields trailers_;
  size_t trailer_bytes_ = 0;
};

}  // namespace cordon
