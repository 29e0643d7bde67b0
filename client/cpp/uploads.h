// Putting one file in the server's store.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <string>

#include "client/cpp/connection.h"
#include "server/core/tensor/byte_source.h"

namespace precision {

inline constexpr int64_t kChunkBytes = 512 << 10;

// Takes the next chunk, which it may swap away, and says whether it wants more.
using TakeChunk = absl::FunctionRef<bool(std::string&)>;
// Goes through a file's chunks, from the first each time that it is called.
using ChunkReader = absl::FunctionRef<Status(TakeChunk)>;

Status ReadInto(const ByteSource& source, int64_t offset, int64_t size, std::string& out);
// ABORTED if the source changed meanwhile.
Status ReadChunks(ByteSource& source, TakeChunk take);

// One attempt. The server refuses an upload that a failed read cut short.
Status Upload(const Client::Connection& connection, grpc::ClientContext& context,
              const std::string& digest, int64_t size, ChunkReader read);

// Uploads the file unless the server has it, and gives its digest.
StatusOr<std::string> StoreFile(const Client::Connection& connection,
                                Client::Connection::Deadline deadline, int64_t size,
                                ChunkReader read);

// Whether the file or the store is at fault, and not the connection.
bool CannotStore(const Status& status);

}  // namespace precision
