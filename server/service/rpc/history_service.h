#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "server/service/goldens/golden_store.h"
#include "server/service/history/history.h"
#include "server/service/rpc/admission.h"

namespace precision {

// The pointers may be null. They and `admission` must outlive the service.
std::unique_ptr<grpc::Service> NewHistoryService(Admission& admission, History* history,
                                                 GoldenStore* goldens);

}  // namespace precision
