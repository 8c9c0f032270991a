#include "drainit/relay/receipts.hpp"

namespace drainit {

void Receipts::expect(std::uint64_t end, bool served) {
  awaited_.push_back({end & INT64_MAX, served ? 1U : 0U});
}

void Receipts::confirm(std::uint64_t acknowledged) {
  std::erase_if(awaited_, [&](Response response) { return response.end <= acknowledged; });
  confirm_at_ = std::max(batch, 2 * awaited_.size());
}

int Receipts::write_off(Traffic& traffic) {
  for (const Response response : awaited_) traffic.served -= response.served != 0 ? 1 : 0;
  const auto count = static_cast<int>(awaited_.size());
  awaited_.clear();
  return count;
}

}  // namespace drainit
