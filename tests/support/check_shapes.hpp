#pragma once

#include <sys/utsname.h>

#include "support/check.hpp"
#include "support/shapes.hpp"

namespace drainit::test {

inline bool kernel_keeps_statuses() {
  utsname system{};
  ::uname(&system);
  const std::string release = system.release;
  const bool keeps =
      std::pair(std::stoi(release), std::stoi(release.substr(release.find('.') + 1))) >= std::pair(6, 15);
  if (!keeps) std::puts("SKIPPED: the app's own status behind some runners, which needs Linux 6.15");
  return keeps;
}

/// With no delay the stop meets the request. The shorter deadline brings the last call forward.
inline void check_shapes(const Words& prefix, const std::vector<Shape>& shapes) {
  const auto problems = try_shapes(prefix + drainit_now({"--deadline", "14s", "-v"}),
                                   kernel_keeps_statuses() ? shapes : on_old_kernel(shapes));
  for (std::size_t at = 0; at < shapes.size(); ++at) {
    CHECK_MESSAGE(problems[at].empty(), shapes[at].name, ": ", problems[at]);
  }
}

}  // namespace drainit::test
