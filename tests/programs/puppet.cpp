// A program that behaves, and misbehaves, to order. See `main` for the orders.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string_view>
#include <vector>

namespace {

int number(const char* text) {
  return static_cast<int>(std::strtol(text, nullptr, 10));
}

sigset_t block_all() {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  return all;
}

/// Prints each signal. Exits on SIGTERM unless it is stubborn.
int report_signals(bool stubborn) {
  const sigset_t all = block_all();
  std::puts("ready");
  for (int signal = 0; stubborn || signal != SIGTERM;) {
    signal = sigwaitinfo(&all, nullptr);
    if (signal > 0 && signal != SIGCHLD && signal != SIGCONT) std::printf("got %d\n", signal);
  }
  return 0;
}

/// Prints when each signal arrives, in nanoseconds of the monotonic clock.
int report_times() {
  const sigset_t all = block_all();
  std::puts("ready");
  for (int signal = 0; signal != SIGTERM;) {
    signal = sigwaitinfo(&all, nullptr);
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    std::printf("at %ld%09ld\n", now.tv_sec, now.tv_nsec);
  }
  return 0;
}

int listen_on(int port) {
  const sockaddr_in address{AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}, {}};
  const int fd = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 || listen(fd, 16) != 0) return 1;
  return report_signals(false);
}

/// Counts real-time signals, which queue, and reports each whole `batch` of them. It prints the count on SIGTERM.
int count_signals(int batch) {
  const sigset_t all = block_all();
  std::puts("ready");
  int count = 0;
  for (int signal = 0; signal != SIGTERM;) {
    signal = sigwaitinfo(&all, nullptr);
    if (signal >= SIGRTMIN && ++count % batch == 0) std::puts("batch done");
  }
  std::printf("counted %d\n", count);
  return 0;
}

/// Zombies hold pids of the whole machine, and other tests need some.
void await_spare_pids() {
  for (struct sysinfo system{}; sysinfo(&system) == 0 && system.procs > 8000;) usleep(1000);
}

/// Each is a child of this process's parent from the start, as if it had been orphaned.
int make_orphans(int count) {
  for (int made = 0; made < count;) {
    await_spare_pids();
    const long child = syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0);
    if (child == 0) _exit(0);
    if (child > 0 && ++made % 10000 == 0) std::puts("made 10000");
  }
  return report_signals(false);
}

/// Keeps `chains` processes forking and exiting for up to a minute, deaf to all but SIGKILL.
int hop(int chains) {
  block_all();
  const std::time_t end = std::time(nullptr) + 60;
  for (int chain = 0; chain < chains; ++chain) {
    if (fork() != 0) continue;
    for (int step = 0; std::time(nullptr) < end; ++step) {
      if (step == 0 && chain % 4 == 1) setpgid(0, 0);
      if ((step == 0 && chain % 4 == 2) || chain % 4 == 3) setsid();
      await_spare_pids();
      if (fork() > 0) break;
    }
    _exit(0);
  }
  return report_signals(true);
}

/// Runs `command` on a kernel that answers `error` to every system call from pidfds on, or to IPv6 sockets.
int run_filtered(bool ipv6, int error, char** command) {
  const auto load = [](std::size_t offset) {
    return sock_filter BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<std::uint32_t>(offset));
  };
  std::vector<sock_filter> filter{load(offsetof(seccomp_data, nr))};
  if (ipv6) {
    filter.insert(filter.end(),
                  {BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 3), load(offsetof(seccomp_data, args)),
                   BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AF_INET6, 0, 1)});
  } else {
    // No program could start a thread if clone3 gave EPERM.
    filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone3, 2, 0));
    filter.push_back(BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, SYS_pidfd_send_signal, 0, 1));
  }
  filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | static_cast<std::uint32_t>(error)));
  filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  const sock_fprog program{static_cast<unsigned short>(filter.size()), filter.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
    return 1;
  return execvp(command[0], command);
}

}  // namespace

int main(int argc, char** argv) {
  static_cast<void>(std::setvbuf(stdout, nullptr, _IOLBF, 0));
  const std::string_view order = argc > 1 ? argv[1] : "";
  if (order.empty() || order == "stubborn") return report_signals(!order.empty());
  if (order == "clock") return report_times();
  if (argc < 3) return 2;
  if (order == "named") return prctl(PR_SET_NAME, argv[2]) + report_signals(true);
  if (order == "listen") return listen_on(number(argv[2]));
  if (order == "listen-hidden") return prctl(PR_SET_DUMPABLE, 0) + listen_on(number(argv[2]));
  if (order == "count") return count_signals(number(argv[2]));
  if (order == "orphans") return make_orphans(number(argv[2]));
  if (order == "hop") return hop(number(argv[2]));
  if (order == "old-kernel") return run_filtered(false, ENOSYS, argv + 2);
  if (order == "old-seccomp") return run_filtered(false, EPERM, argv + 2);
  if (order == "no-ipv6") return run_filtered(true, EAFNOSUPPORT, argv + 2);
  return 2;
}
