// The history as one caller may use it. It is the only way to a query from outside.
#pragma once

#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "server/core/check/error_detail.h"
#include "server/service/access/principal.h"
#include "server/service/database/confined.h"
#include "server/service/history/history.h"
#include "server/service/history/request_sizes.h"

namespace precision {

// It sees only the caller's projects. Errors are those of HistoryService.
class CallerHistory {
 public:
  // `history` must outlive it.
  CallerHistory(History& history, Principal who) : history_(history), who_(std::move(who)) {}

  // Calls a query, such as one in reports.h or series.h, with a connection.
  template <typename Function, typename... Args>
  auto Read(Function function, const Args&... args) const
      -> std::invoke_result_t<Function, Database&, const Args&...> {
    RETURN_IF_ERROR(Require(Permission::kRead));
    return Select(function, args...);
  }
  Status RefreshDrifts(const v1::SeriesFilter& filter,
                       absl::Time deadline = absl::InfiniteFuture()) const {
    RETURN_IF_ERROR(CheckSizes(filter));
    return history_.RefreshDrifts(filter, deadline);
  }
  // Up to date with all that was stored before the call.
  StatusOr<v1::ListKernelsResponse> ListKernels(const v1::ListKernelsRequest& request) const;
  // One comparison runs at a time, and the others wait with no connection or memory.
  StatusOr<v1::Comparison> Compare(const v1::CompareRequest& request) const;
  StatusOr<v1::AcceptDriftsResponse> AcceptDrifts(const v1::AcceptDriftsRequest& request) const;
  StatusOr<v1::UndoAcceptResponse> UndoAccept(const v1::UndoAcceptRequest& request) const;
  StatusOr<v1::ExpectFailuresResponse> ExpectFailures(
      const v1::ExpectFailuresRequest& request) const;
  Status KeepTensors(const v1::KeptTensors& kept) const;
  StatusOr<std::string> ProjectOf(const std::string& report_id) const;

  double drift_min_ratio() const { return history_.options_.drift_min_ratio; }
  const Principal& who() const { return who_; }

 private:
  Status Require(Permission needed) const {
    return who_.May(needed) ? OkStatus()
                            : WithReason(v1::ErrorDetail::REASON_TOKEN_REFUSED,
                                         absl::PermissionDeniedError("the role is lacking"));
  }
  template <typename Argument>
  static Status CheckArgument(const Argument& argument) {
    if constexpr (std::is_base_of_v<google::protobuf::Message, Argument>)
      return CheckSizes(argument);
    return OkStatus();
  }
  template <typename Function, typename... Args>
  auto Select(Function function, const Args&... args) const
      -> std::invoke_result_t<Function, Database&, const Args&...> {
    Status sizes;
    (sizes.Update(CheckArgument(args)), ...);
    RETURN_IF_ERROR(sizes);
    return history_.readers_.Call([&](Database& whole) {
      ConfinedDatabase database(whole, who_);
      return function(database, args...);
    });
  }
  Status Write(absl::FunctionRef<Status(Database&)> work) const;
  // It sets the response's earlier_count.
  StatusOr<std::vector<v1::Drift>> DriftsToAccept(const v1::AcceptDriftsRequest& request,
                                                  v1::AcceptDriftsResponse& response) const;
  Status Accept(std::vector<v1::Drift> drifts, const std::string& id) const;

  History& history_;
  Principal who_;
};

}  // namespace precision
