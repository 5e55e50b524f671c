// What import cannot be sure of is refused by name, and its near neighbours are not.
#include "tests/importer/support.h"

namespace relayout::importer {
namespace {

TEST(ImportRefusals, NameTheirCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"PAR=(-tp 8)\nCMD=(\n vllm serve a/b\n \"${PAR[@]}\"\n)", "line 1: PAR=( makes an array"},
      {"for i in 0 1; do vllm serve a/b --port 800$i & done", "`for` loop"},
      {"TP=1; go() { vllm serve a/b -tp $TP; }; TP=8; go", "in a function"},
      {"TP=4; eval TP=8; vllm serve a/b -tp $TP", "$TP has no value"},
      {": ${TP:=8}; vllm serve a/b -tp ${TP:-1}", "$TP has no value"},
      {"TP=2; printf -v TP 8; vllm serve a/b -tp $TP", "$TP has no value"},
      {"TP=2; : $((TP *= 4)); vllm serve a/b -tp $TP", "$TP has no value"},
      {"if x; then P='-tp 8'; fi; vllm serve a/b --api-key k $P", "$P depends on a condition"},
      {R"(vllm serve a/b --api-key "$KEY" "$@")", "$@ has no value"},
      {R"(vllm serve a/b --api-key "$@")", "$@ has no value"},
      {"vllm serve a/b --api-key k $EXTRA_ARGS", "$EXTRA_ARGS has no value"},
      {R"(vllm serve a/b --api-key k "${PAR[@]}")", "${PAR[@]} has no value"},
      {"docker run --entrypoint /init.sh mine vllm serve a/b", "runs `/init.sh` before"},
      {"docker run mine /init.sh bash -c 'vllm serve a/b'", "runs `/init.sh` before"},
      {"source vars.sh; vllm serve a/b -tp ${TP:-1}", "${TP:-1} has no value"},
      {"export A=1; if big; then unset A; fi; vllm serve a/b", "A depends on a condition"},
      {"vllm serve a/b -tp $((2*4))", "has no value"},
      {R"(vllm serve a/b -sc "{\"method\":\"eagle\",\"model\":\"$DRAFT\"}")", "has no value"},
      {"vllm serve a/b --unknown ...", "flags that are left out"},
      {"vllm serve a/b --config serve.yaml", "--config"},
      {R"(vllm serve a/b --speculative-config {"method":"ngram"})",
       "--speculative-config is not JSON"},
      {R"(vllm serve a/b --hf-overrides {"a": 1})", "--hf-overrides is not JSON"},
      {R"(vllm serve a/b --allowed-origins ["*"])", "not JSON"},
      {"VLLM_USE_MODELSCOPE=true vllm serve a/b", "VLLM_USE_MODELSCOPE"},
      {"export SGLANG_USE_MODELSCOPE=1; sglang serve a/b", "SGLANG_USE_MODELSCOPE"},
      {"docker run --entrypoint bash vllm/vllm-openai -c 'pip install x && vllm serve a/b'",
       "runs `pip install` before the engine"},
      {"docker run -it lmsysorg/sglang bash\nsglang serve a/b", "without an engine's command"},
      {"sglang serve a/b --disaggregation-mode prefill", "prefill/decode"},
      {R"(vllm serve a/b --kv-transfer-config '{"kv_role":"kv_producer"}')", "prefill/decode"},
      {"vllm serve a/b --kv-transfer-config.kv_connector NixlConnector", "prefill/decode"},
      {"vllm serve a/b -dp 4 --data-parallel-rank 0", "starts one rank"},
      {"vllm serve a/b -tp 8 --nnodes 3", "3 nodes cannot share"},
      {"vllm serve a/b -dp 8 -dpl 3", "equal nodes"},
      {"vllm serve a/b --omni", "--omni is for a diffusion"},
      {"sglang serve a/b --num-gpus 4", "--num-gpus is for a diffusion"}};
  for (const auto& [text, cause] : cases) EXPECT_THAT(refusal_of(text), HasSubstr(cause)) << text;
}

TEST(ImportRefusals, CoverEveryWayToSetAVariableOnlySometimes) {
  for (const std::string script :
       {"if big; then TP=8; else TP=4; fi", "TP=4\nif big\nthen\n TP=8\nfi", "TP=4; big && TP=8",
        "TP=4; big ||\n TP=8", "TP=4; [ -e x ] && { A=1; TP=8; }", "TP=4; (TP=8)",
        "case $GPU in\n a) TP=8;;\n *) TP=4;;\nesac", "TP=4; while big; do TP=8; done",
        "f() { TP=8; }; TP=4; f", "TP=4; if big; then unset TP; fi",
        "TP=4; cat > f <<END\nTP=8\nEND"}) {
    for (const char* use : {"\nvllm serve a/b -tp $TP", "\nN=${TP:-1}; vllm serve a/b -tp $N",
                            "\nexport TP; vllm serve a/b"}) {
      EXPECT_THAT(refusal_of(script + use), HasSubstr("TP depends on a condition"))
          << script << use;
    }
    EXPECT_EQ(spec_from(script + "\nvllm serve a/b -tp 2")["layout"]["tensorParallel"], 2)
        << script;
  }
}

TEST(ImportRefusals, SpareScriptsWhoseValuesAreCertain) {
  for (const char* text :
       {"export A=1 TP=8; unset A TP; vllm serve a/b -tp ${TP:-2}",
        "export A=1; env -u A vllm serve a/b -tp 2", "cd /x && TP=2\nvllm serve a/b -tp $TP",
        "pip install x && TP=2 && vllm serve a/b -tp $TP",
        "if big; then TP=8; fi; TP=2; vllm serve a/b -tp $TP",
        "stop() { kill 0; }\ntrap stop EXIT\necho vllm serve c/d\nvllm serve a/b -tp 2",
        "ARGS='a/b'; ARGS+=' -tp 2'; vllm serve $ARGS",
        "cat > run.sh <<-'END'\nTP=2\nvllm serve a/b -tp $TP\nEND",
        "vllm serve a/b -tp 2 \\\n  > server.log 2>&1"}) {
    EXPECT_EQ(spec_from(text), spec_from("vllm serve a/b -tp 2")) << text;
  }
  EXPECT_THAT(notes_on("bash -c 'pip install x && vllm serve a/b'"),
              HasSubstr("without `pip install`"));
  EXPECT_EQ(spec_from("export A=1 B=2; docker run -e A vllm/vllm-openai a/b")["engine"]["env"],
            yaml("[{name: A, value: '1'}]"));
}

TEST(ImportRefusals, SpareWholeServices) {
  for (
      const char* text :
      {R"(vllm serve a/b --kv-transfer-config '{"kv_connector":"LMCacheConnectorV1","kv_role":"kv_both"}')",
       "sglang serve a/b --disaggregation-mode null", "vllm serve a/b --chat-template '{{ x }}'",
       "VLLM_USE_MODELSCOPE=false vllm serve a/b", "VLLM_USE_MODELSCOPE=1 vllm serve /weights"}) {
    EXPECT_EQ(refusal_of(text), "") << text;
  }
}

}  // namespace
}  // namespace relayout::importer
