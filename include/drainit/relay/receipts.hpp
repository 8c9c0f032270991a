#pragma once

#include <cstdint>
#include <vector>

#include "drainit/relay/account.hpp"

namespace drainit {

/// The responses on one connection that the app has finished, and that the client is not yet known to have.
class Receipts {
public:
  /// Notes a response that ends after `end` bytes in all. With `served`, the account has counted it as served.
  void expect(std::uint64_t end, bool served);

  /// Asking the kernel costs a system call, so it is put off until some have gathered.
  [[nodiscard]] bool crowded() const { return awaited_.size() >= confirm_at_; }
  /// Forgets those that lie within the first `acknowledged` bytes.
  void confirm(std::uint64_t acknowledged);
  [[nodiscard]] bool empty() const { return awaited_.empty(); }

  /// Those that are left will not arrive, and so were not served. Returns how many they are.
  int write_off(Traffic& traffic);

private:
  static constexpr std::size_t batch = 32;

  struct Response {
    std::uint64_t end : 63;
    std::uint64_t served : 1;
  };

  std::vector<Response> awaited_;
  std::size_t confirm_at_ = batch;
};

}  // namespace drainit
