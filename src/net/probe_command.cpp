#include "drainit/net/probe_command.hpp"

#include "drainit/core/text.hpp"
#include "drainit/net/port_check.hpp"
#include "drainit/os/log.hpp"

namespace drainit {

int probe(const Address& address) {
  Loop loop;
  int status = 1;
  const bool wildcard = address.host == "::" || address.host == "0.0.0.0";
  PortCheck check(loop, {wildcard ? "" : address.host, address.port}, "/readyz", 2s,
                  [&](const std::string& problem, std::string_view body) {
                    if (problem.empty()) status = 0;
                    if (status != 0) log::warning("not_ready", "not ready: {} {}", problem, trimmed(body));
                  });
  check.start();
  while (check.running()) loop.run_one(never);
  return status;
}

}  // namespace drainit
