#include "drainit/net/app_listeners.hpp"

#include <array>

#include "drainit/core/text.hpp"
#include "drainit/os/proc_files.hpp"

namespace drainit {
namespace {

/// As in `app & tail -f /dev/null` and `app & sleep infinity`. A short sleep is a step before the app.
bool only_keeps_container_up(const Process& process) {
  if (process.name != "sleep") return process.name == "tail";
  std::array<char, 256> buffer{};
  const auto arguments = words(proc::read_into(proc::open_file(process.pid, "cmdline"), buffer), {"\0", 1});
  const std::string_view length = arguments.size() > 1 ? arguments[1] : "";
  return to_number<int>(length.substr(0, length.find_first_of(".s"))).value_or(60) >= 60;
}

}  // namespace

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
    if (!in_background && process.kind == ProgramKind::ordinary && !only_keeps_container_up(process)) {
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
