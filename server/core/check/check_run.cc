#include "server/core/check/check_run.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>
#include <map>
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
#include "server/core/check/layer_chain.h"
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
  std::vector<PlacedResult> results = {};
  Status bad_input = {};  // The first that keep_going made into a result.
};

// Unset if the work was too large for a thread of its own, and so was left alone.
using Attempt = std::optional<StatusOr<Outcome>>;

Result Named(const std::string& name) {
  Result result = std::make_unique<v1::PrecisionResult>();
  result->set_output(name);
  return result;
}

Outcome OutcomeOf(Result result, const Place& place, Status bad_input = {}) {
  result->ByteSizeLong();  // Caches it for LimitDetails, on whichever thread did the work.
  Outcome outcome{.bad_input = std::move(bad_input)};
  outcome.results.push_back({std::move(result), place});
  return outcome;
}

// What is known of a result before its tensors are.
struct Slot {
  int output;
  std::string name;
  std::string own;      // The name in its file, or else the same.
  std::string context;  // What the check's own error says before one of this result's.
  Place place;

  std::array<std::string_view, 2> names() const { return {name, own}; }
};

Outcome Unmatched(const Slot& slot, bool lacks_golden) {
  Result result = Named(slot.name);
  v1::Finding& finding = *result->add_findings();
  finding.set_rule(lacks_golden ? "unexpected" : "missing");
  finding.set_outcome(lacks_golden ? v1::Finding::OUTCOME_ADVISORY : v1::Finding::OUTCOME_VIOLATED);
  finding.set_note(lacks_golden ? "this actual has no golden, so it was not compared"
                                : "this golden has no actual");
  SetVerdict(*result);
  return OutcomeOf(std::move(result), slot.place);
}

