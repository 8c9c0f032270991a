// Taking ports. Binding and listening are two steps, because a relay's port refuses clients until the app listens.
#pragma once

#include <string_view>

#include "drainit/net/listener.hpp"

namespace drainit {

/// Binds a socket that refuses connections and keeps others from the port. Throws std::system_error with a message
/// that names `option`, as do the next two.
BoundPort reserve_port(const Address& address, std::string_view option);
void start_listening(const BoundPort& port, const Address& address, std::string_view option);
/// Both steps at once.
BoundPort open_port(const Address& address, std::string_view option);

/// Whether an app could bind `port` on every address, with or without SO_REUSEADDR.
bool port_is_unused(Port port);

}  // namespace drainit
