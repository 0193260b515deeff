#include "base/error.hpp"
#include "host/caller.hpp"
#include "policy/hosts.hpp"
#include "policy/values.hpp"
#include "verify/verify.hpp"

namespace cordon::verify {
namespace {

// A host that is written as an address cannot turn out to be anything else.
bool is_plainly_private(std::string_view text) {
  const auto endpoint = Endpoint::parse(trim(text));
  if (!endpoint) return false;
  const auto address = IpAddress::parse(endpoint->host);
  return endpoint->host == "localhost" || (address && scope_of(*address) != AddressScope::kPublic);
}

Policy hosts_of(const std::string& reference) {
  const Policy whole = with_extended({.extends = {reference}}, current_caller().policy_search());
  Policy hosts{.network = whole.network};
  hosts.network.mode.reset();
  hosts.network.proxy.reset();
  hosts.network.publish.clear();
  if (hosts != whole) {
    throw Refusal(concat(quote(reference), " holds more than allowed hosts"),
                  "give the rest with --policy");
  }
  return hosts;
}

}  // namespace

bool take_setup_option(Arguments& arguments, Policy& hosts) try {
  if (arguments.is("--setup-policy")) {
    merge(hosts, hosts_of(parse_path(arguments.value())));
    return true;
  }
  const bool may_be_private = arguments.is("--setup-allow-private");
  if (!may_be_private && !arguments.is("--setup-allow")) return false;
  const std::string host = arguments.value();
  if (may_be_private || is_plainly_private(host)) {
    hosts.network.allow_private.push_back(parse_private_host(host));
  } else {
    hosts.network.allow.push_back(parse_allowed_host(host));
  }
  return true;
} catch (const Refusal& refusal) {
  if (std::string_view(refusal.what()).starts_with(arguments.option())) throw;
  throw Refusal(concat(arguments.option(), ": ", refusal.what()), refusal.fix());
}

}  // namespace cordon::verify
