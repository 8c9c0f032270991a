#include "drainit/rehearse/record.hpp"

#include <algorithm>
#include <limits>

namespace drainit::rehearse {

void LoadResult::lose(bool of_keep_alive, Time time, std::string_view cause, int status) {
  ++tally(of_keep_alive).lost;
  if (time >= first_loss) return;
  first_loss = time;
  first_cause = cause;
  first_status = status;
}

void count_cut_answers(Record& record) {
  const bool app_died = record.status > 128;
  const bool relay_cut = record.relayed && record.log.cut > 0;
  std::size_t shortest = std::numeric_limits<std::size_t>::max();
  std::size_t longest = 0;
  for (const UnframedAnswer& answer : record.load.unframed) {
    if (answer.ended < record.app_signalled() - tolerance) {
      shortest = std::min(shortest, answer.size);
      longest = std::max(longest, answer.size);
    } else if (relay_cut || answer.size < shortest || (app_died && answer.size < longest)) {
      --record.load.tally(answer.keep_alive).served;
      record.load.lose(answer.keep_alive, answer.ended, "was cut in the middle of an answer that states no length");
    }
  }
}

}  // namespace drainit::rehearse
