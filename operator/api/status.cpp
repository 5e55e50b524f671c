#include "api/status.h"

#include <algorithm>

#include "api/names.h"

namespace relayout::api {

const Condition& Status::condition(ConditionType type) const {
  static const Condition kAbsent{};
  const auto found = std::ranges::find(conditions, type, &Condition::type);
  return found == conditions.end() ? kAbsent : *found;
}

Json to_json(const Status& status) { return status; }

Status read_status(const Json& layout) try {
  return dig(layout, {"status"}).get<std::optional<Status>>().value_or(Status{});
} catch (const BadInput&) {
  return {};
}

CommandValues commands_on(const Json& layout) {
  CommandValues commands;
  for (const std::string_view annotation : {kApproveAnnotation, kChooseAnnotation, kAbortAnnotation,
                                            kRerunAnnotation, kRevertAnnotation}) {
    const std::string value = dig_string(layout, {"metadata", "annotations", annotation});
    if (!value.empty()) commands.emplace(annotation.substr(annotation.find('/') + 1), value);
  }
  return commands;
}

}  // namespace relayout::api
