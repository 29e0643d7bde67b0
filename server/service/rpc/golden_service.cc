#include "server/service/rpc/golden_service.h"

#include <algorithm>
#include <string>
#include <string_view>

#include "precision/v1/goldens.grpc.pb.h"
#include "server/service/goldens/caller_goldens.h"
#include "server/service/rpc/inflow.h"

namespace precision {
namespace {

using Context = grpc::ServerContext;

Status NoStore() {
  return absl::FailedPreconditionError("this server stores no goldens; start it with --state-dir");
}

class GoldenService final : public v1::GoldenService::Service {
 public:
  GoldenService(Admission& admission, StreamWatch& watch, Lanes& lanes, GoldenStore* store)
      : admission_(admission), watch_(watch), lanes_(lanes), store_(store) {}

  grpc::Status FindMissingGoldens(Context* context, const v1::FindMissingGoldensRequest* request,
                                  v1::FindMissingGoldensResponse* response) override {
    return admission_.ServeInSlot(
        *context, "FindMissingGoldens", [&](const Principal& who) -> Status {
          if (store_ == nullptr) return NoStore();
          for (const std::string& digest : request->digests()) {
            RETURN_IF_ERROR(CheckWanted(*context));
            ASSIGN_OR_RETURN(const bool present, CallerGoldens(*store_, who).Contains(digest));
            if (!present) response->add_digests(digest);
          }
          return OkStatus();
        });
  }

  grpc::Status DownloadGolden(Context* context, const v1::DownloadGoldenRequest* request,
                              grpc::ServerWriter<v1::DownloadGoldenResponse>* writer) override {
    return admission_.Serve(
        *context, "DownloadGolden", Permission::kRead, [&](const Principal& who) -> Status {
          constexpr int64_t kChunkBytes = 512 << 10;
          if (store_ == nullptr) return NoStore();
          const StatusOr<OpenedFile> file = CallerGoldens(*store_, who).Open(request->sha256());
          if (absl::IsFailedPrecondition(file.status()))
            return absl::NotFoundError(
                "the store does not have this file; it may have been evicted");
          RETURN_IF_ERROR(file.status());
          ByteSource& bytes = *file->bytes;
          v1::DownloadGoldenResponse message;
          for (int64_t offset = 0; offset < bytes.size(); offset += kChunkBytes) {
            ASSIGN_OR_RETURN(*message.mutable_data(),
                             bytes.Fetch(offset, std::min(kChunkBytes, bytes.size() - offset)));
            if (!writer->Write(message)) return absl::CancelledError("the caller has gone");
          }
          return OkStatus();
        });
  }

  grpc::Status UploadGolden(Context* context, grpc::ServerReader<v1::UploadGoldenRequest>* reader,
                            v1::UploadGoldenResponse* /*response*/) override {
    return admission_.ServeStream(*context, "UploadGolden", [&](const Principal& who) -> Status {
      if (store_ == nullptr) return NoStore();
      Inflow inflow(watch_, lanes_, *context);
      v1::UploadGoldenRequest first;
      ASSIGN_OR_RETURN(const bool got, inflow.Next(*reader, first));
      if (!got || !first.has_header()) return Invalid("a stream must start with a header");
      v1::UploadGoldenRequest message;
      return CallerGoldens(*store_, who)
          .Add(first.header().sha256(), first.header().size(), [&]() -> StatusOr<std::string_view> {
            do {
              ASSIGN_OR_RETURN(const bool more, inflow.Next(*reader, message));
              if (!more) return "";
              if (!message.has_data()) return Invalid("only data may follow the header");
            } while (message.data().empty());
            return message.data();
          });
    });
  }

 private:
  Admission& admission_;
  StreamWatch& watch_;
  Lanes& lanes_;
  GoldenStore* const store_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewGoldenService(Admission& admission, StreamWatch& watch,
                                                Lanes& lanes, GoldenStore* store) {
  return std::make_unique<GoldenService>(admission, watch, lanes, store);
}

}  // namespace precision
