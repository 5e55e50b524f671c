#include "controller/reconciler.h"

#include "tests/controller/world.h"

namespace relayout::controller {
namespace {

// Refuses to create anything, in the words of Kubernetes' NamespaceLifecycle admission.
struct TerminatingNamespace : TransportWithoutWatches {
  explicit TerminatingNamespace(std::shared_ptr<TestApi> server) : api(std::move(server)) {}

  kube::Response send(const kube::Request& request) override {
    if (request.method != "POST") return api->send(request);
    return {403, R"({"kind": "Status", "reason": "Forbidden", "message": "it is being terminated",
                     "details": {"causes": [{"reason": "NamespaceTerminating"}]}})"};
  }

  std::shared_ptr<TestApi> api;
};

TEST(Reconciler, ALayoutWhoseNamespaceIsGoingIsNeitherStalledNorTriedAgain) {
  World world;
  world.run_until_rest();
  const Json status = world.status();
  world.api->erase(*world.api->all("Pod", "worker").front());

  kube::Client client{std::make_shared<TerminatingNamespace>(world.api)};
  Reconciler reconciler(client, {.image = "relayout"});
  EXPECT_EQ(reconciler.reconcile({std::make_shared<const Json>(world.layout())}, world.api->now,
                                 wait_in_place),
            std::nullopt);
  EXPECT_EQ(world.status(), status);
}

}  // namespace
}  // namespace relayout::controller
