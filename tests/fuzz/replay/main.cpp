// Stands in for libFuzzer, and gives a target each file that is named.
#include <cstdint>
#include <iostream>
#include <span>

#include "base/text_file.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

int main(int argc, char** argv) {
  for (const char* seed : std::span(argv + 1, argv + argc)) {
    std::cerr << seed << '\n';
    const std::string bytes = relayout::read_file(seed);
    LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  }
  return argc > 1 ? 0 : 1;
}
