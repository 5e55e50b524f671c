#include "engines/diagnose.h"

#include "tests/engines/support.h"

namespace relayout::engines {
namespace {

TEST(Diagnose, QuotesTheCauseAndNotWhatFollowedFromIt) {
  const std::pair<api::Reason, std::string> cases[] = {
      {api::Reason::kOutOfMemory,
       "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB"},
      {api::Reason::kOutOfMemory,
       "RuntimeError: Not enough memory. Increase --mem-fraction-static."},
      {api::Reason::kOutOfMemory, "ValueError: No available memory for the cache blocks."},
      {api::Reason::kBadFlag, "vllm: error: unrecognized arguments: --fast"},
      {api::Reason::kBadFlag, "error: invalid argument: --fast"},
      {api::Reason::kModelUnavailable, "huggingface_hub.errors.GatedRepoError: 401 Client Error"},
      {api::Reason::kGpuError, "RuntimeError: No CUDA GPUs are available"},
      {api::Reason::kSharedMemory, "Error while creating shared memory segment /dev/shm/nccl-x"},
      {api::Reason::kBadConfiguration, "AssertionError: ep_size must divide tp_size"}};
  for (const auto& [cause, line] : cases) {
    const Diagnosis found =
        diagnose("Loading 50%\r\x1b[1;31m" + line + "\x1b[0m\nRuntimeError: a child failed\n");
    EXPECT_EQ(name_of(found.cause), name_of(cause)) << line;
    EXPECT_EQ(found.line, line);
  }
}

TEST(Diagnose, TellsARankThatLostAnotherFromOneWithACauseOfItsOwn) {
  constexpr char kLost[] =
      "RuntimeError: [gloo/transport/tcp/pair.cc:547] Connection closed by peer";
  EXPECT_TRUE(diagnose(kLost).lost_peer);
  EXPECT_TRUE(diagnose("DistBackendError: NCCL error: remote process exited").lost_peer);
  EXPECT_FALSE(diagnose("RuntimeError: CUDA error: unspecified launch failure").lost_peer);
  EXPECT_FALSE(diagnose("ConnectionResetError: [Errno 104] Connection reset by peer").lost_peer);
  EXPECT_FALSE(
      diagnose(fmt::format("torch.OutOfMemoryError: CUDA out of memory\n{}", kLost)).lost_peer);
}

// From vLLM 0.33.0 and SGLang 0.5.23 on a CPU, without their long lines and most frames.
TEST(Diagnose, FindsTheFirstRealExceptionInRealLogs) {
  constexpr char kNoWeights[] = "RuntimeError: Cannot find any model weights with";
  constexpr char kCutFile[] = "safetensors._safetensors_rust.SafetensorError: Error while";
  const std::tuple<std::string, api::Reason, std::string> cases[] = {
      {"vllm-bad-flag", api::Reason::kBadFlag,
       "vllm: error: unrecognized arguments: --no-such-flag"},
      {"vllm-no-weights", api::Reason::kModelUnavailable, kNoWeights},
      {"vllm-cut-file", api::Reason::kModelUnavailable, kCutFile},
      {"vllm-cut-file-tp2", api::Reason::kModelUnavailable, kCutFile},
      {"vllm-long-context", api::Reason::kContextTooLong,
       "Value error, User-specified max_model_len"},
      {"vllm-small-cache", api::Reason::kOutOfMemory, "ValueError: To serve at least one request"},
      {"vllm-huge-cache", api::Reason::kOutOfMemory, "ValueError: Available memory on node 0"},
      {"vllm-uneven-width", api::Reason::kBadConfiguration,
       "Value error, Total number of attention"},
      {"vllm-rank-killed", api::Reason::kCrashed, "Worker proc VllmWorker-0 died unexpectedly"},
      {"sglang-rank-killed", api::Reason::kCrashed, "Subprocess process_1 (pid=16) crashed"},
      {"sglang-bad-flag", api::Reason::kBadFlag, "sglang serve: error: unrecognized arguments"},
      {"sglang-no-weights", api::Reason::kModelUnavailable, kNoWeights},
      {"sglang-cut-file", api::Reason::kModelUnavailable, kCutFile},
      {"sglang-cut-file-tp2", api::Reason::kModelUnavailable, kCutFile},
      {"sglang-long-context", api::Reason::kContextTooLong, "ValueError: Warning: User-specified"},
      {"sglang-small-cache", api::Reason::kOutOfMemory, "ValueError: Loaded weights leave no GPU"},
      {"sglang-uneven-ranks", api::Reason::kBadConfiguration,
       "AssertionError: assert cfg.tp_size %"},
      {"sglang-token-out-of-vocabulary", api::Reason::kCrashed, "IndexError: index out of range"}};
  for (const auto& [name, cause, start] : cases) {
    const Diagnosis found = diagnose(read_file("tests/engines/logs/" + name + ".log"));
    EXPECT_EQ(name_of(found.cause), name_of(cause)) << name;
    EXPECT_THAT(found.line, testing::StartsWith(start)) << name;
  }
}

TEST(Diagnose, PassesOverWhatTheEngineSurvived) {
  const std::string traceback = "Traceback (most recent call last):\n  File \"x.py\"\n";
  std::string log = traceback + "ValueError: a client's mistake\nFound no NVIDIA driver\n";
  for (int line = 0; line < 50; ++line) log += "[2026-01-01 00:00:00] Decode batch\n";
  log += "WARNING 01-01 00:00:00 [a.py:1] " + traceback;
  log += "WARNING 01-01 00:00:00 [a.py:1] RuntimeError: CUDA error in a probe\n";
  EXPECT_EQ(diagnose(log + "Killed").line, "Killed");
  EXPECT_EQ(diagnose(log + traceback + "KeyError: 'x'").line, "KeyError: 'x'");
}

TEST(Diagnose, TellsAFollowersKilledRankFromOneThatWasToldToStop) {
  const std::string end = "[2026-12-30 05:59:50] Scheduler or DataParallelController 16 terminated";
  EXPECT_TRUE(diagnose(end + " with -9").is_fatal);
  EXPECT_FALSE(diagnose(end + " with 0").is_fatal);
}

TEST(Diagnose, PrefersAProcessesOwnExceptionToTheNewsOfItsDeath) {
  const std::string death = "Worker proc VllmWorker-0 died unexpectedly";
  const std::string traceback = "Traceback (most recent call last):\nKeyError: 'x'\n";
  EXPECT_EQ(diagnose(traceback + death).line, "KeyError: 'x'");
  EXPECT_EQ(diagnose(death + "\n" + traceback).line, death);
}

TEST(Diagnose, ReadsAChainOfExceptionsAsOne) {
  const auto chain = [](const std::string& first) {
    const std::string traceback = "Traceback (most recent call last):\n";
    return diagnose(traceback + first + "\n\nDuring handling of the above exception, another\n\n" +
                    traceback + "OSError: gave up\n");
  };
  EXPECT_EQ(chain("hub.GatedRepoError: 401").line, "hub.GatedRepoError: 401");
  EXPECT_EQ(chain("KeyError: 0").line, "OSError: gave up");
}

TEST(Diagnose, TellsWhichFlagsWereRejected) {
  const Diagnosis found = diagnose("usage: [--b]\nx: error: unrecognized arguments: --a-b 3 --c=1");
  EXPECT_TRUE(found.rejects("--a-b"));
  EXPECT_TRUE(found.rejects("--c"));
  EXPECT_FALSE(found.rejects("--a"));
  EXPECT_FALSE(found.rejects("--b"));
  EXPECT_FALSE(diagnose("ValueError: raise --c").rejects("--c"));
}

TEST(Diagnose, FallsBackOnTheLastLine) {
  EXPECT_EQ(diagnose("one\ntwo\n\n").line, "two");
  EXPECT_EQ(diagnose("one").cause, api::Reason::kCrashed);
  EXPECT_EQ(diagnose(" \n").line, "");
  EXPECT_LE(diagnose(std::string(9000, 'x')).line.size(), 400);
  EXPECT_EQ(diagnose("ServerArgs(api_key='sesame')").line, "ServerArgs(api_key='[redacted]')");
}

}  // namespace
}  // namespace relayout::engines