void NoteUncompared(const std::string& names, v1::PrecisionResult& result) {
  v1::Finding& finding = *result.add_findings();
  finding.set_rule("uncompared");
  finding.set_outcome(v1::Finding::OUTCOME_ADVISORY);
  finding.set_note("these are not numbers, or only one file has them: " + names);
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
        used_criteria_(request.output_criteria_size()) {
    for (const std::string& name : request.selection().order())
      listed_.try_emplace(name, listed_.size());
  }

  Status Run() {
    RETURN_IF_ERROR(ClaimResults(request_.outputs_size()));
    std::vector<PlacedResult> results;
    Status bad_input;
    RETURN_IF_ERROR(InOrder(
        request_.outputs_size(), Mode::kLeading, !intake_.streams(),
        [&](int64_t index, Mode mode) { return RunOutput(static_cast<int>(index), mode); },
        [&](int64_t index, Outcome outcome) {
          intake_.Discard(static_cast<int>(index));
          bad_input.Update(outcome.bad_input);
          RETURN_IF_ERROR(CheckRoom(std::ssize(results) + std::ssize(outcome.results)));
          for (PlacedResult& placed : outcome.results) {
            LimitDetails(*placed.result, detailed_bytes_);
            results.push_back(std::move(placed));
          }
          return OkStatus();
        }));
    if (results.empty()) return Invalid("no output is left once only and skip are applied");
    if (!listed_.empty() &&
        std::ranges::none_of(results, [](const PlacedResult& one) { return one.place.known; }) &&
        bad_input.ok()) {
      return Invalid("the order names none of the outputs, of which the first is \"{}\"",
                     results[0].result->output());
    }
    if (std::ranges::any_of(results,
                            [](const PlacedResult& one) { return IsLayer(*one.result); })) {
      ConcludeLayers(results, report_);
    } else if (Selects() || !listed_.empty()) {
      std::ranges::stable_sort(results, {}, [](const PlacedResult& one) { return one.place.key; });
    }
    for (PlacedResult& placed : results)
      report_.mutable_results()->AddAllocated(placed.result.release());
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

  StatusOr<Outcome> Failed(const Slot& slot, const Status& error) const {
    if (!request_.keep_going() || !IsBadInput(error)) return Within(slot.context, error);
    Result result = Named(slot.name);
    result->set_verdict(v1::VERDICT_ERROR);
    result->set_error(Abbreviate(Message(error), kMaxErrorBytes));
    result->set_summary("not judged: " + result->error());
    return OutcomeOf(std::move(result), slot.place, Within(slot.context, error));
  }

  // A name in the request's order overrides what the files say.
  Slot Listed(Slot slot) const {
    if (listed_.empty()) return slot;
    for (const std::string_view name : slot.names()) {
      if (const auto found = listed_.find(name); found != listed_.end())
        slot.place.key[0] = found->second;
    }
    slot.place.known = slot.place.key[0] != INT64_MAX;
    return slot;
  }

  // The slot of match `number` among the files of `outer`. `depth` is 2 for an output's own files.
  Slot SlotOf(const Slot& outer, const OutputFiles& files, int number, int depth) const {
    const v1::Output& output = request_.outputs(outer.output);
    const Match& match = files.matches().list[number];
    const std::string& own =
        match.entries[match.entries[kGolden] != nullptr ? kGolden : kActual]->name;
    Slot slot = outer;
    const std::string& key = match.name.empty() && depth == 2 ? output.actual().key() : match.name;
    if (depth == 2 && output.name().empty() && request_.outputs_size() == 1) {
      if (!key.empty()) slot.name = key;
    } else if (!match.name.empty()) {
      slot.name += "/" + match.name;
    }
    if (depth == 2) slot.own = own.empty() ? slot.name : own;
    if (!match.name.empty())
      slot.context += fmt::format("{}tensor \"{}\"", outer.context.empty() ? "" : ": ", match.name);
    slot.place.key[depth] = files.Rank(number);
    slot.place.known = slot.place.known && (files.ordered() || depth > 2);
    return Listed(std::move(slot));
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
    const Slot slot = Listed({index,
                              name,
                              name,
                              OutputContext(name),
                              {{INT64_MAX, index, 0, 0}, !request_.selection().unordered()}});
    if (output.actual().has_absent() || output.golden().has_absent()) {
      CriteriaFor(output, slot.names());
      return Selected(slot) ? Unmatched(slot, output.golden().has_absent()) : Outcome();
    }
    OutputFiles files(output);
    Status status = CheckAvailable(output);
    if (status.ok()) status = files.Open([&](int input) { return OpenSource(index, input); });
    if (status.ok() && mode == Mode::kTrying && files.bytes() > kSmallBytes) return std::nullopt;
    if (status.ok()) {
      status = files.List(
          request_.selection(), sources_.open_path, shared_.spool,
          mode == Mode::kLeading && files.bytes() > kSmallBytes ? shared_.pool : nullptr);
    }
    return RunFiles(slot, files, status, 2, mode);
  }

  bool Selects() const {
    return request_.selection().only_size() + request_.selection().skip_size() > 0;
  }
  bool Selected(const Slot& slot) const { return IsSelected(request_.selection(), slot.names()); }

  // `listed` is how opening and listing them went.
  StatusOr<Outcome> RunFiles(const Slot& slot, OutputFiles& files, const Status& listed, int depth,
                             Mode mode) {
    StatusOr<Outcome> outcome =
        listed.ok() ? RunMatches(slot, files, depth, mode) : Failed(slot, listed);
    RETURN_IF_ERROR(intake_.status());
    const Status verified = files.Verify();
    return verified.ok() ? std::move(outcome) : Failed(slot, verified);
  }

  StatusOr<Outcome> RunMatches(const Slot& outer, OutputFiles& files, int depth, Mode mode) {
    const Matches& matches = files.matches();
    const auto count = static_cast<int>(matches.list.size());
    int64_t selected = count;
    for (int i = 0; i < count && Selects(); ++i)
      selected -= Selected(SlotOf(outer, files, i, depth)) ? 0 : 1;
    RETURN_IF_ERROR(Within(outer.context, CheckRoom(selected)));
    RETURN_IF_ERROR(ClaimResults(std::max<int64_t>(selected - 1, 0)));

    Outcome all;
    std::vector<std::vector<PlacedResult>> by_match(count);
    size_t detailed_bytes = 0;
    RETURN_IF_ERROR(InOrder(
        count, mode, files.at_rest(),
        [&](int64_t step, Mode how) -> Attempt {
          files.Advance(step);
          const int number = files.order()[step];
          const Slot slot = SlotOf(outer, files, number, depth);
          if (!Selected(slot)) return Outcome();
          return RunMatch(slot, files, matches.list[number], how);
        },
        [&](int64_t step, Outcome one) {
          all.bad_input.Update(one.bad_input);
          for (PlacedResult& placed : one.results) {
            if (count > 1) LimitDetails(*placed.result, detailed_bytes);
          }
          by_match[files.order()[step]] = std::move(one.results);
          return intake_.status();
        }));
    for (std::vector<PlacedResult>& results : by_match)
      std::ranges::move(results, std::back_inserter(all.results));
    if (count == 0) {
      all.results.push_back({Named(outer.name), outer.place});
      SetVerdict(*all.results[0].result);
      NoteUncompared(outer.name, *all.results[0].result);
    }
    if (!matches.left_out.empty() && !all.results.empty())
      NoteUncompared(matches.left_out, *all.results[0].result);
    return all;
  }

  Attempt RunFolded(const Slot& slot, const OutputFiles& files, const Match& match, Mode mode) {
    StatusOr<OutputFiles> inner = files.Unfold(match);
    if (!inner.ok()) return Failed(slot, inner.status());
    if (mode == Mode::kTrying && inner->bytes() > kSmallBytes) return std::nullopt;
    return RunFiles(slot, *inner, inner->List({}, sources_.open_path, shared_.spool, nullptr), 3,
                    mode);
  }

  Attempt RunMatch(const Slot& slot, const OutputFiles& files, const Match& match, Mode mode) {
    const std::array<std::string_view, 2> names = slot.names();
    if (match.paired() && OutputFiles::IsFolded(match)) return RunFolded(slot, files, match, mode);
    const v1::Criteria& criteria = CriteriaFor(request_.outputs(slot.output), names);
    if (!match.paired()) return Unmatched(slot, match.entries[kGolden] == nullptr);

    if (shared_.interrupt && started_.exchange(true)) RETURN_IF_ERROR(shared_.interrupt());
    StatusOr<DeclaredTensors> tensors = files.Tensors(match);
    if (tensors.ok() && mode == Mode::kTrying && BytesOf(*tensors) > kSmallBytes)
      return std::nullopt;
    Result result = Named(slot.name);
    const auto may_be_first = [&](const v1::PrecisionResult& layer) {
      return filter_.MayBeFirst(slot.place, layer);
    };
    const Status status = !tensors.ok()
                              ? tensors.status()
                              : Compare({request_, criteria, policy_.get(), names,
                                         limits_.max_tensor_bytes, files.SameTensor(match),
                                         match.incidental(), *std::move(tensors), may_be_first},
                                        mode == Mode::kLeading ? shared_ : alone_, *result);
    return status.ok() ? OutcomeOf(std::move(result), slot.place) : Failed(slot, status);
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
    // Only the first divergence keeps its details, and few are in the running.
    if (IsLayer(result)) return;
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
  std::map<std::string, int64_t, std::less<>> listed_;  // The request's order.
  DivergenceFilter filter_;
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
