#include "drainit/os/spawn.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

// Boost.Process 1.81 uses these two without including them.
#include <boost/optional.hpp>
#include <boost/type_traits.hpp>
#include <boost/version.hpp>

#if !defined(__GLIBC__)
// musl has no wrapper for this call, which Boost.Process names on a path that drainit never takes.
#define close_range(first, last, flags) syscall(SYS_close_range, first, last, flags)
#endif

#include <boost/asio/io_context.hpp>
#include <boost/process/v2/process.hpp>

#include <boost/process/v2/posix/fork_and_forget_launcher.hpp>
#include <boost/process/v2/posix/vfork_launcher.hpp>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

#include "drainit/core/text.hpp"
#include "drainit/os/fd.hpp"
#include "drainit/os/log.hpp"
#include "drainit/os/signal_queue.hpp"
#include "drainit/os/terminal.hpp"

namespace drainit {
namespace {

namespace bp = boost::process::v2;

std::optional<rlimit> inherited_descriptor_limit;

/// Takes over in the child, and never returns. Left to itself the launcher would close the inherited descriptors and
/// skip the PATH search.
template <class Body>
struct InChild {
  Body body;

  template <class Launcher>
  bp::error_code on_exec_setup(Launcher& /*launcher*/, const bp::filesystem::path& /*path*/,
                               const char* const*& /*argv*/) {
    ::_exit(body());
  }
};

template <class Launcher, class Body>
Pid launch(Body body) {
  // A context of its own, because the launcher has the child reopen the reactor, and a vfork child shares it.
  boost::asio::io_context context;
  Launcher launcher;
  bp::error_code error;
  std::array<const char*, 1> no_arguments{};
  try {
    // Detached, because all children are reaped in one place and a process object kills its child when it goes.
    launcher(context.get_executor(), error, bp::filesystem::path(), no_arguments.data(), InChild<Body>{body}).detach();
  } catch (const std::exception&) {
    // The child runs even if the process object cannot be made, as on a kernel without pidfds.
    if (launcher.pid <= 0) throw;
  }
  if (launcher.pid <= 0) throw std::system_error(error.value(), std::generic_category(), "cannot start a process");
  return launcher.pid;
}

bool exists_on_path(const char* program) {
  const char* path = std::getenv("PATH");
  const auto folders = words(path != nullptr ? path : "", ":");
  return std::any_of(folders.begin(), folders.end(), [&](std::string_view folder) {
    return ::access(fmt::format("{}/{}", folder, program).c_str(), F_OK) == 0;
  });
}

/// Like execvp, but as shells have it: a script with no #! line runs, also under musl, and a folder on the PATH that
/// may not be entered does not turn "not found" into "permission denied".
void execute(char* const* argv) {
  ::execvp(argv[0], argv);
  if (errno == EACCES && std::strchr(argv[0], '/') == nullptr) errno = exists_on_path(argv[0]) ? EACCES : ENOENT;
  if (errno != ENOEXEC) return;
  std::vector<const char*> through_shell{"sh", "-c", R"(exec "$0" "$@")"};
  for (; *argv != nullptr; ++argv) through_shell.push_back(*argv);
  through_shell.push_back(nullptr);
  ::execv("/bin/sh", const_cast<char* const*>(through_shell.data()));
  errno = ENOEXEC;
}

int status_for_failed_exec(int error) {
  return error == ENOENT ? 127 : 126;
}

std::string why_exec_failed(const char* program, int error) {
  const bool exists = error == ENOENT && std::strchr(program, '/') != nullptr && ::access(program, F_OK) == 0;
  return fmt::format("cannot run '{}': {}", program,
                     exists ? "its interpreter is missing; check its #! line, and that its lines do not end in CR LF"
                            : std::strerror(error));
}

/// Socket activation names the process that the inherited sockets are for.
bool sockets_are_for_drainit() {
  const char* listen_pid = std::getenv("LISTEN_PID");
  return listen_pid != nullptr && to_number<Pid>(listen_pid) == ::getpid();
}

[[nodiscard]] int run_hook(const std::string& command) {
  if (command.find_first_of("|&;<>()$`\\\"'*?[#~\n") == std::string::npos) {
    std::vector<std::string> arguments;
    for (const std::string_view word : words(command)) arguments.emplace_back(word);
    std::vector<char*> argv;
    argv.reserve(arguments.size() + 1);
    for (std::string& argument : arguments) argv.push_back(argument.data());
    argv.push_back(nullptr);
    execute(argv.data());
    // If it was not found it may still be a builtin, or start with an assignment.
    if (errno != ENOENT) return status_for_failed_exec(errno);
  }
  ::execl("/bin/sh", "sh", "-c", command.c_str(), nullptr);
  return status_for_failed_exec(errno);
}

}  // namespace

Pid spawn_command(char** argv) {
  const bool pass_sockets = sockets_are_for_drainit();
  return launch<bp::posix::vfork_launcher>([&] {
    const Pid drainit_group = ::getpgrp();
    ::setpgid(0, 0);
    claim_terminal_if_needed(argv[0], drainit_group);
    // If drainit is killed outright, the command should not run on unsupervised.
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (pass_sockets) ::setenv("LISTEN_PID", std::to_string(::getpid()).c_str(), 1);
    restore_inherited_signals();
    execute(argv);

    const int error = errno;
    set_blocked(SIGPIPE, true);
    set_blocked(SIGTTOU, true);
    log::failure("start_failed", why_exec_failed(argv[0], error));
    return status_for_failed_exec(error);
  });
}

Pid spawn_hook(const std::string& command, const std::string& directory, std::vector<std::string> variables) {
  return launch<bp::posix::fork_and_forget_launcher>([&] {
    ::setsid();
    close_all_except({});
    if (const Fd null{::open("/dev/null", O_RDONLY)}) ::dup2(null.get(), STDIN_FILENO);
    if (inherited_descriptor_limit) ::setrlimit(RLIMIT_NOFILE, &*inherited_descriptor_limit);
    for (std::string& variable : variables) ::putenv(variable.data());
    if (::chdir(directory.c_str()) != 0) {
      log::warning("hook", "cannot enter {}: {}; the hook runs in /", directory, std::strerror(errno));
    }
    restore_inherited_signals();
    return run_hook(command);
  });
}

std::size_t raise_descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  if (::setrlimit(RLIMIT_NOFILE, &raised) != 0) return limit.rlim_cur;
  inherited_descriptor_limit = limit;
  return raised.rlim_cur;
}

}  // namespace drainit
