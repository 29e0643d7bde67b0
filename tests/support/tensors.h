// Seeded tensors, requests for them, and a check in this process.
#pragma once

#include <cstdint>
#include <filesystem>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "precision/v1/precision.pb.h"
#include "server/core/base/status.h"
#include "server/core/tensor/shape.h"

namespace precision::test {

using Random = std::mt19937_64;
using Numbers = std::vector<double>;

// From `low` to `high`, both included.
int64_t Between(Random& random, int64_t low, int64_t high);
Numbers Normal(Random& random, int64_t count, double scale = 1);
// Each value times (1 + scale * a standard normal).
Numbers Perturbed(Random& random, Numbers values, double scale);

// The raw bytes of the values, rounded to the dtype, and the values of raw bytes.
std::string Encode(std::string_view dtype, const Numbers& values);
Numbers Decode(std::string_view dtype, std::string_view bytes);

// With no shape, it takes the other tensor's.
v1::Tensor Raw(std::string_view dtype, std::string bytes, const Dims& shape = {});
v1::Tensor Inline(std::string_view dtype, const Numbers& values, const Dims& shape = {});

// `criteria` is words such as "allclose rtol=0.1 judge_as=bfloat16 op_type=move".
v1::CheckRequest Request(std::string_view criteria, const std::vector<v1::Tensor>& by_role);

// It judges the request with verdict_only too, and throws if the two disagree.
StatusOr<v1::CheckReport> Check(const v1::CheckRequest& request);
// The one result. It throws if there is none, which fails a test.
v1::PrecisionResult ResultOf(std::string_view criteria, const std::vector<v1::Tensor>& by_role);
// The names of the rules with this outcome.
std::vector<std::string> RulesWith(const v1::PrecisionResult& result, v1::Finding::Outcome outcome);
// The first finding of a rule. It throws if there is none.
v1::Finding FindingOf(const v1::PrecisionResult& result, std::string_view rule);
inline std::vector<std::string> Broken(const v1::PrecisionResult& result) {
  return RulesWith(result, v1::Finding::OUTCOME_VIOLATED);
}
inline std::vector<std::string> Advised(const v1::PrecisionResult& result) {
  return RulesWith(result, v1::Finding::OUTCOME_ADVISORY);
}

// Removed, with what it holds, when it goes out of scope.
class TempFolder {
 public:
  TempFolder();
  ~TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;

  std::string path(const std::string& name = "") const { return root_ / name; }
  // Returns the path.
  std::string Write(const std::string& name, std::string_view bytes, int64_t times = 1) const;

 private:
  std::filesystem::path root_;
};

}  // namespace precision::test
