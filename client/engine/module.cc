// The engine as a shared library with a C interface, which precision_engine loads with ctypes.

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "client/engine/lent_array.h"
#include "precision/report.h"
#include "server/core/check/checker.h"
#include "server/core/check/report_size.h"

namespace precision {
namespace {

struct Engine {
  ThreadPool pool{0};
  SpoolSpace space{SpoolLimits()};
};

StatusOr<std::string> Check(Engine& engine, std::string_view bytes,
                            std::span<const LentArray> arrays, const int32_t& cancelled) {
  v1::CheckRequest request;
  if (!request.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    return Invalid("the request is malformed");
  const auto place = [](const LentArray& one) { return std::pair(one.output, one.input); };
  Sources sources{.open_lent = [&](int output, int input) -> StatusOr<SourcePtr> {
    const auto found = std::ranges::lower_bound(arrays, std::pair(output, input), {}, place);
    if (found == arrays.end() || place(*found) != std::pair(output, input))
      return Invalid("its memory was not lent");
    return OpenLent(*found, engine.space.budget().bands);
  }};
  const Interrupt interrupt = [&cancelled] {
    return __atomic_load_n(&cancelled, __ATOMIC_RELAXED) != 0 ? absl::CancelledError("interrupted")
                                                              : OkStatus();
  };
  ASSIGN_OR_RETURN(
      v1::CheckReport report,
      Checker(engine.pool, engine.space, std::move(sources), {}).Run(request, {}, interrupt));
  FitReport(report);
  if (request.want_text()) AttachText(ReportText(report), report);
  return report.SerializeAsString();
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

// `request` is a CheckRequest, and the reply a CheckReport. `arrays` are sorted by output and
// input. Another thread may set `*cancelled`.
int precision_engine_check(void* engine, const char* request, int64_t request_size,
                           const LentArray* arrays, int64_t count, const int32_t* cancelled,
                           char** reply, int64_t* size) {
  return Answer(reply, size, [&] {
    return Check(*static_cast<Engine*>(engine), {request, static_cast<size_t>(request_size)},
                 {arrays, static_cast<size_t>(count)}, *cancelled);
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
