// It takes all of the CPUs, so it runs alone.
#include "support/check.hpp"

namespace drainit::test {
namespace {

TEST_CASE("a tree that keeps forking is killed, and a bystander is not") {
  // The bystander shares drainit's session and process group.
  Program shell(
      as_pid_1() +
      Words{"sh", "-c", R"(sleep 100 & bystander=$!; "$@" | cat; kill -0 $bystander && echo bystander lives)", "sh"} +
      drainit({"--drain-delay", "100ms", "--deadline", "600ms", puppet(), "hop", "8"}));
  shell.await("ready");
  for (const int child : children_of(shell.pid())) {
    if (read_file("/proc/" + std::to_string(child) + "/cmdline").starts_with(binary())) ::kill(child, SIGTERM);
  }
  // cat ends only when every process that holds its pipe is gone.
  shell.await("bystander lives");
  CHECK(shell.printed("exit status 137"));
  CHECK_FALSE_MESSAGE(shell.printed("outlived"), shell.output());
}

}  // namespace
}  // namespace drainit::test
