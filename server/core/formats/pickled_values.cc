#include "server/core/formats/pickled_values.h"

#include <algorithm>
#include <bit>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/core/formats/npy.h"

namespace precision {
namespace {

using Kind = PickleNode::Kind;

Status Malformed() { return Invalid("its NumPy array is malformed"); }

// Protocol 2 has no bytes, and writes a call that encodes text as Latin-1.
std::string ReadBytes(const PickleNode& node) {
  if (node.kind != Kind::kCall || node.items[1]->items.empty()) return node.text;
  const std::string& text = node.items[1]->items[0]->text;
  if (node.items[0]->ShortName() != "encode") return text;
  std::string bytes;
  bytes.reserve(text.size());
  for (size_t i = 0; i < text.size(); ++i) {
    const auto lead = static_cast<uint8_t>(text[i]);
    bytes += static_cast<char>(lead < 0x80 ? lead : lead << 6 | (text[++i] & 0x3F));
  }
  return bytes;
}

// The argument of numpy.dtype: a code such as "f4", or one of the classes of ml_dtypes.
const PickleNode* TypeOf(const PickleNode& dtype) {
  return dtype.kind == Kind::kCall && !dtype.items[1]->items.empty() ? dtype.items[1]->items[0]
                                                                     : nullptr;
}

struct ArrayParts {
  const PickleNode* dtype;
  const PickleNode* bytes;
  const PickleNode* shape = nullptr;  // Null for a scalar.
  bool column_major = false;
};

StatusOr<StoredTensor> Assemble(const ArrayParts& parts, const PickleNode& type) {
  StoredTensor tensor{.data = OwnBytes(ReadBytes(*parts.bytes)), .layout = {.packed = false}};
  if (type.kind == Kind::kGlobal) {
    ASSIGN_OR_RETURN(tensor.dtype, FindDtype(type.ShortName()));
  } else {
    const std::vector<PickleNode*>& states = parts.dtype->contents;
    const bool ordered = !states.empty() && states[0]->items.size() > 1;
    RETURN_IF_ERROR(ReadNumpyType((ordered ? states[0]->items[1]->text : "") + type.text, tensor));
  }
  ASSIGN_OR_RETURN(const Dims shape, parts.shape != nullptr ? ReadExtents(*parts.shape) : Dims());
  tensor.shape = shape;
  RETURN_IF_ERROR(ValidateShape(shape));
  if (parts.column_major) tensor.layout.strides = ColumnMajorStrides(shape);
  RETURN_IF_ERROR(CheckComplete(tensor));
  return tensor;
}

StatusOr<ArrayParts> FindParts(const PickleNode& call) {
  const std::string_view function = call.items[0]->ShortName();
  const std::vector<PickleNode*>& arguments = call.items[1]->items;
  if (function == "scalar" && arguments.size() == 2) return ArrayParts{arguments[0], arguments[1]};
  if (function == "_frombuffer" && arguments.size() >= 4) {
    if (arguments[3]->text != "C" && arguments[3]->text != "F")
      return Invalid("its axes are permuted; save np.ascontiguousarray of it");
    return ArrayParts{arguments[1], arguments[0], arguments[2], arguments[3]->text == "F"};
  }
  if (function == "_mareconstruct")
    return Invalid("it is a masked array; save its data and its mask apart");
  if (function != "_reconstruct")
    return Invalid("it is built by NumPy's {}; save a plain array", function);
  if (call.contents.size() != 1 || call.contents[0]->items.size() != 5) return Malformed();
  const std::vector<PickleNode*>& state = call.contents[0]->items;
  return ArrayParts{state[2], state[4], state[1], state[3]->integer != 0};
}

}  // namespace

StatusOr<Dims> ReadExtents(const PickleNode& node) {
  Dims values;
  if (node.kind != Kind::kSequence || node.items.size() > kMaxRank) {
    return Invalid("its shape or strides are malformed, or have over {} axes", kMaxRank);
  }
  for (const PickleNode* const item : node.items) {
    if (item->kind != Kind::kInteger || item->integer < 0) {
      return Invalid("its shape or strides are malformed");
    }
    values.push_back(item->integer);
  }
  return values;
}

std::optional<StoredTensor> ReadNumbers(const PickleNode& node) {
  const bool listed = node.kind == Kind::kSequence;
  const PickleNode* const alone = &node;
  const std::span<const PickleNode* const> numbers(listed ? node.items.data() : &alone,
                                                   listed ? node.items.size() : 1);
  const auto count = [&](Kind kind) -> size_t {
    return std::ranges::count(numbers, kind, &PickleNode::kind);
  };
  const size_t floats = count(Kind::kFloat);
  if (numbers.empty() || floats + count(Kind::kInteger) + count(Kind::kBool) < numbers.size())
    return std::nullopt;
  std::string bytes;
  bytes.reserve(numbers.size() * sizeof(int64_t));
  for (const PickleNode* const number : numbers) {
    const double real =
        number->kind == Kind::kFloat ? number->real : static_cast<double>(number->integer);
    const int64_t bits = floats > 0 ? std::bit_cast<int64_t>(real) : number->integer;
    bytes.append(reinterpret_cast<const char*>(&bits), sizeof bits);
  }
  return StoredTensor{OwnBytes(std::move(bytes)), &DtypeNamed(floats > 0 ? "float64" : "int64"),
                      listed ? Dims{std::ssize(numbers)} : Dims()};
}

std::optional<StatusOr<StoredTensor>> ReadNumpyValue(const PickleNode& call) {
  const std::string& function = call.items[0]->text;
  if (function == "numpy.dtype" || function.starts_with("numpy.random")) return std::nullopt;
  ASSIGN_OR_RETURN(const ArrayParts parts, FindParts(call));
  const PickleNode* const type = TypeOf(*parts.dtype);
  if (type == nullptr) return Malformed();
  if (type->kind == Kind::kString && type->text.find_first_of("SUM") == 0) return std::nullopt;
  return Assemble(parts, *type);
}

}  // namespace precision
