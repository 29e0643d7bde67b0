#include "server/core/base/random_id.h"

#include <fmt/format.h>

#include <random>

namespace precision {

std::string RandomId() {
  thread_local std::mt19937_64 generator = [] {
    std::random_device device;
    std::seed_seq seed{device(), device(), device(), device()};
    return std::mt19937_64(seed);
  }();
  const uint64_t high = generator();
  return fmt::format("{:016x}{:016x}", high, generator());
}

}  // namespace precision
