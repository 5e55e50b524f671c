#include "gateway/body.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "gateway/conversation.h"

namespace relayout::gateway {

bool Body::reserve(size_t size) {
  if (size <= capacity_) return true;
  char* const old = data_.release();
  char* const grown = static_cast<char*>(std::realloc(old, size + kScanPadding));
  data_.reset(grown ? grown : old);
  if (grown) capacity_ = size;
  return grown != nullptr;
}

bool Body::append(std::string_view bytes) {
  if (bytes.empty()) return true;
  const size_t size = size_ + bytes.size();
  if (size > capacity_ && !reserve(std::max(size, capacity_ * 2))) return false;
  if (!budget_.take(bytes.size(), std::max(size, capacity_))) return false;
  if (bytes.data() != spare().data()) std::memcpy(spare().data(), bytes.data(), bytes.size());
  size_ = size;
  std::memset(spare().data(), 0, kScanPadding);
  return true;
}

void Body::clear() {
  budget_.give_back(std::exchange(size_, 0));
  capacity_ = 0;
  data_.reset();
}

}  // namespace relayout::gateway
