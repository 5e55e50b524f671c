#include "cluster/drift.h"

#include <gtest/gtest.h>

#include "base/yaml.h"

namespace relayout::cluster {
namespace {

TEST(Covers, SeesAnEditButNotTheServersOwnDoing) {
  const struct {
    const char* why;
    const char* applied;
    const char* present;
    bool covered;
  } cases[] = {{"a default", "ports: [{port: 80}]", "ports: [{port: 80, protocol: TCP}]", true},
               {"an injected entry", "env: [{name: a}]", "env: [{name: b}, {name: a}]", true},
               {"zero values", "{a: false, b: '', c: 0, d: {}, e: []}", "{}", true},
               {"amounts", "{cpu: 0.5, memory: 1024Mi}", "{cpu: 500m, memory: 1Gi}", true},
               {"another amount", "cpu: 0.5", "cpu: 50m", false},
               {"another word", "type: ClusterIP", "type: NodePort", false},
               {"a zero that was set", "replicas: 2", "replicas: 0", false},
               {"a removed field", "a: {b: c}", "{}", false},
               {"a removed entry", "env: [{name: a}]", "env: [{name: b}]", false},
               {"an added argument", "args: [a]", "args: [a, b]", false}};
  for (const auto& [why, applied, present, covered] : cases) {
    EXPECT_EQ(covers(parse_yaml(present, why), parse_yaml(applied, why)), covered) << why;
  }
}

}  // namespace
}  // namespace relayout::cluster
