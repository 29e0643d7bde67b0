#include "server/core/check/check_run.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "server/core/base/escape.h"
#include "server/core/base/float_environment.h"
#include "server/core/check/comparison.h"
#include "server/core/check/outcome.h"
#include "server/core/check/report_size.h"
#include "server/core/engine/element_scan.h"
#include "server/core/operands/naming.h"

namespace precision {
namespace {

// Up to this, over all its inputs, a comparison is not worth spreading over the threads.
constexpr int64_t kSmallBytes = 8 << 20;
// How many outputs may be judged ahead of the report.
constexpr int64_t kWindow = 256;
constexpr int kBatchesPerThread = 16;
// With fewer results, their details take no time to speak of.
constexpr int64_t kManyResults = 64;

// Unset if the work was too large for a thread of its own, and so was left alone.
using Attempt = std::optional<StatusOr<Outcome>>;

int64_t BytesOf(const DeclaredTensors& tensors) {
  int64_t bytes = 0;
  for (const DeclaredTensor& tensor : tensors) {
    for (const DeclaredTensor& part :
         tensor.parts.empty() ? std::span(&tensor, 1) : std::span(tensor.parts)) {
      const StoredTensor& stored = part.stored;
      bytes += std::min(kSmallBytes + 1, stored.shape && stored.dtype != nullptr
                                             ? ElementCount(*stored.shape) * stored.dtype->bytes()
                                             : kSmallBytes);
    }
  }
  return bytes;
}

class CheckRun {
 public:
  CheckRun(const v1::CheckRequest& request, const Sources& sources, const CheckLimits& limits,
           const Resources& resources, StreamIntake& intake, Detail detail, v1::CheckReport& report)
      : request_(request),
        sources_(sources),
        limits_(limits),
        shared_(resources),
        alone_{nullptr, resources.space, resources.spool, resources.interrupt},
        intake_(intake),
        detail_(detail),
        report_(report),
        policy_(sources.policy ? sources.policy() : nullptr),
        slots_(request),
        room_(limits.max_outputs, resources.spool) {}

