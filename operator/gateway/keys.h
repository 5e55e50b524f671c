#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/mutex.h"

namespace relayout::gateway {

// The keys in a file, or in every file of a folder such as a mounted Secret: one a line. A line
// that starts with # is a comment. Thread-safe.
class KeyRing {
 public:
  // An empty path gives a ring that accepts nothing. Throws BadInput if it cannot be read.
  explicit KeyRing(std::string path);

  bool configured() const { return !path_.empty(); }
  // Takes the same time whichever key it is, and however near a wrong one comes.
  bool accepts(std::string_view key) const;
  bool has_several() const;
  // The first key, to present to others.
  std::string first() const;

  // Keeps the keys that it has while the path cannot be read. Call it from one thread.
  void reload();

 private:
  void store(std::vector<std::string> keys);

  const std::string path_;
  bool unreadable_ = false;

  mutable Mutex mutex_;
  std::vector<std::string> digests_ GUARDED_BY(mutex_);
  std::string first_ GUARDED_BY(mutex_);
};

// The KEY of "Bearer KEY"; otherwise empty.
std::string_view bearer_token(std::string_view authorization);

}  // namespace relayout::gateway
