#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>

#include "server/service/goldens/golden_store.h"
#include "server/service/rpc/admission.h"
#include "server/service/rpc/lanes.h"
#include "server/service/rpc/stream_watch.h"

namespace precision {

// `store` may be null. The pointer and the references must outlive the service.
std::unique_ptr<grpc::Service> NewGoldenService(Admission& admission, StreamWatch& watch,
                                                Lanes& lanes, GoldenStore* store);

}  // namespace precision
