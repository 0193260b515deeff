#include "runner/pool/request.hpp"

#include <bit>
#include <nlohmann/json.hpp>

#include "base/base64.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/units.hpp"
#include "policy/write.hpp"
#include "runner/lasting/sandbox_path.hpp"

namespace cordon {
namespace {

std::string read_stdin(const JsonInput& input, bool as_base64) {
  if (!as_base64) return input.is_text() ? input.value().get<std::string>() : input.text();
  auto bytes = from_base64(input.text());
  if (!bytes) input.refuse("this is not base64", "use the standard alphabet");
  return std::move(*bytes);
}

// The length without a last character that is still incomplete.
size_t whole_characters(std::string_view bytes) {
  for (size_t back = 1; back <= std::min<size_t>(3, bytes.size()); ++back) {
    const int length = std::countl_one(static_cast<uint8_t>(bytes[bytes.size() - back]));
    if (length != 1) return static_cast<size_t>(length) > back ? bytes.size() - back : bytes.size();
  }
  return bytes.size();
}

// Writes JSON strings a piece at a time, so that large output is never held twice.
class Encoder {
 public:
  Encoder(bool as_base64, const TextSink& sink) : as_base64_(as_base64), sink_(sink) {}

  void write(std::string_view bytes) {
    constexpr size_t kPiece = 3 << 14;  // whole groups of base64
    sink_("\"");
    while (!bytes.empty()) {
      std::string_view piece = bytes.substr(0, kPiece);
      if (!as_base64_ && bytes.size() > kPiece) piece = piece.substr(0, whole_characters(piece));
      bytes.remove_prefix(piece.size());
      if (as_base64_) {
        sink_(base64(piece));
      } else {
        const std::string text = quoted(Json(piece));
        sink_(std::string_view(text).substr(1, text.size() - 2));
      }
    }
    sink_("\"");
  }
  // A member, if bytes that are not UTF-8 had to be replaced.
  std::string_view lossy() const { return lossy_ ? R"(,"lossy":true)" : ""; }

 private:
  std::string quoted(const Json& text) {
    try {
      return inert_json(text.dump());
    } catch (const Json::type_error&) {
      lossy_ = true;
      return inert_json(json_text(text));
    }
  }

  const bool as_base64_;
  const TextSink& sink_;
  bool lossy_ = false;
};

// Takes nlohmann's events, and keeps nothing but the id.
class IdFinder {
 public:
  bool null() { return pass(); }
  bool boolean(bool /*value*/) { return pass(); }
  bool number_integer(int64_t value) { return take(value); }
  bool number_unsigned(uint64_t value) { return take(value); }
  bool number_float(double value, const std::string& /*text*/) { return take(value); }
  bool string(std::string& text) { return take(text); }
  bool binary(Json::binary_t& /*bytes*/) { return pass(); }
  bool start_object(size_t /*size*/) { return ++depth_, pass(); }
  bool start_array(size_t /*size*/) { return ++depth_, pass(); }
  bool end_object() { return --depth_ > 0; }
  bool end_array() { return --depth_ > 0; }
  bool key(std::string& name) {
    is_next_ = depth_ == 1 && name == "id";
    return true;
  }
  static bool parse_error(size_t, const std::string&, const Json::exception&) { return false; }

  const std::string& id() const { return id_; }

 private:
  bool pass() const { return !is_next_; }
  template <typename Value>
  bool take(const Value& value) {
    if (is_next_) id_ = json_text(Json(value));
    return pass();
  }

