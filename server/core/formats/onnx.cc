// ONNX's TensorProto. It is walked on the wire, because parsing it as a message would load all of
// its data into memory.

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
#include "server/core/formats/format.h"
#include "server/core/tensor/fed_source.h"

namespace precision {
namespace {

enum FieldNumber : uint64_t {
  kDims = 1,
  kDataType = 2,
  kSegment = 3,
  kFloatData = 4,
  kInt32Data = 5,
  kInt64Data = 7,
  kRawData = 9,
  kDoubleData = 10,
  kUint64Data = 11,
  kExternalData = 13,
};
enum WireType : uint64_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

constexpr std::string_view kSequence =
    "it is a sequence or an optional; save each of its tensors with onnx.save_tensor";

// By TensorProto.DataType.
constexpr std::string_view kDataTypes[] = {"",
                                           "float32",
                                           "uint8",
                                           "int8",
                                           "uint16",
                                           "int16",
                                           "int32",
                                           "int64",
                                           "",
                                           "bool",
                                           "float16",
                                           "float64",
                                           "uint32",
                                           "uint64",
                                           "complex64",
                                           "complex128",
                                           "bfloat16",
                                           "float8_e4m3fn",
                                           "float8_e4m3fnuz",
                                           "float8_e5m2",
                                           "float8_e5m2fnuz",
                                           "uint4",
                                           "int4",
                                           "float4_e2m1fn",
                                           "float8_e8m0fnu",
                                           "uint2",
                                           "int2",
                                           "float6_e2m3fn",
                                           "float6_e3m2fn"};

// After an error, it gives zeros and is done().
class Cursor {
 public:
  struct Field {
    uint64_t number = 0;
    bool delimited = false;
    int64_t end = 0;  // Of its value, or of all its values if it is packed.
  };

  explicit Cursor(SourcePtr file) : file_(std::move(file)) {}

  const Status& status() const { return status_; }
  int64_t position() const { return position_; }
  bool done() const { return !status_.ok() || position_ >= file_->size(); }
  bool within(const Field& field) const { return status_.ok() && position_ < field.end; }
  void Skip(const Field& field) { position_ = field.end; }

  // Leaves the cursor at the field's first value.
  Field NextField() {
    const uint64_t tag = Value(kVarint);
    uint64_t size = (tag & 7) == kFixed64 ? 8 : 4;
    if ((tag & 7) == kDelimited) {
      size = Value(kVarint);
    } else if ((tag & 7) == kVarint) {
      const int64_t start = position_;
      Value(kVarint);
      size = position_ - start;
      position_ = start;
    } else if ((tag & 7) != kFixed64 && (tag & 7) != kFixed32) {
      Fail();
    }
    if (tag >> 3 == 0 || size > static_cast<uint64_t>(file_->size() - position_)) Fail();
    if (!status_.ok()) return {0, false, position_};
    return {tag >> 3, (tag & 7) == kDelimited, position_ + static_cast<int64_t>(size)};
  }

  uint64_t Value(WireType type) {
    uint64_t value = 0;
    if (type != kVarint) {
      for (int shift = 0; shift < (type == kFixed32 ? 32 : 64); shift += 8)
        value |= Byte() << shift;
      return value;
    }
    for (int shift = 0; shift < 64; shift += 7) {
      const uint64_t byte = Byte();
      value |= (byte & 0x7F) << shift;
      if (byte < 0x80) return value;
    }
    Fail();
    return 0;
  }

 private:
  void Fail() { status_.Update(Invalid("it is not a TensorProto, or it is cut short")); }

  uint64_t Byte() {
    if (position_ >= file_->size()) Fail();
    if (status_.ok() && (position_ < buffer_at_ || position_ >= buffer_at_ + std::ssize(buffer_))) {
      StatusOr<std::string> bytes =
          file_->Fetch(position_, std::min<int64_t>(64 << 10, file_->size() - position_));
      status_ = bytes.status();
      buffer_ = std::move(bytes).value_or("");
      buffer_at_ = position_;
    }
    return status_.ok() ? static_cast<uint8_t>(buffer_[position_++ - buffer_at_]) : 0;
  }

  SourcePtr file_;
  Status status_;
  int64_t position_ = 0;
  int64_t buffer_at_ = 0;
  std::string buffer_;
};

// Turns the values of a typed field into raw data, as far as it is awaited.
class TypedValues {
 public:
  TypedValues(SourcePtr file, const Dtype& dtype)
      : cursor_(std::move(file)), bytes_(dtype.part().bytes()) {
    using kernels::Encoding;
    if (dtype.encoding == Encoding::kFloat32) number_ = kFloatData;
    if (dtype.encoding == Encoding::kFloat64) number_ = kDoubleData;
    if (dtype.encoding == Encoding::kInt64) number_ = kInt64Data;
    if (dtype.encoding == Encoding::kUint32 || dtype.encoding == Encoding::kUint64) {
      number_ = kUint64Data;
    }
  }

