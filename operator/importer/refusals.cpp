#include "importer/refusals.h"

#include "base/text.h"
#include "importer/words.h"

namespace relayout::importer {
namespace {

// relayout fills in a node's place, and --model can name the model.
bool may_be_unknown(std::string_view flag) {
  return is_one_of(flag, {"--model", "--model-path", "--hf-repo", "--node-rank", "--dist-init-addr",
                          "--master-addr", "--master-port", "--data-parallel-address",
                          "--data-parallel-rpc-port", "--data-parallel-start-rank"});
}

void refuse_unless_known(const ShellWord& word, std::string_view variable = {}) {
  if (word.conditional) throw set_under_a_condition(word.text);
  if (word.text == "..." || word.text == "…") {
    throw BadInput("\"{}\" stands for flags that are left out; write them", word.text);
  }
  if (!word.unresolved) return;
  throw BadInput("{} has no value here, and import runs nothing; write the value in its place",
                 ellipsize(word.text.empty() ? variable : std::string_view(word.text), 100));
}

// What only a shell could fill in may be dropped, but never kept.
void refuse_unresolved(const PastedCommand& pasted, const engines::Reader& in) {
  bool has_model = in.peek("--model") || in.peek("--model-path") || in.peek("--hf-repo");
  for (const engines::Argument& argument : in.arguments()) {
    const bool is_model = argument.flag.empty() && !std::exchange(has_model, true);
    if (is_model || may_be_unknown(argument.flag)) continue;
    const auto words =
        argument.variable.empty()
            ? std::span(pasted.args).subspan(argument.position, argument.words.size())
            : std::span(&pasted.env.at(argument.variable), 1);
    for (const ShellWord& word : words) refuse_unless_known(word, argument.variable);
  }
}

void refuse_broken_json(const engines::Reader& in) {
  for (const engines::Argument& argument : in.arguments()) {
    const std::string& flag = argument.flag;
    if (flag.empty() || argument.values.empty() || !argument.key.empty()) continue;
    const std::string_view value = trim(argument.values[0]);
    const bool is_text =
        flag.ends_with("-template") || mentions(flag, {"pattern", "prompt-format"});
    const bool is_list = value.starts_with('[') && flag.starts_with("--allowed-");
    if (!(value.starts_with('{') && !is_text) && !is_list) continue;
    try {
      parse_json(value, flag);
    } catch (const BadInput&) {
      throw BadInput(
          "the value of {} is not JSON as the engine would get it; put all of it in "
          "single quotes, and its keys and texts in double quotes",
          flag);
    }
  }
}

// The flag or setting that makes this server one part of a service; else empty.
std::string sign_of_a_split(const engines::Reader& in) {
  if (const auto mode = in.peek_text("--disaggregation-mode"); mode && *mode != "null") {
    return "--disaggregation-mode " + ellipsize(*mode, 100);
  }
  for (const char* flag : {"--encoder-only", "--language-only", "--mm-encoder-only"}) {
    if (const engines::Argument* use = in.peek(flag); use && !use->negated) return flag;
  }
  // These connectors only carry a cache to another server, whatever role they are given.
  const std::string config =
      dump(in.peek_json("--kv-transfer-config")) + dump(in.peek_json("--ec-transfer-config"));
  for (const char* name :
       {"kv_producer", "kv_consumer", "ec_producer", "ec_consumer", "NixlConnector",
        "MooncakeConnector", "P2pNcclConnector", "MoRIIOConnector"}) {
    if (mentions(config, {fmt::format("\"{}\"", name)})) return name;
  }
  return "";
}

BadInput not_a_text_model(std::string_view sign) {
  return BadInput(
      "{} is for a diffusion or omni server, and relayout serves only models that "
      "answer in text",
      sign);
}

void refuse_other_services(const PastedCommand& pasted, const engines::Reader& in) {
  if (const std::string sign = sign_of_a_split(in); !sign.empty()) {
    throw BadInput(
        "{} makes this one part of a prefill/decode or encoder split, which relayout "
        "does not serve; import a command that does all the work",
        sign);
  }
  for (const char* flag : {"--data-parallel-rank", "--data-parallel-external-lb"}) {
    if (const engines::Argument* use = in.peek(flag); use && !use->negated) {
      throw BadInput(
          "{} starts one rank, for an outside balancer; remove it, so that one command "
          "starts all the ranks",
          flag);
    }
  }
  for (const char* flag : {"--omni", "--num-gpus", "--ulysses-degree", "--ring-degree"}) {
    if (in.peek(flag)) throw not_a_text_model(flag);
  }
  for (const auto& variable : pasted.env) {
    if (variable.first.starts_with("SGLANG_CACHE_DIT_")) throw not_a_text_model(variable.first);
  }
}

}  // namespace

void refuse_hidden_flags(const PastedCommand& pasted, const engines::Reader& in) {
  for (const engines::Argument& argument : in.arguments()) {
    if (argument.flag.empty() || !argument.variable.empty()) continue;
    const auto words = std::span(pasted.args).subspan(argument.position, argument.words.size());
    const auto values = words.last(std::min(argument.values.size(), words.size()));
    for (const ShellWord& word : values) {
      const bool is_list = word.unresolved && mentions(word.text, {"$@", "${@", "[@]"});
      if (is_list || &word != values.data()) refuse_unless_known(word);
    }
  }
}

void refuse_what_is_unsure(const PastedCommand& pasted, const engines::Reader& in) {
  refuse_other_services(pasted, in);
  if (in.peek("--config")) {
    throw BadInput(
        "the file in --config may set the GPUs or a key, and import does not read it; "
        "write its settings as flags");
  }
  refuse_unresolved(pasted, in);
  refuse_broken_json(in);
}

void refuse_model(std::string_view model, const Json& env) {
  if (to_lower(model).ends_with("-diffusers")) throw not_a_text_model(ellipsize(model, 200));
  if (engines::parse_model(model).scheme != api::Location::Scheme::kHub) return;
  for (const Json& entry : env) {
    const std::string name = dig_string(entry, {"name"});
    if (name.ends_with("_USE_MODELSCOPE") && !engines::is_false(dig_string(entry, {"value"}))) {
      throw BadInput(
          "{} takes the model from ModelScope, and relayout knows only Hugging Face; "
          "remove it, or download the model and add --model pvc://CLAIM/PATH",
          name);
    }
  }
}

BadInput set_under_a_condition(std::string_view variable) {
  return BadInput(
      "{} depends on a condition, a function or a subshell, and import runs nothing; "
      "keep only the lines that apply",
      ellipsize(variable, 100));
}

}  // namespace relayout::importer
