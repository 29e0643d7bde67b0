#include "server/core/check/check_run.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/core/base/escape.h"
#include "server/core/base/float_environment.h"
#include "server/core/base/text.h"
#include "server/core/check/comparison.h"
#include "server/core/check/inputs.h"
#include "server/core/check/naming.h"
#include "server/core/check/output_files.h"
#include "server/core/check/report_size.h"

namespace precision {
namespace {

// Past this, a report could never be sent whole, and its details would only fill memory.
constexpr size_t kMaxDetailedBytes = 2 * kMaxReportBytes;
// In memory, with the copies that storing and sending them make.
constexpr int64_t kResultBytes = 8 << 10;
constexpr int64_t kDetailBytes = 32 << 10;
constexpr int64_t kAllDetailBytes = 6 * kMaxDetailedBytes;
// Up to this, over all its inputs, a comparison is not worth spreading over the threads.
constexpr int64_t kSmallBytes = 8 << 20;
// How many outputs may be judged ahead of the report.
constexpr int64_t kWindow = 256;

using Result = std::unique_ptr<v1::PrecisionResult>;

struct Outcome {
  std::vector<Result> results = {};
  Status bad_input = {};  // The first that keep_going made into a result.
};

// Unset if the work was too large for a thread of its own, and so was left alone.
using Attempt = std::optional<StatusOr<Outcome>>;

Result Named(const std::string& name) {
  Result result = std::make_unique<v1::PrecisionResult>();
  result->set_output(name);
  return result;
}

Outcome OutcomeOf(Result result, Status bad_input = {}) {
  result->ByteSizeLong();  // Caches it for LimitDetails, on whichever thread did the work.
  Outcome outcome{.bad_input = std::move(bad_input)};
  outcome.results.push_back(std::move(result));
  return outcome;
}

Outcome Unmatched(const std::string& name, bool lacks_golden) {
  Result result = Named(name);
  v1::Finding& finding = *result->add_findings();
  finding.set_rule(lacks_golden ? "unexpected" : "missing");
  finding.set_outcome(lacks_golden ? v1::Finding::OUTCOME_ADVISORY : v1::Finding::OUTCOME_VIOLATED);
  finding.set_note(lacks_golden ? "this actual has no golden, so it was not compared"
                                : "this golden has no actual");
  SetVerdict(*result);
  return OutcomeOf(std::move(result));
}

int64_t BytesOf(const DeclaredTensors& tensors) {
  int64_t bytes = 0;
  for (const DeclaredTensor& tensor : tensors) {
    const StoredTensor& stored = tensor.stored;
    bytes += stored.shape && stored.dtype != nullptr
                 ? ElementCount(*stored.shape) * stored.dtype->bytes()
                 : kSmallBytes;
  }
  return bytes;
}

class CheckRun {
 public:
  CheckRun(const v1::CheckRequest& request, const Sources& sources, const CheckLimits& limits,
           const Resources& resources, StreamIntake& intake, v1::CheckReport& report)
      : request_(request),
        sources_(sources),
        limits_(limits),
        shared_(resources),
        alone_{nullptr, resources.space, resources.spool, resources.interrupt},
        intake_(intake),
        report_(report),
        policy_(sources.policy ? sources.policy() : nullptr),
        used_criteria_(request.output_criteria_size()) {}

  Status Run() {
    RETURN_IF_ERROR(ClaimResults(request_.outputs_size()));
    Status bad_input;
    RETURN_IF_ERROR(InOrder(
        request_.outputs_size(), Mode::kLeading, !intake_.streams(),
        [&](int64_t index, Mode mode) { return RunOutput(static_cast<int>(index), mode); },
        [&](int64_t index, Outcome outcome) {
          intake_.Discard(static_cast<int>(index));
          bad_input.Update(outcome.bad_input);
          RETURN_IF_ERROR(CheckRoom(report_.results_size() + std::ssize(outcome.results)));
          for (Result& result : outcome.results) {
            LimitDetails(*result, detailed_bytes_);
            report_.mutable_results()->AddAllocated(result.release());
          }
          return OkStatus();
        }));
    if (std::ranges::none_of(report_.results(), &v1::PrecisionResult::has_criteria)) {
      return bad_input.ok() ? Invalid("no actual has a golden, so there is nothing to compare")
                            : bad_input;
    }
    for (int i = 0; bad_input.ok() && i < request_.output_criteria_size(); ++i) {
      if (!used_criteria_[i])
        return Invalid("there are criteria for \"{}\", but no output takes them",
                       request_.output_criteria(i).output());
    }
    if (dropped_details_) report_.add_notes("later results have no samples or heat maps");
    report_.set_error(Abbreviate(Message(bad_input), kMaxErrorBytes));
    return intake_.Finish();
  }

