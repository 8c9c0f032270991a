#include "drainit/http/proxy_header.hpp"

#include "drainit/http/bytes.hpp"

namespace drainit {
namespace {

constexpr std::string_view v2_signature("\r\n\r\n\0\r\nQUIT\n", 12);
constexpr std::size_t v2_fixed_size = 16;

bool could_start_with(std::string_view start, std::string_view prefix) {
  return prefix.starts_with(start.substr(0, prefix.size()));
}

std::string address_bytes(const boost::asio::ip::address& address) {
  if (address.is_v4()) return big_endian(address.to_v4().to_uint(), 4);
  const auto bytes = address.to_v6().to_bytes();
  return {bytes.begin(), bytes.end()};
}

}  // namespace

std::optional<std::size_t> proxy_header_size(std::string_view start) {
  if (could_start_with(start, v2_signature)) {
    if (start.size() < v2_fixed_size) return std::nullopt;
    return v2_fixed_size + read_big_endian(start.substr(v2_fixed_size - 2, 2));
  }
  if (could_start_with(start, "PROXY TCP") || could_start_with(start, "PROXY UNKNOWN")) {
    const std::size_t line_end = start.substr(0, proxy_header_lookahead).find('\n');
    if (line_end != std::string_view::npos) return line_end + 1;
    if (start.size() < proxy_header_lookahead) return std::nullopt;
  }
  return 0;
}

std::string proxy_header(const boost::asio::ip::tcp::endpoint& source, const boost::asio::ip::tcp::endpoint& target) {
  constexpr char version_2_proxy = 0x21;
  constexpr char tcp_over_ipv4 = 0x11;
  constexpr char tcp_over_ipv6 = 0x21;
  const std::string addresses = address_bytes(source.address()) + address_bytes(target.address()) +
                                big_endian(source.port(), 2) + big_endian(target.port(), 2);
  return std::string(v2_signature) + version_2_proxy + (source.address().is_v4() ? tcp_over_ipv4 : tcp_over_ipv6) +
         big_endian(addresses.size(), 2) + addresses;
}

}  // namespace drainit
