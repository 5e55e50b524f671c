#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <utility>

namespace relayout {

// The nth number of the sequence that `seed` names (SplitMix64). With no state to share, a request
// draws the same numbers whatever else is running.
constexpr uint64_t draw(uint64_t seed, uint64_t nth) {
  uint64_t bits = seed + (nth + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// From 0 up to 1.
constexpr double draw_fraction(uint64_t seed, uint64_t nth) {
  return static_cast<double>(draw(seed, nth) >> 11) * 0x1p-53;
}

// The standard distributions differ between libraries, and a plan must not.
class Random {
 public:
  // Each list of keys, such as {seed, user, conversation}, names a sequence of its own.
  Random(std::initializer_list<uint64_t> keys) {
    for (const uint64_t key : keys) state_ = next() ^ key;
  }

  uint64_t next() { return draw(std::exchange(state_, state_ + kGoldenRatio), 0); }

  uint64_t below(uint64_t limit) { return scale(next(), limit); }

  template <typename Choices>
  const auto& pick(const Choices& choices) {
    return choices[below(std::size(choices))];
  }

  // Reads `fraction` as a share of 2^64, and takes that share of `limit`.
  static uint64_t scale(uint64_t fraction, uint64_t limit) {
    return static_cast<uint64_t>((static_cast<__uint128_t>(fraction) * limit) >> 64);
  }

  static constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

 private:
  uint64_t state_ = 0;
};

}  // namespace relayout
