#include "workloads/pod_template.h"

#include <algorithm>
#include <array>

#include "api/merge.h"
#include "api/names.h"

namespace relayout::workloads {
namespace {

// Charts often write `env: []` for "nothing to add", which must not wipe out ours.
void remove_empty_lists(Json& value) {
  if (value.is_object()) {
    std::erase_if(value.get_ref<Json::object_t&>(),
                  [](const auto& item) { return item.second == Json::array(); });
  }
  if (!value.is_structured()) return;
  for (Json& part : value) remove_empty_lists(part);
}

// A probe or a hook may have only one action, so the user's displaces ours.
void keep_one_action(Json& container, const Json& ours, const char* pointer) {
  const Json::json_pointer place(pointer);
  if (!container.contains(place) || !ours.contains(place)) return;
  Json& handler = container[place];
  constexpr std::array kActions{"exec", "httpGet", "tcpSocket", "grpc", "sleep"};
  const auto is_set = [&](const char* action) { return handler.contains(action); };
  if (std::ranges::count_if(kActions, is_set) < 2) return;
  for (const char* action : kActions) {
    if (ours[place].contains(action)) handler.erase(action);
  }
}

// So does the source of a volume.
void keep_one_source(Json& volume, const Json& given_volumes) {
  for (const Json& given : given_volumes) {
    if (dig(given, {"name"}) == dig(volume, {"name"}) && volume.size() > 2) volume = given;
  }
}

class TemplateChecker {
 public:
  TemplateChecker(const Json& pod_template, std::string_view main_container)
      : root_(pod_template), main_(main_container) {}

  std::vector<api::Problem> run() {
    check_shape();
    if (!problems_.empty()) return problems_;
    check_metadata();
    if (dig(root_, {"spec"}).contains("restartPolicy")) {
      refuse("spec.restartPolicy", "relayout sets this; remove it");
    }
    const Json& containers = dig(root_, {"spec", "containers"});
    for (size_t index = 0; index < containers.size(); ++index) {
      check_container(containers[index], fmt::format("spec.containers[{}]", index));
    }
    return problems_;
  }

 private:
  void refuse(std::string_view field, std::string message) {
    problems_.push_back({fmt::format("podTemplate.{}", field), std::move(message)});
  }

  // The schema leaves a template open. These are the parts that relayout itself goes on to use.
  void check_shape() {
    for (const std::string pointer :
         {"/metadata", "/metadata/labels", "/metadata/annotations", "/spec", "/spec/affinity",
          "/spec/affinity/nodeAffinity",
          "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution"}) {
      expect(pointer, Json::object());
    }
    for (const std::string pointer :
         {"/spec/containers", "/spec/initContainers", "/spec/volumes"}) {
      expect(pointer, Json::array());
    }
  }

  void expect(std::string pointer, const Json& example) {
    const Json::json_pointer place(pointer);
    if (!root_.contains(place) || root_[place].type() == example.type()) return;
    std::ranges::replace(pointer, '/', '.');
    refuse(pointer.substr(1),
           fmt::format("must be an {}, not {}", example.type_name(), root_[place].type_name()));
  }

  void check_metadata() {
    for (const auto& [key, value] : dig(root_, {"metadata"}).items()) {
      if (key != "labels" && key != "annotations") {
        refuse("metadata." + key, "a template may set only labels and annotations; remove it");
        continue;
      }
      for (const auto& entry : value.items()) {
        const std::string& name = entry.key();
        if (name.starts_with("relayout.dev/") || name == api::kComponentLabel ||
            name == api::kManagedByLabel) {
          refuse("metadata." + key, fmt::format("relayout sets {}; remove it", name));
        }
      }
    }
  }

  void check_container(const Json& container, const std::string& field) {
    const std::string name = dig_string(container, {"name"});
    if (name != main_) {
      if (name.empty() || !container.contains("image")) {
        refuse(field, fmt::format("a further container needs a name and an image; to change the "
                                  "main one, name it \"{}\", not \"{}\"",
                                  main_, name));
      }
      return;
    }
    for (const std::string key : {"image", "command", "args"}) {
      if (!container.contains(key)) continue;
      const bool has_field = main_ == api::kEngineContainer;
      refuse(field + "." + key, has_field ? fmt::format("set engine.{} instead", key)
                                          : "relayout sets this; remove it");
    }
  }

  const Json& root_;
  std::string_view main_;
  std::vector<api::Problem> problems_;
};

}  // namespace

void merge_pod_template(Json& pod, Json pod_template) {
  remove_empty_lists(pod_template);
  const Json ours = pod["spec"]["containers"][0];
  api::merge_by_name(pod, pod_template);
  for (const char* handler :
       {"/startupProbe", "/readinessProbe", "/livenessProbe", "/lifecycle/preStop"}) {
    keep_one_action(pod["spec"]["containers"][0], ours, handler);
  }
  for (Json& volume : pod["spec"]["volumes"]) {
    keep_one_source(volume, dig(pod_template, {"spec", "volumes"}));
  }
}

std::vector<api::Problem> template_problems(const Json& pod_template,
                                            std::string_view main_container) {
  return TemplateChecker(pod_template, main_container).run();
}

}  // namespace relayout::workloads
