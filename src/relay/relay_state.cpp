#include "drainit/relay/relay_state.hpp"

namespace drainit {
namespace {

constexpr Duration serving_tick = 250ms;
constexpr Duration stopping_tick = 20ms;

// The budgets are apart, so that slow readers cannot cost others their heads.
constexpr std::size_t queue_budget = std::size_t{8} * 1024 * 1024;
constexpr std::size_t carry_budget = std::size_t{8} * 1024 * 1024;
// Heads of a size that common servers accept are followed even past the budget.
constexpr std::size_t carry_ration = std::size_t{32} * 1024;

}  // namespace

RelayState::RelayState(Loop& loop, const Settings& settings, std::function<void()> tick)
    : client_address(settings.client_address),
      poller(loop),
      ticker(loop, std::move(tick)),
      buffer(std::make_unique_for_overwrite<Buffer>()),
      step{.drain = Drain(settings.close_websockets)} {}

void RelayState::request_tick() {
  ticker.set_no_later_than(step.now + (step.drain.stage() >= Stage::overtime ? stopping_tick : serving_tick));
}

bool RelayState::queues_full() const {
  return queued >= queue_budget;
}

bool RelayState::must_shed(std::size_t size) const {
  return carried >= carry_budget && size > carry_ration;
}

}  // namespace drainit
