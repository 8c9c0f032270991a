// Small helpers for wire formats.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

namespace drainit {

/// Removes and returns the first `most` bytes, or all of them if there are fewer.
inline std::string_view take(std::string_view& bytes, std::uint64_t most) {
  const std::string_view taken(bytes.data(), static_cast<std::size_t>(std::min<std::uint64_t>(most, bytes.size())));
  bytes.remove_prefix(taken.size());
  return taken;
}

inline std::uint64_t read_big_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (const char byte : bytes) number = number << 8U | static_cast<unsigned char>(byte);
  return number;
}

inline std::string big_endian(std::uint64_t number, std::size_t size) {
  std::string bytes(size, '\0');
  for (; size > 0; number >>= 8U) bytes[--size] = static_cast<char>(number);
  return bytes;
}

}  // namespace drainit
