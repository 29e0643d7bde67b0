// Files from torch.save: a zip archive with a pickle that describes tensors, and their storages.

#include <algorithm>
#include <map>

#include "server/base/text.h"
#include "server/formats/format.h"
#include "server/formats/pickle.h"
#include "server/formats/zip.h"

namespace precision {
namespace {

using Kind = PickleNode::Kind;
using Arguments = std::span<PickleNode* const>;

constexpr size_t kMaxNesting = 100;
constexpr std::string_view kPickleName = "data.pkl";
// The pickled number that the format from before PyTorch 1.6 starts with.
constexpr std::string_view kLegacyMagic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20";

// A tensor's description, which outlives the pickle.
struct View {
  std::string storage;
  const Dtype* dtype = nullptr;
  int64_t offset = 0;  // In bytes.
  Dims shape;
  Dims strides;
};

bool IsLegacy(std::string_view head) {
  return head.starts_with('\x80') && head.substr(0, 20).find(kLegacyMagic) != std::string::npos;
}

std::string_view ShortName(const PickleNode& global) {
  const std::string_view name = global.text;
  return global.kind == Kind::kGlobal ? name.substr(name.rfind('.') + 1) : "";
}

// From torch.float16 or torch.HalfStorage.
StatusOr<const Dtype*> DtypeOf(const PickleNode& global) {
  static constexpr std::pair<std::string_view, std::string_view> kRenamed[] = {
      {"Byte", "uint8"},
      {"Char", "int8"},
      {"ComplexFloat", "complex64"},
      {"ComplexDouble", "complex128"},
      {"float4_e2m1fn_x2", "float4_e2m1fn"}};
  std::string_view name = ShortName(global);
  if (name.ends_with("Storage")) name.remove_suffix(7);
  for (const auto& [theirs, ours] : kRenamed) {
    if (name == theirs) return &DtypeNamed(ours);
  }
  // PyTorch's own int4 and uint4 are placeholders with no defined packing.
  StatusOr<const Dtype*> dtype = FindDtype(name);
  if (dtype.ok() && (*dtype)->bits >= 8) return dtype;
  return Invalid("the type {} is not supported", global.text);
}

StatusOr<Dims> Integers(const PickleNode& node) {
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

// The arguments are (storage, offset, shape, strides, requires_grad, hooks, [dtype], [metadata]).
StatusOr<View> DescribeView(Arguments arguments, bool states_dtype) {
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
  View view;
  view.storage = id[2]->text.substr(0, kMaxTensorNameBytes);
  ASSIGN_OR_RETURN(view.dtype, DtypeOf(states_dtype ? *arguments[6] : *id[1]));
  view.offset = arguments[1]->integer * view.dtype->bytes();
  ASSIGN_OR_RETURN(view.shape, Integers(*arguments[2]));
  ASSIGN_OR_RETURN(view.strides, Integers(*arguments[3]));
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

// Finds every tensor, however it is wrapped: one that was passed over would go unchecked.
class Finder {
 public:
  std::vector<std::pair<std::string, StatusOr<View>>> found;

  Status Visit(const PickleNode& node, const std::string& name) {
    if (node.items.empty() || std::ranges::find(path_, &node) != path_.end()) return OkStatus();
    if (path_.size() == kMaxNesting)
      return OverLimit("objects are nested over {} deep", kMaxNesting);
    visits_ += node.items.size() + node.contents.size();
    if (visits_ > 4 * kMaxPickleNodes || found.size() > kMaxTensorsPerFile) {
      return OverLimit("the file holds more than {} tensors or {} objects", kMaxTensorsPerFile,
                       kMaxPickleNodes);
    }
    path_.push_back(&node);
    Status status = node.kind == Kind::kCall ? VisitCall(node, name) : VisitItems(node, name);
    path_.pop_back();
    return status;
  }

 private:
  Status VisitItems(const PickleNode& node, const std::string& name) {
    if (node.kind == Kind::kPersistent) {
      found.emplace_back(name, Invalid("it is a bare storage; save a tensor"));
      return OkStatus();
    }
    const size_t step = node.kind == Kind::kDict ? 2 : 1;
    for (size_t i = step - 1; i < node.items.size(); i += step) {
      if (node.items[i]->items.empty()) continue;
      const PickleNode& key = *node.items[i + 1 - step];
      std::string part = std::to_string(i / step);
      if (step == 2 && key.kind == Kind::kInteger) part = std::to_string(key.integer);
      if (step == 2 && key.kind == Kind::kString)
        part = key.text.substr(0, kMaxTensorNameBytes + 1);
      if (!name.empty()) part.insert(0, name.substr(0, kMaxTensorNameBytes) + ".");
      RETURN_IF_ERROR(Visit(*node.items[i], part));
    }
    return OkStatus();
  }

  Status VisitCall(const PickleNode& node, const std::string& name) {
    std::string_view function = ShortName(*node.items[0]);
    Arguments arguments = node.items[1]->items;
    if (function == "_rebuild_from_type_v2" && arguments.size() >= 3) {
      function = ShortName(*arguments[0]);
      arguments = arguments[2]->items;
    }
    const bool wraps = function.starts_with("_rebuild_parameter") ||
                       function == "_rebuild_device_tensor_from_cpu_tensor";
    if (wraps && !arguments.empty()) return Visit(*arguments[0], name);
    if (function == "_rebuild_tensor" || function == "_rebuild_tensor_v2" ||
        function == "_rebuild_tensor_v3" || function == "_rebuild_npu_tensor") {
      found.emplace_back(name, DescribeView(arguments, function.ends_with("v3")));
    } else if (function.starts_with("_rebuild_") || (node.items[0]->text.starts_with("numpy") &&
                                                     function != "scalar" && function != "dtype")) {
      found.emplace_back(name, Invalid("it is built by {}; save a plain dense tensor", function));
    } else {
      // PyTorch's named tuples wrap their fields in one more tuple.
      const bool named_tuple = node.items[0]->text.starts_with("torch.return_types.");
      RETURN_IF_ERROR(
          Visit(named_tuple && !arguments.empty() ? *arguments[0] : *node.items[1], name));
      if (node.items.size() > 2) RETURN_IF_ERROR(Visit(*node.items[2], name));
      for (const PickleNode* const content : node.contents) RETURN_IF_ERROR(Visit(*content, name));
    }
    return OkStatus();
  }

  std::vector<const PickleNode*> path_;
  size_t visits_ = 0;
};

struct Archive {
  SourcePtr file;
  Spool* spool;
  std::map<std::string, ZipMember> members = {};  // By name below the top folder.
  bool big_endian = false;

  StatusOr<SourcePtr> Open(const std::string& name) const {
    const auto member = members.find(name);
    if (member == members.end()) return Invalid("the archive has no {}", name);
    return OpenZipMember(file, member->second, *spool);
  }

  StatusOr<std::string> Read(const std::string& name) const {
    ASSIGN_OR_RETURN(const SourcePtr source, Open(name));
    if (source->size() > kMaxHeaderBytes)
      return OverLimit("{} is over {} bytes", name, kMaxHeaderBytes);
    return source->Fetch(0, source->size());
  }

  StatusOr<StoredTensor> OpenView(const StatusOr<View>& view) const {
    RETURN_IF_ERROR(view.status());
    ASSIGN_OR_RETURN(const SourcePtr storage, Open("data/" + view->storage));
    const int64_t offset = std::min(view->offset, storage->size());
    StoredTensor tensor{Slice(storage, offset, storage->size() - offset), view->dtype, view->shape,
                        Layout{view->strides, big_endian}};
    RETURN_IF_ERROR(CheckComplete(tensor));
    return tensor;
  }
};

const ZipMember* FindPickle(const std::vector<ZipMember>& members) {
  const ZipMember* best = nullptr;
  for (const ZipMember& member : members) {
    if (member.name != kPickleName && !member.name.ends_with("/data.pkl")) continue;
    if (best == nullptr || member.name.size() < best->name.size()) best = &member;
  }
  return best;
}

StatusOr<Entries> List(const SourcePtr& file, Spool& spool) {
  ASSIGN_OR_RETURN(const std::string head, file->Fetch(0, std::min<int64_t>(file->size(), 20)));
  if (IsLegacy(head)) {
    return Invalid(
        "this is the legacy format from before PyTorch 1.6; load it and torch.save it again "
        "without _use_new_zipfile_serialization=False");
  }
  ASSIGN_OR_RETURN(const std::vector<ZipMember> members, ListZip(*file));
  const ZipMember* const main = FindPickle(members);
  if (main == nullptr) return Invalid("the archive has no data.pkl");
  const std::string folder = main->name.substr(0, main->name.size() - kPickleName.size());
  const auto archive = std::make_shared<Archive>(Archive{file, &spool});
  for (const ZipMember& member : members) {
    if (member.name.starts_with(folder))
      archive->members[member.name.substr(folder.size())] = member;
  }
  if (archive->members.contains("constants.pkl")) {
    return Invalid(
        "this is a TorchScript archive; load it with torch.jit.load and torch.save its "
        "state_dict()");
  }
  if (archive->members.contains("byteorder")) {
    ASSIGN_OR_RETURN(const std::string order, archive->Read("byteorder"));
    archive->big_endian = order == "big";
  }
  ASSIGN_OR_RETURN(const std::string bytes, archive->Read(std::string(kPickleName)));
  Pickle pickle;
  RETURN_IF_ERROR(ParsePickle(bytes, pickle));
  Finder finder;
  RETURN_IF_ERROR(finder.Visit(*pickle.root, ""));
  Entries entries;
  for (auto& [name, view] : finder.found) {
    entries.push_back(
        {name, [archive, view = std::move(view)] { return archive->OpenView(view); }});
  }
  return entries;
}

bool Matches(const Probe& probe) {
  if (!StartsAsZip(probe.head)) return IsLegacy(probe.head);
  const StatusOr<std::vector<ZipMember>> members = ListZip(probe.file);
  return members.ok() ? FindPickle(*members) != nullptr
                      : probe.head.find(kPickleName) != std::string_view::npos;
}

}  // namespace

Format TorchFormat() {
  return {"torch", "A torch.save archive, read as data with nothing executed.", Matches, List};
}

}  // namespace precision
