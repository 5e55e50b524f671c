#include "sweep/prediction.h"

#include "base/encoding.h"
#include "base/text.h"
#include "fleet/prefetch.h"
#include "sweep/probe.h"

namespace relayout::sweep {
namespace {

// Empty unless all the nodes have the same.
std::string product_on(const Context& context, const std::vector<std::string>& nodes) {
  std::set<std::string> products;
  for (const cluster::GpuNode& node :
       context.lookups.ask(cluster::AskGpuNodes{context.layout.baseline().workers})) {
    if (nodes.empty() || std::ranges::count(nodes, node.name) > 0) products.insert(node.product);
  }
  return products.size() == 1 ? *products.begin() : "";
}

Json shape_from(const Pod* pod, const api::Model& model) try {
  if (pod == nullptr) return {};
  const std::vector<std::string_view> files = split(pod->exit->message, ',');
  if (files.size() != 3) return {};
  const auto unpack = [](std::string_view file) {
    return gunzip(base64_decode(file), predict::kMaxConfigBytes);
  };
  return predict::parse_shape(unpack(files[0]), "config.json", model, unpack(files[1]));
} catch (const BadInput&) {
  return {};  // The sweep does without.
}

}  // namespace

std::optional<fleet::Prefetch> prepare_predictions(const Context& context, Sweep& sweep) {
  Predictions& known = sweep.predictions;
  const std::vector<std::string>& nodes = sweep.nodes.empty() ? sweep.trial_nodes : sweep.nodes;
  if (known.gpu.empty()) {
    const predict::Gpu* gpu = predict::find_gpu(product_on(context, nodes));
    if (gpu == nullptr) return std::nullopt;
    known.gpu = gpu->name;
  }
  for (const api::Variant& variant : context.layout.variants) {
    const api::Model& model = variant.workers.model;
    if (!variant.is_tried() || known.models.contains(fleet::model_key(model))) continue;
    const auto [running, pod] = probe(context, sweep, fleet::Prefetch::Purpose::kConfig, variant,
                                      nodes.empty() ? "" : nodes.front());
    if (running) return running;
    known.models[fleet::model_key(model)] = shape_from(pod, model);
  }
  // The baseline runs, so a prediction that it cannot is of some other model or GPU.
  const auto own = Predictor{context, sweep}(context.layout.baseline().workers);
  if (own && own->fit == predict::Fit::kTooLarge) {
    for (auto& [key, shape] : known.models) shape = nullptr;
  }
  return std::nullopt;
}

Predictor::Predictor(const Context& context, const Sweep& sweep)
    : gpu_(predict::find_gpu(sweep.predictions.gpu)),
      suite_(predict::objective_suite(context.layout.spec)) {
  for (const auto& [key, shape] : sweep.predictions.models) {
    if (!shape.is_null()) models_.emplace(key, shape.get<predict::ModelShape>());
  }
}

std::optional<predict::Prediction> Predictor::operator()(const api::WorkerSpec& workers) const {
  const auto model = models_.find(fleet::model_key(workers.model));
  if (gpu_ == nullptr || model == models_.end()) return std::nullopt;
  return predict::predict(model->second, *gpu_, workers, suite_);
}

void note_predictions(const Context& context, Sweep& sweep) {
  const Predictor predictor{context, sweep};
  for (const api::Variant& variant : context.layout.variants) {
    const auto prediction = variant.is_tried() ? predictor(variant.workers) : std::nullopt;
    if (!prediction) continue;
    if (prediction->fit == predict::Fit::kTooLarge) {
      sweep.failures.emplace(
          variant.name,
          Failure{Reason::kLeftOut,
                  fmt::format("It is predicted not to fit the {}: {}.", sweep.predictions.gpu,
                              prediction->reason.value_or(""))});
    } else if (const auto speed = prediction->output_tokens_per_second) {
      sweep.predictions.output_tokens_per_second[variant.name] = *speed;
    }
  }
}

}  // namespace relayout::sweep
