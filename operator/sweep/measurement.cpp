#include "sweep/measurement.h"

#include <algorithm>
#include <set>

#include "api/names.h"
#include "base/encoding.h"
#include "base/redact.h"
#include "engines/engine.h"
#include "results/storage.h"
#include "sweep/health.h"
#include "sweep/result.h"
#include "workloads/jobs.h"

namespace relayout::sweep {
namespace {

// For the Job's Pod to be scheduled, pulled and started.
constexpr Duration kJobStartAllowance = std::chrono::minutes{10};

// Eviction after eviction is nobody's fault, but it must end.
constexpr int kMaxAttempts = 10;

// Kubernetes takes 50 seconds to notice that a node has stopped reporting.
constexpr Duration kDisruptionNotice = std::chrono::seconds{90};

// A deadline may pass while the API server is away. The Job then needs a moment to hand in its
// result, and the operator to make a Job.
constexpr Duration kOverdueGrace = std::chrono::minutes{1};

int restarts_since_start(const Step& step, const Pod& pod) {
  const auto before = step.restarts_before.find(pod.uid);
  return std::max(pod.restarts - (before == step.restarts_before.end() ? 0 : before->second), 0);
}

bool is_staying(const Pod& pod) { return !pod.terminating && !pod.ended; }

bool workers_were_disrupted(const Fleet& fleet, const Step& step) {
  const auto same = std::ranges::count_if(fleet.wanted, [&](const Pod* pod) {
    const bool rebooted = restarts_since_start(step, *pod) > 0 && went_down_with_its_node(*pod);
    return step.restarts_before.contains(pod->uid) && is_staying(*pod) && !rebooted;
  });
  return same != std::ssize(fleet.seats);
}

void count_restarts(const Context& context, const Fleet& fleet, Step& step) {
  int workers = 0;
  int gateways = 0;
  for (const Pod* pod : fleet.wanted) workers += restarts_since_start(step, *pod);
  for (const Pod& pod : context.seen.gateways) {
    if (is_staying(pod)) gateways += restarts_since_start(step, pod);
  }
  step.restarts = workers;
  step.gateway_restarts = std::max(step.gateway_restarts, gateways);
}

bool is_flawed(const results::Run& run) {
  const auto has_invalid = [](const results::Case& measured) {
    return std::ranges::any_of(measured.rounds,
                               [](const results::Round& r) { return r.valid < r.requests; });
  };
  return !run.stopped_early.empty() || std::ranges::any_of(run.cases, has_invalid);
}

// Requests that a gateway cut say nothing about the layout. The soak judges the crashes of both.
bool gateway_spoilt_it(const Context& context, const Fleet& fleet, const Step& step) {
  if (step.gateway_restarts > 0) return step.suite != api::kSoakSuite;
  const auto same = std::ranges::count_if(context.seen.gateways, [&](const Pod& pod) {
    return step.restarts_before.contains(pod.uid) && pod.ready && is_staying(pod);
  });
  // One that leaves in good order finishes its requests.
  const results::Run* run = result_of(context.seen, step);
  return same + std::ssize(fleet.seats) < std::ssize(step.restarts_before) && run != nullptr &&
         is_flawed(*run);
}

// A Job sees a Pod vanish before Kubernetes says why. So while one is silent, a flawed result waits
// for that word: an eviction or a lost node voids it.
bool awaits_word_of_disruption(const Context& context, const Fleet& fleet, const Step& step,
                               const results::Run& run) {
  if (step.restarts > 0 || !is_flawed(run)) return false;
  const Job* job = context.seen.find_job(step.config_map);
  if (job == nullptr || job->failure) return false;
  if (job->succeeded && context.alarm.has_passed(*job->succeeded + kDisruptionNotice)) return false;
  if (!context.inquiry.ask(AskTraffic{}).problem.empty()) return true;
  return std::ranges::any_of(fleet.wanted, [&](const Pod* pod) {
    const Vetting vetting = vet(context, fleet, *pod);
    return !vetting.passed && vetting.flaw.empty();
  });
}

bool is_overdue(const Context& context, Step& step, Time deadline) {
  if (!context.alarm.has_passed(deadline)) return false;
  if (step.overdue_since < deadline) step.overdue_since = context.now;
  return context.alarm.has_passed(*step.overdue_since + kOverdueGrace);
}

// Why the attempt will never bring a result.
std::optional<std::string> cause_of_loss(const Context& context, Step& step) {
  const Observed& seen = context.seen;
  if (seen.refusal && seen.refusal->name == step.config_map) return seen.refusal->message;
  if (auto refusal = refusal_of_result(seen, step)) return refusal;
  const Job* job = seen.find_job(step.config_map);
  if (job == nullptr || job->terminating) {
    if (step.job_seen) return fmt::format("Job {} was deleted.", step.config_map);
    if (!is_overdue(context, step, *step.started + kJobStartAllowance)) return std::nullopt;
    return fmt::format("Job {} could not be created; the operator's log says why.",
                       step.config_map);
  }
  if (seen.find("ConfigMap", step.config_map) == nullptr) {
    return fmt::format("ConfigMap {} was deleted.", step.config_map);
  }
  if (const auto failure = job_failure(context, *job)) return failure->message;
  if (job->succeeded) return fmt::format("Job {} ended without a result.", job->name);
  const Time deadline = *step.started + api::deadline(suite_of(context, step)) + kJobStartAllowance;
  if (!is_overdue(context, step, deadline)) return std::nullopt;
  return fmt::format("Job {} had not finished by {}.", job->name, format_time(deadline));
}

std::string revision_in(const Pod& pod, api::EngineType engine) {
  const auto arguments = engines::engine_for(engine).flags.parse(pod.command_line);
  const engines::Argument* revision = engines::find_last(arguments, "--revision");
  return revision != nullptr && !revision->values.empty() ? revision->values[0] : "";
}

// From a running Pod, which may be older than today's defaults or changed by a webhook.
results::Provenance provenance_of(const Context& context, const Fleet& fleet, const Step& step) {
  const api::WorkerSpec& workers = fleet.target.workers;
  const Pod& first = *fleet.wanted.front();
  std::set<std::string> digests;
  for (const Pod* pod : fleet.wanted) digests.insert(pod->image_id);
  digests.erase("");
  const Secrets secrets = secrets_of(context.layout.raw_spec);
  return {
      .layout = context.layout.name,
      .candidate = step.layout,
      .shape = workers.shape(),
      .pass = step.pass,
      .engine = std::string{name_of(workers.engine.type)},
      .image = first.image,
      .image_digests = {digests.begin(), digests.end()},
      .model = redact(workers.model.source, secrets),
      .model_revision = revision_in(first, workers.engine.type),
      .nodes = nodes_of(fleet),
      .gpu_count = workers.gpus.cpu_only() ? 0 : workers.gpu_total(),
      .command_line = redact_json(first.command_line, "", secrets).get<std::vector<std::string>>()};
}

api::Suite suite_in(const api::SweepSpec& sweep, const Step& step) {
  if (step.suite == api::kSoakSuite) return api::soak_suite(sweep);
  const api::Suite* suite = sweep.find_suite(step.suite);
  if (suite == nullptr) throw BadInput("it names a suite \"{}\", which the spec lacks", step.suite);
  return *suite;
}

// Every Job of a sweep sends the requests that the sweep began with.
api::Suite pinned_suite(const Context& context, const Sweep& sweep, const Step& step) {
  const api::Resolved pinned = resolve_stored(context.seen.layout, sweep.spec);
  if (!pinned.spec.sweep) throw BadInput("a sweep's suites are missing");
  return suite_in(*pinned.spec.sweep, step);
}

Json order_for(const Context& context, const Fleet& fleet, const Step& step,
               const api::Suite& suite) {
  results::BenchRequest order = telemetry_order(context, fleet);
  order.url = workloads::endpoint(context.site);
  order.model = fleet.target.workers.model.served_name;
  order.suite = suite;
  order.gates = context.sweep_spec().gates;
  order.soak = step.suite == api::kSoakSuite;
  // A baseline that fails a gate is still what the others are compared with.
  order.stop_early = step.layout != api::kBaseline;
  order.salt = short_hash(context.layout.uid + step.config_map);
  order.provenance = provenance_of(context, fleet, step);
  for (const results::BenchWorker& worker : order.workers) {
    std::ranges::copy(worker.gpu_uuids, std::back_inserter(order.provenance.gpu_uuids));
  }
  for (const Pod& pod : context.seen.gateways) {
    if (pod.ready && !pod.terminating) {
      order.gateway_admin_urls.push_back(pod.url(api::kGatewayAdminPort));
    }
  }
  return results::to_json(order);
}

Json job_variables(const Json& stored_order, const Json& order) {
  if (stored_order == order) return {};
  return Json::array({{{"name", results::kRequestSecretsVariable},
                       {"value", base64_encode(dump(Json::diff(stored_order, order)))}}});
}

}  // namespace

api::Suite suite_of(const Context& context, const Step& step) {
  return suite_in(context.sweep_spec(), step);
}

std::optional<std::string> gateway_lag(const Context& context, const Record& record,
                                       const Fleet& fleet) {
  if (!context.seen.gateway_rolled_out) return "the gateway is not ready";
  const Traffic traffic = context.inquiry.ask(AskTraffic{});
  if (!traffic.problem.empty()) return traffic.problem;
  std::set<std::string> names;
  for (const Seat& seat : fleet.seats) names.insert(seat.name);
  const int should_refuse = refuses_outside(context, record, fleet) ? traffic.replicas : 0;
  if (traffic.routed == names && traffic.refusing == should_refuse) return std::nullopt;
  return "the gateway is catching up";
}

void begin_attempt(const Context& context, const Record& record, const Fleet& fleet, Step& step) {
  const Sweep& sweep = *record.sweep();
  step.state = StepState::kRunning;
  step.started = context.now;
  step.subject = subject_of(provenance_of(context, fleet, step));
  ++step.attempt;
  const std::string hash = short_hash(
      fmt::format("{}/{}/{}/{}/{}", sweep.id, step.pass, step.layout, step.suite, step.attempt), 5);
  step.config_map = api::child_name(
      context.layout.name, fmt::format("{}-{}-{}-{}", sweep.number, step.layout, step.suite, hash));
  for (const Pod* pod : fleet.wanted) step.restarts_before[pod->uid] = pod->restarts;
  for (const Pod& pod : context.seen.gateways) {
    if (is_staying(pod)) step.restarts_before[pod.uid] = pod.restarts;
  }
}

std::optional<Failure> follow_attempt(const Context& context, const Fleet& fleet, Step& step) {
  const bool disrupted = workers_were_disrupted(fleet, step);
  if (!disrupted) count_restarts(context, fleet, step);
  if (disrupted || gateway_spoilt_it(context, fleet, step)) {
    void_attempt(step, disrupted ? "A worker was evicted or lost." : "A gateway replica was lost.");
    if (step.attempt < kMaxAttempts) return std::nullopt;
    return Failure{"Disrupted",
                   fmt::format("Pods were evicted or lost in each of {} attempts.", step.attempt)};
  }
  if (const results::Run* run = result_of(context.seen, step); run != nullptr && run->complete) {
    if (awaits_word_of_disruption(context, fleet, step, *run)) return std::nullopt;
    step.state = StepState::kDone;
    step.restarts_before.clear();
    step.setback.clear();
    return std::nullopt;
  }
  const std::optional<std::string> loss = cause_of_loss(context, step);
  if (!loss) {
    step.job_seen = context.seen.find_job(step.config_map) != nullptr;
    return std::nullopt;
  }
  void_attempt(step, *loss);
  if (++step.losses < 2) return std::nullopt;
  return Failure{"BenchmarkLost", fmt::format("Suite {} was lost twice. {}", step.suite, *loss)};
}

void void_attempt(Step& step, std::string why) {
  step = Step{Slot{step}, StepState::kWaiting, step.attempt, step.losses};
  step.setback = std::move(why);
}

results::BenchRequest telemetry_order(const Context& context, const Fleet& fleet) {
  const api::WorkerSpec& workers = fleet.target.workers;
  results::BenchRequest order{.engine = workers.engine.type,
                              .prometheus_url = context.telemetry.prometheus_url.value_or("")};
  // An exporter need not label the GPUs of a claim with their Pod.
  const bool scheduler_chose = workers.gpus.claim && workers.gpus.claim->uuids.empty();
  UuidsByPod claimed = scheduler_chose ? context.inquiry.ask(AskClaimedGpus{}) : UuidsByPod{};
  for (const Pod* pod : fleet.wanted) {
    order.workers.push_back({.pod = pod->name,
                             .namespace_name = context.layout.namespace_name,
                             .url = pod->url(api::kWorkerPort),
                             .gpu_uuids = scheduler_chose ? claimed[pod->name] : pod->uuids,
                             .gpus = workers.gpus.cpu_only() ? 0 : pod->gpus,
                             .node = pod->node,
                             .slots = workers.layout.max_running_requests});
  }
  if (const auto& service = context.telemetry.dcgm_service) {
    order.dcgm_urls = context.inquiry.ask(AskExporters{*service, nodes_of(fleet)});
  }
  return order;
}

void add_measurement_actions(Actions& actions, const Context& context, const Fleet& fleet,
                             const Sweep& sweep, const Step& step) {
  if (context.seen.find_job(step.config_map) != nullptr || fleet.wanted.empty()) return;
  const api::Suite suite = pinned_suite(context, sweep, step);
  const Json order = order_for(context, fleet, step, suite);
  const Json stored_order = redact_json(order);
  if (context.seen.find("ConfigMap", step.config_map) == nullptr) {
    Json data;
    data[results::kBenchRequestKey] = dump(stored_order);
    actions.push_back({.verb = Action::Verb::kCreate,
                       .object = config_map(context.layout.name, step.config_map,
                                            api::kBenchComponent, std::move(data)),
                       .vital = true});
  }
  apply_changed(actions, context.seen, workloads::bench_access(context.site, step.config_map));
  actions.push_back(
      {Action::Verb::kCreate,
       workloads::bench_job(context.site, step.config_map, suite, context.sweep_spec().pod_template,
                            api::deadline(suite), job_variables(stored_order, order))});
}

}  // namespace relayout::sweep
