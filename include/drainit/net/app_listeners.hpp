#pragma once

#include "drainit/os/listening_sockets.hpp"
#include "drainit/os/process_scanner.hpp"

namespace drainit {

/// The listening sockets that drainit's descendants hold.
struct AppListeners {
  ListeningSockets of_helpers;  ///< Held by a background job, beside a program in the foreground.
  ListeningSockets of_app;      ///< The others.
  bool incomplete = false;      ///< The descriptors of some descendant cannot be read.

  [[nodiscard]] bool may_hold(Port port) const {
    return incomplete || find_port(of_app, port) != nullptr || find_port(of_helpers, port) != nullptr;
  }
};

/// Looks for `sockets` among the descendants. Nothing without /proc.
std::optional<AppListeners> find_app_listeners(const ProcessScanner& scanner, const ListeningSockets& sockets);

}  // namespace drainit
