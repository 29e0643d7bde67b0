// What to check: tensors in memory or in files, with their subject and criteria.
#pragma once

#include <absl/status/statusor.h>

#include <algorithm>
#include <complex>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "precision/v1/precision.pb.h"

namespace precision {

// The name of the dtype that a C++ type stores. Specialise it for a half type of your own:
//
//   template <> inline constexpr std::string_view precision::kDtypeOf<__half> = "float16";
template <typename T>
inline constexpr std::string_view kDtypeOf = [] {
  constexpr std::string_view kSigned[] = {"int8", "int16", "", "int32", "", "", "", "int64"};
  constexpr std::string_view kUnsigned[] = {"uint8", "uint16", "", "uint32", "", "", "", "uint64"};
  if constexpr (std::is_same_v<T, bool>) {
    return std::string_view("bool");
  } else if constexpr (std::is_integral_v<T>) {
    return (std::is_signed_v<T> ? kSigned : kUnsigned)[sizeof(T) - 1];
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    return std::string_view(sizeof(T) == 4 ? "float32" : "float64");
  } else {
    static_assert(std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>,
                  "name the dtype with TensorRef::Bytes, or specialise kDtypeOf");
    return std::string_view(sizeof(T) == 8 ? "complex64" : "complex128");
  }
}();

// A tensor that lives elsewhere. Memory is borrowed, and must outlive each check that uses it.
struct TensorRef {
  using Dims = std::vector<int64_t>;

  // A file in any format. Raw data needs a dtype.
  static TensorRef File(std::string path, std::string_view dtype = "",
                        const std::optional<Dims>& shape = {});
  // The files below a folder, matched by name with those of another or with a container's tensors.
  static TensorRef Folder(std::string path, std::string_view dtype = "");
  // Little-endian, row-major elements. With no shape, it takes that of the other tensor.
  static TensorRef Bytes(std::string_view bytes, std::string_view dtype,
                         const std::optional<Dims>& shape = {});
  // A vector, array or span.
  template <std::ranges::contiguous_range Range>
  static TensorRef Of(const Range& elements, const std::optional<Dims>& shape = {}) {
    using Element = std::ranges::range_value_t<Range>;
    return Bytes(
        {reinterpret_cast<const char*>(std::data(elements)), std::size(elements) * sizeof(Element)},
        kDtypeOf<Element>, shape);
  }

  // The same tensor as a quantised one, whose scales Case::SetInput adds. `layout` may be "128x4".
  TensorRef InBlocks(const Dims& block, double global_scale = 1,
                     std::string_view layout = "") const;

  // The same tensor, whose codes lie in 32-bit integers as "gptq", "gptq_v2" or "awq" packs them.
  TensorRef Packed(std::string_view packing) const;

  v1::Tensor tensor;
  std::string_view memory = {};  // If the tensor has streamed_bytes.
};

class Case {
 public:
  // The result can be given criteria of its own. A lone output needs no name.
  v1::Output& AddOutput(std::string name, const TensorRef& actual, const TensorRef& golden,
                        const std::optional<TensorRef>& baseline = {});

  // An output in parts, such as ranks' shards or decoding steps. `join` is an axis such as "1",
  // "sum", "each" or "last". A side with one tensor is whole, and neither may have none. The
  // result, and SetInput, stand for the first part, and so for the output as a whole.
  v1::Output& AddJoined(const std::string& name, const std::vector<TensorRef>& actual,
                        const std::vector<TensorRef>& golden, std::string join,
                        const std::vector<TensorRef>& baseline = {});

  // Gives the output that was added last another tensor.
  void SetInput(v1::Role role, const TensorRef& tensor);

  // Judges the outputs whose names match a shell pattern by `criteria`, and no other criteria.
  void AddCriteria(std::string pattern, v1::Criteria criteria);

  // Says that the kernel crashed, hung or raised. The check fails, and its report shows the end of
  // `log`, which may be any bytes. It needs no output. If it has some, keep_failures keeps all
  // their tensors but the actuals.
  void SetCrashed(std::string_view log);

  // A file that the kernel read, or a folder of them. It is only read if the check fails, for
  // keep_failures. `precision fetch` writes it under `name`, which is relative and has no "..". An
  // empty one is the last part of `path`.
  void AddInputFile(std::string path, std::string name = "");
  // Their paths, by their names.
  const std::map<std::string, std::string>& input_files() const { return input_files_; }

  v1::CheckRequest& request() { return request_; }
  const v1::CheckRequest& request() const { return request_; }

  // What was lent for a tensor; `role` counts from 0 for the actual.
  std::string_view Memory(int output, int role) const;

 private:
  void Place(int index, v1::Role role, const TensorRef& tensor);

  v1::CheckRequest request_;
  int further_parts_ = 0;  // Of the output that was added last, after its first.
  std::map<std::pair<int, int>, std::string_view> memory_;
  std::map<std::string, std::string> input_files_;
};

// Told now and then how many bytes have been read, from one thread at a time.
using Progress = std::function<void(int64_t done, int64_t total)>;

// Client, or LocalJudge. Both give the same results. Safe from any thread.
class Judge {
 public:
  virtual ~Judge() = default;

  // A wrong tensor is a report with VERDICT_FAIL. An error means that there is no verdict.
  // With the request's keep_going, a report may have VERDICT_ERROR. $PRECISION_STANDARD is its
  // default_standard, unless it has one.
  virtual absl::StatusOr<v1::CheckReport> Check(const Case& what,
                                                const Progress& progress = {}) const = 0;
};

// Whether an error of Check is the input's fault. If not, the service could not answer.
bool IsBadInput(const absl::Status& status);

}  // namespace precision
