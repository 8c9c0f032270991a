// The PROXY protocol, by which a balancer names the client in a header ahead of the client's own bytes.
#pragma once

#include <boost/asio/ip/tcp.hpp>

#include <optional>
#include <string>
#include <string_view>

namespace drainit {

/// So many bytes always suffice for `proxy_header_size`.
inline constexpr std::size_t proxy_header_lookahead = 107;

/// The size of the header of version 1 or 2 that a connection starts with, which may be more than has come so far. It
/// is 0 if there is no header, and nothing if `start` is too short to tell.
std::optional<std::size_t> proxy_header_size(std::string_view start);

/// A header of version 2. Both endpoints are of one family.
std::string proxy_header(const boost::asio::ip::tcp::endpoint& source, const boost::asio::ip::tcp::endpoint& target);

}  // namespace drainit
