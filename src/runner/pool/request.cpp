#include "runner/pool/request.hpp"

#include <bit>
#include <nlohmann/json.hpp>

#include "base/base64.hpp"
#include "base/error.hpp"
#include "base/units.hpp"
#include "policy/write.hpp"

namespace cordon {
namespace {

std::string read_stdin(const JsonInput& input, bool as_base64) {
  if (!as_base64) return input.is_text() ? input.value().get<std::string>() : input.text();
  auto bytes = from_base64(input.text());
  if (!bytes) input.refuse("this is not base64", "use the standard alphabet");
  return std::move(*bytes);
}

// Sets `lossy` if bytes that are not UTF-8 had to be replaced.
std::string encoded(std::string_view bytes, bool as_base64, bool& lossy) {
  if (as_base64) return concat("\"", base64(bytes), "\"");
  const Json text(bytes);
  try {
    return text.dump();
  } catch (const Json::type_error&) {
    lossy = true;
    return json_text(text);
  }
}

// The length without a last character that is still incomplete.
size_t whole_characters(std::string_view bytes) {
  for (size_t back = 1; back <= std::min<size_t>(3, bytes.size()); ++back) {
    const int length = std::countl_one(static_cast<uint8_t>(bytes[bytes.size() - back]));
    if (length != 1) return static_cast<size_t>(length) > back ? bytes.size() - back : bytes.size();
  }
  return bytes.size();
}

}  // namespace

void read_request(const JsonInput& input, Request& request) {
  if (const auto id = input.find("id")) request.id = json_text(id->value());
  input.allow_keys({"id", "command", "policy", "stdin", "encoding", "stream", "capture"});
  if (const auto command = input.find("command")) {
    if (command->is_text()) {
      command->refuse("expected a list, found string", R"(write ["sh", "-c", "..."])");
    }
    if (!request.command.empty()) command->refuse("argv gives one too", "leave one out");
    request.command = command->texts();
  }
  if (const auto policy = input.find("policy")) request.policy = json_text(policy->value());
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
    const std::string size = capture->scalar();
    try {
      request.capture = parse_size(size);
    } catch (const Refusal& refusal) {
      capture->refuse(refusal.what(), refusal.fix());
    }
    if (request.capture > uint64_t{1} << 30) capture->refuse("more than 1G", "stream the output");
  }
  if (request.command.empty()) {
    input.refuse("there is no command to run", R"(add one, as in "command": ["make", "test"])");
  }
}

Result result_of(const Receipt& receipt) {
  return {exit_status(receipt.outcome), std::string(kind_of(receipt.outcome)),
          json_text(to_json(receipt))};
}

std::string reply_text(const Request& request, const Result& result,
                       const std::array<Output, 2>& outputs, std::string_view extra) {
  bool lossy = false;
  uint64_t dropped = 0;
  const auto member = [&](const Output& output) {
    const std::string_view bytes = output.bytes;
    // The cap may have cut a character in two.
    const size_t size =
        output.dropped > 0 && !request.base64 ? whole_characters(bytes) : bytes.size();
    dropped += output.dropped + bytes.size() - size;
    return encoded(bytes.substr(0, size), request.base64, lossy);
  };
  const std::string out = member(outputs[0]);
  const std::string err = member(outputs[1]);
  return concat(R"({"id":)", request.id, ",", extra, R"("stdout":)", out, R"(,"stderr":)", err,
                R"(,"dropped_bytes":)", dropped, lossy ? R"(,"lossy":true,)" : ",",
                std::string_view(result.receipt).substr(1));
}

std::string take_stream_line(const Request& request, int stream, Output& output, bool is_last) {
  const std::string_view bytes = output.bytes;
  const size_t size = is_last || request.base64 ? bytes.size() : whole_characters(bytes);
  if (size == 0) return "";
  bool lossy = false;
  const std::string data = encoded(bytes.substr(0, size), request.base64, lossy);
  output.bytes.erase(0, size);
  return concat(R"({"id":)", request.id, R"(,"stream":")", stream == 1 ? "stdout" : "stderr",
                R"(","data":)", data, lossy ? R"(,"lossy":true})" : "}");
}

}  // namespace cordon
