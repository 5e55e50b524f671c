#include "importer/import.h"

#include "engines/engine.h"
#include "importer/pasted_command.h"
#include "tests/importer/support.h"

namespace relayout::importer {
namespace {

CommandLine rendered(const Imported& imported) {
  return command_line(api::resolve(imported.manifest).baseline().workers);
}

TEST(Import, ReadsThePublishedCommand) {
  const Imported imported = import_layout(read_file("tests/importer/inputs/vllm-serve.txt"), {});
  EXPECT_EQ(imported.manifest["metadata"]["name"], "deepseek-v41-flash");
  EXPECT_EQ(imported.manifest["spec"], yaml(R"(
    model: {source: /model, servedName: deepseek-v41-flash}
    engine:
      type: vLLM
      image: vllm/vllm-openai:v0.33.0
      args: [--tokenizer-mode, deepseek_v41, --reasoning-parser, deepseek_v41,
             --tool-call-parser, deepseek_v41, --enable-auto-tool-choice]
    layout: {replicas: 1, tensorParallel: 8, expertParallel: 8, memoryFraction: 0.85,
             contextLength: 32768, maxRunningRequests: 32, chunkedPrefillSize: 8192,
             prefixCache: false, engram: Device})"));
  for (const char* note : {"--host and --port", "/model needs a volume"}) {
    EXPECT_THAT(imported.notes, Contains(HasSubstr(note)));
  }
}

TEST(Import, ReadsThePublishedProfile) {
  const std::string profile = read_file("tests/importer/inputs/profile.json");
  EXPECT_THAT(complaint_of([&] { spec_from(profile); }),
              AllOf(HasSubstr("--model"), HasSubstr("--engine")));
  EXPECT_EQ(spec_from(profile, {.model = "org/name", .engine = "sglang", .image = "i:1"}), yaml(R"(
    model: {source: hf://org/name}
    engine: {type: SGLang, image: "i:1"}
    layout: {replicas: 4, tensorParallel: 2, expertParallel: 2, contextLength: 1048320,
             chunkedPrefillSize: 4096, maxTotalTokens: 8388608, maxRunningRequests: 16,
             cudaGraphMaxBatchSize: 16, kvCacheDtype: fp8_e4m3, hierarchicalCache: true,
             strictThinking: true, speculative: {method: DSpark, tokens: 3}})"));
  EXPECT_THAT(complaint_of([&] { spec_from(profile, {.model = "org/name", .engine = "vLLM"}); }),
              HasSubstr("vLLM cannot express maxTotalTokens"));
}

TEST(Import, SeesThroughWhatIsWrappedAroundACommand) {
  const ImportOptions options{.image = "i:1"};
  const Json plain = spec_from("A=1 vllm serve org/name --tensor-parallel-size 2", options);
  EXPECT_EQ(plain["engine"]["env"], yaml("[{name: A, value: '1'}]"));
  for (const char* text :
       {"$ A=1 vllm serve org/name \\\r\n  -tp=2 # two\r\n",
        "(venv) me@box:~$ nohup env A=1 /opt/bin/vllm serve org/name -tp 2 > log 2>&1 &",
        "# A=1 vllm serve org/name --tensor_parallel_size 2",
        "#!/bin/bash\nset -e\npip install vllm\nexport A=1\nM=org/name\nvllm serve \"$M\" -tp "
        "${TP:-2}",
        "CUDA_VISIBLE_DEVICES=0,1 A=1 python3.12 -u -m vllm.entrypoints.openai.api_server "
        "--model org/name -tp 2",
        "sudo docker run --rm -it --gpus all -p8000:8000 -v $HOME/c:/c --ipc=host -e A=1 "
        "vllm/vllm-openai:latest --model org/name -tp 2",
        "docker run --env=A=1 vllm/vllm-openai org/name -tp 2 --uds /socket",
        "podman run -eA=1 --entrypoint vllm mine serve org/name -tp 2",
        "docker run -e A=1 --entrypoint bash mine -lc 'cd /; vllm serve org/name -tp 2'"}) {
    EXPECT_EQ(spec_from(text, options), plain) << text;
  }
  EXPECT_EQ(spec_from("docker run mine:3 sglang serve org/name")["engine"]["image"], "mine:3");
  EXPECT_EQ(spec_from("--model org/name --tp 2", {.engine = "SGLANG"})["layout"]["tensorParallel"],
            2);
}

// Flag by flag, in canonical spelling, with counts and JSON by value.
std::map<std::string, Json> meaning_of(const Engine& engine, const std::vector<std::string>& args) {
  const std::vector<Argument> arguments = engine.flags.parse(args);
  std::map<std::string, Json> meaning;
  for (const Argument& argument : arguments) {
    const auto number =
        argument.values.size() == 1 ? parse_number(argument.values[0]) : std::nullopt;
    Json& value = meaning[argument.flag] = json_value(arguments, argument.flag);
    if (value.is_null()) value = {argument.negated, number ? Json(*number) : Json(argument.values)};
  }
  for (const char* ours : {"--host", "--port", "--enable-metrics", "--enable-cache-report",
                           "--enable-prompt-tokens-details", "--metrics", "--shutdown-timeout"}) {
    meaning.erase(ours);
  }
  return meaning;
}

TEST(Import, RendersBackToAnEquivalentCommand) {
  const std::string vllm = "vllm serve a/b -tp 2 --served-model-name m ";
  const std::string sglang =
      "python -m sglang.launch_server --model a/b --tp 2 --served-model-name m ";
  const std::string llama = "llama-server -m /m.gguf -a m ";
  for (const std::string& text :
       {read_file("tests/importer/inputs/vllm-serve.txt"),
        vllm + "second-name --max_model_len 32K --from-the-future a b -O3 --revision v1",
        vllm + "--max-model-len auto --kv-cache-dtype fp3 --kv-offloading-size 64",
        vllm + R"(-sc '{"method":"ngram","num_speculative_tokens":3,"prompt_lookup_max":4}' )"
               "--max-cudagraph-capture-size 64",
        vllm + "-sc.method mtp -sc.num_speculative_tokens 2 --max-cudagraph-capture-size 64",
        vllm + R"(-sc '{"method":"suffix"}' --engram-config '{"cpu_offload":true,"use_thp":true}')",
        vllm + "--gpu-memory-utilization .9 --kv-cache-memory-bytes 8G --enforce-eager "
               "--max-cudagraph-capture-size 8",
        sglang + "--ep 2 --mem-fraction 0.8 --chunked-prefill-size -1 --cuda-graph-max-bs 16",
        sglang +
            "--speculative-algo EAGLE3 --speculative-draft-model c/d --speculative-num-steps 5 "
            "--speculative-eagle-topk 4 --speculative-num-draft-tokens 8",
        sglang + "--speculative-algorithm EAGLE --speculative-num-steps 3 "
                 "--speculative-eagle-topk 1 --speculative-num-draft-tokens 4",
        sglang + "--dp 2 --enable-dp-attention --disable-radix-cache",
        sglang +
            "--attn-dp-size 2 --pp-size 2 --max-running-requests 64 --chunked-prefill-size 8191",
        vllm + "-dp 4 -pp 2 --enable-expert-parallel",
        llama + "-c 8192 -np 2 -ctk q8_0 -ctv q4_0 -ngl 99 --no-cache-prompt",
        llama + "-c 1000 -np 3 -kvu"}) {
    const PastedCommand pasted = find_commands(text, nullptr).at(0);
    std::vector<std::string> args;
    for (const ShellWord& word : pasted.args) args.push_back(word.text);
    EXPECT_EQ(meaning_of(*pasted.engine, rendered(import_layout(text, {})).args),
              meaning_of(*pasted.engine, args))
        << text;
  }
}

TEST(Import, KeepsKeysOutOfTheManifestAndTheNotes) {
  const Imported imported =
      import_layout("HF_TOKEN=sesame B=$UNSET vllm serve org/name --api-key $KEY sesame", {});
  EXPECT_THAT(dump(imported.manifest) + joined(imported.notes), Not(HasSubstr("sesame")));
  EXPECT_EQ(imported.manifest["spec"]["gateway"]["apiKeySecret"], "name-api-keys");
  EXPECT_EQ(imported.manifest["spec"]["model"]["tokenSecret"]["name"], "hf-token");
  EXPECT_THAT(imported.notes, Contains(HasSubstr("B has no value")));
}

TEST(Import, DropsEveryVariableThatHoldsAKey) {
  for (const char* text :
       {"export K=sesame; vllm serve a/b --api-key $K", "K=sesame vllm serve a/b --api-key=$K",
        "export K=sesame; vllm serve a/b --api-key ${K:?}",
        "export K=sesame; vllm serve a/b --api-key other $K",
        "export K=sesame; vllm serve a/b --hf-token $K",
        "export K=sesame; HF_TOKEN=$K vllm serve a/b",
        "export K='Bearer sesame'; sglang serve a/b --admin-api-key sesame",
        ("export K=sesame; vllm serve a/b -tp 2 -n 2 --api-key $K\n"
         "vllm serve a/b -tp 2 -n 2 -r 1 --headless")}) {
    const Imported imported = import_layout(std::string("export A=1; ") + text, {});
    EXPECT_EQ(imported.manifest["spec"]["engine"]["env"], yaml("[{name: A, value: '1'}]")) << text;
    EXPECT_THAT(joined(imported.notes), AllOf(HasSubstr("Dropped K"), Not(HasSubstr("sesame"))));
  }
  EXPECT_EQ(spec_from("A=kind vllm serve a/b --api-key k")["engine"]["env"].size(), 1);
  EXPECT_THAT(notes_on("vllm serve a/b --api-key sesame --response-role sesame"),
              HasSubstr("engine.args still seems to hold a key"));
}

TEST(Import, FindsTheImageHoweverDockerIsCalled) {
  for (const std::string docker :
       {"docker container run", "docker --context X run", "/usr/bin/docker -D --host=h run",
        "podman --remote container create"}) {
    const Json spec = spec_from(docker + " --rm rocm/vllm:1 vllm serve a/b");
    EXPECT_EQ(spec["engine"]["image"], "rocm/vllm:1") << docker;
    EXPECT_EQ(dig(spec, {"gpus", "resourceName"}), "amd.com/gpu") << docker;
  }
}

TEST(Import, SaysThatRayMustGoForSeveralNodes) {
  EXPECT_THAT(notes_on("vllm serve a/b -tp 8 -pp 2 --distributed-executor-backend ray"),
              HasSubstr("set gpus.perNode, and remove --distributed-executor-backend ray."));
}

TEST(Import, AProtectedServerStaysProtectedHoweverItGotItsKey) {
  for (const char* text :
       {"VLLM_API_KEY=sesame\nexport VLLM_API_KEY\nvllm serve a/b",
        "export VLLM_API_KEY\nVLLM_API_KEY=sesame\nvllm serve a/b",
        "export VLLM_API_KEY; vllm serve a/b", "declare -x VLLM_API_KEY=sesame; vllm serve a/b",
        "set -a; VLLM_API_KEY=sesame; vllm serve a/b", "set -x VLLM_API_KEY sesame\nvllm serve a/b",
        "$env:VLLM_API_KEY='sesame'\nvllm serve a/b",
        "docker run -e VLLM_API_KEY vllm/vllm-openai a/b",
        "docker run --env-file prod.list vllm/vllm-openai a/b",
        "podman run --env-file=prod.list vllm/vllm-openai a/b", "source .env && vllm serve a/b",
        "export $(cat .env | xargs); vllm serve a/b",
        "set -a; . ./vllm.conf; set +a; vllm serve a/b",
        "LLAMA_API_KEY=sesame; export LLAMA_API_KEY; llama-server -m /b -a b",
        "llama-server -m /b -a b --api-key-file /keys"}) {
    const Imported imported = import_layout(text, {});
    EXPECT_EQ(dig(imported.manifest, {"spec", "gateway", "apiKeySecret"}), "b-api-keys") << text;
    EXPECT_THAT(dump(imported.manifest) + joined(imported.notes), Not(HasSubstr("sesame"))) << text;
  }
  EXPECT_THAT(import_layout("docker run --env-file prod.list vllm/vllm-openai a/b", {}).notes,
              Contains(HasSubstr("prod.list was not read")));
  EXPECT_FALSE(spec_from("source venv/bin/activate; vllm serve a/b").contains("gateway"));
}

TEST(Import, NotesEverySourcedFileButAnActivation) {
  const Imported script = import_layout("set -a; set +a; . ./setup.sh; vllm serve a/b", {});
  EXPECT_THAT(script.notes, Contains(HasSubstr("./setup.sh was not read")));
  EXPECT_FALSE(script.manifest["spec"].contains("gateway"));
  for (const char* text : {". venv/bin/activate; vllm serve a/b", "cp -r . /app; vllm serve a/b"}) {
    EXPECT_THAT(joined(import_layout(text, {}).notes), Not(HasSubstr("was not read"))) << text;
  }
}

TEST(Import, KeepsTheVariablesThatAreExportedBeforeOrAfterTheyAreSet) {
  const Json spec = spec_from(
      "A=1; B=2; HF_TOKEN=sesame; export A C HF_TOKEN; C=3; set -a; D=4; set +a; E=5\n"
      "vllm serve a/b");
  EXPECT_EQ(spec["engine"]["env"],
            yaml("[{name: A, value: '1'}, {name: C, value: '3'}, {name: D, value: '4'}]"));
  EXPECT_EQ(spec["model"]["tokenSecret"]["name"], "hf-token");
}

TEST(Import, KeepsSGLangsOtherSecretsOutToo) {
  const Imported imported = import_layout(
      "sglang serve a/b --admin-api-key sesame --ssl-keyfile k --ssl-keyfile-password sesame", {});
  EXPECT_THAT(dump(imported.manifest) + joined(imported.notes), Not(HasSubstr("sesame")));
  EXPECT_THAT(imported.notes, Contains(HasSubstr("The admin key was left out")));
}

TEST(Import, RefusesScriptsThatMultiply) {
  std::string text;
  for (int i = 0; i < 9; ++i)
    text += R"(sh -c "sh -c :; sh -c :; sh -c :; sh -c :; sh -c :; sh -c :; sh -c :";)";
  EXPECT_THAT(complaint_of([&] { import_layout(text, {}); }), HasSubstr("more than 64 scripts"));
}

TEST(Import, KeepsTheNameThatClientsUseWhenTheModelMoves) {
  EXPECT_EQ(spec_from("vllm serve ./weights", {.model = "pvc://models/w"})["model"],
            yaml("{source: 'pvc://models/w', servedName: ./weights}"));
}

TEST(Import, ReadsAMethodInAnyLetterCase) {
  for (const char* text :
       {"vllm serve a/b -sc.method EaGle -sc.model c/d",
        "sglang serve a/b --speculative-algo eagle", R"({"speculative_decoding": "Eagle"})"}) {
    const ImportOptions options{.model = "a/b", .engine = text[0] == '{' ? "sglang" : ""};
    EXPECT_EQ(spec_from(text, options)["layout"]["speculative"]["method"], "EAGLE") << text;
  }
}

TEST(Import, ReadsNextnAsMtp) {
  const Json spec = spec_from("sglang serve a/b --speculative-algorithm NEXTN");
  EXPECT_EQ(spec["layout"]["speculative"], yaml("method: MTP"));
}

TEST(Import, ReadsAProfileInACodeBlock) {
  const std::string profile = read_file("tests/importer/inputs/profile.json");
  const ImportOptions options{.model = "a/b", .engine = "sglang"};
  EXPECT_EQ(spec_from("```json\n" + profile + "```\n", options), spec_from(profile, options));
}

TEST(Import, PointsOutFilesThatAWorkerWillLack) {
  const auto notes_for = [](const std::string& flags) {
    return import_layout("vllm serve a/b " + flags, {.image = "i:1"}).notes;
  };
  EXPECT_THAT(notes_for("--chat-template ./chat.jinja"),
              ElementsAre(HasSubstr("--chat-template names ./chat.jinja")));
  EXPECT_THAT(notes_for("--lora-modules sql=/loras/sql"),
              ElementsAre(HasSubstr("--lora-modules names /loras/sql")));
  EXPECT_THAT(notes_for("--tokenizer org/name"), IsEmpty());
}

TEST(Import, EscapesOnlyTextThatKubernetesWouldRewrite) {
  const Json engine = spec_from(
      "A='$(B)' B='$5' vllm serve a/b --chat-template '$$x$$ for $5' --response-role '^a$'")
      ["engine"];
  EXPECT_EQ(engine["args"], yaml("[--chat-template, '$$$$x$$$$ for $$5', --response-role, '^a$']"));
  EXPECT_EQ(engine["env"], yaml("[{name: A, value: '$$(B)'}, {name: B, value: '$5'}]"));
}

TEST(Import, SweepsTheWidthsThatFitWithPromptsThatFit) {
  const Json sweep = spec_from("sglang serve org/name --tp 4 --ep 2 --context-length 8192",
                               {.gpus = 8, .sweep = true})["sweep"];
  EXPECT_EQ(sweep["candidates"], yaml(R"(
    - {name: tp8, layout: {tensorParallel: 8, expertParallel: 2}}
    - {name: tp2, layout: {tensorParallel: 2, expertParallel: 2}}
    - {name: tp1, layout: {tensorParallel: 1, expertParallel: 1}}
    - {name: tp2-dp2, layout: {tensorParallel: 2, dataParallel: 2, expertParallel: 2}}
    - {name: tp1-dp4, layout: {tensorParallel: 1, dataParallel: 4, expertParallel: 2}})"));
  EXPECT_EQ(sweep["suites"][0]["chat"]["documents"], yaml("[{tokens: 1024}, {tokens: 4096}]"));
  EXPECT_FALSE(sweep["suites"][0]["chat"].contains("maxOutputTokens"));
  EXPECT_FALSE(spec_from("vllm serve org/name", {.sweep = true})["sweep"].contains("candidates"));
}

TEST(Import, FidelityReachesThreeQuartersOfAKnownContext) {
  const std::pair<const char*, std::vector<int>> cases[] = {
      {"--context-length 256", {192}},
      {"--context-length 8192", {128, 1024, 6144}},
      {"--context-length 32768", {128, 1024, 8192, 24576}},
      {"--context-length 32768 --max-total-tokens 4096", {128, 1024, 3072}},
      {"--context-length 10000000", {128, 1024, 8192, 32000, 1048576}},
      {"", {128, 1024, 8192, 32000}}};
  for (const auto& [flags, expected] : cases) {
    for (const ImportOptions& options :
         {ImportOptions{.sweep = true}, ImportOptions{.image = "i:1", .upgrade_to = "i:2"}}) {
      const Imported imported = import_layout(fmt::format("sglang serve a/b {}", flags), options);
      const api::Suite suite = api::resolve(imported.manifest).spec.sweep->suites.at(1);
      std::vector<int> sizes;
      for (const api::Document& document : get<api::FidelitySuite>(suite.settings).documents) {
        sizes.push_back(document.tokens);
      }
      EXPECT_EQ(sizes, expected) << flags;
    }
  }
}

TEST(Import, AnUpgradeDiffersInTheImageAlone) {
  const std::string command = "docker run vllm/vllm-openai:v0.32.0 --model a/b --max-model-len 32K";
  const Imported imported = import_layout(command, {.upgrade_to = "vllm/vllm-openai:v0.33.0"});
  const api::Resolved layout = api::resolve(imported.manifest);
  ASSERT_EQ(layout.variants.size(), 2);
  EXPECT_EQ(layout.baseline().workers.engine.image, "vllm/vllm-openai:v0.32.0");
  EXPECT_EQ(layout.variants[1].overrides, yaml("{engine: {image: 'vllm/vllm-openai:v0.33.0'}}"));
  const api::SweepSpec& sweep = *layout.spec.sweep;
  EXPECT_EQ(sweep.passes, 2);
  EXPECT_EQ(sweep.objective.suite, "matrix");
  EXPECT_EQ(sweep.gates.max_regression_percent, 5);
  EXPECT_EQ(sweep.suites.at(1).kind(), api::SuiteKind::kFidelity);
  EXPECT_THAT(imported.notes, ::testing::Not(Contains(HasSubstr("no version"))));
}

TEST(Import, AnUpgradesMatrixFitsTheContext) {
  const std::tuple<const char*, int, int> cases[] = {{"--max-model-len 256", 224, 3},
                                                     {"--max-model-len 2048", 1664, 9},
                                                     {"", 6272, 9},
                                                     {"--max-model-len 131072", 24704, 12}};
  for (const auto& [flag, longest, count] : cases) {
    const Imported imported = import_layout(fmt::format("vllm serve a/b {}", flag),
                                            {.image = "i:1", .upgrade_to = "i:2"});
    const auto plan = api::round_plan(api::resolve(imported.manifest).spec.sweep->suites.at(0));
    EXPECT_EQ(plan.longest_request, longest) << flag;
    EXPECT_EQ(plan.cases, count) << flag;
  }
}

TEST(Import, AnUpgradeSaysWhatItCannotKnow) {
  const auto notes =
      import_layout("vllm serve a/b", {.image = "host:5000/i", .upgrade_to = "i:latest"}).notes;
  for (const char* note : {"host:5000/i names no version", "i:latest names no", "assumes 8,192"}) {
    EXPECT_THAT(notes, Contains(HasSubstr(note)));
  }
}

TEST(Import, SaysWhatIsWrongAndTheWayOut) {
  const std::tuple<const char*, ImportOptions, const char*> cases[] = {
      {"", {}, "`vllm serve`"},
      {"vllm serve a/b\nvllm serve c/d", {}, "one command at a time"},
      {"vllm serve $MODEL", {}, "add --model"},
      {"vllm serve ~/weights", {}, "add --model"},
      {"vllm serve a/b -tp $(nproc)", {}, "$(nproc) has no value here"},
      {"vllm serve a/b --served-model-name=$NAME", {}, "$NAME has no value here"},
      {"vllm serve a/b --enforce-eager true", {}, "\"true\" follows no flag"},
      {"vllm serve a/b -tp 2 -dp 2 -pp 2", {.gpus = 12}, "use a multiple of 8"},
      {"vllm serve a/b -tp 4", {.gpus = 6}, "use a multiple of 4"},
      {"vllm serve a/b", {.engine = "SGLang"}, "this command starts vLLM"},
      {"vllm serve a/b", {.engine = "tgi"}, "is not SGLang, vLLM or LlamaCpp"},
      {"vllm serve a/b", {.name = "Not A Name"}, "metadata.name"},
      {"docker run $IMAGE vllm serve a/b", {}, "add --image"},
      {"vllm serve a/b", {.upgrade_to = "i:2"}, "this names none; add --image"},
      {"vllm serve a/b", {.image = "i:1", .upgrade_to = "i:1"}, "is the current image too"},
      {"vllm serve a/b", {.image = "i:1", .upgrade_to = "v0.33.0"}, "REPOSITORY:TAG"},
      {"vllm serve a/b", {.image = "i:1", .upgrade_to = "i:$NEXT"}, "not a whole image"},
      {"vllm serve a/b", {.image = "i:1", .upgrade_to = ""}, "not a whole image"},
      {"vllm serve a/b --max-model-len 64", {.image = "i:1", .upgrade_to = "i:2"}, "raise it"},
      {R"({"kind": "Pod"})", {}, "not a profile"},
      {R"({"speculative_decoding": "Medusa 3"})", {}, "like \"DSpark block 3\""},
      {R"({"gpus_per_replica": 4, "tensor_parallel_size": 2})", {}, "make them equal"},
      {R"({"replicas": "many"})", {.model = "a/b", .engine = "vllm"}, "spec.layout.replicas"}};
  for (const auto& entry : cases) {
    const std::string complaint = complaint_of([&] { spec_from(get<0>(entry), get<1>(entry)); });
    EXPECT_THAT(complaint, HasSubstr(get<2>(entry))) << get<0>(entry);
  }
}

}  // namespace
}  // namespace relayout::importer
