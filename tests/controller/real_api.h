// A new namespace of a real API server that has no controllers, scheduler or kubelet: the World
// plays those. `objects` is a copy of the namespace.
#pragma once

#include "tests/controller/test_api.h"

namespace relayout::controller {

class RealApi : public TestApi {
 public:
  explicit RealApi(const std::string& kubeconfig);

  void publish() override;

 private:
  kube::Response read(const kube::Request& request, const Target& target) override;
  kube::Response write(const kube::Request& request, const Target& target) override;

  void publish(const std::string& path, Json wanted);
  Json call(const std::string& method, const std::string& path, const Json& body);
  void note(const std::string& path, const kube::Response& current);

  std::shared_ptr<kube::Transport> server_;
  std::map<std::string, Json> stored_;  // `objects`, as the server has them
};

// The real server that the kubeconfig in RELAYOUT_TEST_KUBECONFIG names; without that, a fake one.
std::shared_ptr<TestApi> real_api_if_given();

}  // namespace relayout::controller
