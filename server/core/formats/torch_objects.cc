#include "server/core/formats/torch_objects.h"

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "server/core/base/text.h"
#include "server/core/formats/pickled_values.h"

namespace precision {
namespace {

using Kind = PickleNode::Kind;
using Arguments = std::span<PickleNode* const>;
using OpenView = std::function<StatusOr<StoredTensor>(const TorchView&)>;

constexpr size_t kMaxNesting = 100;

// From torch.float16 or torch.HalfStorage.
StatusOr<const Dtype*> DtypeOf(const PickleNode& global) {
  static constexpr std::pair<std::string_view, std::string_view> kRenamed[] = {
      {"Byte", "uint8"},
      {"Char", "int8"},
      {"ComplexHalf", "complex32"},
      {"ComplexFloat", "complex64"},
      {"ComplexDouble", "complex128"},
      {"float4_e2m1fn_x2", "float4_e2m1fn"}};
  std::string_view name = global.ShortName();
  if (name.ends_with("Storage")) name.remove_suffix(7);
  for (const auto& [theirs, ours] : kRenamed) {
    if (name == theirs) return &DtypeNamed(ours);
  }
  // PyTorch's own int4 and uint4 are placeholders with no defined packing.
  StatusOr<const Dtype*> dtype = FindDtype(name);
  if (dtype.ok() && (*dtype)->bits >= 8) return dtype;
  return Invalid("the type {} is not supported", global.text);
}

// The arguments are (storage, offset, shape, strides, requires_grad, hooks, [dtype], [metadata]).
StatusOr<TorchView> DescribeView(Arguments arguments, bool states_dtype) {
  if (arguments.size() < (states_dtype ? 7U : 4U) || arguments[0]->kind != Kind::kPersistent ||
      arguments[0]->items[0]->items.size() < 3 || arguments[1]->kind != Kind::kInteger ||
      arguments[1]->integer < 0 || arguments[1]->integer > kMaxElements) {
    return Invalid("its description is malformed");
  }
  for (const PickleNode* const extra :
       arguments.subspan(4, std::min<size_t>(4, arguments.size() - 4))) {
    for (size_t i = 0; extra->kind == Kind::kDict && i + 1 < extra->items.size() && i < 8; i += 2) {
      const std::string& bit = extra->items[i]->text;
      if ((bit == "conj" || bit == "neg") && extra->items[i + 1]->integer != 0) {
        return Invalid("it is a lazy view; call resolve_{}() before saving it", bit);
      }
    }
  }
  const std::vector<PickleNode*>& id = arguments[0]->items[0]->items;
  TorchView view;
  view.storage = id[2]->text.substr(0, kMaxTensorNameBytes);
  ASSIGN_OR_RETURN(view.dtype, DtypeOf(states_dtype ? *arguments[6] : *id[1]));
  view.offset = arguments[1]->integer * view.dtype->bytes();
  ASSIGN_OR_RETURN(view.shape, ReadExtents(*arguments[2]));
  ASSIGN_OR_RETURN(view.strides, ReadExtents(*arguments[3]));
  RETURN_IF_ERROR(ValidateShape(view.shape));
  if (view.strides.size() != view.shape.size()) return Invalid("its shape and strides disagree");
  if (view.dtype->bits == 4) {
    // PyTorch counts pairs of elements.
    if (view.shape.empty() || view.strides != RowMajorStrides(view.shape)) {
      return Invalid("a float4 tensor must be contiguous");
    }
    view.shape.back() *= 2;
    view.strides.clear();
  }
  return view;
}

// `how` names a function that rebuilds a tensor, or the tensor's class.
Status RefuseExotic(std::string_view how) {
  static constexpr std::array<std::array<std::string_view, 3>, 6> kAdvice = {
      {{"dtensor", "a DTensor", "its full_tensor(), or to_local() for one rank's shard"},
       {"nested", "a nested tensor", "its unbind(), or to_padded_tensor(0)"},
       {"njt", "a nested tensor", "its unbind(), or to_padded_tensor(0)"},
       {"sparse", "a sparse tensor", "its to_dense()"},
       {"qtensor", "a quantized tensor", "its dequantize() or int_repr()"},
       {"meta", "a meta tensor, which has no elements", "one from a real device"}}};
  for (const auto& [mark, what, instead] : kAdvice) {
    if (Lowercase(how).find(mark) != std::string::npos)
      return Invalid("it is {}; save {}", what, instead);
  }
  return Invalid("it is built by {}; save a plain dense tensor", how);
}

// Where an object lies in the file's dicts and lists.
struct Place {
  std::string name;
  std::string positions;

