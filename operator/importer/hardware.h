// Which accelerator a command is meant for. The image decides; without one, variables and flags do.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engines/reader.h"
#include "importer/pasted_command.h"

namespace relayout::importer {

// Of something other than NVIDIA's GPUs. Both are empty if there is none.
struct HardwareSign {
  std::string what;  // "HIP_VISIBLE_DEVICES"
  std::string resource;
};

HardwareSign hardware_sign_in(const PastedCommand& pasted, const engines::Reader& in);

// Throws BadInput where the image for that hardware is not known.
std::string default_image(const engines::Engine& engine, const HardwareSign& sign);

// For gpus.resourceName. All but NVIDIA's get a note.
std::string gpu_resource_for(std::string_view image, const HardwareSign& sign,
                             std::vector<std::string>& notes);

// Whether a container's resource stands for accelerators.
bool is_gpu_resource(std::string_view name);

}  // namespace relayout::importer
