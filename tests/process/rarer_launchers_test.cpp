#include "support/check_shapes.hpp"

namespace drainit::test {
namespace {

TEST_CASE("rarer shapes hold as a subreaper") {
  check_shapes({}, rarer_shapes());
}

}  // namespace
}  // namespace drainit::test
