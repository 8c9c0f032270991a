#include "drainit/relay/app_routes.hpp"

#include <ifaddrs.h>
#include <net/if.h>

#include <cstring>

#include "drainit/os/log.hpp"

namespace drainit {
namespace {

using IpAddress = asio::ip::address;

/// An IPv4 client of a socket that takes both families has its address in IPv6 form.
IpAddress unmapped(const IpAddress& address) {
  if (address.is_v4() || !address.to_v6().is_v4_mapped()) return address;
  return asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6());
}

IpAddress loopback(bool v6) {
  return v6 ? IpAddress(asio::ip::address_v6::loopback()) : IpAddress(asio::ip::address_v4::loopback());
}

/// A link-local address is tied to its interface, and cannot reach loopback.
bool can_stand_for_client(const IpAddress& address) {
  return !address.is_loopback() && !(address.is_v6() && address.to_v6().is_link_local());
}

std::optional<IpAddress> address_of(const ifaddrs& entry) {
  const int family = entry.ifa_addr != nullptr ? entry.ifa_addr->sa_family : AF_UNSPEC;
  if ((entry.ifa_flags & IFF_UP) == 0 || (family != AF_INET && family != AF_INET6)) return std::nullopt;
  Tcp::endpoint endpoint;
  std::memcpy(endpoint.data(), entry.ifa_addr, family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6));
  return endpoint.address();
}

}  // namespace

std::optional<AppRoutes::Route> AppRoutes::route(int index, const Socket& client) {
  ErrorCode error;
  const IpAddress peer = unmapped(client.remote_endpoint(error).address());
  if (error) return std::nullopt;
  const IpAddress dialled = unmapped(client.local_endpoint(error).address());
  if (error) return std::nullopt;

  if (index == 2) {
    // A connection to one of the host's own addresses comes from that address.
    if (dialled.is_loopback() && (!peer.is_loopback() || dialled == loopback(dialled.is_v6()))) return std::nullopt;
    return Route{{dialled, port_}, std::nullopt};
  }
  const bool v6 = index == 1;
  const Tcp::endpoint target(loopback(v6), port_);
  if (peer.is_loopback()) return Route{target, std::nullopt};
  if (dialled.is_v6() == v6 && can_stand_for_client(dialled)) return Route{target, dialled};
  if (const auto source = host_address(v6)) return Route{target, source};
  missing_family_ = v6 ? "IPv6" : "IPv4";
  return std::nullopt;
}

std::optional<IpAddress> AppRoutes::host_address(bool v6) {
  ifaddrs* entries = nullptr;
  if (Clock::now() >= look_again_ && ::getifaddrs(&entries) == 0) {
    look_again_ = Clock::now() + 1s;
    host_addresses_ = {};
    for (const ifaddrs* entry = entries; entry != nullptr; entry = entry->ifa_next) {
      const auto address = address_of(*entry);
      if (address && can_stand_for_client(*address)) host_addresses_[address->is_v6() ? 1 : 0] = address;
    }
    ::freeifaddrs(entries);
  }
  return host_addresses_[v6 ? 1 : 0];
}

void AppRoutes::none_worked() {
  if (missing_family_ == nullptr || std::exchange(warned_, true)) return;
  log::warning("relay_refused",
               "relay: refused a client: port {0} is not open, or only on {1} loopback. This host has no other {1} "
               "address to connect from, and a remote client must not look like loopback",
               port_, missing_family_);
}

}  // namespace drainit