 private:
  enum class Mode {
    kLeading,  // On the check's own thread, with the pool to help.
    kTrying,   // On any thread, and only if the work is small.
    kAlone,    // On any thread.
  };

  // Calls `work` for each number below `count`, and `take` with the outcomes in order.
  template <typename Work, typename Take>
  Status InOrder(int64_t count, Mode mode, bool at_rest, const Work& work, const Take& take) {
    const bool together = mode == Mode::kLeading && at_rest && count > 1 && shared_.pool != nullptr;
    for (int64_t first = 0; first < count; first += kWindow) {
      std::vector<Attempt> attempts(std::min(kWindow, count - first));
      if (together) {
        SideBySide(*shared_.pool, std::ssize(attempts), [&](int64_t i) {
          const DefaultFloatEnvironment environment;
          attempts[i] = work(first + i, Mode::kTrying);
        });
      }
      for (int64_t i = 0; i < std::ssize(attempts); ++i) {
        if (!attempts[i])
          attempts[i] = work(first + i, mode == Mode::kLeading ? mode : Mode::kAlone);
        ASSIGN_OR_RETURN(Outcome outcome, *std::move(attempts[i]));
        RETURN_IF_ERROR(take(first + i, std::move(outcome)));
      }
    }
    return OkStatus();
  }

  // `context` is what the check's own error says before `error`.
  StatusOr<Outcome> Failed(const std::string& name, const std::string& context,
                           const Status& error) const {
    if (!request_.keep_going() || !IsBadInput(error)) return Within(context, error);
    Result result = Named(name);
    result->set_verdict(v1::VERDICT_ERROR);
    result->set_error(Abbreviate(Message(error), kMaxErrorBytes));
    result->set_summary("not judged: " + result->error());
    return OutcomeOf(std::move(result), Within(context, error));
  }

  StatusOr<OpenedFile> OpenSource(int index, int input) const {
    const v1::Tensor& tensor = TensorOf(request_.outputs(index), input);
    if (tensor.has_path()) return sources_.open_path(tensor.path());
    if (tensor.has_data()) return OpenedFile{BorrowBytes(tensor.data())};
    if (tensor.has_sha256()) {
      if (!sources_.open_stored) return absl::FailedPreconditionError("no goldens are stored here");
      return sources_.open_stored(tensor.sha256());
    }
    ASSIGN_OR_RETURN(SourcePtr streamed, sources_.open_lent ? sources_.open_lent(index, input)
                                                            : intake_.Source(index, input));
    return OpenedFile{std::move(streamed)};
  }

  Attempt RunOutput(int index, Mode mode) {
    const v1::Output& output = request_.outputs(index);
    const std::string name = OutputName(request_, index);
    if (output.actual().has_absent() || output.golden().has_absent()) {
      CriteriaFor(output, std::array<std::string_view, 1>{name});
      return Unmatched(name, output.golden().has_absent());
    }
    OutputFiles files(output);
    Status status = CheckAvailable(output);
    if (status.ok()) status = files.Open([&](int input) { return OpenSource(index, input); });
    if (status.ok() && mode == Mode::kTrying && files.bytes() > kSmallBytes) return std::nullopt;
    if (status.ok()) status = files.List(shared_.spool);
    if (status.ok())
      RETURN_IF_ERROR(Within(OutputContext(name), CheckRoom(std::ssize(files.matches().list))));
    if (status.ok()) RETURN_IF_ERROR(ClaimResults(std::ssize(files.matches().list) - 1));
    StatusOr<Outcome> outcome =
        status.ok() ? RunMatches(index, files, mode) : Failed(name, OutputContext(name), status);
    RETURN_IF_ERROR(intake_.status());
    status = files.Verify();
    return status.ok() ? std::move(outcome) : Failed(name, OutputContext(name), status);
  }

  StatusOr<Outcome> RunMatches(int index, OutputFiles& files, Mode mode) {
    const Matches& matches = files.matches();
    Outcome all{std::vector<Result>(matches.list.size())};
    size_t detailed_bytes = 0;
    RETURN_IF_ERROR(InOrder(
        std::ssize(matches.list), mode, files.at_rest(),
        [&](int64_t step, Mode how) {
          files.Advance(step);
          return RunMatch(index, files, matches.list[files.order()[step]], how);
        },
        [&](int64_t step, Outcome one) {
          all.bad_input.Update(one.bad_input);
          if (matches.list.size() > 1) LimitDetails(*one.results[0], detailed_bytes);
          all.results[files.order()[step]] = std::move(one.results[0]);
          return intake_.status();
        }));
    if (!matches.left_out.empty()) {
      v1::Finding& finding = *all.results[0]->add_findings();
      finding.set_rule("uncompared");
      finding.set_outcome(v1::Finding::OUTCOME_ADVISORY);
      finding.set_note("these are not numbers, or only one file has them: " + matches.left_out);
    }
    return all;
  }

