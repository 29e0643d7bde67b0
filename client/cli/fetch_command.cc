// precision fetch: what was kept of a report, and the command that repeats its check.

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/cli/commands.h"
#include "client/cli/kept_place.h"
#include "server/core/base/descriptor.h"
#include "server/core/base/escape.h"
#include "server/core/base/text.h"
#include "server/core/operands/naming.h"
#include "server/core/tensor/inputs.h"

namespace precision {
namespace {

namespace fs = std::filesystem;

using Words = std::vector<std::string>;

// Names come from whoever ran the check, so none may lead out of the folder.
std::string FileName(const std::string& name) {
  return Abbreviate(absl::StrReplaceAll(Printable(name), {{"/", "_"}}), 200);
}

Status Unjoin(const fs::path& joined, const v1::Folder& folder, const fs::path& target) {
  std::ifstream in(joined, std::ios::binary);
  std::vector<char> buffer(1 << 20);
  for (const v1::Folder::File& file : folder.files()) {
    ASSIGN_OR_RETURN(const fs::path place, MakePlace(target, file.name()));
    std::ofstream out(place, std::ios::binary);
    for (int64_t left = file.size();
         left > 0 && in.read(buffer.data(), std::min(left, std::ssize(buffer)));
         left -= in.gcount())
      out.write(buffer.data(), in.gcount());
    if (!in || !out.flush()) return Invalid("{}: it cannot be written", place.string());
  }
  fs::remove(joined);
  return OkStatus();
}

Status Save(const Client& client, const v1::Tensor& tensor, const fs::path& path) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (error) return Within(path.parent_path().string(), FileError(error.value()));
  if (tensor.has_unavailable()) return OkStatus();  // The kernel is yet to write it.
  if (tensor.has_data()) return WriteWholeFile(path, tensor.data());
  if (!tensor.has_sha256())
    return Invalid("{}: this tensor was not kept, as its bytes never left the server or the client",
                   path.filename().string());
  const fs::path file = tensor.has_folder() ? path.string() + ".joined" : path.string();
  RETURN_IF_ERROR(Within(path.string(), client.DownloadGolden(tensor.sha256(), file)));
  return tensor.has_folder() ? Unjoin(file, tensor.folder(), path) : OkStatus();
}

// The flags that declare one input.
void Declare(int input, const v1::Tensor& tensor, Words& words) {
  const std::string prefix = fmt::format("--{}", AllInputs()[input].prefix);
  const auto add = [&](const std::string& flag, const std::string& value) {
    if (!value.empty()) words.push_back(flag + "=" + value);
  };
  add(prefix + "dtype", tensor.dtype());
  if (tensor.has_shape() && AllInputs()[input].takes_shape())
    add(prefix + "shape", "[" + absl::StrJoin(tensor.shape().dims(), ",") + "]");
  if (input == kActual || input > kBaseline) add(prefix + "key", tensor.key());
  add(prefix + "block", absl::StrJoin(tensor.scaling().block(), ","));
  add(prefix + "scale-layout", tensor.scaling().layout());
  add(prefix + "packing", tensor.scaling().packing());
  if (tensor.scaling().has_global_scale())
    add(prefix + "global-scale", fmt::format("{}", tensor.scaling().global_scale()));
}

Words Settings(const v1::Criteria& criteria) {
  Words settings;
  for (const auto& [name, value] : {std::pair("standard=", criteria.standard()),
                                    {"op-type=", criteria.op_type()},
                                    {"judge-as=", criteria.judge_as()}}) {
    if (!value.empty()) settings.push_back(name + value);
  }
  for (const auto& [name, value] :
       std::map<std::string, double>(criteria.params().begin(), criteria.params().end()))
    settings.push_back(fmt::format("{}={}", name, value));
  return settings;
}

void AddCriteria(const v1::Criteria& criteria, Words& words) {
  for (const std::string& setting : Settings(criteria)) {
    const std::string name = setting.substr(0, setting.find('='));
    words.push_back((criteria.params().contains(name) ? "--set=" : "--") + setting);
  }
}

class Fetch {
 public:
  Fetch(const Client& client, const v1::CheckRequest& request, const v1::CheckReport& report,
        fs::path folder)
      : client_(client), request_(request), report_(report), folder_(std::move(folder)) {}

