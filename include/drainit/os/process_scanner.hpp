#pragma once

#include <optional>
#include <set>

#include "drainit/core/process_tree.hpp"
#include "drainit/core/settings.hpp"

namespace drainit {

/// Takes snapshots of drainit's descendants.
class ProcessScanner {
public:
  /// How much to read. Each costs more than the one before.
  enum class Detail {
    names,
    pipes,
    to_choose,  ///< Sockets too, if the choice for `signal` could depend on them.
    sockets,
  };

  explicit ProcessScanner(const Settings& settings) : settings_(&settings) {}

  /// Hides one of drainit's own helpers from later snapshots, with its session if it leads one.
  void hide(Pid helper) { hidden_.insert(helper); }
  void reveal(Pid helper) { hidden_.erase(helper); }
  [[nodiscard]] const Settings& settings() const { return *settings_; }
  /// One that hides nothing.
  [[nodiscard]] ProcessScanner unfiltered() const { return ProcessScanner(*settings_); }

  /// Nothing if /proc cannot be read now, or memory has run out.
  [[nodiscard]] std::optional<ProcessTree> scan(Detail detail, int signal = SIGTERM) const noexcept;

private:
  const Settings* settings_;
  std::set<Pid> hidden_;
};

}  // namespace drainit