  std::string id_ = "null";
  size_t depth_ = 0;
  bool is_next_ = false;
};

// For the words that the library is given apart from the JSON, whose limits these are.
void refuse_long_command(const Request& request) {
  constexpr size_t kMostWords = 250'000;
  size_t bytes = 0;
  for (const auto& word : request.command) bytes += word.size();
  if (request.command.size() > kMostWords || bytes > kLargestInput) {
    throw Refusal("the command has more than 250,000 words or 16 MiB",
                  "give them in a file, or on stdin");
  }
}

void read_sandbox_keys(const JsonInput& input, Request& request) {
  Task& task = request.task;
  for (const auto& [key, kind] : {std::pair{"start", Task::kStart},
                                  {"sandbox", Task::kExec},
                                  {"cp", Task::kCopy},
                                  {"snapshot", Task::kSnapshot},
                                  {"stop", Task::kStop}}) {
    const auto value = input.find(key);
    if (!value) continue;
    if (task.kind != Task::kRun) value->refuse("a request does one thing", "send two");
    task.kind = kind;
    if (kind != Task::kExec && !request.command.empty())
      value->refuse("this takes no command", R"(send that with "sandbox" and the name)");
    if (kind != Task::kStart && kind != Task::kExec && !task.policy.empty())
      value->refuse("this takes no policy", "leave it out");
    if (kind != Task::kCopy && kind != Task::kSnapshot) {
      task.sandbox = value->text();
      continue;
    }
    request.command = value->texts();
    if (request.command.size() != 2)
      value->refuse("expected two words", concat("give those of cordon ", key));
    if (kind == Task::kSnapshot) {
      task.sandbox = request.command[0];
      continue;
    }
    for (const auto& path : request.command) {
      if (const auto name = sandbox_named_in(path)) task.sandbox = *name;
    }
  }
}

}  // namespace

std::string find_id(std::string_view line) {
  IdFinder finder;
  Json::sax_parse(line, &finder, Json::input_format_t::json, true, true);
  return finder.id();
}

size_t footprint(const Request& request) {
  size_t bytes = request.id.size() + request.task.policy.size() + request.input.size();
  for (const auto& word : request.command) bytes += sizeof(std::string) + word.size();
  return bytes;
}

void read_request(const JsonInput& input, Request& request) {
  if (const auto id = input.find("id")) request.id = exact_json_text(id->value());
  input.allow_keys({"id", "command", "policy", "stdin", "encoding", "stream", "capture", "start",
                    "sandbox", "cp", "snapshot", "stop"});
  if (const auto command = input.find("command")) {
    if (command->is_text()) {
      command->refuse("expected a list, found string", R"(write ["sh", "-c", "..."])");
    }
    if (!request.command.empty()) command->refuse("argv gives one too", "leave one out");
    request.command = command->texts();
  }
  if (const auto policy = input.find("policy"))
    request.task.policy = exact_json_text(policy->value());
  if (const auto encoding = input.find("encoding")) {
    request.base64 = encoding->text() == "base64";
    if (!request.base64 && encoding->text() != "utf-8") {
      encoding->refuse("unknown encoding", "write base64 or utf-8");
    }
  }
  if (const auto text = input.find("stdin")) {
    if (!request.input.empty()) text->refuse("the command is given two inputs", "leave one out");
    request.input = read_stdin(*text, request.base64);
  }
  if (const auto stream = input.find("stream")) request.stream = stream->boolean();
  if (const auto capture = input.find("capture")) {
    request.capture = capture->parsed(capture->scalar(), parse_size);
    if (request.capture > uint64_t{1} << 30) capture->refuse("more than 1G", "stream the output");
  }
  refuse_long_command(request);
  read_sandbox_keys(input, request);
  if (request.command.empty() &&
      (request.task.kind == Task::kRun || request.task.kind == Task::kExec)) {
    input.refuse("there is no command to run", R"(add one, as in "command": ["make", "test"])");
  }
}

Result result_of(const Receipt& receipt, const std::string& digest) {
  Json object = to_json(receipt);
  if (!digest.empty()) object["policy_digest"] = digest;
  return {exit_status(receipt.outcome), std::string(kind_of(receipt.outcome)),
          inert_json(json_text(object))};
}

void write_reply(const Request& request, const Result& result, const std::array<Output, 2>& outputs,
                 const TextSink& sink) {
  Encoder encoder(request.base64, sink);
  uint64_t dropped = 0;
  sink(concat(R"({"id":)", request.id));
  if (request.bad_line) sink(concat(R"(,"line":)", *request.bad_line));
  for (const Output& output : outputs) {
    std::string_view bytes = output.bytes;
    // The cap may have cut a character in two.
    if (output.dropped > 0 && !request.base64) bytes = bytes.substr(0, whole_characters(bytes));
    dropped += output.dropped + output.bytes.size() - bytes.size();
    sink(&output == outputs.data() ? R"(,"stdout":)" : R"(,"stderr":)");
    encoder.write(bytes);
  }
  sink(concat(R"(,"dropped_bytes":)", dropped, encoder.lossy(), ","));
  sink(std::string_view(result.receipt).substr(1));
}

bool write_streamed(const Request& request, int stream, Output& output, bool is_last,
                    const TextSink& sink) {
  const std::string_view bytes = output.bytes;
  const size_t size = is_last || request.base64 ? bytes.size() : whole_characters(bytes);
  if (size == 0) return false;
  Encoder encoder(request.base64, sink);
  sink(concat(R"({"id":)", request.id, R"(,"stream":")", stream == 1 ? "stdout" : "stderr",
              R"(","data":)"));
  encoder.write(bytes.substr(0, size));
  sink(concat(encoder.lossy(), "}"));
  output.bytes.erase(0, size);
  return true;
}

}  // namespace cordon