  // One command for each output, or one for all those of a model.
  StatusOr<Words> Run() {
    const bool several = !HasLoneOutput(request_);
    const bool joined = std::ranges::any_of(
        request_.outputs(), [](const v1::Output& one) { return !one.part().empty(); });
    const bool together = report_.has_curve() && several && !joined;
    Words commands;
    for (int index = 0; index < request_.outputs_size(); index = EndOfParts(request_, index)) {
      const v1::Output& output = request_.outputs(index);
      const std::string name = fmt::format("{}_{}", index, FileName(output.name()));
      Words words = {"precision", "check"};
      int ranks = 1;
      for (const int input : InputsOf(output)) {
        const v1::Tensor& tensor = TensorOf(output, input);
        const std::string ending = tensor.has_folder() ? ""
                                   : tensor.format() == "npy"
                                       ? ".npy"
                                       : FileName(fs::path(tensor.origin()).extension());
        fs::path place = together
                             ? folder_ / InputName(input)
                             : (several ? folder_ / name : folder_) / (InputName(input) + ending);
        if (Continues(request_, index + 1) &&
            IsGiven(TensorOf(request_.outputs(index + 1), input))) {
          place.replace_filename(InputName(input) + "{rank}" + ending);
          RETURN_IF_ERROR(SaveParts(index, input, place, ranks));
        } else {
          RETURN_IF_ERROR(Save(client_, tensor, together ? place / (name + ending) : place));
        }
        words.push_back(input <= kGolden
                            ? place.string()
                            : fmt::format("--{}={}", AllInputs()[input].flag(), place.string()));
      }
      if (together && index > 0) continue;
      if (ranks > 1) words.push_back(fmt::format("--ranks={}", ranks));
      ASSIGN_OR_RETURN(commands.emplace_back(), Command(output, together, std::move(words)));
    }
    return commands;
  }

 private:
  // `ranks` is 1, or how many parts the inputs before this one have.
  Status SaveParts(int first, int input, const std::string& pattern, int& ranks) const {
    const v1::Tensor& model = TensorOf(request_.outputs(first), input);
    bool alike = true;
    int count = 0;
    for (const int end = EndOfParts(request_, first); first + count < end; ++count) {
      const v1::Tensor& part = TensorOf(request_.outputs(first + count), input);
      if (!IsGiven(part)) break;
      alike = alike && std::ranges::equal(part.shape().dims(), model.shape().dims());
      RETURN_IF_ERROR(
          Save(client_, part, absl::StrReplaceAll(pattern, {{"{rank}", std::to_string(count)}})));
    }
    if (!alike || (ranks > 1 && ranks != count)) {
      return Invalid(
          "{}: the parts are saved, but no command can join them, as they differ in their "
          "declared shapes or from the other side's in number",
          pattern);
    }
    ranks = count;
    return OkStatus();
  }

