#include "client/cli/case_spec.h"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <filesystem>

#include "client/cli/crash_log.h"
#include "client/cli/folders.h"
#include "server/core/base/descriptor.h"
#include "server/core/base/escape.h"
#include "server/core/base/numbers.h"
#include "server/core/base/text.h"
#include "server/core/base/text_file.h"
#include "server/core/check/text_fields.h"
#include "server/core/tensor/inputs.h"

namespace precision {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxRanks = 1 << 16;
constexpr const char* kRankMark = "{rank}";

const CaseField kFields[] = {
    {"crashed", "Tensors", "LOG_FILE",
     "In place of ACTUAL: the kernel crashed, and fails with the end of this log"},
    {"format", "Tensors", "NAME", "Of every file, instead of detecting it"},
    {"key", "Tensors", "NAME", "The one tensor to take from files that hold several"},
    {"ranks", "Tensors", "N", "Check one output for each {rank} in the paths, from 0 to N-1"},
    {"join", "Tensors", "AXIS|sum",
     "Make one tensor of the ranks' files, or of a dump's repeated runs; also each or last"},
    {"order", "Tensors", "FILE", "The outputs' names, one a line, in the order that they ran"},
    {"standard", "Criteria", "NAME", "See 'precision standards'"},
    {"op-type", "Criteria", "NAME", "For the standard op_type, which it also selects"},
    {"judge-as", "Criteria", "DTYPE", "Take the thresholds of this dtype instead of the actual's"},
    {"max-samples", "Criteria", "N", "Offending elements to list per rule (10)"},
    {"project", "Subject", "NAME", "The project"},
    {"op", "Subject", "NAME", "The operator, such as matmul"},
    {"device", "Subject", "NAME", "The device, such as Ascend910B"},
    {"case", "Subject", "NAME", "The test case"},
    {"build", "Subject", "REV", "The commit or build under test; drift is tracked by it"},
    {"build-order", "Subject", "N", "Its place among the builds: a commit's time, or CI's number"},
    {"branch", "Subject", "NAME", "Its branch"},
    {"run-id", "Subject", "ID", "Groups the checks of one run of a suite"},
    {"host", "Subject", "NAME", "The machine that ran the kernel"},
    {"op-params", "Subject", "TEXT", "The operator's parameters"},
    {"request-id", "Subject", "ID", "A repeat with this id, subject and outcome counts once"},
};

const CaseField kLists[] = {
    {"only", "Tensors", "PATTERN", "Compare only the outputs that match; may be repeated"},
    {"skip", "Tensors", "PATTERN", "Leave out those that match; may be repeated"},
    {"rename", "Tensors", "OLD=NEW", "Replace text in the actual's names; may be repeated"},
};

// The flags that name and declare one input.
void AddInputFields(int input, std::vector<CaseField>& fields) {
  const InputKind& kind = AllInputs()[input];
  const std::string_view group = kind.form == InputKind::Form::kScaling ? "Scales"
                                 : kind.broadcasts()                    ? "Masks and noise"
                                                                        : "Tensors";
  const auto add = [&](std::string_view name, std::string_view in, std::string_view type,
                       std::string text) {
    fields.push_back({fmt::format("{}{}", kind.prefix, name), in, type, std::move(text)});
  };
  const std::string whose = "Of the " + absl::StrReplaceAll(InputName(input), {{"_", " "}});
  if (input > kGolden)
    fields.push_back({kind.flag(), group, "FILE", std::string(kind.description)});
  add("dtype", group, "DTYPE",
      whose + (input == kActual ? ", and of any other file that states none"
               : kind.usual_dtype.empty()
                   ? ""
                   : fmt::format(", if it states none ({})", kind.usual_dtype)));
  if (kind.takes_shape()) add("shape", group, "4,8", whose + ", if it is raw");
  if (input > kBaseline) add("key", group, "NAME", whose + ", in a file of several tensors");
  if (input > kGolden) return;
  add("block", "Scales", "1,32", whose + ": a block's extents along the last axes");
  add("global-scale", "Scales", "X", "Multiplies every scale");
  add("scale-layout", "Scales", "NAME",
      "row_major, transposed, or 128x4 or 128x4_batched for NVIDIA's swizzle");
  add("packing", "Scales", "NAME", "gptq, gptq_v2 or awq, for codes that are packed in int32");
}

Status SetSelection(const CaseSpec& spec, v1::CheckRequest& request) {
  for (const auto& [name, texts] : spec.lists) {
    for (const std::string& text : texts) {
      v1::Selection& selection = *request.mutable_selection();
      if (name == "only") selection.add_only(text);
      if (name == "skip") selection.add_skip(text);
      if (name != "rename") continue;
      // SGLang's names hold '=' themselves, and then the one in the middle parts the two.
      const size_t marks = std::ranges::count(text, '=');
      if (marks % 2 == 0) return Invalid("rename: \"{}\" is not OLD=NEW", text);
      size_t mark = text.find('=');
      for (size_t i = 0; i < marks / 2; ++i) mark = text.find('=', mark + 1);
      v1::Selection::Rename& rename = *selection.add_renames();
      rename.set_from(text.substr(0, mark));
      rename.set_to(text.substr(mark + 1));
    }
  }
  const std::optional<std::string> path = spec.Find("order");
  if (!path) return OkStatus();
  ASSIGN_OR_RETURN(const std::string bytes, Within("order", ReadWholeFile(*path)));
  const std::string names = DecodeTextFile(bytes);
  for (const std::string_view line : Split(names, '\n')) {
    if (!Trim(line).empty()) request.mutable_selection()->add_order(std::string(Trim(line)));
  }
  return request.selection().order().empty() ? Invalid("order: {} lists no name", *path)
                                             : OkStatus();
}

StatusOr<v1::Criteria> CriteriaOf(const std::map<std::string, std::string>& settings) {
  v1::Criteria criteria;
  for (const auto& [name, text] : settings) {
    const std::string field = absl::StrReplaceAll(name, {{"-", "_"}});
    if (field != "params" && v1::Criteria::descriptor()->FindFieldByName(field) != nullptr) {
      SetText(criteria, field, text);
    } else if (const std::optional<double> value = ParseNumber(text)) {
      (*criteria.mutable_params())[name] = *value;
    } else {
      return Invalid("parameter {}: \"{}\" is not a number, true, false or a power such as 2^-8",
                     name, text);
    }
  }
  return criteria;
}

Status SetCriteria(const CaseSpec& spec, Case& what) {
  v1::CheckRequest& request = what.request();
  std::map<std::string, std::string> settings = spec.params;
  for (const char* const name : {"standard", "op-type", "judge-as"}) {
    if (const auto text = spec.Find(name)) settings[name] = *text;
  }
  ASSIGN_OR_RETURN(*request.mutable_criteria(), CriteriaOf(settings));
  for (auto [pattern, own] : spec.criteria) {
    v1::OutputCriteria& entry = *request.add_output_criteria();
    entry.set_output(pattern);
    if (const auto join = own.extract("join")) entry.set_join(join.mapped());
    if (own.empty() && !entry.join().empty()) continue;
    ASSIGN_OR_RETURN(*entry.mutable_criteria(),
                     Within("the criteria for " + pattern, CriteriaOf(own)));
  }
  if (const auto text = spec.Find("max-samples")) {
    const int64_t count = ParseInteger(*text).value_or(-1);
    if (count < 0 || count > INT32_MAX) return Invalid("max-samples: \"{}\" is not a count", *text);
    request.set_max_samples(count);
  }
  return OkStatus();
}

Status SetScaling(const CaseSpec& spec, const std::string& prefix, v1::Tensor& tensor) {
  if (const auto text = spec.Find(prefix + "block")) {
    ASSIGN_OR_RETURN(const Dims block, Within(prefix + "block", ParseShape(*text)));
    tensor.mutable_scaling()->mutable_block()->Assign(block.begin(), block.end());
  }
  if (const auto text = spec.Find(prefix + "scale-layout"))
    tensor.mutable_scaling()->set_layout(*text);
  if (const auto text = spec.Find(prefix + "packing")) tensor.mutable_scaling()->set_packing(*text);
  if (const auto text = spec.Find(prefix + "global-scale")) {
    const std::optional<double> scale = ParseNumber(*text);
    if (!scale) return Invalid("{}global-scale: \"{}\" is not a number", prefix, *text);
    tensor.mutable_scaling()->set_global_scale(*scale);
  }
  return OkStatus();
}

// The tensors, with the paths as they were given.
StatusOr<Inputs> Declared(const CaseSpec& spec) {
  Inputs refs;
  for (int input = 0; input < kInputs; ++input) {
    const std::string name = AllInputs()[input].flag();
    const std::optional<std::string> path = spec.Find(name);
    if (!path && input > kGolden) continue;
    if (!path) return Invalid("no {} is named", name);
    const std::string prefix(AllInputs()[input].prefix);
    ASSIGN_OR_RETURN(refs[input], DeclaredFile(spec, *path, prefix));
    if (input <= kGolden) RETURN_IF_ERROR(SetScaling(spec, prefix, refs[input].tensor));
    if (input > kBaseline) refs[input].tensor.set_key(spec.Get(prefix + "key"));
  }
  return refs;
}

bool HasRanks(const TensorRef& ref) {
  return ref.tensor.path().find(kRankMark) != std::string::npos;
}

// `join` is unset if each rank is an output of its own.
Status AddRanks(const std::string& count, const std::optional<std::string>& join,
                const Inputs& refs, Case& what) {
  const int64_t ranks = ParseInteger(count).value_or(0);
  if (ranks < 1 || ranks > kMaxRanks)
    return Invalid("ranks: \"{}\" is not a number from 1 to {}", count, kMaxRanks);
  if (!HasRanks(refs.at(kActual)) && !(join && HasRanks(refs.at(kGolden)))) {
    return Invalid("ranks: the actual's path has no {}, so every rank would check one file",
                   kRankMark);
  }
  for (int64_t rank = 0; rank < ranks; ++rank) {
    Inputs of_rank = refs;
    for (auto& [input, ref] : of_rank) {
      if (join && rank > 0 && !HasRanks(ref)) {
        ref = {};  // It is whole.
        continue;
      }
      ref.tensor.set_path(
          absl::StrReplaceAll(ref.tensor.path(), {{kRankMark, std::to_string(rank)}}));
    }
    if (join) {
      v1::Output& part = AddWhole("", of_rank, what);
      part.set_part(fmt::format("rank {}", rank));
      part.set_join(*join);
    } else {
      AddFilesOrFolders(fmt::format("rank{}", rank), of_rank, what);
    }
  }
  return OkStatus();
}

// Empty if only some outputs are to be joined, and unset if none is.
std::optional<std::string> JoinOf(const CaseSpec& spec) {
  const bool some = std::ranges::any_of(
      spec.criteria, [](const auto& entry) { return entry.second.contains("join"); });
  return some ? spec.Get("join") : spec.Find("join");
}

Status AddOutputs(const CaseSpec& spec, Case& what) {
  RETURN_IF_ERROR(SetSelection(spec, what.request()));
  ASSIGN_OR_RETURN(const Inputs refs, Declared(spec));
  const std::optional<std::string> join = JoinOf(spec);
  if (const auto ranks = spec.Find("ranks")) return AddRanks(*ranks, join, refs, what);
  if (join) {
    AddWhole("", refs, what).set_join(*join);
  } else {
    AddFilesOrFolders("", refs, what);
  }
  return OkStatus();
}

Status SetCrash(CaseSpec spec, Case& what) {
  if (spec.Get("crashed").empty()) return Invalid("crashed must be a path");
  what.SetCrashed(ReadCrashLog(spec.Get("crashed")));
  // The outputs only name goldens to keep. So what the kernel left half done is not looked at, and
  // no fault of theirs may hide the crash.
  const bool by_rank = spec.Find("actual").value_or(kRankMark).find(kRankMark) != std::string::npos;
  spec.fields["actual"] = by_rank ? kRankMark : "/dev/null";
  AddOutputs(spec, what).IgnoreError();
  return OkStatus();
}

// They are named from the spec's folder, or from the nearest above it that holds them all.
void AddInputFiles(const CaseSpec& spec, Case& what) {
  if (spec.input_files.empty()) return;
  const auto whole = [](const fs::path& path) {
    std::error_code error;
    return fs::absolute(path, error).lexically_normal();
  };
  fs::path root = whole(fs::path(spec.input_folder) / ".");
  for (const std::string& path : spec.input_files) {
    while (root.has_relative_path() &&
           (whole(path).lexically_relative(root) / "").native().starts_with("../"))
      root = root.parent_path();
  }
  for (const std::string& path : spec.input_files)
    what.AddInputFile(path, whole(path).lexically_relative(root));
}

}  // namespace

