#include "tests/support/tensors.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <optional>
#include <stdexcept>
#include <utility>

#include "server/core/base/numbers.h"
#include "server/core/base/random_id.h"
#include "server/core/base/text.h"
#include "server/core/check/checker.h"
#include "server/core/tensor/dtype.h"
#include "server/core/tensor/inputs.h"
#include "server/core/tensor/rounding.h"

namespace precision::test {

int64_t Between(Random& random, int64_t low, int64_t high) {
  return std::uniform_int_distribution(low, high)(random);
}

Numbers Normal(Random& random, int64_t count, double scale) {
  std::normal_distribution normal(0.0, scale);
  Numbers values(count);
  for (double& value : values) value = normal(random);
  return values;
}

Numbers Perturbed(Random& random, Numbers values, double scale) {
  std::normal_distribution normal;
  for (double& value : values) value *= 1 + scale * normal(random);
  return values;
}

std::string Encode(std::string_view dtype, const Numbers& values) {
  const Dtype& type = DtypeNamed(dtype);
  const Rounding rounding(type);
  const size_t step = type.part().bytes();
  std::string bytes(values.size() * step, '\0');
  for (size_t i = 0; i < values.size(); ++i) {
    const Status status = rounding.Encode(type.is_integral() ? std::rint(values[i]) : values[i],
                                          reinterpret_cast<uint8_t*>(&bytes[i * step]));
    if (!status.ok()) throw std::runtime_error(status.ToString());
  }
  return bytes;
}

Numbers Decode(std::string_view dtype, std::string_view bytes) {
  const Dtype& type = DtypeNamed(dtype);
  Numbers values;
  for (size_t at = 0; at < bytes.size(); at += type.bytes()) {
    values.push_back(static_cast<double>(type.Real(reinterpret_cast<const uint8_t*>(&bytes[at]))));
  }
  return values;
}

v1::Tensor Raw(std::string_view dtype, std::string bytes, const Dims& shape) {
  v1::Tensor tensor;
  tensor.set_dtype(std::string(dtype));
  tensor.set_format("raw");
  tensor.set_data(std::move(bytes));
  for (const int64_t extent : shape) tensor.mutable_shape()->add_dims(extent);
  return tensor;
}

v1::Tensor Inline(std::string_view dtype, const Numbers& values, const Dims& shape) {
  return Raw(dtype, Encode(dtype, values), shape);
}

v1::CheckRequest Request(std::string_view criteria, const std::vector<v1::Tensor>& by_role) {
  v1::CheckRequest request;
  v1::Criteria& out = *request.mutable_criteria();
  for (const std::string_view word : Split(criteria, ' ')) {
    const size_t mark = word.find('=');
    const std::string name(word.substr(0, mark));
    const std::string value(word.substr(mark + 1));
    if (mark == std::string_view::npos) {
      out.set_standard(name);
    } else if (name == "op_type" || name == "judge_as") {
      *(name == "op_type" ? out.mutable_op_type() : out.mutable_judge_as()) = value;
    } else {
      (*out.mutable_params())[name] = ParseNumber(value).value();
    }
  }
  v1::Output& output = *request.add_outputs();
  for (int role = 0; role < std::ssize(by_role); ++role)
    MutableTensorOf(output, role) = by_role[role];
  return request;
}

namespace {

bool Agree(const v1::CheckReport& whole, const v1::CheckReport& brief) {
  if (!brief.results().empty()) {
    // As text, since NaN is unlike itself.
    const auto text = [](const v1::PrecisionResult& result) { return result.ShortDebugString(); };
    return std::ranges::equal(whole.results(), brief.results(), {}, text, text);
  }
  std::optional<double> used;
  for (const v1::PrecisionResult& result : whole.results()) {
    if (std::ranges::any_of(result.findings(), &v1::Finding::blind)) return false;
    if (result.has_tolerance_used()) used = std::max(used, std::optional(result.tolerance_used()));
  }
  return whole.verdict() == v1::VERDICT_PASS && brief.verdict() == v1::VERDICT_PASS &&
         used.has_value() == brief.has_tolerance_used() &&
         std::abs(used.value_or(0) - brief.tolerance_used()) <= 1e-6 * used.value_or(0);
}

}  // namespace

StatusOr<v1::CheckReport> Check(const v1::CheckRequest& request) {
  ThreadPool pool(2);
  SpoolSpace space({});
  const Checker checker(pool, space, {}, {});
  v1::CheckRequest asked = request;
  asked.set_verdict_only(true);
  StatusOr<v1::CheckReport> whole = checker.Run(request);
  const StatusOr<v1::CheckReport> brief = checker.Run(asked);
  if (whole.status() != brief.status() || (whole.ok() && !Agree(*whole, *brief)))
    throw std::runtime_error("verdict_only changes the outcome");
  return whole;
}

v1::PrecisionResult ResultOf(std::string_view criteria, const std::vector<v1::Tensor>& by_role) {
  return Check(Request(criteria, by_role)).value().results(0);
}

std::vector<std::string> RulesWith(const v1::PrecisionResult& result,
                                   v1::Finding::Outcome outcome) {
  std::vector<std::string> names;
  for (const v1::Finding& finding : result.findings()) {
    if (finding.outcome() == outcome) names.push_back(finding.rule());
  }
  return names;
}

v1::Finding FindingOf(const v1::PrecisionResult& result, std::string_view rule) {
  const auto found = std::ranges::find(result.findings(), rule, &v1::Finding::rule);
  if (found == result.findings().end())
    throw std::runtime_error(fmt::format("no finding is named {}", rule));
  return *found;
}

TempFolder::TempFolder()
    : root_(std::filesystem::temp_directory_path() / ("precision-" + RandomId())) {
  std::filesystem::create_directories(root_);
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(root_, ignored);
}

std::string TempFolder::Write(const std::string& name, std::string_view bytes,
                              int64_t times) const {
  std::filesystem::create_directories((root_ / name).parent_path());
  std::ofstream file(path(name), std::ios::binary);
  for (int64_t i = 0; i < times; ++i) file << bytes;
  if (!file.flush()) throw std::runtime_error("cannot write " + path(name));
  return path(name);
}

}  // namespace precision::test
