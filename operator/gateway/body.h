#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <span>
#include <string_view>

namespace relayout::gateway {

// The bytes that all request bodies together may hold. Thread-safe.
class BufferBudget {
 public:
  // A part is kept for small bodies, so that a few large uploads cannot shut out everybody else.
  BufferBudget(size_t limit, size_t largest_body)
      : limit_(limit), limit_for_large_(std::clamp(largest_body, limit - limit / 8, limit)) {}

  bool take(size_t bytes, size_t body_size) {
    if (used_.fetch_add(bytes) + bytes <= limit_for(body_size)) return true;
    give_back(bytes);
    return false;
  }
  void give_back(size_t bytes) { used_ -= bytes; }
  bool has_room_for(size_t body_size) const { return used_ + body_size <= limit_for(body_size); }
  size_t used() const { return used_; }

 private:
  static constexpr size_t kSmallBody = size_t{1} << 20;

  size_t limit_for(size_t body_size) const {
    return body_size <= std::min(kSmallBody, (limit_ - limit_for_large_) / 4) ? limit_
                                                                              : limit_for_large_;
  }

  const size_t limit_;
  const size_t limit_for_large_;
  std::atomic<size_t> used_ = 0;
};

// A request's body, padded for scan(). Bytes count against the budget as they arrive, so a client
// cannot use it up by merely announcing them.
class Body {
 public:
  explicit Body(BufferBudget& budget) : budget_(budget) {}
  ~Body() { clear(); }
  Body(const Body&) = delete;
  Body& operator=(const Body&) = delete;

  // These return false when the budget or the memory has run out.
  bool reserve(size_t size);
  // Bytes that were read straight into spare() are not copied.
  bool append(std::string_view bytes);

  std::span<char> spare() { return {data_.get() + size_, capacity_ - size_}; }
  std::string_view view() const { return {data_.get(), size_}; }
  void clear();

 private:
  struct Free {
    void operator()(char* data) const { std::free(data); }
  };

  BufferBudget& budget_;
  // From realloc(), which leaves pages untouched until they are used, and grows without copying.
  std::unique_ptr<char, Free> data_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace relayout::gateway
