#include <expat.h>

#include <memory>
#include <new>

#include "base/text.hpp"
#include "base/units.hpp"
#include "verify/results/junit_xml.hpp"

namespace cordon::verify {
namespace {

class JUnitParser {
 public:
  explicit JUnitParser(const std::function<void(const JUnitCase&)>& visit) : visit_(visit) {
    if (!parser_) throw std::bad_alloc();
    XML_Parser parser = parser_.get();
    // Left to find its own, Expat aborts the program where the kernel gives it no random bytes.
    XML_SetHashSalt(parser, reinterpret_cast<uintptr_t>(this) * monotonic_ms() | 1);
    XML_SetUserData(parser, this);
    XML_SetElementHandler(
        parser,
        [](void* self, const char* name, const char** attributes) {
          of(self).open(name, attributes);
        },
        [](void* self, const char* name) { of(self).close(name); });
    XML_SetCharacterDataHandler(parser, [](void* self, const char* text, int size) {
      if (of(self).is_in_failure_) of(self).case_.text.append(text, size);
    });
    // Entities could blow a small file up, and no runner declares any.
    XML_SetStartDoctypeDeclHandler(
        parser, [](void* self, const char*, const char*, const char*, int) { of(self).stop(); });
  }

  // In one piece, since Expat scans a long token again for each piece that adds to it.
  bool read(std::string_view text) {
    return XML_Parse(parser_.get(), text.data(), static_cast<int>(text.size()), 1) == XML_STATUS_OK;
  }

 private:
  static JUnitParser& of(void* self) { return *static_cast<JUnitParser*>(self); }
  void stop() { XML_StopParser(parser_.get(), XML_FALSE); }

  static std::string_view attribute(const char** attributes, std::string_view name) {
    for (; *attributes; attributes += 2) {
      if (*attributes == name) return attributes[1];
    }
    return {};
  }

  // Surefire's <flakyFailure> is a try that a later one made good, so it counts for nothing.
  void open(std::string_view name, const char** attributes) {
    constexpr size_t kDeepest = 1000;
    if (depth_ == 0 ? !name.starts_with("testsuite") : depth_ > kDeepest) stop();
    ++depth_;
    if (name == "testcase") {
      case_ = {std::string(attribute(attributes, "name")),
               std::string(attribute(attributes, "classname")),
               std::string(attribute(attributes, "file"))};
    } else if (case_.status == TestStatus::kFailed) {
      return;
    } else if (name == "failure" || name == "error") {
      case_.status = TestStatus::kFailed;
      case_.message = attribute(attributes, "message");
      is_in_failure_ = true;
    } else if (name == "skipped") {
      case_.status = TestStatus::kSkipped;
    }
  }

  void close(std::string_view name) {
    --depth_;
    is_in_failure_ = false;
    if (name != "testcase") return;
    visit_(case_);
    case_ = {};
  }

  const std::function<void(const JUnitCase&)>& visit_;
  // With one encoding, whatever the document says, no byte grows into three.
  std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser_{XML_ParserCreate("UTF-8"),
                                                                       XML_ParserFree};
  JUnitCase case_;
  size_t depth_ = 0;
  bool is_in_failure_ = false;
};

// Runners copy control codes and broken UTF-8 from tests' output, though XML has no room for them.
std::string as_xml_characters(std::string_view text) {
  std::string clean(text);
  for (size_t at = 0; at < clean.size();) {
    const auto byte = static_cast<unsigned char>(clean[at]);
    const std::string_view rest = text.substr(at);
    size_t length = byte >= ' ' || byte == '\n' || byte == '\t' || byte == '\r' ? 1 : 0;
    if (byte >= 0x80) {
      const bool is_banned = rest.starts_with("\xef\xbf\xbe") || rest.starts_with("\xef\xbf\xbf");
      length = is_banned ? 0 : utf8_length(rest);
    } else if (byte == '&' && rest.starts_with("&#")) {
      const std::string_view digits = rest.substr(2, rest.substr(2, 3).find(';'));
      const uint64_t code = digits.size() < 3 ? parse_unsigned(digits).value_or(' ') : ' ';
      if (code < ' ' && code != '\n' && code != '\t' && code != '\r') length = 0;
    }
    if (length == 0) clean[at] = '?';
    at += std::max<size_t>(length, 1);
  }
  return clean;
}

}  // namespace

bool can_read_junit() { return true; }

bool visit_junit(std::string_view text, const std::function<void(const JUnitCase&)>& visit) {
  return JUnitParser(visit).read(as_xml_characters(text));
}

}  // namespace cordon::verify
