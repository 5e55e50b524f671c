#include "engines/engine.h"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>

#include "api/layout_fields.h"
#include "api/names.h"
#include "base/encoding.h"
#include "engines/reader.h"
#include "engines/writer.h"

namespace relayout::engines {
namespace {

void write_address(Writer& out) {
  out.suggest("--host", "0.0.0.0");
  const Argument* host = out.given("--host");
  if (host && host->values != std::vector<std::string>{"0.0.0.0"} &&
      host->values != std::vector<std::string>{"::"} &&
      host->words.back().find("$(") == std::string::npos) {
    out.refuse(*host, "keeps the gateway out; remove it, or use :: on an IPv6 cluster");
  }
  for (const std::string_view flag : kListenerFlags) out.forbid_other_listener(flag);
  // Last, and with exactly one value, so that no flag of ours takes a word of the user's.
  out.set("the workers' port", "--port", std::to_string(api::kWorkerPort));
}

// Kernels take minutes to compile. What one image compiled may not suit another.
void write_compile_caches(const Engine& engine, const std::string& image, Writer& out) {
  for (const std::string_view name : engine.compile_caches) {
    out.suggest_variable(name,
                         fmt::format("{}/compiled/{}/{}", kCacheMount, short_hash(image), name));
  }
}

Writer write_all(const api::WorkerSpec& workers, const Start& start = {}) {
  const Engine& engine = engine_for(workers.engine.type);
  Writer out(engine, workers.engine, start);
  engine.write(workers, out);
  api::for_each_layout_field([&](const auto& field) {
    const auto& value = workers.layout.*field.member;
    if (value == api::Layout{}.*field.member || value == field.same_as_unset) return;
    if (field.key == "replicas" || std::ranges::count(engine.layout_fields, field.key) > 0) return;
    out.unsupported(fmt::format("layout.{}", field.key), "it has no such setting; remove it");
  });
  write_address(out);
  if (workers.topology().pods_per_replica > 1 && !engine.spans_nodes) {
    out.unsupported("gpus.perNode", "a replica is one process; raise it, or lower tensorParallel");
  }
  // It would give the worker GPUs that the scheduler has given to others.
  out.forbid_variable("gpus", "NVIDIA_VISIBLE_DEVICES");
  if (workers.model.token_secret) out.forbid_variable("model.tokenSecret", "HF_TOKEN");
  if (workers.model.cache && engine.has_hub_client) {
    out.set_variable("model.cache", "HF_HOME", kCacheMount);
    out.forbid_variable("model.cache", "HF_HUB_CACHE");
    out.forbid("model.cache", {"--download-dir"});
  }
  if (workers.model.cache) write_compile_caches(engine, workers.engine.image, out);
  if (workers.gpus.cpu_only() && !engine.has_cpu_ranks && workers.layout.tensor_parallel != 1) {
    out.unsupported("layout.tensorParallel", "there are no GPUs to span; use 1");
  }
  return out;
}

std::string_view program_name(std::string_view word) {
  word.remove_prefix(word.rfind('/') + 1);
  return word.starts_with("python") ? "python3" : word;
}

template <typename... Enumerators>
std::array<const Engine*, sizeof...(Enumerators)> definitions(
    boost::mp11::mp_list<Enumerators...>) {
  return {&definition_of<Enumerators::value>()...};
}

}  // namespace

std::span<const Engine* const> all_engines() {
  using Types = boost::describe::describe_enumerators<api::EngineType>;
  static const auto kEngines = definitions(boost::mp11::mp_rename<Types, boost::mp11::mp_list>{});
  return kEngines;
}

const Engine& engine_for(api::EngineType type) {
  return **std::ranges::find(all_engines(), type, &Engine::type);
}

std::optional<size_t> command_length(const Engine& engine, std::span<const std::string> words) {
  for (const std::vector<std::string>& command : engine.commands) {
    if (words.empty() || program_name(words[0]) != command[0]) continue;
    size_t next = 1;
    while (command[0] == "python3" && next < words.size() && words[next] != "-m" &&
           words[next].starts_with('-')) {
      ++next;
    }
    const size_t length = next + command.size() - 1;
    if (length <= words.size() &&
        std::equal(command.begin() + 1, command.end(), words.begin() + next)) {
      return length;
    }
  }
  return std::nullopt;
}

std::string escape_dollars(std::string text) {
  if (text.find("$$") != text.npos || text.find("$(") != text.npos) {
    boost::replace_all(text, "$", "$$");
  }
  return text;
}

CommandLine command_line(const api::WorkerSpec& workers, const Start& start) {
  api::WorkerSpec pinned = workers;
  // A revision in engine.args is the user's own pin.
  const Engine& engine = engine_for(workers.engine.type);
  if (!start.model_revision.empty() && engine.has_hub_client &&
      !Writer(engine, workers.engine).given("--revision")) {
    pinned.model.revision = start.model_revision;
  }
  const Writer out = write_all(pinned, start);
  api::throw_if_any(out.problems());
  return out.finish();
}

std::vector<api::Problem> problems(const api::WorkerSpec& workers) {
  if (const auto& speculative = workers.layout.speculative) {
    try {
      parse_model(speculative->draft_model.value_or(""));
    } catch (const BadInput& error) {
      return {{"layout.speculative.draftModel", error.what()}};
    }
  }
  return write_all(workers).problems();
}

std::vector<api::Problem> startup_failures(const api::WorkerSpec& workers) {
  return write_all(workers).startup_failures();
}

int data_parallel_ranks(const api::WorkerSpec& workers) {
  if (workers.layout.ranks() > 1) return workers.layout.ranks();
  return write_all(workers).ranks_in_args();
}

std::string claim_mount(std::string_view claim) { return fmt::format("/mnt/models/{}", claim); }

api::Location parse_model(std::string_view source) {
  if (source.starts_with("hf://") || source.starts_with("pvc://")) {
    return api::parse_location(source);
  }
  if (source.starts_with('/') || source.starts_with('.') || source.ends_with(".gguf") ||
      source.find("://") != source.npos || std::ranges::count(source, '/') > 1) {
    return {.path = std::string(source)};
  }
  return {.scheme = api::Location::Scheme::kHub, .name = std::string(source)};
}

std::string model_location(std::string_view source) {
  const api::Location location = parse_model(source);
  if (location.scheme == api::Location::Scheme::kHub) return location.name;
  if (location.scheme != api::Location::Scheme::kClaim) return location.path;
  return claim_mount(location.name) + (location.path.empty() ? "" : "/") + location.path;
}

Invocation parse_invocation(api::EngineType type, std::span<const std::string> args,
                            const Variables& env) {
  const Engine& engine = engine_for(type);
  Reader in(engine, args, env);
  Invocation invocation{.host = in.peek_text("--host"), .arguments = in.arguments()};
  for (const Argument& argument : invocation.arguments) {
    if (!argument.error.empty()) throw BadInput("{}", argument.error);
  }
  if (const auto port = in.peek_text("--port")) {
    invocation.port = *port == "0" ? 0 : in.peek_count("--port");
    if (!invocation.port) throw BadInput("argument --port: invalid int value: '{}'", *port);
  }
  invocation.workers.engine.type = type;
  engine.read(in, invocation.workers);
  invocation.pod_index = in.place().pod_index;
  invocation.leader_address = in.place().leader_address;
  if (const auto stray = in.take_positional()) throw BadInput("unrecognized arguments: {}", *stray);
  if (invocation.workers.model.source.empty()) {
    throw BadInput("the following arguments are required: the model");
  }
  return invocation;
}

}  // namespace relayout::engines