  Attempt RunMatch(int index, const OutputFiles& files, const Match& match, Mode mode) {
    const v1::Output& output = request_.outputs(index);
    std::string name = OutputName(request_, index);
    const std::string outer = OutputContext(name);
    const std::string& key = match.name.empty() ? output.actual().key() : match.name;
    if (output.name().empty() && request_.outputs_size() == 1) {
      if (!key.empty()) name = key;
    } else if (!match.name.empty()) {
      name += "/" + match.name;
    }
    const std::string& own =
        match.entries[match.entries[kGolden] != nullptr ? kGolden : kActual]->name;
    const std::array<std::string_view, 2> names = {name, own.empty() ? name : own};
    const v1::Criteria& criteria = CriteriaFor(output, names);
    if (!match.paired()) return Unmatched(name, match.entries[kGolden] == nullptr);
    if (shared_.interrupt && started_.exchange(true)) RETURN_IF_ERROR(shared_.interrupt());

    StatusOr<DeclaredTensors> tensors = files.Tensors(match);
    if (tensors.ok() && mode == Mode::kTrying && BytesOf(*tensors) > kSmallBytes)
      return std::nullopt;
    Result result = Named(name);
    const Status status =
        !tensors.ok() ? tensors.status()
                      : Compare({request_, criteria, policy_.get(), names, limits_.max_tensor_bytes,
                                 files.SameTensor(match), match.incidental(), *std::move(tensors)},
                                mode == Mode::kLeading ? shared_ : alone_, *result);
    if (status.ok()) return OutcomeOf(std::move(result));
    if (match.name.empty()) return Failed(name, outer, status);
    return Failed(name,
                  fmt::format("{}{}tensor \"{}\"", outer, outer.empty() ? "" : ": ", match.name),
                  status);
  }

  const v1::Criteria& CriteriaFor(const v1::Output& output,
                                  std::span<const std::string_view> names) {
    for (int i = 0; i < request_.output_criteria_size(); ++i) {
      const v1::OutputCriteria& entry = request_.output_criteria(i);
      if (std::ranges::none_of(names, std::bind_front(MatchesPattern, std::cref(entry.output()))))
        continue;
      used_criteria_[i] = true;
      return entry.criteria();
    }
    return output.has_criteria() ? output.criteria() : request_.criteria();
  }

  Status CheckRoom(int64_t results) const {
    if (results <= limits_.max_outputs) return OkStatus();
    return OverLimit("the files hold more tensors than max_outputs ({})", limits_.max_outputs);
  }

  Status ClaimResults(int64_t count) {
    if (count == 0) return OkStatus();
    const auto bytes = [](int64_t results) {
      return results * kResultBytes + std::min(results * kDetailBytes, kAllDetailBytes);
    };
    const int64_t before = claimed_results_.fetch_add(count);
    return shared_.spool.Claim(bytes(before + count) - bytes(before));
  }

  void LimitDetails(v1::PrecisionResult& result, size_t& bytes_so_far) {
    if (bytes_so_far <= kMaxDetailedBytes) bytes_so_far += result.GetCachedSize();
    if (bytes_so_far <= kMaxDetailedBytes) return;
    DropDetails(result);
    dropped_details_ = true;
  }

  const v1::CheckRequest& request_;
  const Sources& sources_;
  const CheckLimits& limits_;
  const Resources& shared_;
  const Resources alone_;
  StreamIntake& intake_;
  v1::CheckReport& report_;
  const std::shared_ptr<const Policy> policy_;
  size_t detailed_bytes_ = 0;
  std::vector<std::atomic<bool>> used_criteria_;
  std::atomic<int64_t> claimed_results_ = 0;
  std::atomic<bool> started_ = false;
  std::atomic<bool> dropped_details_ = false;
};

}  // namespace

Status RunOutputs(const v1::CheckRequest& request, const Sources& sources,
                  const CheckLimits& limits, const Resources& resources, StreamIntake& intake,
                  v1::CheckReport& report) {
  return CheckRun(request, sources, limits, resources, intake, report).Run();
}

}  // namespace precision
