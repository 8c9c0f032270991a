#include "drainit/core/sweep.hpp"

#include <utility>

#include "drainit/core/lifecycle.hpp"

namespace drainit {
namespace {

constexpr Duration wrapper_time = 500ms;
constexpr Duration reader_time = leftover_time - 100ms;

/// A process that was forked a moment ago has yet to set up its descriptors and handlers.
bool is_settling(const Process& process) {
  return process.age < (process.busy() ? 500ms : 30ms);
}

}  // namespace

std::vector<Delivery> Sweep::step(Time now, const ProcessTree& tree) {
  const bool first = std::exchange(first_, false);
  std::vector<Delivery> deliveries;
  std::set<Pid> spared;  // Along with all that they start.
  for (const Process& process : tree.descendants()) {
    if (first) seen_.insert(process.id());
    if (told_.contains(process.id())) continue;

    // Something that a leftover started after its signal is part of its clean-up.
    const bool cleans_up = !seen_.contains(process.id()) && told_.contains(tree.find(process.parent)->id());
    const bool reads = tree.reads_pipe(process) && now < began_ + reader_time;
    if (cleans_up || reads || is_settling(process) || spared.contains(process.parent)) {
      spared.insert(process.pid);
    } else if (!wrappers_.contains(process.id()) || now >= began_ + wrapper_time) {
      told_.insert(process.id());
      deliveries.push_back({process.id(), SIGTERM});
      if (process.stopped()) deliveries.push_back({process.id(), SIGCONT});
    }
  }
  return deliveries;
}

}  // namespace drainit