  Status Pump(FedSource& out) {
    const WireType type = number_ == kFloatData    ? kFixed32
                          : number_ == kDoubleData ? kFixed64
                                                   : kVarint;
    const int64_t wanted = std::min<int64_t>(256 << 10, out.size() - out.received());
    std::string bytes;
    bytes.reserve(wanted);
    while (std::ssize(bytes) < wanted && Seek()) {
      const uint64_t value = cursor_.Value(type);
      bytes.append(reinterpret_cast<const char*>(&value), bytes_);
    }
    const bool surplus = out.received() + wanted == out.size() && Seek();
    RETURN_IF_ERROR(Within("onnx", cursor_.status()));
    if (std::ssize(bytes) < wanted || surplus) {
      return Invalid("onnx: there are {} values than dims promises", surplus ? "more" : "fewer");
    }
    return out.Feed(std::move(bytes));
  }

 private:
  // Moves to the next value, if there is one.
  bool Seek() {
    while (!cursor_.within(field_)) {
      if (cursor_.done()) return false;
      field_ = cursor_.NextField();
      if (field_.number != number_) cursor_.Skip(field_);
    }
    return true;
  }

  Cursor cursor_;
  int bytes_;
  FieldNumber number_ = kInt32Data;  // Narrow floats are there too, as bit patterns.
  Cursor::Field field_;
};

StatusOr<StoredTensor> Read(const SourcePtr& file, Spool& spool) {
  Cursor cursor(file);
  Dims shape;
  uint64_t type = 0;
  bool named = false;  // Whether dims reads as text.
  SourcePtr data;
  while (!cursor.done()) {
    const Cursor::Field field = cursor.NextField();
    while (field.number == kDims && cursor.within(field) && shape.size() <= kMaxRank) {
      shape.push_back(static_cast<int64_t>(cursor.Value(kVarint)));
    }
    // The other messages that ONNX saves have other things under the same numbers.
    if (field.number == kDataType && field.delimited)
      return Invalid("it is a model, not a tensor; run it, and save its outputs");
    if (field.number == kDims && field.delimited)
      named = shape.size() > 2 &&
              std::ranges::all_of(shape, [](int64_t c) { return c >= ' ' && c <= '~'; });
    if (field.number == kDataType) type = cursor.Value(kVarint);
    if (field.number == kRawData)
      data = Slice(file, cursor.position(), field.end - cursor.position());
    if (field.number == kExternalData)
      return Invalid("its data is in another file; check that as raw");
    if (field.number == kSegment) return Invalid("{}, or else one segment of a tensor", kSequence);
    cursor.Skip(field);
  }
  RETURN_IF_ERROR(cursor.status());
  if (named && data == nullptr &&
      (!ValidateShape(shape).ok() || ElementCount(shape) / 2 > file->size()))
    return Invalid("{}", kSequence);
  if (type >= std::size(kDataTypes) || kDataTypes[type].empty()) {
    return Invalid("data_type {} is not a supported type of number", type);
  }
  RETURN_IF_ERROR(ValidateShape(shape));
  const Dtype& dtype = DtypeNamed(kDataTypes[type]);
  // In a typed field, 2- and 4-bit elements share an entry, and 6-bit ones have one each.
  const Layout layout{.strides = {}, .packed = data != nullptr || dtype.bits != 6};
  const int64_t size = StoredBytes(dtype, shape, layout);
  if (data != nullptr ? data->size() != size : size / 8 > file->size()) {
    return Invalid("{} {} takes {}, but the file holds {}", dtype.name, ShapeText(shape),
                   Counted(size, "byte"), (data != nullptr ? data : file)->size());
  }
  if (data == nullptr) {
    data = std::make_shared<FedSource>(
        size, spool, [values = std::make_shared<TypedValues>(file, dtype)](FedSource& out) {
          return values->Pump(out);
        });
  }
  return StoredTensor{data, &dtype, shape, layout};
}

}  // namespace

Format OnnxFormat() {
  return {"onnx", "An ONNX TensorProto; detected by the ending .pb.",
          [](const Probe& probe) { return Lowercase(probe.origin).ends_with(".pb"); },
          [](const SourcePtr& file, Spool& spool) { return OnlyEntry(Read(file, spool)); }};
}

}  // namespace precision
