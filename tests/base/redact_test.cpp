#include "base/redact.h"

#include <gmock/gmock.h>

#include <random>

#include "base/yaml.h"

namespace relayout {
namespace {

Json variable(const std::string& name, const std::string& value) {
  return {{"name", name}, {"value", value}};
}

TEST(Redact, HidesAValueByItsName) {
  for (const char* name :
       {"AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID", "HF_TOKEN", "PGPASSWORD", "MYSQL_PWD",
        "API_TOKENS", "API_KEY_PROD", "LICENSEKEY", "clientSecret", "GOOGLE_CREDENTIALS",
        "Authorization", "X-Api-Key", "Cookie", "GITHUB_TOKENS", "SLACK_TOKENS",
        "LMCACHE_CACHE_TOKEN", "SECRETKEYBASE", "SSH_PKEY"}) {
    EXPECT_EQ(redact_json(variable(name, "made up")), variable(name, "[redacted]"));
  }
}

TEST(Redact, LeavesSettingsReadable) {
  const std::pair<const char*, const char*> settings[] = {
      {"NCCL_ALGO", "Ring"},
      {"NCCL_IB_PKEY", "0x8001"},
      {"MAX_BATCHED_TOKENS", "32k"},
      {"LMCACHE_CACHE_TOKEN", "4096"},
      {"STOP_TOKENS", "</s>"},
      {"TOKENIZERS_PARALLELISM", "false"},
      {"HF_HUB_DISABLE_IMPLICIT_TOKEN", "1"},
      {"HF_TOKEN_PATH", "/var/run/token"},
      {"HF_TOKEN", "$(OTHER)"},
      {"HF_ENDPOINT", "https://mirror.example:8443/hub?region=eu"},
      {"SGLANG_MAX_NEW_TOKENS", "16384000"},
      {"IMAGE", "registry.example:5000/engine:1@sha256:0a"}};
  for (const auto& [name, value] : settings) {
    EXPECT_EQ(redact_json(variable(name, value)), variable(name, value));
  }
  const Json spec = parse_yaml(R"(
model: {tokenSecret: {name: hub, key: token}}
gateway: {apiKeySecret: clients}
provenance: {pass: 2}
engine:
  args: [--max-total-tokens, "8388608", --tokenizer, org/name, --long-prefill-token-threshold,
         "4096", --ssl-keyfile, /tls/key.pem, --speculative-token-map, /map.pt,
         --compilation-config, '{"pass_config": {"fusion": "allreduce"}}']
  env: [{name: HF_TOKEN, valueFrom: {secretKeyRef: {name: hub, key: token}}}]
podTemplate:
  spec:
    imagePullSecrets: [{name: registry}]
    tolerations: [{key: nvidia.com/gpu, operator: Exists}]
    topologySpreadConstraints: [{topologyKey: kubernetes.io/hostname}]
    volumes: [{name: tls, secret: {secretName: tls, items: [{key: tls.key, path: key.pem}]}}]
)",
                               "spec");
  EXPECT_EQ(redact_json(spec), spec);
}

TEST(Redact, HidesSecretsInTextHoweverTheyAreWritten) {
  const std::pair<std::string, std::string> cases[] = {
      {"serve --api-key sesame open --port 1", "serve --api-key [redacted] --port 1"},
      {"--admin-api-key sesame --port 1", "--admin-api-key [redacted] --port 1"},
      {"--api_key=sesame --port 1", "--api_key=[redacted] --port 1"},
      {"{'api_key': ['sesame', 'open'], 'port': 1}", "{'api_key': [redacted], 'port': 1}"},
      {R"(["--api-key", "sesame", "-tp"])", R"(["--api-key", "[redacted]", "-tp"])"},
      {R"("{\"password\":\"open sesame\"}")", R"("{\"password\":\"[redacted]\"}")"},
      {"curl -u bob:sesame host", "curl -u [redacted] host"},
      {"curl -ubob:sesame host", "curl -u[redacted] host"},
      {"curl --user='bob:open sesame' host", "curl --user='[redacted]' host"},
      {"VLLM_API_KEY=sesame vllm", "VLLM_API_KEY=[redacted] vllm"},
      {"Authorization: Bearer sesame", "Authorization: Bearer [redacted]"},
      {"HEADERS=Authorization=Basic sesame", "HEADERS=Authorization=Basic [redacted]"},
      {"token hf_" + std::string(34, 'a') + ".", "token [redacted]."},
      {"from https://me:sesame@hub.example/a", "from https://[redacted]@hub.example/a"},
      {"redis://:open/ses@me@cache:6379", "redis://[redacted]@cache:6379"},
      {"HTTPS_PROXY=me:sesame@proxy:3128", "HTTPS_PROXY=[redacted]@proxy:3128"},
      {"https://me:sesa…", "https://[redacted]…"},
      {"https://b.example/w?X-Amz-Expires=60&X-Amz-Signature=5e5a3e&v=2",
       "https://b.example/w?X-Amz-Expires=60&X-Amz-Signature=[redacted]&v=2"},
      {"https://b.example/w?sp=r&sig=se%2Bsame", "https://b.example/w?sp=r&sig=[redacted]"},
      {"-----BEGIN PRIVATE KEY-----\nmade up\n-----END PRIVATE KEY-----",
       "-----BEGIN PRIVATE KEY-----[redacted]-----END PRIVATE KEY-----"}};
  for (const auto& [text, safe] : cases) {
    EXPECT_EQ(redact(text), safe);
    EXPECT_EQ(redact(safe), safe);
  }
}

TEST(Redact, LeavesSentencesAboutSecretsAlone) {
  for (const char* text :
       {"api_key=None, hf_config", "set HF_TOKEN to log in", "--api-key",
        "pass a key with --api-key or --header", "invalid token: it has expired",
        "spec.model.tokenSecret: must be a mapping", "max_tokens=16384, eos_token='</s>'",
        "docker-pullable://engine@sha256:0a", "hf://org/name@main",
        "docker run -u 1000:1000 engine", "python -u serve.py"}) {
    EXPECT_EQ(redact(text), text);
  }
}

TEST(Redact, KnowsWhereAWordEnds) {
  EXPECT_THAT(redact_words({"curl", "-u", "bob:open sesame", "host"}),
              testing::ElementsAre("curl", "-u", "[redacted]", "host"));
  EXPECT_THAT(
      redact_words({"--api-key", "open sesame", "-sesame!", "--hf-token=a b", "--port", "1",
                    "--extra", R"({"region":"eu","credentials":{"blob":"x"},"key":"y"})"}),
      testing::ElementsAre(
          "--api-key", "[redacted]", "[redacted]", "--hf-token=[redacted]", "--port", "1",
          "--extra", R"({"credentials":{"blob":"[redacted]"},"key":"[redacted]","region":"eu"})"));
}

TEST(Redact, FindsAKnownSecretThatIsQuotedBareOrCutShort) {
  const Secrets known = secrets_of(Json::array(
      {variable("DB_PASSWORD", "open-sesame"), variable("URL", "https://me:swordfish@db")}));
  EXPECT_EQ(redact("'open-sesame' and swordfish were refused, as was open-ses…", known),
            "'[redacted]' and [redacted] were refused, as was [redacted]…");
}

TEST(Redact, NoNeighbouringTextLetsASecretThrough) {
  const std::string secret = "made-up-0123";
  const std::string forms[] = {"HF_TOKEN=" + secret,
                               "--admin-api-key " + secret,
                               "'password': '" + secret + "'",
                               "Authorization: Bearer " + secret,
                               "s3://me:" + secret + "@bucket/a",
                               "https://a/b?x=1&token=" + secret};
  const char* neighbours[] = {"--port 1", "token",  "key=", "a@b", "http://a:80", "it's", "…",
                              "[",        "error:", "\"",   "{"};
  std::mt19937 random(1);
  for (int i = 0; i < 2000; ++i) {
    std::string text;
    for (int part = 0; part < 4; ++part) {
      text += random() % 2 == 0 ? forms[random() % std::size(forms)]
                                : neighbours[random() % std::size(neighbours)];
      text += random() % 4 == 0 ? "\n" : " ";
    }
    ASSERT_THAT(redact(text), testing::Not(testing::HasSubstr(secret))) << text;
  }
}

}  // namespace
}  // namespace relayout
