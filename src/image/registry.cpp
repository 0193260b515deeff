#include "image/registry.hpp"

#include "base/digest.hpp"
#include "base/file.hpp"
#include "base/path.hpp"
#include "base/poller.hpp"

namespace cordon {
namespace {

constexpr std::string_view kBlobs = "blobs/sha256/";

ImageName name_to_pull(const std::string& reference) {
  if (!contains(reference, '@')) return parse_image_name(reference);
  return {parse_image_reference(reference).name};
}

std::string whole_file(const Fd& file) {
  check(lseek(file.get(), 0, SEEK_SET), "read skopeo's output");
  return read_all(file.get());
}

// skopeo ends with a line such as: time="..." level=fatal msg="what went wrong"
std::string last_message(const std::string& errors) {
  const auto lines = split(errors, '\n');
  if (lines.empty()) return "skopeo was killed";
  std::string_view line = lines.back();
  constexpr std::string_view kStart = "msg=\"";
  if (const size_t start = line.find(kStart); start != kNotFound) {
    line = line.substr(start + kStart.size(), line.rfind('"') - start - kStart.size());
  }
  std::string message(line.substr(0, 1000));
  std::erase(message, '\\');
  return printable(message);
}

Refusal pull_failure(const std::string& reference, const std::string& message) {
  if (message.find("no space left on device") != kNotFound) throw SystemError("fetch", ENOSPC);
  const bool lacks_tls = message.find("HTTP response to HTTPS client") != kNotFound;
  return {concat("cannot pull ", quote(reference), ": ", message),
          lacks_tls ? "if that registry is meant to have no TLS, add --plain-http"
                    : "check the name and the network; for a private image, run skopeo login"};
}

uint64_t bytes_in_folder(const std::string& folder) {
  uint64_t bytes = 0;
  for (const auto& name : list_folder(folder)) {
    struct stat status {};
    if (stat(join_path(folder, name).c_str(), &status) == 0 && S_ISREG(status.st_mode)) {
      bytes += status.st_size;
    }
  }
  return bytes;
}

}  // namespace

Registry::Registry(PullRequest request, const std::string& folder, UnpackLimit& limit,
                   const ProgressReport& report)
    : request_(std::move(request)),
      name_(name_to_pull(request_.reference)),
      layout_(folder + "/layout"),
      limit_(limit),
      report_(report) {
  make_folders(join_path(layout_, kBlobs));
  if (name_.tag.empty()) {
    top_ = parse_image_reference(request_.reference).hex;
  } else {
    top_ = sha256_hex(remember_manifest(inspect({}, concat(name_.name, ":", name_.tag))));
  }
}

Registry::Skopeo Registry::start(const char* command, const Strings& options,
                                 const std::string& source, const std::string& destination) const {
  Strings words{request_.skopeo, command};
  words.insert(words.end(), options.begin(), options.end());
  if (request_.plain_http) {
    words.emplace_back(destination.empty() ? "--tls-verify=false" : "--src-tls-verify=false");
  }
  words.push_back("docker://" + source);
  if (!destination.empty()) words.push_back(destination);
  Pipe alive = make_pipe();
  Skopeo skopeo{{}, std::move(alive.read), memory_file(), memory_file()};
  // Unlike spawn(), this ends it if Cordon is killed.
  skopeo.process = Process::fork("start skopeo", [&] {
    check(dup2(alive.write.get(), STDIN_FILENO), "start skopeo");
    check(dup2(skopeo.out.get(), STDOUT_FILENO), "start skopeo");
    check(dup2(skopeo.errors.get(), STDERR_FILENO), "start skopeo");
    part_from_parent({STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO});
    // A colon in the layout's path would end it.
    if (chdir(layout_.c_str()) == 0) execv(words[0].c_str(), c_strings(words).data());
    write_all(STDERR_FILENO, concat("cannot start ", words[0], ": ", error_text(errno)));
    _exit(1);
  });
  return skopeo;
}

bool Registry::is_running(Skopeo& skopeo) const {
  if (!skopeo.process) return false;
  const uint64_t done = bytes_in_folder(layout_) + bytes_in_folder(join_path(layout_, kBlobs));
  report_({ImportProgress::kFetching, name_.name, 0, 0, done, bytes_to_fetch_});
  constexpr uint64_t kMomentMs = 5;
  if (!readable_within(skopeo.alive.get(), kMomentMs)) return true;
  if (skopeo.process.wait() == 0) return false;
  throw pull_failure(request_.reference, last_message(whole_file(skopeo.errors)));
}

std::string Registry::inspect(const Strings& options, const std::string& source) const {
  Strings raw = options;
  raw.emplace_back("--raw");
  Skopeo skopeo = start("inspect", raw, source);
  while (is_running(skopeo)) continue;
  return whole_file(skopeo.out);
}

std::string Registry::pinned(const std::string& digits) const {
  return ImageReference{name_.name, digits}.text();
}

const std::string& Registry::remember_manifest(std::string text) const {
  const std::string digits = sha256_hex(text);
  if (const auto config = JsonInput::parse(text, "the manifest").find("config")) {
    listed_by_[std::string(digest_hex(config->at("digest").text()))] = digits;
  }
  return manifests_[digits] = std::move(text);
}

bool Registry::has(const std::string& member) const {
  return member == "index.json" || member.starts_with(kBlobs);
}

std::string Registry::read(const std::string& member) const {
  if (member == "index.json") return concat(R"({"manifests":[{"digest":"sha256:)", top_, "\"}]}");
  const std::string digits(base_name(member));
  if (const auto manifest = listed_by_.find(digits); manifest != listed_by_.end()) {
    return inspect({"--config"}, pinned(manifest->second));
  }
  const auto known = manifests_.find(digits);
  return known != manifests_.end() ? known->second : remember_manifest(inspect({}, pinned(digits)));
}

void Registry::start_fetching(const ListedImage& image, const Strings& members) {
  const std::string& manifest = listed_by_.at(image.digests.back());
  const auto listed = JsonInput::parse(manifests_.at(manifest), "the manifest").find("layers");
  for (const auto& layer : listed ? listed->items() : std::vector<JsonInput>()) {
    const std::string member = concat(kBlobs, digest_hex(layer.at("digest").text()));
    if (contains(members, member)) {
      bytes_to_fetch_ += layer.at("size").whole_number();
    } else {
      // skopeo does not fetch a blob for which the layout has a file.
      open_file(join_path(layout_, member), O_WRONLY | O_CREAT, 0600);
    }
  }
  copy_ = start("copy", {"--quiet", "--remove-signatures", "--dest-oci-accept-uncompressed-layers"},
                pinned(manifest), "oci:.:pulled");
}

// skopeo gives a blob its name once all of it is there.
ImageFiles::Member Registry::open(const std::string& member) const {
  const std::string path = join_path(layout_, member);
  while (!path_exists(path) && is_running(copy_)) continue;
  if (!path_exists(path)) throw bad_image(concat("skopeo did not fetch ", quote(member)));
  const auto file = std::make_shared<Fd>(open_file(path, O_RDONLY));
  const auto size = static_cast<uint64_t>(status_of(file->get()).st_size);
  limit_.count_input(size);
  return {[file, bytes = file_bytes(file->get(), 0, size)] { return bytes(); }, size};
}

void Registry::finish_fetching() const {
  while (is_running(copy_)) continue;
}

}  // namespace cordon
