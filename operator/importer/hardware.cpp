#include "importer/hardware.h"

#include <algorithm>

#include "base/text.h"
#include "importer/words.h"

namespace relayout::importer {
namespace {

constexpr std::string_view kAmd = "amd.com/gpu";

struct Hardware {
  std::string_view resource;
  std::vector<std::string_view> words;      // in an image's name, or after --device
  std::vector<std::string_view> variables;  // their first letters
};

const std::vector<Hardware>& other_hardware() {
  static const std::vector<Hardware> kHardware = {
      {kAmd,
       {"rocm", "kfd"},
       {"HIP_", "ROCR_", "HSA_", "VLLM_ROCM_", "SGLANG_ROCM_", "SGLANG_USE_AITER"}},
      {"gpu.intel.com/xe", {"xpu"}, {"ZE_AFFINITY_MASK"}},
      {"google.com/tpu", {"tpu"}, {"TPU_"}},
      {"huawei.com/Ascend910", {"ascend", "cann", "npu"}, {"ASCEND_", "HCCL_"}},
      {"habana.ai/gaudi", {"gaudi", "hpu"}, {"HABANA_", "PT_HPU_"}},
      {"none", {"cpu", "xeon"}, {"VLLM_CPU_", "SGLANG_USE_CPU_ENGINE"}}};
  return kHardware;
}

// "vllm/vllm-openai-rocm:v1" has the word rocm, and so has "sglang:v1-rocm720".
std::string resource_named_in(std::string_view text) {
  std::string letters = to_lower(text);
  std::ranges::replace_if(letters, [](char letter) { return letter < 'a' || letter > 'z'; }, ' ');
  const std::vector<std::string_view> words = split(letters, ' ');
  for (const Hardware& hardware : other_hardware()) {
    if (std::ranges::find_first_of(words, hardware.words) != words.end()) {
      return std::string(hardware.resource);
    }
  }
  return "";
}

// Empty where the name does not say.
std::string resource_of_image(std::string_view image) {
  image = image.substr(0, image.find('@'));
  if (std::string named = resource_named_in(image); !named.empty()) return named;
  if (image.ends_with("llama.cpp:server") || mentions(image, {"llama.cpp:server-b"})) return "none";
  const bool is_for_cuda =
      mentions(image, {"vllm/vllm-openai", "lmsysorg/sglang", "cuda", "nvidia"});
  return is_for_cuda ? api::Gpus{}.resource_name : "";
}

}  // namespace

HardwareSign hardware_sign_in(const PastedCommand& pasted, const engines::Reader& in) {
  std::vector<std::string> devices = pasted.devices;
  if (const auto device = in.peek_text("--device")) devices.push_back(*device);
  for (const std::string& device : devices) {
    if (std::string resource = resource_named_in(device); !resource.empty()) {
      return {"--device " + ellipsize(device, 100), std::move(resource)};
    }
  }
  for (const Hardware& hardware : other_hardware()) {
    for (const auto& variable : pasted.env) {
      const auto fits = [&](std::string_view start) { return variable.first.starts_with(start); };
      if (std::ranges::any_of(hardware.variables, fits)) {
        return {variable.first, std::string(hardware.resource)};
      }
    }
  }
  return {};
}

std::string default_image(const engines::Engine& engine, const HardwareSign& sign) {
  std::string image(engine.image);
  if (sign.resource.empty()) return image;
  if (sign.resource == kAmd && engine.type == api::EngineType::kvLLM) {
    return image.insert(image.rfind(':'), "-rocm");
  }
  if (sign.resource == kAmd && engine.type == api::EngineType::kSGLang) {
    return image + "-rocm720-mi30x";
  }
  throw BadInput("{} is for {}, and {} is for NVIDIA's GPUs; add --image", sign.what,
                 sign.resource == "none" ? "the CPU" : sign.resource, image);
}

std::string gpu_resource_for(std::string_view image, const HardwareSign& sign,
                             std::vector<std::string>& notes) {
  const std::string usual = api::Gpus{}.resource_name;
  const std::string named = resource_of_image(image);
  const std::string resource = named.empty() ? sign.resource : named;
  if (resource.empty() || resource == usual) return usual;
  notes.push_back(fmt::format(
      "gpus.resourceName is {}, going by {}. Check that it and the image suit your nodes.",
      resource, resource == sign.resource ? sign.what : "the image's name"));
  return resource;
}

bool is_gpu_resource(std::string_view name) {
  return mentions(name,
                  {"gpu", "nvidia.com/mig-", "google.com/tpu", "/Ascend", "/gaudi", "/neuron"});
}

}  // namespace relayout::importer
