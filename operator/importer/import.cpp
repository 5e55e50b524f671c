#include "importer/import.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cctype>
#include <numeric>

#include "api/names.h"
#include "base/suggest.h"
#include "base/text.h"
#include "engines/engine.h"
#include "engines/reader.h"
#include "engines/writer.h"
#include "importer/pasted_command.h"
#include "importer/profile.h"
#include "importer/suites.h"
#include "importer/upgrade.h"

namespace relayout::importer {
namespace {

// A manifest in the making.
struct Draft {
  const engines::Engine* engine = nullptr;
  std::string model;  // as the input has it
  std::string image;
  bool has_api_key = false;
  Json spec = Json::object();
  std::vector<std::string> notes;
};

std::vector<std::string> engine_names() {
  std::vector<std::string> names;
  for (const engines::Engine* engine : engines::all_engines()) names.emplace_back(engine->name);
  return names;
}

const engines::Engine* engine_named(const std::string& name) {
  if (name.empty()) return nullptr;
  std::string letters = to_lower(name);
  std::erase_if(letters, [](unsigned char letter) { return !std::isalnum(letter); });
  for (const engines::Engine* engine : engines::all_engines()) {
    if (to_lower(engine->name) == letters) return engine;
  }
  throw BadInput("--engine: \"{}\" is not {}{}", name, join_words(engine_names(), "or"),
                 did_you_mean(name, engine_names()));
}

// A manifest gets committed and shared, so keys become references to Secrets.
void take_secrets(engines::Reader& in, Draft& draft) {
  const auto take = [&](std::string_view flag, std::initializer_list<std::string_view> variables) {
    bool found = in.peek(flag) != nullptr;
    in.drop(flag);
    for (const std::string_view name : variables) found |= in.take_variable(name).has_value();
    return found;
  };
  draft.has_api_key = take("--api-key", {"VLLM_API_KEY"});
  draft.has_api_key |= take("--api-key-file", {});
  if (take("--hf-token", {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"})) {
    draft.spec["model"]["tokenSecret"]["name"] = "hf-token";
    draft.notes.push_back(
        "The hub token was left out. Store it: kubectl create secret generic hf-token "
        "--from-literal=token=TOKEN");
  }
  if (take("--admin-api-key", {})) {
    draft.notes.push_back(
        "The admin key was left out: the gateway keeps clients from the routes that it guards.");
  }
}

void take_placement(engines::Reader& in, Draft& draft) {
  std::vector<std::string> dropped;
  const auto drop = [&](std::string_view flag) {
    if (in.peek(flag)) dropped.emplace_back(flag);
    in.drop(flag);
  };
  drop("--host");
  drop("--port");
  std::ranges::for_each(engines::kListenerFlags, drop);
  drop("--ssl-keyfile-password");
  if (!dropped.empty()) {
    draft.notes.push_back(
        fmt::format("Dropped {}: clients reach the layout's Service, by plain HTTP on port {}.",
                    join_words(dropped), api::kGatewayPort));
  }
  for (const std::string_view name : {"CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES"}) {
    if (in.take_variable(name)) {
      draft.notes.push_back(fmt::format(
          "Dropped {}: Kubernetes picks the GPUs, unless gpus.claim.uuids does.", name));
    }
  }
}

bool is_unresolved(const PastedCommand& pasted, std::string_view text) {
  return std::ranges::any_of(pasted.args, [&](const ShellWord& word) {
    return word.unresolved && (word.text == text || word.text.ends_with("=" + std::string(text)));
  });
}

void keep_arguments(const PastedCommand& pasted, const engines::Reader& in, Draft& draft) {
  for (const engines::Argument& argument : in.arguments()) {
    if (!argument.variable.empty()) continue;
    if (argument.flag.empty() && !is_unresolved(pasted, argument.words[0])) {
      throw BadInput("\"{}\" follows no flag that takes it; remove it, or check the quotes",
                     ellipsize(argument.words[0], 100));
    }
    for (const std::string& word : argument.words) draft.spec["engine"]["args"].push_back(word);
  }
}

// Such as a chat template or a LoRA adapter, which only the user's own machine has.
void note_local_paths(const engines::Reader& in, Draft& draft) {
  for (const engines::Argument& argument : in.arguments()) {
    if (!argument.variable.empty()) continue;
    for (const std::string_view value : argument.values) {
      const std::string_view path = value.substr(value.find('=') + 1);
      if (path.starts_with("./") || path.starts_with("../") || path.starts_with("~/") ||
          path.starts_with('/')) {
        draft.notes.push_back(
            fmt::format("{} names {}: unless the image has that path, mount it with podTemplate.",
                        argument.flag, ellipsize(path, 200)));
      }
    }
  }
}

void keep_variables(const PastedCommand& pasted, const engines::Reader& in, Draft& draft) {
  Json values;
  for (const auto& [name, value] : in.variables()) values[name] = value;
  for (const auto& [name, value] : values.items()) {
    const ShellWord unresolved{name + "=" + value.get<std::string>(), true};
    if (std::ranges::count(pasted.env, unresolved)) {
      draft.notes.push_back(
          fmt::format("{} has no value here, and was left out of engine.env.", name));
    } else {
      draft.spec["engine"]["env"].push_back({{"name", name}, {"value", value}});
    }
  }
}

// What only a shell could fill in may be dropped, but never kept.
void refuse_unresolved(const PastedCommand& pasted, const Json& kept) {
  if (kept.is_structured()) {
    for (const Json& part : kept) refuse_unresolved(pasted, part);
  } else if (kept.is_string() && is_unresolved(pasted, kept.get<std::string>())) {
    throw BadInput("{} has no value here, and import runs nothing; write the value in its place",
                   ellipsize(kept.get<std::string>(), 100));
  }
}

void escape_all(Json& kept) {
  if (kept.is_structured()) {
    for (Json& part : kept) escape_all(part);
  } else if (kept.is_string()) {
    kept = engines::escape_dollars(kept.get<std::string>());
  }
}

Draft draft_from_command(std::string_view text, const engines::Engine* wanted) {
  const PastedCommand pasted = find_command(text, wanted);
  if (wanted && wanted != pasted.engine) {
    throw BadInput("--engine is {}, but this command starts {}; leave --engine out", wanted->name,
                   pasted.engine->name);
  }
  std::vector<std::string> args;
  for (const ShellWord& word : pasted.args) args.push_back(word.text);
  engines::Variables env;
  for (const ShellWord& word : pasted.env) {
    const size_t equals = word.text.find('=');
    env.emplace_back(word.text.substr(0, equals), word.text.substr(equals + 1));
  }

  Draft draft{.engine = pasted.engine, .image = pasted.image, .notes = pasted.notes};
  engines::Reader in(*pasted.engine, args, env);
  api::WorkerSpec workers;
  pasted.engine->read(in, workers);
  take_secrets(in, draft);
  if (!draft.has_api_key && !pasted.key_source.empty()) {
    draft.has_api_key = true;
    draft.notes.push_back(
        fmt::format("{} may give the server an API key. If the server has none, remove "
                    "gateway.apiKeySecret.",
                    pasted.key_source));
  }
  take_placement(in, draft);
  keep_arguments(pasted, in, draft);
  note_local_paths(in, draft);

  if (!is_unresolved(pasted, workers.model.source)) draft.model = workers.model.source;
  if (workers.model.revision) draft.spec["model"]["revision"] = *workers.model.revision;
  if (!workers.model.served_name.empty()) {
    draft.spec["model"]["servedName"] = workers.model.served_name;
  }
  draft.spec["layout"] = Json(workers).at("layout");
  if (workers.layout.speculative) draft.spec["layout"]["speculative"].erase("positionMargin");
  if (workers.layout.replicas > 1) {
    draft.notes.push_back("Each data-parallel rank became a replica behind the gateway.");
  }
  refuse_unresolved(pasted, draft.spec);
  keep_variables(pasted, in, draft);
  escape_all(draft.spec["engine"]);
  return draft;
}

// What is inside a Markdown code block, if the text is one.
std::string_view without_fence(std::string_view text) {
  const std::string_view block = trim(text);
  const size_t start = block.find('\n');
  if (!block.starts_with("```") || !block.ends_with("```") || start == block.npos) return text;
  return block.substr(start, block.size() - 3 - start);
}

Draft draft_from_profile(std::string_view text, const engines::Engine* wanted) {
  Draft draft{.engine = wanted};
  draft.spec["layout"] = layout_from_profile(parse_json(text, "the profile"), draft.notes);
  return draft;
}

void ask_for_what_is_missing(const Draft& draft, const ImportOptions& options) {
  std::vector<std::string> missing;
  if (draft.model.empty() && options.model.empty()) {
    missing.emplace_back("--model (ORG/NAME, pvc://CLAIM/PATH or /PATH)");
  }
  if (!draft.engine) missing.push_back("--engine (" + join_words(engine_names(), "or") + ")");
  if (missing.empty()) return;
  if (draft.image.empty() && options.image.empty()) {
    missing.emplace_back(options.upgrade_to ? "--image" : "optionally --image");
  }
  throw BadInput("this does not say all that a layout needs; add {}", join_words(missing));
}

void set_model(Draft& draft, const ImportOptions& options) {
  const std::string& model = options.model.empty() ? draft.model : options.model;
  const api::Location location = engines::parse_model(model);
  const bool is_path = location.scheme == api::Location::Scheme::kPath;
  if ((is_path && !model.starts_with('/')) || model.starts_with('~')) {
    throw BadInput(
        "a worker cannot find the model \"{}\"; add --model with ORG/NAME, "
        "pvc://CLAIM/PATH or an absolute path in the container",
        ellipsize(model, 200));
  }
  Json& field = draft.spec["model"];
  field["source"] =
      location.scheme == api::Location::Scheme::kHub ? "hf://" + location.name : model;
  // Clients know the model by the name that the command gave it.
  if (!draft.model.empty() && draft.model != model && !field.contains("servedName")) {
    field["servedName"] = draft.model;
  }
  if (is_path) {
    draft.notes.push_back(fmt::format(
        "{} needs a volume: mount one with podTemplate, or import with --model pvc://CLAIM/PATH.",
        model));
  }
}

void set_engine(Draft& draft, const ImportOptions& options) {
  if (!options.image.empty()) draft.image = options.image;
  if (draft.image.find_first_of("$<`") != draft.image.npos) {
    throw BadInput("the image {} has no value here; add --image", ellipsize(draft.image, 100));
  }
  if (draft.image.empty() && options.upgrade_to) {
    throw BadInput(
        "--upgrade-to needs the image that runs today, and this names none; add --image");
  }
  if (draft.image.empty()) {
    draft.image = draft.engine->image;
    draft.notes.push_back(fmt::format("The image is {}; --image picks another.", draft.image));
  }
  draft.spec["engine"]["type"] = draft.engine->name;
  draft.spec["engine"]["image"] = draft.image;
}

// "Qwen/Qwen3-32B" gives "qwen3-32b".
std::string name_for(const Json& model) {
  std::string written = dig_string(model, {"servedName"});
  if (written.empty()) written = dig_string(model, {"source"});
  while (written.ends_with('/')) written.pop_back();
  std::string name;
  for (const char letter : to_lower(written.substr(written.rfind('/') + 1))) {
    const bool fits = std::islower(static_cast<unsigned char>(letter)) ||
                      (!name.empty() && std::isdigit(static_cast<unsigned char>(letter)));
    if (fits || (!name.empty() && name.back() != '-')) name += fits ? letter : '-';
  }
  constexpr size_t kLongest = 40;
  name = name.substr(0, name.find_last_not_of('-', kLongest - 1) + 1);
  return name.empty() ? "model" : name;
}

void fill_gpus(Json& layout, int gpus) {
  const int64_t width = std::max<int64_t>(dig_int(layout, {"tensorParallel"}, 1), 1);
  if (gpus % width != 0) {
    throw BadInput("--gpus: workers of {} cannot fill {}; use a multiple of {}",
                   count_of(width, "GPU"), gpus, width);
  }
  layout["replicas"] = gpus / width;
}

// Every other power of two that divides the GPUs, and keeps a worker on one server.
Json width_candidates(const api::WorkerSpec& base) {
  constexpr int kServer = 8;
  const api::Layout& layout = base.layout;
  Json candidates = Json::array();
  for (int width = kServer; width >= 1; width /= 2) {
    if (width == layout.tensor_parallel || base.gpu_total() % width != 0) continue;
    Json overrides = {{"tensorParallel", width}};
    // At TP1, EP = TP says nothing about wider workers.
    if (const int experts = layout.expert_parallel.value_or(0);
        experts > 0 && (experts != layout.tensor_parallel || experts == 1)) {
      overrides["expertParallel"] = std::gcd(experts, width);
    }
    candidates.push_back({{"name", fmt::format("tp{}", width)}, {"layout", std::move(overrides)}});
  }
  return candidates;
}

// A document takes at most half of the context, and leaves the rest to the answers.
Json starter_suite(const api::Layout& layout) {
  const int context = layout.context_length.value_or(32768);
  Json documents;
  for (const int tokens : {1024, 4096, 16384}) {
    if (tokens <= context / 2) documents.push_back(Json::object({{"tokens", tokens}}));
  }
  if (documents.empty()) documents.push_back(Json::object({{"tokens", std::max(context / 2, 1)}}));
  return {{"name", "chat"},
          {"chat",
           {{"users", Json::array({32})},
            {"turns", 4},
            {"window", "5m"},
            {"documents", std::move(documents)}}}};
}

api::Resolved checked(const Json& manifest) {
  try {
    api::Resolved resolved = engines::resolve(manifest);
    engines::check(resolved);
    return resolved;
  } catch (const api::InvalidSpec& error) {
    throw BadInput("this makes no valid layout:\n{}", error.what());
  }
}

void add_sweep(Imported& imported) {
  const api::WorkerSpec base = checked(imported.manifest).baseline().workers;
  Json& sweep = imported.manifest["spec"]["sweep"];
  sweep["suites"].push_back(starter_suite(base.layout));
  sweep["suites"].push_back(fidelity_suite(base.layout));
  if (Json candidates = width_candidates(base); !candidates.empty()) {
    sweep["candidates"] = std::move(candidates);
    imported.notes.emplace_back(
        "Remove any candidate whose GPUs cannot hold the model, and set the suite's users and "
        "documents to your own load.");
  } else {
    imported.notes.emplace_back("One GPU has no other layout; --gpus says how many you have.");
  }
}

}  // namespace

Imported import_layout(std::string_view text, const ImportOptions& options) {
  const engines::Engine* wanted = engine_named(options.engine);
  const std::string_view bare = without_fence(text);
  Draft draft = trim(bare).starts_with('{') ? draft_from_profile(bare, wanted)
                                            : draft_from_command(text, wanted);
  ask_for_what_is_missing(draft, options);
  set_model(draft, options);
  set_engine(draft, options);
  if (options.gpus > 0) fill_gpus(draft.spec["layout"], options.gpus);

  const std::string name = options.name.empty() ? name_for(draft.spec["model"]) : options.name;
  if (draft.has_api_key) {
    draft.spec["gateway"]["apiKeySecret"] = name + "-api-keys";
    draft.notes.push_back(
        fmt::format("The API key was left out, and the gateway checks keys instead. Store yours: "
                    "kubectl create secret generic {}-api-keys --from-literal=keys=KEY",
                    name));
  }
  Imported imported{.manifest = {{"apiVersion", api::kApiVersion},
                                 {"kind", api::kKind},
                                 {"metadata", {{"name", name}}},
                                 {"spec", std::move(draft.spec)}},
                    .notes = std::move(draft.notes)};
  if (options.sweep) add_sweep(imported);
  if (options.upgrade_to) {
    const api::WorkerSpec base = checked(imported.manifest).baseline().workers;
    imported.manifest["spec"]["sweep"] = upgrade_sweep(base, *options.upgrade_to, imported.notes);
  }
  for (std::string& warning : engines::warnings(checked(imported.manifest))) {
    imported.notes.push_back(std::move(warning));
  }
  return imported;
}

}  // namespace relayout::importer
