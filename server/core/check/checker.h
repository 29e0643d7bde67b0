// A request in, a report out, with no transport: what the server and the local client share.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "precision/v1/precision.pb.h"
#include "server/core/check/limits.h"
#include "server/core/check/policy.h"
#include "server/core/engine/scan.h"
#include "server/core/operands/stream_intake.h"
#include "server/core/tensor/file_source.h"

namespace precision {

// See CheckReport.api_revision.
inline constexpr int kApiRevision = 4;

// Where a check finds what its request only names or leaves out. All but the first may be empty.
// They are called from several threads at once.
struct Sources {
  std::function<StatusOr<OpenedFile>(const std::string& path)> open_path = OpenFile;
  std::function<StatusOr<OpenedFile>(const std::string& sha256)> open_stored = {};
  // The bytes of a tensor with streamed_bytes, for a caller in this process that has no stream.
  std::function<StatusOr<SourcePtr>(int output, int input)> open_lent = {};
  // Called once per check; may give null.
  std::function<std::shared_ptr<const Policy>()> policy = {};
};

// What a check may leave out of its report. Each needs tensors that can be read a second time.
struct Shortcuts {
  // See CheckRequest.verdict_only.
  bool heeds_verdict_only = true;
  // For a report that will only be printed. Where there are many results, those that pass with no
  // advisory have only what the text shows of them.
  bool only_for_text = false;
};

// Safe from any thread.
class Checker {
 public:
  // The pool and the space must outlive the checker.
  Checker(ThreadPool& pool, SpoolSpace& space, Sources sources, const CheckLimits& limits,
          Shortcuts shortcuts = {})
      : pool_(pool),
        space_(space),
        sources_(std::move(sources)),
        limits_(limits),
        shortcuts_(shortcuts) {}

  // Blocks until every output is judged. A wrong tensor is a report with VERDICT_FAIL; an error,
  // with the code that the API documents, means that there is no verdict. `next` gives the
  // messages that follow the header of a stream. The report may be too large to send: see
  // FitReport.
  StatusOr<v1::CheckReport> Run(const v1::CheckRequest& request, const NextMessage& next = {},
                                const Interrupt& interrupt = {}) const;

  // The same with a spool of space() that the caller keeps for as long as the report, whose memory
  // it has claimed.
  StatusOr<v1::CheckReport> Run(const v1::CheckRequest& request, const NextMessage& next,
                                const Interrupt& interrupt, Spool& spool) const;

  Checker With(Sources sources, Shortcuts shortcuts) const {
    return {pool_, space_, std::move(sources), limits_, shortcuts};
  }

  SpoolSpace& space() const { return space_; }
  const CheckLimits& limits() const { return limits_; }
  v1::Capabilities Capabilities() const;

 private:
  // Fills in the verdict and tolerance_used, or ends in NeedsReport().
  Status RunBriefly(const v1::CheckRequest& request, const Interrupt& interrupt,
                    v1::CheckReport& report) const;

  ThreadPool& pool_;
  SpoolSpace& space_;
  const Sources sources_;
  const CheckLimits limits_;
  const Shortcuts shortcuts_;
};

// Gives a report its id and time, and the identity of its request.
void StampReport(const v1::CheckRequest& request, v1::CheckReport& report);

}  // namespace precision
