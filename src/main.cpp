#include <fmt/format.h>

#include <array>

#include "drainit/about.hpp"
#include "drainit/cli/command_line.hpp"
#include "drainit/cli/invocation.hpp"
#include "drainit/net/probe_command.hpp"
#include "drainit/os/log.hpp"
#include "drainit/os/proc_files.hpp"
#include "drainit/os/signal_queue.hpp"
#include "drainit/run/supervisor.hpp"

namespace drainit {
namespace {

constexpr int own_error_status = 125;

// Ahead of all other initialisation, since the kernel drops a signal to PID 1 that is neither blocked nor handled.
[[gnu::constructor(101)]] void first_of_all() {
  take_over_signals();
}

int run_probe(Address address) {
  // A HEALTHCHECK shares the container's environment, but not the options in its ENTRYPOINT.
  if (address.port == 0) {
    std::array<char, 16384> buffer{};
    address = ready_port_in(std::string(proc::read_into(proc::open_file(1, "cmdline"), buffer)));
  }
  if (address.port == 0)
    throw std::runtime_error("--probe needs the port: give --ready-port 8081, or set DRAINIT_READY_PORT");
  return probe(address);
}

int run(char** argv) {
  const Invocation invocation = read_invocation(argv, environ);
  log::configure(invocation.settings.log_format, invocation.settings.log_level);
  if (invocation.task == Task::run) return supervise(invocation.settings);

  restore_inherited_signals();
  if (invocation.task == Task::probe) return run_probe(invocation.settings.ready_port);
  if (invocation.task == Task::help) fmt::print("{}", help_text());
  if (invocation.task == Task::version) fmt::print("drainit {}\n", version_text);
  if (invocation.task == Task::license) fmt::print("{}", license_text);
  return 0;
}

}  // namespace
}  // namespace drainit

int main(int /*argc*/, char** argv) try {
  drainit::prepare_standard_descriptors();
  return drainit::run(argv);
} catch (const std::exception& error) {
  drainit::log::failure("start_failed", error.what());
  drainit::log::flush();
  return drainit::own_error_status;
}
