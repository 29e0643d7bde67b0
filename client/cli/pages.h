// Reading a list of the history that takes a SeriesFilter.
#pragma once

#include "client/cli/commands.h"
#include "server/core/base/escape.h"
#include "server/core/check/text_fields.h"

namespace precision {

inline v1::SeriesFilter FilterOf(const HistoryQuery& query) {
  v1::SeriesFilter filter;
  CopyTexts(SubjectOf(query.subject), filter);
  filter.set_series_id(ValidUtf8(query.id));
  return filter;
}

// Calls `take` with every page of a list.
template <typename Request, typename Response, typename Take>
Status ForEachPage(const Client& client, StatusOr<Response> (Client::*list)(const Request&) const,
                   const HistoryQuery& query, Take take, Request request = {}) {
  constexpr uint32_t kPageSize = 250;
  *request.mutable_filter() = FilterOf(query);
  request.set_page_size(kPageSize);
  do {
    ASSIGN_OR_RETURN(const Response page, (client.*list)(request));
    take(page);
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return OkStatus();
}

}  // namespace precision
