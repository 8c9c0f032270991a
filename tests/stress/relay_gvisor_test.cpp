// The relay under gVisor, which cannot say how much of a response its client has.
#include "support/check.hpp"

namespace drainit::test {
namespace {

TEST_CASE("under gVisor drainit waits for a slow client, and counts the response as cut if it cannot" *
          only_if(has_other_uid(), "runs gVisor; run as root for it")) {
  const Scratch state;
  const std::string output = run({"unshare", "--net", "runsc", "--root", state.path(), "--network=none",
                                  "--ignore-cgroups", "do", "python3", "-S", "slow_client.py", binary()})
                                 .output;
  CHECK_CONTAINS(output, "waited: True whole: True");
  CHECK_CONTAINS(output, "1 request served in the drain, 0 cut");
  CHECK_CONTAINS(output, "0 requests served in the drain, 1 cut");
}

}  // namespace
}  // namespace drainit::test
