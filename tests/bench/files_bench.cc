// Checks of cached files inside the server, against a bare read of them and against each other.

#include <unistd.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "server/core/engine/grid.h"
#include "server/core/engine/scan_plan.h"
#include "server/core/engine/thread_pool.h"
#include "server/core/kernels/kernels.h"
#include "server/core/tensor/dtype.h"
#include "server/core/tensor/file_source.h"
#include "server/core/tensor/shape_message.h"
#include "tests/bench/comparison.h"
#include "tests/support/tensors.h"
#include "tests/support/test_server.h"

namespace precision::test {
namespace {

// Each file repeats 2^20 seeded values.
constexpr int64_t kPattern = 1 << 20;
constexpr int64_t kElements = 1 << 27;
constexpr int kRounds = 11;

using Files = std::vector<v1::Tensor>;

// Reads as the engine does: on as many threads, a block of each file at a time.
double BareRead(const Files& files) {
  const int threads = ThreadPool(0).size();
  const auto share = [&](int part) {
    std::vector<SourcePtr> sources;
    for (const v1::Tensor& file : files) sources.push_back(OpenFile(file.path()).value().bytes);
    std::vector<uint8_t> scratch(kBlockSize * 3 * sizeof(double));
    for (int64_t first = part * kBlockSize; first < kElements; first += threads * kBlockSize) {
      uint8_t* out = scratch.data();
      for (const SourcePtr& source : sources) {
        const int64_t bytes = source->size() / kElements;
        source->View(first * bytes, kBlockSize * bytes, out).value();
        out += kBlockSize * bytes;
      }
    }
  };
  return 1e3 * Seconds([&] {
           std::vector<std::jthread> readers(threads);
           for (int part = 0; part < threads; ++part) readers[part] = std::jthread(share, part);
         });
}

class FileBench {
 public:
  void Run() {
    for (const auto& [actual, golden] : {std::pair("float16", "float16"),
                                         {"float16", "float32"},
                                         {"bfloat16", "float32"},
                                         {"float32", "float64"},
                                         {"int8", "int8"}}) {
      AgainstRead("allclose", "at most 1.5", {Output("a", actual), File("g", golden, golden_)});
    }
    const Files three = {Output("a", "float16"), File("g", "float32", golden_),
                         Output("b", "float16")};
    AgainstRead("double_benchmark", "at most 2.25", three);
    AgainstRead("op_type", "at most 2.25", three);
    Roundoff(three);
    AgainstClean({three[0], three[1]});
  }

 private:
  v1::Tensor File(const std::string& name, std::string_view dtype, const Numbers& values) {
    v1::Tensor tensor = Raw(dtype, "", {kElements / 4096, 4096});
    tensor.set_path(folder_.Write(name, Encode(dtype, values), kElements / kPattern));
    sync();
    return tensor;
  }

  v1::Tensor Output(const std::string& name, std::string_view dtype) {
    return File(name, dtype, Perturbed(random_, golden_, dtype == "int8" ? 0 : 1e-4));
  }

  double Inside(std::string_view standard, const Files& files,
                v1::Verdict expected = v1::VERDICT_PASS) const {
    const v1::CheckReport report = caller_.Check(Request(standard, files)).value();
    if (report.verdict() != expected) throw std::runtime_error(report.results(0).summary());
    return 1e3 * report.elapsed_seconds();
  }

  void AgainstRead(std::string_view standard, std::string_view target, const Files& files) const {
    const std::vector<std::string_view> targets = kernels::RunnableTargets();
    for (const std::string_view simd : targets) {
      if (simd != targets[0] && simd != "AVX2") continue;
      kernels::UseTarget(simd);
      Compare(
          fmt::format("{} {}/{}, {}, to a bare read", standard, files[0].dtype(), files[1].dtype(),
                      simd),
          "ms", target, kRounds, [&] { return Inside(standard, files); },
          [&] { return BareRead(files); });
    }
    kernels::UseTarget(targets[0]);
  }

  void Roundoff(const Files& three) {
    const auto plain = [&] { return Inside("allclose", {three[0], three[1]}); };
    const auto rounded = File("r", "float16", golden_);
    for (const int64_t row : {32, 64, 256, 4096}) {
      Files files = {rounded, three[1]};
      for (v1::Tensor& file : files) SetDims({kElements / row, row}, *file.mutable_shape());
      Compare(
          fmt::format("roundoff on rows of {}, to allclose", row), "ms", "at most 1.5", kRounds,
          [&] { return Inside("roundoff", files); }, plain);
    }
    Compare(
        "roundoff with a baseline, to allclose, for each byte", "ms", "at most 2", kRounds,
        [&] {
          return Inside("roundoff", {rounded, three[1], three[2]}) * 6 / 8;
        },
        plain);
    v1::CheckRequest noisy = Request("roundoff", {rounded, three[1]});
    *noisy.mutable_outputs(0)->mutable_noise() = File("n", "float32", Numbers(kPattern, 1e-3));
    Compare(
        "roundoff with noise, to allclose, for each byte", "ms", "at most 2", kRounds,
        [&] { return 1e3 * caller_.Check(noisy).value().elapsed_seconds() * 6 / 10; }, plain);
  }

  void AgainstClean(const Files& clean) {
    const auto row = [&](std::string_view name, std::string_view target, const Files& files,
                         v1::Verdict verdict) {
      Compare(
          name, "ms", target, kRounds, [&] { return Inside("allclose", files, verdict); },
          [&] { return Inside("allclose", clean); });
    };
    row("wrong everywhere, to clean", "at most 2",
        {File("x", "float16", Normal(random_, kPattern, 10)), clean[1]}, v1::VERDICT_FAIL);
    Numbers values = golden_;
    for (double& value : values) value = random_() % 100 == 0 ? NAN : value;
    row("1% NaN, to clean", "at most 2", {File("x", "float16", values), clean[1]},
        v1::VERDICT_FAIL);
    std::ranges::transform(golden_, values.begin(), [](double x) { return std::max(x, 0.0); });
    row("half zeros, to clean", "at most 1.2",
        {File("x", "float16", values), File("y", "float32", values)}, v1::VERDICT_PASS);
  }

  Random random_{1};
  const Numbers golden_ = Normal(random_, kPattern, 10);
  const TempFolder folder_;
  const TestServer server_{{.data_roots = {folder_.path()}}};
  const Caller caller_{server_.address()};
};

}  // namespace

void BenchFiles() { FileBench().Run(); }

}  // namespace precision::test
