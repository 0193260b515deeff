#include "host/settings/filter.hpp"

namespace cordon {
namespace {

// How much of what follows "://" is a user's name and password.
size_t userinfo_length(std::string_view url) {
  const std::string_view authority = url.substr(0, url.find('/'));
  const size_t own = authority.rfind('@') + 1;
  const std::string_view host = authority.substr(own);
  const size_t colon = host.starts_with('[') ? kNotFound : host.find(':');
  const size_t last = url.rfind('@');
  if (colon == kNotFound || last == kNotFound) return own;
  // People leave a slash in a password unescaped, so what looks like a port may be its start.
  const bool is_port = parse_unsigned(host.substr(colon + 1)) && (own > 0 || url[last - 1] == '/');
  return is_port ? own : last + 1;
}

// The word may hold several URLs, and may end in the quotes or brackets that it stands in.
void append_word(std::string& result, std::string_view word) {
  for (size_t mark = 0; (mark = word.find("://")) != kNotFound;) {
    const bool is_ssh = word.substr(0, mark).ends_with("ssh");
    result += word.substr(0, mark + 3);
    word.remove_prefix(mark + 3);
    const std::string_view url = word.substr(0, word.find("://"));
    // For ssh a user name alone is no secret; for https it is often the token.
    size_t host = userinfo_length(url);
    if (is_ssh && !contains(url.substr(0, host), ':')) host = 0;
    if (const size_t query = url.find_first_of("?#"); query != kNotFound) {
      if (query > host) result += url.substr(host, query - host);
      result += word.substr(word.find_last_not_of("\"');") + 1);
      return;
    }
    word.remove_prefix(host);
  }
  result += word;
}

}  // namespace

std::string without_url_credentials(std::string_view free_text) {
  if (free_text.find("://") == kNotFound) return std::string(free_text);
  std::string result;
  while (!free_text.empty()) {
    const size_t end = std::min(free_text.find_first_of(" \t\r\n"), free_text.size());
    append_word(result, free_text.substr(0, end));
    result += free_text.substr(end, 1);
    free_text.remove_prefix(std::min(end + 1, free_text.size()));
  }
  return result;
}

std::string clean_url(std::string_view url) {
  const size_t at = url.rfind('@');
  const bool has_password = at != kNotFound && url.find(':') < std::min(at, url.find('/'));
  if (url.find("://") == kNotFound) return std::string(has_password ? url.substr(at + 1) : url);
  std::string result;
  append_word(result, url);
  return result;
}

std::string clean_proxy(std::string_view proxy) {
  const size_t mark = proxy.find("://");
  const size_t start = mark < proxy.find('@') ? mark + 3 : 0;
  const std::string_view host = proxy.substr(std::max(start, proxy.rfind('@') + 1));
  return concat(proxy.substr(0, start), host.substr(0, host.find_first_of("?#")));
}

}  // namespace cordon