std::optional<std::string> CaseSpec::Find(const std::string& name) const {
  const auto found = fields.find(name);
  return found == fields.end() ? std::nullopt : std::optional(found->second);
}

std::span<const CaseField> CaseFields() {
  static const std::vector<CaseField> kAll = [] {
    std::vector<CaseField> fields;
    for (int input = 0; input < kInputs; ++input) AddInputFields(input, fields);
    fields.insert(fields.end(), std::begin(kFields), std::end(kFields));
    return fields;
  }();
  return kAll;
}

std::span<const CaseField> CaseLists() { return kLists; }

StatusOr<Dims> ParseShape(std::string_view text) {
  const std::string plain = absl::StrReplaceAll(
      std::string(text), {{"[", ""}, {"]", ""}, {"(", ""}, {")", ""}, {"x", ","}});
  std::vector<std::string_view> extents = Split(plain, ',');
  if (!extents.empty() && Trim(extents.back()).empty()) extents.pop_back();
  Dims shape;
  for (const std::string_view extent : extents) {
    shape.push_back(ParseInteger(extent).value_or(-1));
    if (shape.back() < 0) return Invalid("\"{}\" is not a list of extents such as 4,8", text);
  }
  return shape;
}

v1::Subject SubjectOf(const CaseSpec& spec) {
  v1::Subject subject;
  for (const auto& [name, text] : spec.fields) {
    SetText(subject, name == "case" ? "case_name" : absl::StrReplaceAll(name, {{"-", "_"}}),
            ValidUtf8(text));
  }
  for (const auto& [key, value] : spec.labels)
    (*subject.mutable_labels())[ValidUtf8(key)] = ValidUtf8(value);
  return subject;
}