  Place Below(const std::string& part, bool listed) const {
    const std::string kept = part.substr(0, kMaxTensorNameBytes + 1);
    return {name.empty() ? kept : name.substr(0, kMaxTensorNameBytes) + "." + kept,
            listed ? positions + kept + "." : positions};
  }
};

// Finds everything: a tensor that was passed over would go unchecked.
class Finder {
 public:
  Finder(MemoryLoan& loan, const OpenView& open)
      : loan_(loan), open_(std::make_shared<OpenView>(open)) {}

  Status Visit(const PickleNode& node, const Place& place) {
    if (node.kind == Kind::kNone || std::ranges::find(path_, &node) != path_.end())
      return OkStatus();
    if (path_.size() == kMaxNesting)
      return OverLimit("objects are nested over {} deep", kMaxNesting);
    visits_ += node.items.size() + node.contents.size();
    if (visits_ > 4 * kMaxPickleNodes || found_.size() - incidentals_ > kMaxTensorsPerFile) {
      return OverLimit("the file holds more than {} tensors or {} objects", kMaxTensorsPerFile,
                       kMaxPickleNodes);
    }
    path_.push_back(&node);
    Status status = VisitNew(node, place);
    path_.pop_back();
    return status.ok() ? lent_ : status;
  }

  Entries Finish() { return std::move(found_); }

 private:
  void Add(const Place& place, std::function<StatusOr<StoredTensor>()> open, Entry::Kind kind) {
    if (kind != Entry::Kind::kTensor) {
      if (incidentals_ > kMaxTensorsPerFile) return;
      if (++incidentals_ > kMaxTensorsPerFile) {
        found_.push_back(
            {fmt::format("what follows the first {} numbers and strings", kMaxTensorsPerFile),
             {},
             Entry::Kind::kOther});
        return;
      }
    }
    lent_.Update(loan_.Add(2 * sizeof(Entry) + place.name.size() + place.positions.size()));
    found_.push_back(
        {.name = place.name, .open = std::move(open), .kind = kind, .positions = place.positions});
  }

  // An object that the pickle refers to many times is read once.
  template <typename Read>
  bool AddValue(const PickleNode& node, const Place& place, Entry::Kind kind, const Read& read) {
    auto known = values_.find(&node);
    if (known == values_.end()) {
      std::optional<StatusOr<StoredTensor>> value = read(node);
      if (!value) return false;
      if (value->ok()) lent_.Update(loan_.Keep((*value)->data->size()));
      known = values_.emplace(&node, *std::move(value)).first;
    }
    Add(
        place, [value = known->second] { return value; }, kind);
    return true;
  }

  void AddRefused(const Place& place, const Status& why) {
    Add(
        place, [why] { return why; }, Entry::Kind::kTensor);
  }

  Status VisitNew(const PickleNode& node, const Place& place) {
    if (node.kind == Kind::kCall) return VisitCall(node, place);
    if (node.kind == Kind::kPersistent) {
      AddRefused(place, Invalid("it is a bare storage; save a tensor"));
    } else if (node.kind == Kind::kString || node.kind == Kind::kGlobal) {
      Add(place, {}, Entry::Kind::kOther);
    } else if (!AddValue(node, place, Entry::Kind::kNumbers, ReadNumbers)) {
      return VisitItems(node, place, [](const PickleNode*, const PickleNode*) { return true; });
    }
    return OkStatus();
  }

  // `wanted` takes a value, and its key or null.
  template <typename Wanted>
  Status VisitItems(const PickleNode& node, const Place& place, const Wanted& wanted) {
    const size_t step = node.kind == Kind::kDict ? 2 : 1;
    for (size_t i = step - 1; i < node.items.size(); i += step) {
      const PickleNode* const key = step == 2 ? node.items[i - 1] : nullptr;
      if (!wanted(node.items[i], key)) continue;
      std::string part = std::to_string(i / step);
      if (key != nullptr && (key->kind == Kind::kInteger || key->kind == Kind::kBool))
        part = std::to_string(key->integer);
      if (key != nullptr && key->kind == Kind::kString)
        part = key->text.substr(0, kMaxTensorNameBytes + 1);
      RETURN_IF_ERROR(Visit(*node.items[i], place.Below(part, key == nullptr)));
    }
    return OkStatus();
  }