  Status Run() {
    RETURN_IF_ERROR(room_.Claim(request_.outputs_size()));
    std::vector<PlacedResult> results;
    Status bad_input;
    RETURN_IF_ERROR(InOrder(
        request_.outputs_size(), Mode::kLeading, !intake_.streams(),
        [&](int64_t index, Mode mode) { return RunOutput(static_cast<int>(index), mode); },
        [&](int64_t index, Outcome outcome) {
          intake_.Discard(static_cast<int>(index));
          bad_input.Update(outcome.bad_input);
          RETURN_IF_ERROR(room_.CheckCount(std::ssize(results) + std::ssize(outcome.results)));
          room_.LimitDetails(outcome, detailed_bytes_);
          std::ranges::move(outcome.results, std::back_inserter(results));
          return OkStatus();
        }));
    if (results.empty()) return Invalid("no output is left once only and skip are applied");
    if (bad_input.ok()) RETURN_IF_ERROR(slots_.CheckOrder(results));
    if (std::ranges::any_of(results,
                            [](const PlacedResult& one) { return IsLayer(*one.result); })) {
      ConcludeLayers(results, report_);
    } else if (slots_.selects() || slots_.ordered()) {
      std::ranges::stable_sort(results, {}, [](const PlacedResult& one) { return one.place.key; });
    }
    for (PlacedResult& placed : results)
      report_.mutable_results()->AddAllocated(placed.result.release());
    if (std::ranges::none_of(report_.results(), &v1::PrecisionResult::has_criteria)) {
      return bad_input.ok() ? Invalid("no actual has a golden, so there is nothing to compare")
                            : bad_input;
    }
    if (bad_input.ok()) RETURN_IF_ERROR(slots_.CheckCriteria());
    if (room_.dropped_details()) report_.add_notes("later results have no samples or heat maps");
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
        // Neighbours lie together in their files and in memory, so a thread takes a few at a time.
        const int64_t size = std::ssize(attempts);
        const int64_t batch = DivideUp(size, int64_t{kBatchesPerThread} * shared_.pool->size());
        SideBySide(*shared_.pool, DivideUp(size, batch), [&](int64_t number) {
          const DefaultFloatEnvironment environment;
          for (int64_t i = number * batch; i < std::min(size, (number + 1) * batch); ++i)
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
    return Outcome::Unjudged(slot, error);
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

  ListingTools ToolsFor(const Slot& slot) const {
    return {sources_.open_path, shared_.spool, request_.outputs(slot.output).actual().dtype()};
  }

  Attempt RunOutput(int index, Mode mode) {
    if (Continues(request_, index)) return Outcome();
    const v1::Output& output = request_.outputs(index);
    const Slot slot = slots_.OfOutput(index);
    if (output.actual().has_absent() || output.golden().has_absent()) {
      slots_.CriteriaFor(slot);
      return slots_.Selected(slot) ? Outcome::Unmatched(slot, output.golden().has_absent())
                                   : Outcome();
    }
    OutputFiles files(request_, index);
    Status status;
    for (int at = index, end = EndOfParts(request_, index); at < end; ++at)
      status.Update(CheckAvailable(request_.outputs(at)));
    if (status.ok())
      status = files.Open([this](int at, int input) { return OpenSource(at, input); });
    if (status.ok() && mode == Mode::kTrying && files.bytes() > kSmallBytes) return std::nullopt;
    if (status.ok()) {
      ListingTools tools = ToolsFor(slot);
      if (output.part().empty() && (!output.join().empty() || slots_.joins_some())) {
        tools.joins = [&](const std::string& name) {
          return !slots_.JoinFor(index, std::array<std::string_view, 1>{name}).empty();
        };
      }
      status = files.List(
          request_.selection(), tools,
          mode == Mode::kLeading && files.bytes() > kSmallBytes ? shared_.pool : nullptr);
    }
    return RunFiles(slot, files, status, 2, mode);
  }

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
    for (int i = 0; i < count && slots_.selects(); ++i)
      selected -= slots_.Selected(slots_.OfMatch(outer, files, i, depth)) ? 0 : 1;
    RETURN_IF_ERROR(Within(outer.context, room_.CheckCount(selected)));
    RETURN_IF_ERROR(room_.Claim(selected - 1));

    Outcome all;
    std::vector<std::vector<PlacedResult>> by_match(count);
    size_t detailed_bytes = 0;
    RETURN_IF_ERROR(InOrder(
        count, mode, files.at_rest(),
        [&](int64_t step, Mode how) -> Attempt {
          files.Advance(step);
          const int number = files.order()[step];
          const Slot slot = slots_.OfMatch(outer, files, number, depth);
          if (!slots_.Selected(slot)) return Outcome();
          return RunMatch(slot, files, matches.list[number], how);
        },
        [&](int64_t step, Outcome one) {
          all.bad_input.Update(one.bad_input);
          if (count > 1) room_.LimitDetails(one, detailed_bytes);
          by_match[files.order()[step]] = std::move(one.results);
          return intake_.status();
        }));
    for (std::vector<PlacedResult>& results : by_match)
      std::ranges::move(results, std::back_inserter(all.results));
    if (count == 0) all.NoteUncompared(outer, outer.name);
    if (!matches.left_out.empty() && !all.results.empty())
      all.NoteUncompared(outer, matches.left_out);
    return all;
  }

  Attempt RunFolded(const Slot& slot, const OutputFiles& files, const Match& match, Mode mode) {
    StatusOr<OutputFiles> inner = files.Unfold(match);
    if (!inner.ok()) return Failed(slot, inner.status());
    if (mode == Mode::kTrying && inner->bytes() > kSmallBytes) return std::nullopt;
    return RunFiles(slot, *inner, inner->List({}, ToolsFor(slot), nullptr), 3, mode);
  }

  Attempt RunMatch(const Slot& slot, const OutputFiles& files, const Match& match, Mode mode) {
    if (match.paired() && OutputFiles::IsFolded(match)) return RunFolded(slot, files, match, mode);
    const v1::Criteria& criteria = slots_.CriteriaFor(slot);
    if (!match.paired()) return Outcome::Unmatched(slot, match.entries[kGolden] == nullptr);

    if (shared_.interrupt && started_.exchange(true)) RETURN_IF_ERROR(shared_.interrupt());
    if (detail_ != Detail::kSummary) return RunPair(slot, files, match, criteria, mode, detail_);
    if (room_.claimed() >= kManyResults && criteria.standard() != kLayers) {
      Attempt brief = RunPair(slot, files, match, criteria, mode, Detail::kSummary);
      if (!brief || !IsNeedOfReport(brief->status())) return brief;
    }
    return RunPair(slot, files, match, criteria, mode, Detail::kWhole);
  }

  Attempt RunPair(const Slot& slot, const OutputFiles& files, const Match& match,
                  const v1::Criteria& criteria, Mode mode, Detail detail) {
    const auto names = slot.names();
    ASSIGN_OR_RETURN(const JoinRule join, JoinRule::Parse(slots_.JoinFor(slot.output, names)));
    StatusOr<DeclaredTensors> tensors = files.Tensors(match, join);
    if (tensors.ok() && mode == Mode::kTrying && BytesOf(*tensors) > kSmallBytes)
      return std::nullopt;
    auto result = std::make_unique<v1::PrecisionResult>();
    const auto may_be_first = [&](const v1::PrecisionResult& layer) {
      return filter_.MayBeFirst(slot.place, layer);
    };
    const Status status =
        !tensors.ok() ? tensors.status()
                      : Compare({request_, criteria, policy_.get(), names, limits_.max_tensor_bytes,
                                 files.SameTensor(match), match.incidental(), files.computed_as(),
                                 *std::move(tensors), may_be_first, detail},
                                mode == Mode::kLeading ? shared_ : alone_, *result);
    return status.ok() ? Outcome::Of(slot, std::move(result)) : Failed(slot, status);
  }

  const v1::CheckRequest& request_;
  const Sources& sources_;
  const CheckLimits& limits_;
  const Resources& shared_;
  const Resources alone_;
  StreamIntake& intake_;
  const Detail detail_;
  v1::CheckReport& report_;
  const std::shared_ptr<const Policy> policy_;
  Slots slots_;
  ResultRoom room_;
  DivergenceFilter filter_;
  size_t detailed_bytes_ = 0;
  std::atomic<bool> started_ = false;
};

}  // namespace

Status RunOutputs(const v1::CheckRequest& request, const Sources& sources,
                  const CheckLimits& limits, const Resources& resources, StreamIntake& intake,
                  Detail detail, v1::CheckReport& report) {
  return CheckRun(request, sources, limits, resources, intake, detail, report).Run();
}

}  // namespace precision
