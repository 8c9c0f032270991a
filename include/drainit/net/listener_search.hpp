#pragma once

#include <cstdint>

#include "drainit/os/process_scanner.hpp"

namespace drainit {

/// Finds out from /proc whether the app listens. Once it does, asking again costs one readlink.
class ListenerSearch {
public:
  enum class Result {
    listening,
    not_listening,
    forbidden,  ///< A descendant may listen, but its descriptors cannot be read.
    no_proc,
  };

  /// With port 0, any port counts if a descendant holds it. A given port counts whoever holds it.
  ListenerSearch(const ProcessScanner& scanner, Port port) : scanner_(&scanner), port_(port) {}

  Result check();
  [[nodiscard]] Port port() const { return port_; }

private:
  const ProcessScanner* scanner_;
  Port port_;
  Pid owner_ = 0;
  int owner_fd_ = -1;
  std::uint64_t inode_ = 0;
};

}  // namespace drainit
