#include "server/core/base/random_id.h"

#include <fmt/format.h>
#include <unistd.h>

#include <random>

namespace precision {

std::string RandomId() {
  thread_local std::mt19937_64 generator;
  // A forked child must not repeat its parent's ids.
  thread_local pid_t seeded_in = 0;
  if (const pid_t process = getpid(); process != seeded_in) {
    std::random_device device;
    std::seed_seq seed{device(), device(), device(), device()};
    generator.seed(seed);
    seeded_in = process;
  }
  const uint64_t high = generator();
  return fmt::format("{:016x}{:016x}", high, generator());
}

}  // namespace precision
