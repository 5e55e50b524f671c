// Stands in for libFuzzer, and gives a target each file that is named.
#include <cstdint>
#include <fstream>
#include <iostream>
#include <span>
#include <vector>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

int main(int argc, char** argv) {
  for (const char* seed : std::span(argv + 1, argv + argc)) {
    std::cerr << seed << '\n';
    std::ifstream file(seed, std::ios::binary);
    if (!file) return 1;
    const std::vector<uint8_t> bytes(std::istreambuf_iterator<char>(file), {});
    LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
  }
  return argc > 1 ? 0 : 1;
}
