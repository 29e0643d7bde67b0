// What a file format is, and the table of them. A new format is one file and one row.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/core/tensor/file_source.h"
#include "server/core/tensor/spool.h"
#include "server/core/tensor/tensor_reader.h"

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
  int untyped_bytes = 0;      // The element size, if the file gives that but no dtype.
  bool fractal_nz = false;    // Whether `shape` is that of Ascend's tiled layout.
  int64_t surplus_bytes = 0;  // Those after the elements, which belong to nothing.
  // For text, which has no `data` until a dtype is chosen: makes that, one whole byte or more for
  // each element.
  std::function<StatusOr<SourcePtr>(const Dtype&)> encode = {};
  Dims lines = {};  // For text: its shape as written, which yields to another tensor's.
};

struct Entry;

struct EntryPart {
  std::string label;   // Such as "rank 2" or "step 3".
  const Entry* entry;  // Null if this part lacks the tensor.
  int file = 0;        // Which of an input's files has it.
};

// A tensor is opened only when it is wanted, so one that cannot be read spoils no other.
struct Entry {
  enum class Kind {
    kTensor,
    kNumbers,  // Python's own. They are compared only if the other file has the name too.
    kOther,    // Such as a string. It cannot be opened, and is listed so that it can be named.
  };

  std::string name;  // Empty if the file holds one tensor and does not name it.
  std::function<StatusOr<StoredTensor>()> open;
  Kind kind = Kind::kTensor;
  int64_t offset = 0;          // It needs nothing of the file that lies before this.
  std::string positions = {};  // The parts of the name that are positions in lists.
  std::string alias = {};      // Another name that may find it a partner.
  std::string original = {};   // The name that it had, if it was renamed.
  // For a file of a folder, in place of `open`. It is listed only when its turn comes.
  std::function<StatusOr<OpenedFile>()> open_file = {};
  std::string file_name = {};
  std::string_view payload = {};  // If the file has a tensor of this name, the rest is metadata.
  const Dtype* computed_as = nullptr;  // The float type that its dump names, if it does.
  bool chosen = false;                 // Whether a key picked it.
  // For one that stands for several, which are to be joined. The rest is then the first one's.
  std::vector<EntryPart> parts = {};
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
  bool ordered = false;  // Whether it keeps its tensors in the order that they were saved.
};

// In the order they are tried. The last is raw, which matches anything.
std::span<const Format> AllFormats();

const Format& DetectFormat(const Probe& probe);

struct Listing {
  const Format* format = nullptr;
  Entries entries = {};  // Their names are distinct and valid UTF-8.
  bool ordered = false;
  bool passes = false;  // Whether it is a folder whose files differ only in a number.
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
Format TrtexecFormat();
Format TextFormat();
Format PolygraphyFormat();

// Fails unless there is a tensor, and the entries are within the limits and have distinct names.
// Makes those valid UTF-8.
Status CheckNames(Entries& entries);

// An error that says what a file is, if it is one that people pass by mistake.
Status RefuseMistaken(const Probe& probe);

// The entries of a file that holds just `tensor`.
StatusOr<Entries> OnlyEntry(StatusOr<StoredTensor> tensor);

// Fails unless the data holds all the elements that the shape promises.
Status CheckComplete(const StoredTensor& tensor);

}  // namespace precision
