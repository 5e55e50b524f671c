#pragma once

#include <optional>
#include <string>

#include "base/mutex.h"
#include "kube/config.h"

namespace relayout::kube {

struct Credentials {
  std::string token;
  std::string certificate_pem;
  std::string key_pem;

  bool operator==(const Credentials&) const = default;
};

// Keeps credentials fresh: rereads a token file each minute, and reruns an exec plugin when what it
// gave expires. Thread-safe.
class CredentialSource {
 public:
  explicit CredentialSource(const Config& config);

  // Throws Error when there are none to be had. It may block while a plugin asks the user to log
  // in.
  Credentials current(Time now);

  // The server answered 401 to `refused`, so the next current() asks the source again.
  void reject(const Credentials& refused);

 private:
  void reread_token(Time now) REQUIRES(mutex_);

  const std::filesystem::path token_file_;
  const std::optional<ExecPlugin> exec_;
  Mutex mutex_;
  Credentials credentials_ GUARDED_BY(mutex_);
  Time fresh_until_ GUARDED_BY(mutex_) = Time::min();
};

}  // namespace relayout::kube
