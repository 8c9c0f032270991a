#include "drainit/relay/frame_reader.hpp"

#include "drainit/http/bytes.hpp"

namespace drainit {

FrameReader::Event FrameReader::next(std::string_view& bytes) {
  if (state_ == State::payload) {
    const std::string_view part = take(bytes, remaining_);
    keep(part);
    remaining_ -= part.size();
    if (remaining_ > 0) return Event::none;
    state_ = State::between_frames;
    return Event::end;
  }
  while (!bytes.empty()) {
    if (state_ == State::between_frames) kept_ = 0;
    state_ = State::header;
    keep(take(bytes, kept_ < shortest_header_ ? std::size_t{shortest_header_} - kept_ : 1));
    remaining_ = kept_ < shortest_header_ ? unknown : payload_size_({start_.data(), kept_});
    if (remaining_ != unknown) {
      state_ = State::payload;
      return Event::header;
    }
  }
  return Event::none;
}

void FrameReader::keep(std::string_view part) {
  kept_ += static_cast<std::uint8_t>(part.copy(start_.data() + kept_, start_.size() - kept_));
}

std::uint64_t FrameReader::number(std::size_t offset, std::size_t size) const {
  std::string_view start(start_.data(), kept_);
  take(start, offset);
  return read_big_endian(take(start, size));
}

}  // namespace drainit
