#include "server/core/formats/zip.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <utility>

#include "server/core/formats/format.h"
#include "server/core/formats/little_endian.h"
#include "server/core/tensor/fed_source.h"
#include "server/core/tensor/read_ahead.h"

namespace precision {
namespace {

constexpr std::string_view kLocalHeader = "PK\x03\x04";
constexpr std::string_view kCentralHeader = "PK\x01\x02";
constexpr std::string_view kEnd = "PK\x05\x06";
constexpr std::string_view kEnd64 = "PK\x06\x06";
constexpr std::string_view kEnd64Locator = "PK\x06\x07";
constexpr int64_t kInZip64 = 0xFFFFFFFF;
constexpr int kStored = 0;
constexpr int kDeflated = 8;
// Deflate cannot compress further than this.
constexpr int64_t kMaxInflation = 1032;
constexpr int64_t kInflateStep = 256 << 10;
constexpr int64_t kInputStep = 64 << 10;

// Values too large for int64_t come out negative, which every range check refuses.
int64_t Field(std::string_view bytes, size_t offset, size_t size) {
  return static_cast<int64_t>(LittleEndian(bytes, offset, size));
}

Status BadChecksum() { return Invalid("the archive is damaged: a member fails its checksum"); }

StatusOr<std::string> ReadDirectory(ByteSource& file) {
  // A comment may follow the end record, but hardly ever does.
  std::string tail;
  for (const int comment : {0, 0xFFFF}) {
    const int64_t tail_size = std::min<int64_t>(file.size(), 20 + 22 + comment);
    ASSIGN_OR_RETURN(tail, file.Fetch(file.size() - tail_size, tail_size));
    if (tail.size() >= 22 && tail.compare(tail.size() - 22, 4, kEnd) == 0) break;
  }
  const size_t end = tail.size() < 22 ? std::string::npos : tail.rfind(kEnd, tail.size() - 22);
  if (end == std::string::npos) return Invalid("the archive has no directory; it may be cut short");
  int64_t size = Field(tail, end + 12, 4);
  int64_t offset = Field(tail, end + 16, 4);
  if (end >= 20 && tail.compare(end - 20, 4, kEnd64Locator) == 0) {
    ASSIGN_OR_RETURN(const std::string record, file.Fetch(Field(tail, end - 12, 8), 56));
    if (!record.starts_with(kEnd64)) return Invalid("the archive's zip64 record is damaged");
    size = Field(record, 40, 8);
    offset = Field(record, 48, 8);
  }
  if (size > kMaxHeaderBytes) return OverLimit("the directory is over {} bytes", kMaxHeaderBytes);
  return file.Fetch(offset, size);
}

void ApplyZip64(std::string_view extra, ZipMember& member) {
  while (extra.size() >= 4 && Field(extra, 0, 2) != 1) {
    extra.remove_prefix(std::min<size_t>(extra.size(), 4 + Field(extra, 2, 2)));
  }
  size_t at = 4;
  for (int64_t* const value : {&member.size, &member.stored_size, &member.header_offset}) {
    if (*value != kInZip64 || at + 8 > extra.size()) continue;
    *value = Field(extra, at, 8);
    at += 8;
  }
}

class Inflater {
 public:
  Inflater(SourcePtr deflated, uint32_t crc) : deflated_(std::move(deflated)), expected_crc_(crc) {
    isal_inflate_init(&stream_);
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;

  Status Pump(FedSource& out) {
    const int64_t left = out.size() - out.received();
    // Inflating is most of the check, so each of its files gets a thread. The first piece does
    // without, as it may be wanted for its header alone.
    if (!ahead_ && out.received() > 0 && left > kInflateStep && deflated_->AtRest())
      ahead_ = ReadAhead::Start(left, std::bind_front(&Inflater::Inflate, this));
    ASSIGN_OR_RETURN(std::string bytes, ahead_ ? ahead_->Take() : Inflate(left));
    return out.Feed(std::move(bytes));
  }

 private:
  StatusOr<std::string> Inflate(int64_t left) {
    std::string bytes(std::min(kInflateStep, left), '\0');
    auto* const data = reinterpret_cast<uint8_t*>(bytes.data());
    stream_.next_out = data;
    stream_.avail_out = bytes.size();
    while (stream_.avail_out > 0) {
      if (stream_.avail_in == 0) {
        ASSIGN_OR_RETURN(input_,
                         deflated_->Fetch(read_, std::min(kInputStep, deflated_->size() - read_)));
        read_ += std::ssize(input_);
        stream_.next_in = reinterpret_cast<uint8_t*>(input_.data());
        stream_.avail_in = input_.size();
      }
      const uint32_t room = stream_.avail_out;
      if (isal_inflate(&stream_) != ISAL_DECOMP_OK)
        return Invalid("the archive is damaged: a member cannot be inflated");
      if (stream_.avail_out == room &&
          (stream_.block_state == ISAL_BLOCK_FINISH || input_.empty() || stream_.avail_in > 0)) {
        return Invalid("the archive is damaged: a member ends too early");
      }
    }
    crc_ = crc32_gzip_refl(crc_, data, bytes.size());
    if (std::ssize(bytes) == left && expected_crc_ != 0 && crc_ != expected_crc_)
      return BadChecksum();
    return bytes;
  }

  SourcePtr deflated_;
  uint32_t expected_crc_;
  inflate_state stream_;
  std::string input_;
  int64_t read_ = 0;
  uint32_t crc_ = 0;
  std::unique_ptr<ReadAhead> ahead_;  // Last, as it uses the others until it is destroyed.
};

// A member's bytes, with the memory that reading them takes.
class LentSource final : public ForwardingSource {
 public:
  LentSource(SourcePtr source, std::unique_ptr<MemoryLoan> loan)
      : ForwardingSource(std::move(source)), loan_(std::move(loan)) {}

