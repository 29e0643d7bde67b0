// Zip archives, as far as NumPy and PyTorch write them. libzip does not tell where a member's
// bytes lie, and without that a stored member could not be read in place by many threads.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/core/tensor/byte_source.h"
#include "server/core/tensor/spool.h"

namespace precision {

struct ZipMember {
  std::string name;
  int flags = 0;
  int method = 0;
  uint32_t crc = 0;
  int64_t stored_size = 0;
  int64_t size = 0;
  int64_t header_offset = 0;
};

// Checksumming a larger stored member would cost more than comparing it.
inline constexpr int64_t kMaxChecksummedStoredBytes = 4 << 20;

bool StartsAsZip(std::string_view head);

// The files, without the folders, that the central directory lists.
StatusOr<std::vector<ZipMember>> ListZip(ByteSource& file);

// A deflated member is inflated as its bytes are awaited, and its checksum is checked before the
// last of them are given out. A checksum of 0 means that the writer computed none.
StatusOr<SourcePtr> OpenZipMember(const SourcePtr& file, const ZipMember& member, Spool& spool);

}  // namespace precision
