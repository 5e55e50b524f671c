#include "controller/investigator.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include "api/names.h"
#include "http/server.h"
#include "tests/controller/world.h"

namespace relayout::controller {
namespace {

TEST(Traffic, AGatewayThatIsLeavingHoldsItsWorkersUntilItStopsListeningOrItsTimeIsUp) {
  World world;
  world.run_until_rest();
  // The port is fixed, so each run of this test has a loopback address of its own.
  cluster::Pod gateway;
  gateway.ip = fmt::format("127.1.{}.{}", getpid() / 256 % 256, getpid() % 256);
  gateway.terminating = true;
  cluster::Pod worker;
  worker.name = "chat-0";
  cluster::Observed seen{.layout = world.layout(), .workers = {worker}, .gateways = {gateway}};
  kube::Client client{world.api};
  const auto ask = [&] {
    cluster::Answers answers;
    cluster_investigator(client)->answer(cluster::AskTraffic{}, seen, answers);
    EXPECT_EQ(answers.traffic->problem, "");
    return answers.traffic->in_use;
  };
  {
    http::Loop loop;
    const http::Server without_status(loop, {gateway.ip, api::kGatewayAdminPort},
                                      [](const auto& exchange) { exchange->reply({404}); });
    const http::LoopThread serving(loop);
    seen.gateways[0].gone_by = wall_clock() - std::chrono::hours{1};
    EXPECT_THAT(ask(), testing::IsEmpty());
    seen.gateways[0].gone_by = wall_clock() + std::chrono::hours{1};
    EXPECT_THAT(ask(), testing::ElementsAre("chat-0"));
  }
  EXPECT_THAT(ask(), testing::IsEmpty());
}

}  // namespace
}  // namespace relayout::controller
