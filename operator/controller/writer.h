#pragma once

#include <optional>
#include <string>

#include "cluster/action.h"
#include "kube/client.h"

namespace relayout::controller {

// Writes one layout's objects, and never anybody else's. A refusal is final until something
// changes; whatever is worth retrying throws.
class Writer {
 public:
  Writer(kube::Client& client, const Json& layout) : client_(client), layout_(layout) {}

  std::optional<cluster::ApiRefusal> perform(const cluster::Action& action);

  // `stored` is the ConfigMap that was planned from, or null. If it has changed since, this throws.
  std::optional<cluster::ApiRefusal> save_record(const Json& record, const Json* stored);

  // Makes the layout's keys if there are none.
  std::string admin_key();

 private:
  Json owned(Json object) const;
  void adopt(const Json& orphan);
  Json keys();
  bool may_use(const Json& secret) const;
  std::optional<cluster::ApiRefusal> write(const cluster::Action& action);
  void restore_labels(const Json& holder, const Json& wanted);
  std::optional<cluster::ApiRefusal> claim_name(const Json& object);

  kube::Client& client_;
  const Json& layout_;
};

}  // namespace relayout::controller
