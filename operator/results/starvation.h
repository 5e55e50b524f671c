// In a closed loop, a user who is kept waiting sends nothing more. One slow request then stands
// against hundreds of the favoured users' quick ones, and no percentile would show it.
#pragma once

#include <span>
#include <vector>

#include "results/records.h"

namespace relayout::results {

// For each record, the turns that the average user had while it was passed over; mostly zero.
std::vector<double> lost_turns(std::span<const RequestRecord* const> records, int users);

}  // namespace relayout::results
