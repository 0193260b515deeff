// Maven's settings.xml and toolchains.xml. Debian's pugixml would start the C++ library's streams
// in every run, so this uses Expat.

#include <expat.h>

#include <memory>
#include <new>

#include "base/units.hpp"
#include "host/settings/filter.hpp"

namespace cordon {
namespace {

std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : text) {
    result += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : std::string(1, c);
  }
  return result;
}

class XmlReader {
 public:
  XmlReader(std::string_view root, SettingsFilter& filter) : root_(root), filter_(filter) {
    if (!parser_) throw std::bad_alloc();
    XML_Parser parser = parser_.get();
    // Left to find its own, Expat aborts the program where the kernel gives it no random bytes.
    XML_SetHashSalt(parser_.get(), reinterpret_cast<uintptr_t>(this) * monotonic_ms() | 1);
    XML_SetUserData(parser, this);
    XML_SetElementHandler(
        parser,
        [](void* self, const char* name, const char** attributes) {
          of(self).open(name, attributes);
        },
        [](void* self, const char*) { of(self).close(); });
    XML_SetCharacterDataHandler(parser, [](void* self, const char* text, int size) {
      of(self).open_.back().text.append(text, size);
    });
    XML_SetCommentHandler(parser,
                          [](void* self, const char*) { of(self).filter_.withhold_comment(); });
    XML_SetProcessingInstructionHandler(
        parser, [](void* self, const char*, const char*) { of(self).filter_.withhold_comment(); });
    // Entities could blow a small file up, and Maven takes none.
    XML_SetStartDoctypeDeclHandler(
        parser, [](void* self, const char*, const char*, const char*, int) { of(self).stop(); });
  }

  Sifted read(std::string_view text) {
    const auto status = XML_Parse(parser_.get(), text.data(), static_cast<int>(text.size()), 1);
    return status == XML_STATUS_OK ? std::move(rebuilt_) : std::nullopt;
  }

 private:
  struct Element {
    std::string name, text, children;
    bool has_children = false;
  };

  static XmlReader& of(void* self) { return *static_cast<XmlReader*>(self); }
  void stop() { XML_StopParser(parser_.get(), XML_FALSE); }

  void open(std::string_view name, const char** attributes) {
    constexpr size_t kDeepest = 32;
    if (open_.empty() ? name != root_ : open_.size() > kDeepest) stop();
    for (; *attributes; attributes += 2) {
      const std::string_view attribute = *attributes;
      if (!attribute.starts_with("xmlns") && attribute != "xsi:schemaLocation") filter_.withhold();
    }
    if (!open_.empty()) open_.back().has_children = true;
    open_.push_back({std::string(name)});
  }

  std::string content_of(const Element& element) {
    const std::string_view text = trim(element.text);
    if (element.has_children || text.empty()) {
      if (!text.empty()) filter_.withhold();
      return element.children.empty() ? "" : "\n" + element.children;
    }
    std::vector<std::string_view> key;
    for (size_t depth = 1; depth < open_.size(); ++depth) key.emplace_back(open_[depth].name);
    return escaped(filter_.pass(key, text).value_or(""));
  }

  void close() {
    const std::string content = content_of(open_.back());
    const std::string name = std::move(open_.back().name);
    open_.pop_back();
    const std::string element = concat("<", name, ">", content, "</", name, ">\n");
    if (open_.empty()) {
      rebuilt_ = element;
    } else if (!content.empty()) {
      open_.back().children += element;
    }
  }

  std::string_view root_;
  SettingsFilter& filter_;
  std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser_{XML_ParserCreate(nullptr),
                                                                  XML_ParserFree};
  std::vector<Element> open_;
  Sifted rebuilt_;
};

}  // namespace

Sifted sift_xml(std::string_view text, std::string_view root, SettingsFilter& filter) {
  return XmlReader(root, filter).read(text);
}

}  // namespace cordon
