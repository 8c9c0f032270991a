#pragma once

#include <array>
#include <optional>

#include "drainit/net/listener.hpp"

namespace drainit {

/// The ways to reach the app's port on this host. The app may listen on either family's loopback, or only on the
/// host's own address.
///
/// Apps trust loopback, so a remote client's connection never comes from there: its source is the address that the
/// client dialled, or else another address of the host.
class AppRoutes {
public:
  static constexpr int count = 3;

  struct Route {
    Tcp::endpoint target;
    std::optional<asio::ip::address> source;
  };

  explicit AppRoutes(Port port) : port_(port) {}

  /// The route numbered `index` for this client, if there is a safe one.
  std::optional<Route> route(int index, const Socket& client);

  /// The route to try first is the last that worked.
  [[nodiscard]] int preferred() const { return preferred_; }
  void worked(int index) { preferred_ = index; }
  void none_worked();

private:
  std::optional<asio::ip::address> host_address(bool v6);

  Port port_;
  int preferred_ = 0;
  std::array<std::optional<asio::ip::address>, 2> host_addresses_;
  Time look_again_ = long_ago;
  const char* missing_family_ = nullptr;
  bool warned_ = false;
};

}  // namespace drainit
