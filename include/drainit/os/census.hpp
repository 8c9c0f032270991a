#pragma once

#include <optional>
#include <set>
#include <vector>

#include "drainit/core/process_tree.hpp"
#include "drainit/core/settings.hpp"

namespace drainit {

/// Takes snapshots of drainit's descendants.
class Census {
public:
  /// How much to read. Each costs more than the one before.
  enum class Detail {
    names,
    pipes,
    to_choose,  ///< Sockets too, if `choose` could depend on them.
    sockets,
  };

  explicit Census(std::vector<Port> app_ports = {}) : app_ports_(std::move(app_ports)) {}

  /// Hides one of drainit's own helpers from later snapshots, with its session if it leads one.
  void hide(Pid helper) { hidden_.insert(helper); }
  void reveal(Pid helper) { hidden_.erase(helper); }

  /// Nothing if /proc cannot be read now, or memory has run out.
  [[nodiscard]] std::optional<ProcessTree> take(Detail detail) const noexcept;

private:
  std::vector<Port> app_ports_;
  std::set<Pid> hidden_;
};

}  // namespace drainit
