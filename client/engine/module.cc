// The engine as a shared library with a C interface, which precision_engine loads with ctypes.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <span>
#include <string>
#include <utility>

#include "client/engine/lent_array.h"
#include "precision/report.h"
#include "server/core/check/alike_outputs.h"
#include "server/core/check/checker.h"
#include "server/core/check/report_size.h"

namespace precision {
namespace {

struct Engine {
  ThreadPool pool{0};
  // Room for several of a device's large pieces.
  SpoolSpace space{{.max_buffer_bytes = 256 << 20, .max_check_buffer_bytes = 128 << 20}};
};

// precision_engine.Call has the same in Python.
struct Call {
  const char* request;  // A CheckRequest.
  int64_t request_size;
  const LentArray* arrays;  // Sorted by output and input.
  int64_t count;
  // Gives the next piece of one of the arrays, or returns false. Called from any thread.
  bool (*next_piece)(int64_t array, Piece* piece);
  int32_t fragile;
  int32_t cancelled;  // Another thread may set it.

  // The rest is the answer: a CheckReport, and enough of it for a caller who will not read it.
  char* reply;
  int64_t reply_size;
  int32_t verdict;
  int32_t has_warnings;
  double tolerance_used;  // Negative if it has none.
};

std::string Serialized(v1::CheckReport& report, bool with_text) {
  // Nearly every report fits, and measuring it first would be a second walk over it.
  if (!with_text) {
    if (std::string bytes = report.SerializeAsString(); bytes.size() <= kMaxReportBytes)
      return bytes;
  }
  FitReport(report);
  if (with_text) AttachText(ReportText(report), report);
  return report.SerializeAsString();
}

void SumUp(const v1::CheckReport& report, Call& call) {
  call.verdict = report.verdict();
  call.tolerance_used = report.has_tolerance_used() ? report.tolerance_used() : -1;
  for (const v1::PrecisionResult& result : report.results()) {
    if (result.has_tolerance_used())
      call.tolerance_used = std::max(call.tolerance_used, result.tolerance_used());
    call.has_warnings |= std::ranges::any_of(result.findings(), &v1::Finding::blind) ? 1 : 0;
  }
}

StatusOr<SourcePtr> Open(const Call& call, int output, int input, Engine& engine, Spool& spool) {
  const std::span arrays(call.arrays, call.count);
  const auto place = [](const LentArray& one) { return std::pair(one.output, one.input); };
  const auto found = std::ranges::lower_bound(arrays, std::pair(output, input), {}, place);
  if (found == arrays.end() || place(*found) != std::pair(output, input))
    return Invalid("its memory was not lent");
  if (found->tensor.device.device_type == kDLCPU)
    return OpenLent(*found, call.fragile != 0, engine.space.budget().bands);
  const auto next = [&call, array = found - arrays.begin()]() -> StatusOr<Piece> {
    if (Piece piece{}; call.next_piece(array, &piece)) return piece;
    return absl::CancelledError("the caller could not give its bytes");
  };
  return OpenInPieces(static_cast<int64_t>(found->tensor.byte_offset), next, spool);
}

// The messages of so many outputs are freed on the pool, so that the caller does not wait for it.
constexpr int kSlowToFree = 64;

StatusOr<std::string> Check(Engine& engine, Call& call) {
  v1::CheckRequest request;
  if (!request.ParseFromArray(call.request, static_cast<int>(call.request_size)))
    return Invalid("the request is malformed");
  const Interrupt interrupt = [&call] {
    return __atomic_load_n(&call.cancelled, __ATOMIC_RELAXED) != 0
               ? absl::CancelledError("interrupted")
               : OkStatus();
  };
  Spool spool(engine.space, interrupt);
  Sources sources{
      .open_lent = [&](int output, int input) { return Open(call, output, input, engine, spool); }};
  // Pieces come only once.
  const Shortcuts shortcuts{.heeds_verdict_only = call.next_piece == nullptr};
  ASSIGN_OR_RETURN(v1::CheckReport report,
                   Checker(engine.pool, engine.space, std::move(sources), {}, shortcuts)
                       .Run(request, {}, interrupt, spool));
  SumUp(report, call);
  std::string bytes = Serialized(report, request.want_text());
  if (report.results_size() >= kSlowToFree) {
    engine.pool.Submit([done = std::pair(std::move(request), std::move(report))] { return false; });
  }
  return bytes;
}

// Gives the status code, and the message or the error's text in memory from malloc.
template <typename Work>
int Answer(char** reply, int64_t* size, const Work& work) {
  StatusOr<std::string> outcome;
  try {
    outcome = work();
  } catch (const std::exception& error) {
    outcome = absl::InternalError(error.what());
  }
  const std::string bytes = outcome.ok() ? std::move(*outcome) : Message(outcome.status());
  *reply = static_cast<char*>(std::malloc(bytes.size() + 1));
  *size = *reply != nullptr ? static_cast<int64_t>(bytes.copy(*reply, bytes.size())) : 0;
  return static_cast<int>(*reply != nullptr ? outcome.status().code() : StatusCode::kInternal);
}

}  // namespace

extern "C" {

// An engine lasts as long as its process, and a forked child needs its own.
void* precision_engine_create() { return new Engine; }

int precision_engine_run(void* engine, Call* call) {
  return Answer(&call->reply, &call->reply_size,
                [&] { return Check(*static_cast<Engine*>(engine), *call); });
}

// Null if the criteria, which are serialised, the dtypes or the shape are bad.
void* precision_engine_alike(const char* bytes, int64_t size, const char* actual_dtype,
                             const char* golden_dtype, const int64_t* shape, int64_t rank) {
  v1::Criteria criteria;
  if (!criteria.ParseFromArray(bytes, static_cast<int>(size))) return nullptr;
  auto alike = AlikeOutputs::Create(std::move(criteria), {actual_dtype, golden_dtype},
                                    {shape, shape + rank});
  return alike.ok() ? new AlikeOutputs(*std::move(alike)) : nullptr;
}

void precision_engine_free_alike(void* alike) { delete static_cast<AlikeOutputs*>(alike); }

// `addresses` has the actual's and the golden's of each output in turn. If all pass with no
// warning, it gives their largest tolerance_used, or -1 if they have none. Else it gives NaN.
double precision_engine_judge_alike(void* engine, const void* alike, const char* const* addresses,
                                    int64_t count, int32_t fragile) {
  auto& [pool, space] = *static_cast<Engine*>(engine);
  const auto open = [&](int64_t output, int operand, int64_t size) {
    return OpenMemory({addresses[2 * output + operand], static_cast<size_t>(size)}, fragile != 0);
  };
  try {
    Spool spool(space);
    const StatusOr<Number> used =
        static_cast<const AlikeOutputs*>(alike)->Judge(count, open, {&pool, space, spool, {}});
    return used.ok() ? used->value_or(-1) : NAN;
  } catch (const std::exception&) {
    return NAN;
  }
}

// Gives the same CheckReport with its text.
int precision_engine_add_text(const char* bytes, int64_t count, char** reply, int64_t* size) {
  return Answer(reply, size, [&]() -> StatusOr<std::string> {
    v1::CheckReport report;
    if (!report.ParseFromArray(bytes, static_cast<int>(count)))
      return Invalid("the report is malformed");
    return Serialized(report, true);
  });
}

int precision_engine_capabilities(void* engine, char** reply, int64_t* size) {
  auto& [pool, space] = *static_cast<Engine*>(engine);
  return Answer(reply, size, [checker = Checker(pool, space, {}, {})] {
    return checker.Capabilities().SerializeAsString();
  });
}

void precision_engine_free(char* reply) { std::free(reply); }
}

}  // namespace precision
