#include "client/cpp/uploads.h"

#include <algorithm>

#include "client/cpp/outflow.h"
#include "server/core/base/sha256.h"

namespace precision {

Status ReadInto(const ByteSource& source, int64_t offset, int64_t size, std::string& out) {
  out.resize(size);
  auto* const room = reinterpret_cast<uint8_t*>(out.data());
  ASSIGN_OR_RETURN(const uint8_t* const bytes, source.View(offset, size, room));
  if (bytes != room) std::copy_n(bytes, size, room);
  return OkStatus();
}

Status ReadChunks(ByteSource& source, TakeChunk take) {
  std::string chunk;
  for (int64_t offset = 0; offset < source.size(); offset += kChunkBytes) {
    RETURN_IF_ERROR(ReadInto(source, offset, std::min(kChunkBytes, source.size() - offset), chunk));
    if (!take(chunk)) break;
  }
  return source.Verify();
}

Status Upload(const Client::Connection& connection, grpc::ClientContext& context,
              const std::string& digest, int64_t size, ChunkReader read) {
  v1::UploadGoldenResponse response;
  Outflow<v1::UploadGoldenRequest> stream(
      connection, context, [&] { return connection.goldens->UploadGolden(&context, &response); });
  v1::UploadGoldenRequest message;
  message.mutable_header()->set_sha256(digest);
  message.mutable_header()->set_size(size);
  const auto write = [&](std::string& chunk) {
    message.mutable_data()->swap(chunk);
    return stream.Write(message);
  };
  if (stream.Write(message)) read(write).IgnoreError();
  return StatusOfCall(context, stream.Finish());
}

StatusOr<std::string> StoreFile(const Client::Connection& connection,
                                Client::Connection::Deadline deadline, int64_t size,
                                ChunkReader read) {
  Sha256 hash;
  RETURN_IF_ERROR(read([&](const std::string& chunk) { return hash.Add(chunk), true; }));
  std::string digest = hash.Finish();
  v1::FindMissingGoldensRequest asked;
  asked.add_digests(digest);
  ASSIGN_OR_RETURN(const auto missing,
                   connection.Call(*connection.goldens,
                                   &v1::GoldenService::Stub::FindMissingGoldens, asked, deadline));
  if (missing.digests().empty()) return digest;
  RETURN_IF_ERROR(connection.Retry(
      deadline, [&](auto& context) { return Upload(connection, context, digest, size, read); }));
  return digest;
}

bool CannotStore(const Status& status) {
  return IsBadInput(status) || absl::IsFailedPrecondition(status);
}

}  // namespace precision
