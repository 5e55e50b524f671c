#pragma once

#include "forecast/forecast.h"
#include "render/table.h"

namespace relayout::cli {

std::string render_forecast(const forecast::Forecast& plan, const render::Terminal& terminal = {});

}  // namespace relayout::cli
