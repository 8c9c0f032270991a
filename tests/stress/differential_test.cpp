// Never worse than tini. `tests/run bench differential` runs more seeds.
#include "support/differential.hpp"

#include "support/check.hpp"

namespace drainit::test {
namespace {

TEST_CASE("whatever stops cleanly under tini stops cleanly here") {
  const auto problems = side_by_side(96, 24, [](std::size_t seed) {
    // The two runs race their scripts each on their own, so one difference may be chance. A fault comes again.
    const Generated entrypoint = generate_entrypoint(static_cast<unsigned>(seed));
    std::string problem = compare_with_tini(entrypoint);
    for (int repeat = 0; repeat < 2 && !problem.empty(); ++repeat) problem = compare_with_tini(entrypoint);
    return problem;
  });
  for (std::size_t seed = 0; seed < problems.size(); ++seed)
    CHECK_MESSAGE(problems[seed].empty(), "seed ", seed, ": ", problems[seed]);
}

}  // namespace
}  // namespace drainit::test