  StatusOr<std::string> Command(const v1::Output& output, bool together, Words words) const {
    bool one_format = !output.actual().format().empty() && output.actual().format() != "npy";
    for (const int input : InputsOf(output)) {
      const v1::Tensor& tensor = TensorOf(output, input);
      if (!together || tensor.format() != "npy") Declare(input, tensor, words);
      one_format = one_format && tensor.format() == output.actual().format();
    }
    if (one_format) words.push_back("--format=" + output.actual().format());
    std::vector<const v1::PrecisionResult*> own;
    for (const v1::PrecisionResult& result : report_.results()) {
      if (together || output.name().empty() ||
          (result.output() + "/").starts_with(output.name() + "/"))
        own.push_back(&result);
    }
    if (own.size() == 1 && own[0]->has_joining()) {
      words.push_back("--join=" + own[0]->joining().join());
    } else if (!output.join().empty() || !output.part().empty()) {
      words.push_back("--join=" + (output.join().empty() ? "each" : output.join()));
    }
    for (const v1::OutputCriteria& entry : request_.output_criteria()) {
      if (own.size() > 1 && !entry.join().empty() && HasLoneOutput(request_))
        words.push_back(fmt::format("--criteria={}:join={}", entry.output(), entry.join()));
    }
    // A result's criteria owe nothing to a policy or a team's default.
    if (own.size() == 1 && !own[0]->criteria().params().empty()) {
      AddCriteria(own[0]->criteria(), words);
    } else {
      RETURN_IF_ERROR(AddSeveral(output, own, words));
    }
    std::ranges::transform(words, words.begin(), ShellWord);
    return Join(words, " ");
  }

  Status AddSeveral(const v1::Output& output, const std::vector<const v1::PrecisionResult*>& own,
                    Words& words) const {
    v1::Criteria criteria = output.has_criteria() ? output.criteria() : request_.criteria();
    if (criteria.standard().empty() && criteria.op_type().empty())
      criteria.set_standard(report_.has_curve() ? "layers" : request_.default_standard());
    AddCriteria(criteria, words);
    for (const v1::PrecisionResult* const result : own) {
      const bool special = !result->policy_entry().empty() || request_.output_criteria_size() > 0;
      if (!special || result->criteria().params().empty() || report_.has_curve()) continue;
      words.push_back(fmt::format(
          "--criteria={}:{}",
          result->output().substr(
              output.name().empty() ? 0
                                    : std::min(output.name().size() + 1, result->output().size())),
          Join(Settings(result->criteria()), ",")));
    }
    if (!HasLoneOutput(request_)) return OkStatus();
    const v1::Selection& selection = request_.selection();
    for (const std::string& pattern : selection.only()) words.push_back("--only=" + pattern);
    for (const std::string& pattern : selection.skip()) words.push_back("--skip=" + pattern);
    for (const auto& rename : selection.renames())
      words.push_back(fmt::format("--rename={}={}", rename.from(), rename.to()));
    if (selection.order().empty()) return OkStatus();
    words.push_back("--order=" + (folder_ / "order.txt").string());
    return WriteWholeFile(folder_ / "order.txt", absl::StrJoin(selection.order(), "\n"));
  }

