// What a file format is, and the table of them. A new format is one file and one row.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/tensor/spool.h"
#include "server/tensor/tensor_reader.h"

namespace precision {

inline constexpr int64_t kMaxHeaderBytes = 100 << 20;
inline constexpr size_t kMaxTensorsPerFile = 100'000;
inline constexpr size_t kMaxTensorNameBytes = 1024;

// A tensor as its file describes it.
struct StoredTensor {
  SourcePtr data;                  // From the first element on.
  const Dtype* dtype = nullptr;    // Null if the file does not say.
  std::optional<Dims> shape = {};  // Unset only for raw data.
  Layout layout = {};
  int untyped_bytes = 0;    // The element size, if the file gives that but no dtype.
  bool fractal_nz = false;  // Whether `shape` is that of Ascend's tiled layout.
};

// A tensor is opened only when it is wanted, so one that cannot be read spoils no other.
struct Entry {
  std::string name;  // Empty if the file holds one tensor and does not name it.
  std::function<StatusOr<StoredTensor>()> open;
};
using Entries = std::vector<Entry>;

// What detection may look at.
struct Probe {
  ByteSource& file;
  std::string_view head;    // The first few hundred bytes.
  std::string_view origin;  // The file's name, for a format with no magic number.
};

struct Format {
  std::string_view name;
  std::string_view description;
  bool (*matches)(const Probe& probe);
  // `spool` takes what has to be inflated or converted, and must outlive the entries.
  StatusOr<Entries> (*list)(const SourcePtr& file, Spool& spool);
};

// In the order they are tried. The last is raw, which matches anything.
std::span<const Format> AllFormats();

struct Listing {
  const Format* format = nullptr;
  Entries entries;  // Their names are distinct and valid UTF-8.
};

// Lists the tensors of a file in the format named, or else the one detected. Errors name the
// format and the cause; the caller adds the file.
StatusOr<Listing> ListTensors(const SourcePtr& file, std::string_view format,
                              std::string_view origin, Spool& spool);

// The rows of the table.
Format NpyFormat();
Format NpzFormat();
Format SafetensorsFormat();
Format TorchFormat();
Format AtbFormat();
Format OnnxFormat();

// The entries of a file that holds just `tensor`.
StatusOr<Entries> OnlyEntry(StatusOr<StoredTensor> tensor);

// Fails unless the data holds all the elements that the shape promises.
Status CheckComplete(const StoredTensor& tensor);

}  // namespace precision
