#include "kube/credentials.h"

#include <spdlog/spdlog.h>

#include "base/text.h"
#include "base/text_file.h"
#include "kube/exec_plugin.h"

namespace relayout::kube {

CredentialSource::CredentialSource(const Config& config)
    : token_file_(config.token_file),
      exec_(config.exec),
      credentials_{config.token, config.client_certificate_pem, config.client_key_pem} {}

Credentials CredentialSource::current(Time now) {
  const Lock lock(mutex_);
  if (now < fresh_until_) return credentials_;
  if (!token_file_.empty()) {
    reread_token(now);
  } else if (exec_) {
    IssuedCredentials issued = run_exec_plugin(*exec_);
    credentials_ = std::move(issued.credentials);
    fresh_until_ = issued.expires;
  }
  return credentials_;
}

void CredentialSource::reject(const Credentials& refused) {
  const Lock lock(mutex_);
  if (refused == credentials_) fresh_until_ = Time::min();
}

void CredentialSource::reread_token(Time now) {
  try {
    const std::string token{trim(read_file(token_file_))};
    if (token.empty()) throw Error("the token file {} is empty", token_file_.string());
    credentials_.token = token;
  } catch (const Error& error) {
    if (credentials_.token.empty()) throw Error("{}", error.what());
    spdlog::warn("keeping the previous token; {}", error.what());
  }
  fresh_until_ = now + std::chrono::minutes(1);
}

}  // namespace relayout::kube