StatusOr<TensorRef> DeclaredFile(const CaseSpec& spec, const std::string& path,
                                 const std::string& prefix) {
  std::optional<Dims> shape;
  if (const auto text = spec.Find(prefix + "shape")) {
    ASSIGN_OR_RETURN(shape, Within(prefix + "shape", ParseShape(*text)));
  }
  TensorRef ref = TensorRef::File(path, spec.Get(prefix + "dtype"), shape);
  ref.tensor.set_format(spec.Get("format"));
  ref.tensor.set_key(spec.Get("key"));
  return ref;
}

StatusOr<Case> BuildCase(const CaseSpec& spec) {
  Case what;
  what.request().set_request_id(spec.Get("request-id"));
  *what.request().mutable_subject() = SubjectOf(spec);
  what.request().set_keep_going(true);
  if (const auto text = spec.Find("build-order")) {
    const std::optional<int64_t> order = ParseInteger(*text);
    if (!order) return Invalid("build-order: \"{}\" is not a whole number", *text);
    what.request().mutable_subject()->set_build_order(*order);
  }
  RETURN_IF_ERROR(SetCriteria(spec, what));
  RETURN_IF_ERROR(spec.Find("crashed") ? SetCrash(spec, what) : AddOutputs(spec, what));
  AddInputFiles(spec, what);
  return what;
}

}  // namespace precision
