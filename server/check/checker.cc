#include "server/check/checker.h"

#include <chrono>

#include "server/base/float_environment.h"
#include "server/base/text.h"
#include "server/check/comparison.h"
#include "server/check/matching.h"
#include "server/check/naming.h"
#include "server/check/report_size.h"

namespace precision {
namespace {

constexpr int kDefaultSamples = 10;
// Past this, a report could never be sent whole, and its details would only fill memory.
constexpr size_t kMaxDetailedBytes = 4 * kMaxReportBytes;

// One of an output's files.
struct File {
  SourcePtr bytes;
  std::string origin;
  std::string id;
  std::string context;
  std::string_view format;
  Entries entries;
};

// One check, from a valid request to its results.
class CheckRun {
 public:
  CheckRun(const v1::CheckRequest& request, const Sources& sources, const CheckLimits& limits,
           const Workplace& workplace, StreamIntake& intake, v1::CheckReport& report)
      : request_(request),
        sources_(sources),
        limits_(limits),
        workplace_(workplace),
        intake_(intake),
        report_(report),
        policy_(sources.policy ? sources.policy() : nullptr) {}

  Status Run() {
    for (int index = 0; index < request_.outputs_size(); ++index) {
      const std::string name = OutputName(request_, index);
      RETURN_IF_ERROR(Within(OutputContext(name), RunOutput(index, name)));
      intake_.Discard(index);
    }
    if (compared_ == 0) return Invalid("no actual has a golden, so there is nothing to compare");
    return intake_.Finish();
  }

 private:
  StatusOr<OpenedFile> OpenSource(int index, int role, const v1::Tensor& tensor) const {
    if (tensor.has_path()) return sources_.open_path(tensor.path());
    if (tensor.has_data()) return OpenedFile{BorrowBytes(tensor.data()), tensor.file_id()};
    if (tensor.has_sha256()) {
      if (!sources_.open_stored) return absl::FailedPreconditionError("no goldens are stored here");
      return sources_.open_stored(tensor.sha256());
    }
    ASSIGN_OR_RETURN(SourcePtr streamed, sources_.open_lent ? sources_.open_lent(index, role)
                                                            : intake_.Source(index, role));
    return OpenedFile{std::move(streamed), tensor.file_id()};
  }

  Status List(int index, int role, File& file) const {
    const v1::Output& output = request_.outputs(index);
    const v1::Tensor& tensor = TensorOf(output, role);
    if (tensor.has_absent()) return Invalid("it is absent");
    if (tensor.has_values()) {
      file.format = "values";
      ASSIGN_OR_RETURN(file.entries, OnlyEntry(EncodeValues(tensor, output.actual())));
      return OkStatus();
    }
    ASSIGN_OR_RETURN(const OpenedFile opened, OpenSource(index, role, tensor));
    file.bytes = opened.bytes;
    file.id = tensor.has_sha256() ? tensor.file_id() : opened.id;
    // With several tensors to read, none may release the bytes that lie before it.
    const bool named = !tensor.key().empty();
    ASSIGN_OR_RETURN(Listing listing,
                     ListTensors(file.bytes, tensor.format(), file.origin, workplace_.spool));
    if (listing.entries.size() > 1 && !named && tensor.has_streamed_bytes()) {
      ASSIGN_OR_RETURN(listing,
                       ListTensors(Retain(file.bytes), listing.format->name, "", workplace_.spool));
    }
    file.format = listing.format->name;
    file.entries = std::move(listing.entries);
    return SelectKey(tensor.key(), file.entries);
  }

  Status RunOutput(int index, const std::string& name) {
    const v1::Output& output = request_.outputs(index);
    if (output.actual().has_absent() || output.golden().has_absent()) {
      return AddUnmatched(name, output.golden().has_absent());
    }
    std::vector<File> files(RoleCount(output));
    for (int role = 0; role < RoleCount(output); ++role) {
      const v1::Tensor& tensor = TensorOf(output, role);
      File& file = files[role];
      file.origin = ValidUtf8(tensor.has_path() ? tensor.path() : tensor.origin());
      file.context =
          fmt::format("{}{}{}", RoleName(role), file.origin.empty() ? "" : ": ", file.origin);
    }
    Status compared = CompareFiles(index, name, files);
    // A file that changed explains whatever else went wrong in reading it.
    for (const File& file : files) {
      if (file.bytes != nullptr) RETURN_IF_ERROR(Within(file.context, file.bytes->Verify()));
    }
    return compared;
  }

