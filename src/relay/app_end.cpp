#include "drainit/relay/app_end.hpp"

namespace drainit {

Verdict judge(const AppEnd& end) {
  Verdict verdict;
  if (end.cause != AppEnd::Cause::close && end.close_means_complete) {
    verdict.delivery = Delivery::disguised;
  } else if (end.cause == AppEnd::Cause::reset && end.unfinished.any()) {
    verdict.delivery = Delivery::broken;
  }
  if (end.client_hung_up) {
    verdict.cut_if_listening = end.unfinished.unanswered;
  } else {
    verdict.losses = end.unfinished;
  }
  return verdict;
}

}  // namespace drainit