  Status VisitCall(const PickleNode& node, const Place& place) {
    const std::string& callable = node.items[0]->text;
    std::string_view function = node.items[0]->ShortName();
    Arguments arguments = node.items[1]->items;
    if (function == "_rebuild_from_type_v2" && arguments.size() >= 3) {
      function = arguments[0]->ShortName();
      arguments = arguments[2]->items;
    }
    const bool wraps = function.starts_with("_rebuild_parameter") ||
                       function == "_rebuild_device_tensor_from_cpu_tensor" ||
                       callable.starts_with("torch.jit._pickle.") ||
                       callable.starts_with("torch.return_types.") || callable == "torch.Size";
    if (wraps && !arguments.empty()) return Visit(*arguments[0], place);
    if (function == "_rebuild_tensor" || function == "_rebuild_tensor_v2" ||
        function == "_rebuild_tensor_v3" || function == "_rebuild_npu_tensor") {
      const auto open = [open = open_, view = DescribeView(arguments, function.ends_with("v3"))] {
        return view.ok() ? (*open)(*view) : view.status();
      };
      Add(place, open, Entry::Kind::kTensor);
    } else if (function.starts_with("_rebuild_")) {
      const bool subclass = function == "_rebuild_wrapper_subclass" && !arguments.empty();
      AddRefused(place, RefuseExotic(subclass ? arguments[0]->ShortName() : function));
    } else if (callable.starts_with("numpy")) {
      const auto kind = function == "scalar" ? Entry::Kind::kNumbers : Entry::Kind::kTensor;
      if (!AddValue(node, place, kind, ReadNumpyValue)) Add(place, {}, Entry::Kind::kOther);
    } else if (callable == "_codecs.encode" || callable == "torch.device") {
      Add(place, {}, Entry::Kind::kOther);
    } else {
      return VisitObject(node, place);
    }
    return OkStatus();
  }

  // Hugging Face's outputs hold each field as an argument, an attribute and an item.
  Status VisitObject(const PickleNode& node, const Place& place) {
    std::set<const PickleNode*> fields;
    for (const PickleNode* const content : node.contents) {
      visits_ += content->items.size();
      for (size_t i = 1; content->kind == Kind::kDict && i < content->items.size(); i += 2)
        fields.insert(content->items[i]);
    }
    const Arguments arguments = node.items[1]->items;
    visits_ += arguments.size();
    const bool repeats =
        std::ranges::any_of(arguments, [&](const PickleNode* one) { return fields.contains(one); });
    // A pickle writes a number afresh each time, so a repeat of one is not the same node.
    RETURN_IF_ERROR(
        VisitItems(*node.items[1], place, [&](const PickleNode* value, const PickleNode*) {
          return !repeats || (!value->items.empty() && !fields.contains(value));
        }));
    if (node.items.size() > 2) RETURN_IF_ERROR(Visit(*node.items[2], place));
    std::map<std::string_view, const PickleNode*> seen;
    const auto is_new = [&](const PickleNode* value, const PickleNode* key) {
      if (key == nullptr || key->kind != Kind::kString) return true;
      // The versions of a state_dict's modules.
      if (key->text == "_metadata" && node.items[0]->text == "collections.OrderedDict" &&
          value->kind == Kind::kCall && value->items[0]->text == node.items[0]->text)
        return false;
      const auto [first, added] = seen.emplace(key->text, value);
      return added || (first->second != value && !value->items.empty());
    };
    for (const PickleNode* const content : node.contents) {
      RETURN_IF_ERROR(content->kind == Kind::kDict ? VisitItems(*content, place, is_new)
                                                   : Visit(*content, place));
    }
    return OkStatus();
  }

  MemoryLoan& loan_;
  Status lent_;
  const std::shared_ptr<const OpenView> open_;
  Entries found_;
  size_t incidentals_ = 0;  // The entries that are not tensors.
  std::map<const PickleNode*, StatusOr<StoredTensor>> values_;
  std::vector<const PickleNode*> path_;
  size_t visits_ = 0;
};

}  // namespace

StatusOr<Entries> FindObjects(const PickleNode& root, MemoryLoan& loan, const OpenView& open) {
  Finder finder(loan, open);
  RETURN_IF_ERROR(finder.Visit(root, {}));
  return finder.Finish();
}

}  // namespace precision
