#include "drainit/rehearse/journal.hpp"

#include <sys/mman.h>

#include <array>
#include <system_error>

#include "drainit/core/text.hpp"
#include "drainit/os/log.hpp"

namespace drainit::rehearse {
namespace {

/// The first few lines of one kind.
class Lines {
public:
  void add(std::string_view line) {
    if (count_ < lines_.size()) line.copy(lines_[count_++].data(), sizeof(Line) - 1);
  }

  [[nodiscard]] std::string first() const { return lines_.front().data(); }

  [[nodiscard]] std::vector<std::string> all() const {
    std::vector<std::string> lines(count_);
    for (std::size_t at = 0; at < count_; ++at) lines[at] = lines_[at].data();
    return lines;
  }

private:
  using Line = std::array<char, 400>;
  std::array<Line, 16> lines_{};
  std::size_t count_ = 0;
};

/// A `StopLog` with no pointers.
struct Journal {
  Lines signalled;
  Lines killed;
  Lines waits;
  Lines failed_hooks;
  Lines start_failure;
  Time draining_since = never;
  Duration drain{};
  Duration stop{};
  int cut = 0;
};

Journal* journal = nullptr;

void note_field(std::string_view event, const log::Field& field) {
  if (event == "killing") {
    for (const std::string& process : field.items) journal->killed.add(process);
  } else if (event == "summary") {
    const int number = to_number<int>(field.json).value_or(0);
    if (field.key == "drain_ms") journal->drain = number * 1ms;
    if (field.key == "stop_ms") journal->stop = number * 1ms;
    if (is_among(field.key, "requests_cut connections_cut clients_dropped")) journal->cut += number;
  }
}

void note_event(std::string_view event, std::string_view message, const std::vector<log::Field>& fields) {
  if (event == "stopping" || event == "sweeping") journal->signalled.add(message.substr(message.find("SIG")));
  if (event == "draining") journal->draining_since = Clock::now();
  if (event == "waiting") journal->waits.add(message);
  if (event == "hook_failed") journal->failed_hooks.add(message);
  if (event == "start_failed") journal->start_failure.add(message);
  for (const log::Field& field : fields) note_field(event, field);
}

}  // namespace

void open_journal() {
  void* memory = ::mmap(nullptr, sizeof(Journal), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "--rehearse");
  journal = new (memory) Journal;
}

void keep_journal() {
  log::set_listener(note_event);
}

StopLog read_journal(Time signalled) {
  // On a busy host the drain begins some time after the signal.
  const Duration reaction = journal->draining_since == never ? 0s : journal->draining_since - signalled;
  return {.signalled = journal->signalled.all(),
          .killed = journal->killed.all(),
          .waits = journal->waits.all(),
          .failed_hooks = journal->failed_hooks.all(),
          .start_failure = journal->start_failure.first(),
          .drain = reaction + journal->drain,
          .stop = journal->stop,
          .cut = journal->cut};
}

}  // namespace drainit::rehearse