  Status CompareFiles(int index, const std::string& name, std::vector<File>& files) {
    const v1::Output& output = request_.outputs(index);
    for (int role = 0; role < std::ssize(files); ++role) {
      RETURN_IF_ERROR(Within(files[role].context, List(index, role, files[role])));
    }
    ASSIGN_OR_RETURN(const std::vector<Match> matches,
                     MatchEntries(files[kActual].entries, files[kGolden].entries,
                                  output.has_baseline() ? &files[kBaseline].entries : nullptr));
    RETURN_IF_ERROR(CheckRoom(std::ssize(matches)));
    const bool anonymous = output.name().empty() && request_.outputs_size() == 1;
    for (const Match& match : matches) {
      const std::string& key = match.name.empty() ? output.actual().key() : match.name;
      std::string full_name = anonymous && !key.empty() ? key : name;
      if (!anonymous && !match.name.empty()) full_name += "/" + match.name;
      if (match.entries[kActual] == nullptr || match.entries[kGolden] == nullptr) {
        RETURN_IF_ERROR(AddUnmatched(full_name, match.entries[kGolden] == nullptr));
        continue;
      }
      v1::PrecisionResult& result = *report_.add_results();
      result.set_output(full_name);
      RETURN_IF_ERROR(Within(match.name.empty() ? "" : fmt::format("tensor \"{}\"", match.name),
                             CompareMatch(output, files, match, result)));
      ++compared_;
      detailed_bytes_ += result.ByteSizeLong();
      if (detailed_bytes_ > kMaxDetailedBytes) {
        DropDetails(result);
        if (report_.notes().empty())
          report_.add_notes("later results have no samples or heat maps");
      }
    }
    return OkStatus();
  }

  Status CompareMatch(const v1::Output& output, const std::vector<File>& files, const Match& match,
                      v1::PrecisionResult& result) const {
    if (workplace_.interrupt && compared_ > 0) RETURN_IF_ERROR(workplace_.interrupt());
    Comparison comparison{
        .criteria = output.has_criteria() ? output.criteria() : request_.criteria(),
        .policy = policy_.get(),
        .subject = request_.subject(),
        .max_samples =
            request_.has_max_samples() ? static_cast<int>(request_.max_samples()) : kDefaultSamples,
        .max_tensor_bytes = limits_.max_tensor_bytes,
        .same_file = !files[kActual].id.empty() && files[kActual].id == files[kGolden].id &&
                     match.entries[kActual]->name == match.entries[kGolden]->name};
    for (int role = 0; role < std::ssize(files); ++role) {
      const File& file = files[role];
      const Entry& entry = *match.entries[role];
      ASSIGN_OR_RETURN(StoredTensor stored,
                       Within(file.context, Within(file.format, entry.open())));
      comparison.tensors.push_back({&TensorOf(output, role), std::move(stored), file.context});
      v1::Input& input = *result.add_inputs();
      input.set_role(RoleEnum(role));
      input.set_origin(file.origin);
      input.set_format(std::string(file.format));
      input.set_key(entry.name);
    }
    return Compare(std::move(comparison), workplace_, result);
  }

  Status CheckRoom(int64_t results) const {
    if (report_.results_size() + results <= limits_.max_outputs) return OkStatus();
    return OverLimit("the files hold more tensors than max_outputs ({})", limits_.max_outputs);
  }

  Status AddUnmatched(const std::string& name, bool lacks_golden) {
    RETURN_IF_ERROR(CheckRoom(1));
    v1::PrecisionResult& result = *report_.add_results();
    result.set_output(name);
    v1::Finding& finding = *result.add_findings();
    finding.set_rule(lacks_golden ? "unexpected" : "missing");
    finding.set_outcome(lacks_golden ? v1::Finding::OUTCOME_ADVISORY
                                     : v1::Finding::OUTCOME_VIOLATED);
    finding.set_note(lacks_golden ? "this actual has no golden, so it was not compared"
                                  : "this golden has no actual");
    SetVerdict(result);
    return OkStatus();
  }

  const v1::CheckRequest& request_;
  const Sources& sources_;
  const CheckLimits& limits_;
  const Workplace& workplace_;
  StreamIntake& intake_;
  v1::CheckReport& report_;
  const std::shared_ptr<const Policy> policy_;
  int64_t compared_ = 0;
  size_t detailed_bytes_ = 0;
};

}  // namespace

StatusOr<v1::CheckReport> Checker::Run(const v1::CheckRequest& request, const NextMessage& next,
                                       const Interrupt& interrupt) const {
  const auto start = std::chrono::steady_clock::now();
  const DefaultFloatEnvironment environment;
  RETURN_IF_ERROR(ValidateRequest(request, limits_));
  Spool spool(space_);
  StreamIntake intake(request, next, spool);
  v1::CheckReport report;
  const Status status =
      CheckRun(request, sources_, limits_, {pool_, space_, spool, interrupt}, intake, report).Run();
  RETURN_IF_ERROR(intake.status());
  RETURN_IF_ERROR(status);
  const bool passed = std::ranges::all_of(
      report.results(), [](const auto& result) { return result.verdict() == v1::VERDICT_PASS; });
  report.set_verdict(passed ? v1::VERDICT_PASS : v1::VERDICT_FAIL);
  StampReport(request, report);
  report.set_elapsed_seconds(
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  return report;
}

void StampReport(const v1::CheckRequest& request, v1::CheckReport& report) {
  const int64_t micros = std::chrono::duration_cast<std::chrono::microseconds>(
                             std::chrono::system_clock::now().time_since_epoch())
                             .count();
  report.set_report_id(RandomId());
  report.mutable_create_time()->set_seconds(micros / 1'000'000);
  report.mutable_create_time()->set_nanos(static_cast<int32_t>(micros % 1'000'000 * 1000));
  report.set_request_id(request.request_id());
  *report.mutable_subject() = request.subject();
}

}  // namespace precision
