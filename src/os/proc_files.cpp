#include "drainit/os/proc_files.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>

#include "drainit/core/text.hpp"

namespace drainit::proc {
namespace {

std::string read_link(int directory, const char* name) {
  std::array<char, 256> buffer{};
  const ssize_t length = ::readlinkat(directory, name, buffer.data(), buffer.size());
  return {buffer.data(), length > 0 ? static_cast<std::size_t>(length) : 0};
}

std::string path_of(Pid pid, std::string_view name) {
  return ("/proc/" + std::to_string(pid) + '/').append(name);
}

bool for_each_line(const char* path, const std::function<bool(std::string_view)>& visit) {
  const Fd file{::open(path, O_RDONLY | O_CLOEXEC)};
  if (!file) return false;
  std::array<char, 4096> buffer{};
  std::string text;
  for (ssize_t length = 0; (length = ::read(file.get(), buffer.data(), buffer.size())) > 0;) {
    text.append(buffer.data(), static_cast<std::size_t>(length));
    const std::size_t whole = text.rfind('\n') + 1;
    for (const std::string_view line : words(std::string_view(text).substr(0, whole), "\n")) {
      if (!visit(line)) return true;
    }
    text.erase(0, whole);
  }
  return true;
}

}  // namespace

bool usable() {
  return to_number<Pid>(read_link(AT_FDCWD, "/proc/self")) == ::getpid();
}

Fd open_file(Pid pid, std::string_view name) {
  return Fd{::open(path_of(pid, name).c_str(), O_RDONLY | O_CLOEXEC)};
}

std::string program_of(Pid pid) {
  return read_link(AT_FDCWD, path_of(pid, "exe").c_str());
}

std::string_view read_into(const Fd& file, std::span<char> buffer) {
  const ssize_t length = file ? ::pread(file.get(), buffer.data(), buffer.size(), 0) : -1;
  return {buffer.data(), length > 0 ? static_cast<std::size_t>(length) : 0};
}

std::optional<Process> read_stat(Pid pid) {
  std::array<char, 1024> buffer{};
  const std::string_view text = read_into(open_file(pid, "stat"), buffer);
  if (!text.empty()) errno = ESRCH;
  return parse_stat(text);
}

bool for_each_number(const Fd& directory, const std::function<void(int, const char*)>& visit) {
  // Not readdir, which would allocate 32 kB for each of thousands of directories.
  alignas(dirent) std::array<char, 4096> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  long length = 0;
  while ((length = ::syscall(SYS_getdents64, directory.get(), buffer.data(), buffer.size())) > 0) {
    for (long at = 0; at < length;) {
      const auto* entry = reinterpret_cast<const dirent*>(buffer.data() + at);
      if (const auto number = to_number<int>(entry->d_name)) visit(*number, entry->d_name);
      at += entry->d_reclen;
    }
  }
  return length == 0;
}

std::optional<long> count_descriptors(Pid pid) {
  struct stat directory {};
  if (::stat(path_of(pid, "fd").c_str(), &directory) != 0 || directory.st_size == 0) return std::nullopt;
  return directory.st_size;
}

Descriptors::Descriptors(Pid pid) {
  struct stat owner {};
  if (open(pid)) return;
  if (::geteuid() == 0 && ::stat(path_of(pid, "").c_str(), &owner) == 0) {
    // The kernel compares file system ids, so borrowing those is enough. Doing so clears the parent-death signal.
    impersonating_ = true;
    ::prctl(PR_GET_PDEATHSIG, &parent_death_signal_);
    ::setfsgid(owner.st_gid);
    ::setfsuid(owner.st_uid);
  }
  forbidden_ = !impersonating_ || !open(pid);
}

Descriptors::~Descriptors() {
  if (!impersonating_) return;
  ::setfsuid(::geteuid());
  ::setfsgid(::getegid());
  ::prctl(PR_SET_PDEATHSIG, parent_death_signal_);
}

/// Returns false only for lack of permission.
bool Descriptors::open(Pid pid) {
  directory_ = open_file(pid, "fd");
  // Root may list the directory and still be refused the links in it.
  if (directory_) input_ = link(STDIN_FILENO);
  return !input_.empty() || (errno != EACCES && errno != EPERM);
}

std::string Descriptors::link(int fd) const {
  return read_link(directory_.get(), std::to_string(fd).c_str());
}

bool Descriptors::read_only(int fd) const {
  struct stat status {};
  return ::fstatat(directory_.get(), std::to_string(fd).c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
         (status.st_mode & S_IWUSR) == 0;
}

void Descriptors::for_each_socket(const std::function<void(int, std::uint64_t)>& visit) const {
  for_each_number(directory_, [&](int fd, const char* name) {
    if (const auto inode = parse_socket_link(fd == STDIN_FILENO ? input_ : read_link(directory_.get(), name)))
      visit(fd, *inode);
  });
}

bool for_each_tcp_socket(Sockets which, const std::function<void(const TcpSocket&)>& visit) {
  const auto visit_line = [&](std::string_view line) {
    const auto socket = parse_tcp_line(line);
    // Listeners come first, and the connections after them can run to megabytes.
    if (socket && !socket->listening && which == Sockets::listening) return false;
    if (socket) visit(*socket);
    return true;
  };
  const bool readable = for_each_line("/proc/net/tcp", visit_line);
  for_each_line("/proc/net/tcp6", visit_line);
  return readable;
}

}  // namespace drainit::proc