 private:
  std::unique_ptr<MemoryLoan> loan_;
};

}  // namespace

bool StartsAsZip(std::string_view head) {
  return head.starts_with(kLocalHeader) || (head.starts_with(kEnd) && head.size() == 22);
}

StatusOr<std::vector<ZipMember>> ListZip(ByteSource& file) {
  ASSIGN_OR_RETURN(const std::string directory, ReadDirectory(file));
  std::vector<ZipMember> members;
  for (std::string_view rest = directory; !rest.empty();) {
    const size_t name_size = Field(rest, 28, 2);
    const size_t extra_size = Field(rest, 30, 2);
    const size_t total = 46 + name_size + extra_size + Field(rest, 32, 2);
    if (!rest.starts_with(kCentralHeader) || total > rest.size()) {
      return Invalid("the archive's directory is damaged");
    }
    ZipMember member{.name = std::string(rest.substr(46, name_size)),
                     .flags = static_cast<int>(Field(rest, 8, 2)),
                     .method = static_cast<int>(Field(rest, 10, 2)),
                     .crc = static_cast<uint32_t>(Field(rest, 16, 4)),
                     .stored_size = Field(rest, 20, 4),
                     .size = Field(rest, 24, 4),
                     .header_offset = Field(rest, 42, 4)};
    ApplyZip64(rest.substr(46 + name_size, extra_size), member);
    // The second is where macOS puts metadata when it compresses a folder.
    if (!member.name.ends_with('/') && !member.name.starts_with("__MACOSX/")) {
      members.push_back(std::move(member));
    }
    if (members.size() > kMaxTensorsPerFile + 64) {
      return OverLimit("the archive has more than {} members", kMaxTensorsPerFile);
    }
    rest.remove_prefix(total);
  }
  return members;
}

StatusOr<SourcePtr> OpenZipMember(const SourcePtr& file, const ZipMember& member, Spool& spool) {
  if ((member.flags & 1) != 0) return Invalid("the archive is encrypted");
  if (member.method != kStored && member.method != kDeflated) {
    return Invalid("compression method {} is not supported; use deflate or none", member.method);
  }
  ASSIGN_OR_RETURN(const std::string header, file->Fetch(member.header_offset, 30));
  const int64_t offset = member.header_offset + 30 + Field(header, 26, 2) + Field(header, 28, 2);
  if (!header.starts_with(kLocalHeader) || member.stored_size < 0 || member.size < 0 ||
      member.stored_size > file->size() - offset ||
      (member.method == kStored ? member.size != member.stored_size
                                : member.size / kMaxInflation > member.stored_size)) {
    return Invalid("the archive is damaged: a member's place or size is impossible");
  }
  // Members are read in any order, so none may release the bytes before it.
  SourcePtr stored = Slice(Retain(file), offset, member.stored_size);
  auto loan = std::make_unique<MemoryLoan>(spool.memory());
  if (member.method == kDeflated) {
    RETURN_IF_ERROR(loan->Add(sizeof(Inflater) + std::min(kInputStep, member.stored_size) +
                              std::min(kInflateStep, member.size)));
    auto inflater = std::make_shared<Inflater>(std::move(stored), member.crc);
    const auto pump = [inflater](FedSource& out) { return inflater->Pump(out); };
    return std::make_shared<LentSource>(std::make_shared<FedSource>(member.size, spool, pump),
                                        std::move(loan));
  }
  if (member.crc == 0 || member.size > kMaxChecksummedStoredBytes) return stored;
  if (const auto mapped =
          member.size >= kLeastMappedBytes ? stored->Map(0, member.size) : nullptr) {
    if (crc32_gzip_refl(0, mapped.get(), member.size) != member.crc) return BadChecksum();
    return stored;
  }
  RETURN_IF_ERROR(loan->Add(member.size));
  ASSIGN_OR_RETURN(std::string bytes, stored->Fetch(0, member.size));
  if (crc32_gzip_refl(0, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()) !=
      member.crc) {
    return BadChecksum();
  }
  return std::make_shared<LentSource>(OwnBytes(std::move(bytes)), std::move(loan));
}

}  // namespace precision
