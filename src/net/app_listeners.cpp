#include "drainit/net/app_listeners.hpp"

#include "drainit/net/startup.hpp"
#include "drainit/os/proc_files.hpp"
#include "drainit/stop/jobs.hpp"

namespace drainit {

std::optional<AppListeners> find_app_listeners(const ProcessScanner& scanner, const ListeningSockets& sockets) {
  const auto tree = scanner.scan(ProcessScanner::Detail::names);
  if (!tree) return std::nullopt;

  AppListeners found;
  bool program_in_foreground = false;
  for (const Process& process : tree->descendants()) {
    const proc::Descriptors descriptors(process.pid);
    found.incomplete = found.incomplete || descriptors.forbidden();
    // A shell gives each background job a read-only /dev/null for input.
    const bool in_background = descriptors.input() == "/dev/null" && descriptors.read_only(STDIN_FILENO);
    // `app & sleep infinity` has no other app, but a short sleep is a step before one.
    if (!in_background && process.kind == ProgramKind::ordinary && !idles_beyond(process, busy_start_time)) {
      program_in_foreground = true;
    }
    descriptors.for_each_socket([&](int /*fd*/, std::uint64_t inode) {
      for (const ListeningSocket& socket : sockets) {
        if (socket.inode == inode) (in_background ? found.of_helpers : found.of_app).push_back(socket);
      }
    });
  }
  if (!program_in_foreground) {
    found.of_app.insert(found.of_app.end(), found.of_helpers.begin(), found.of_helpers.end());
    found.of_helpers.clear();
  }
  return found;
}

}  // namespace drainit