  const Client& client_;
  const v1::CheckRequest& request_;
  const v1::CheckReport& report_;
  const fs::path folder_;
};

bool IsMissing(const v1::PrecisionResult& result) {
  return std::ranges::count(result.findings(), "missing", &v1::Finding::rule) > 0;
}

std::string MissingOutputs(const v1::CheckReport& report) {
  std::vector<std::string> names;
  for (const v1::PrecisionResult& result : report.results()) {
    if (IsMissing(result)) names.push_back(fmt::format("\"{}\"", result.output()));
  }
  return Abbreviate(Join(names), 500);
}

// Such files lack again what they lacked.
bool IsOneContainer(const v1::CheckRequest& kept) {
  return HasLoneOutput(kept) && kept.outputs(0).name().empty();
}

// Of a report with missing outputs. Those downstream of one fail only because it does.
bool RepeatsAFailure(const v1::CheckRequest& kept, const v1::CheckReport& report) {
  if (kept.outputs().empty() || IsOneContainer(kept)) return !kept.outputs().empty();
  const auto first = std::ranges::find(report.results(), report.divergence().output(),
                                       &v1::PrecisionResult::output);
  return first == report.results().end() || !IsMissing(*first);
}

void Tell(const std::string& remark) { fmt::print(stderr, "precision: {}\n", Printable(remark)); }

// Gives the paths that it wrote.
StatusOr<Words> SaveInputFiles(const Client& client, const v1::CheckRequest& kept,
                               const fs::path& folder) {
  Words paths;
  for (const v1::InputFile& file : kept.input_files()) {
    if (file.sha256().empty()) {
      Tell(fmt::format("the input file {} could not be kept", file.name()));
      continue;
    }
    ASSIGN_OR_RETURN(const fs::path place, MakePlace(folder, file.name()));
    if (const Status saved = client.DownloadGolden(file.sha256(), place); !saved.ok()) {
      std::error_code error;
      fs::remove(place, error);  // A kernel must not run on half a file.
      return Within(place.string(), saved);
    }
    paths.push_back(place);
  }
  if (!paths.empty()) Tell("the kernel's input files are in " + folder.string());
  return paths;
}

Status RefuseSearch(const v1::Search& search) {
  Words trials;
  for (const v1::Search::Finding& finding : search.findings()) {
    if (finding.report_id().empty()) continue;
    trials.push_back(
        fmt::format("{} ({})", finding.report_id(), Abbreviate(finding.condition(), 200)));
  }
  return Invalid("this is the report of a search, which has no tensors; {}",
                 trials.empty()
                     ? "nor was a failing trial of it stored, so see 'precision history show'"
                     : "fetch a failing trial instead: " + Join(trials));
}

std::string JsonStrings(Words words) {
  std::ranges::transform(words, words.begin(), JsonString);
  return "[" + Join(words, ",") + "]";
}

}  // namespace

Status FetchCommand(const Client& client, const HistoryQuery& query) {
  v1::GetReportRequest request;
  request.set_report_id(ValidUtf8(query.id));
  ASSIGN_OR_RETURN(const v1::CheckReport report, client.GetReport(request));
  if (report.has_search()) return RefuseSearch(report.search());
  const StatusOr<v1::KeptTensors> found = client.GetKeptTensors(request);
  if (!found.ok() && !absl::IsNotFound(found.status())) return found.status();
  const v1::CheckRequest kept = found.value_or(v1::KeptTensors()).request();
  const bool crashed = std::ranges::any_of(report.results(), &v1::PrecisionResult::has_crash_log);
  if (crashed && !found.ok()) {
    return Invalid(
        "there is nothing to repeat: the kernel crashed, and no file was kept; check with "
        "--keep-failures and --input");
  }
  const std::string missing = MissingOutputs(report);
  const bool repeats = missing.empty() || RepeatsAFailure(kept, report);
  if (!repeats && kept.input_files().empty())
    return Invalid("there is nothing to repeat: the check failed as the actual lacks {}", missing);
  RETURN_IF_ERROR(found.status());
  const fs::path folder = query.folder.empty() ? "report-" + FileName(query.id) : query.folder;
  ASSIGN_OR_RETURN(const Words commands,
                   repeats ? Fetch(client, kept, report, folder).Run() : Words());
  ASSIGN_OR_RETURN(const Words inputs, SaveInputFiles(client, kept, folder / "inputs"));
  if (!repeats) {
    Tell("there is no comparison to repeat: the check failed as the actual lacks " + missing);
  } else if (!missing.empty() && kept.outputs_size() < report.results_size() &&
             !IsOneContainer(kept)) {
    Tell(fmt::format("the actual also lacked {}, which this does not repeat", missing));
  }
  if (crashed && !commands.empty())
    Tell("the kernel crashed, so run it first, and put its output where the command looks for it");
  if (query.json) {
    Print(fmt::format("{{\"commands\": {}{}}}\n", JsonStrings(commands),
                      inputs.empty() ? "" : ", \"inputs\": " + JsonStrings(inputs)));
  } else {
    for (const std::string& command : commands) Print(Printable(command) + "\n");
  }
  return OkStatus();
}

}  // namespace precision
