#include "server/service/records/journal.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <optional>

#include "server/core/base/descriptor.h"
#include "server/core/base/random_id.h"
#include "server/core/formats/little_endian.h"

namespace precision {
namespace {

namespace fs = std::filesystem;

constexpr size_t kBatchReports = 200;
constexpr size_t kBatchBytes = 8 << 20;
constexpr int64_t kBlockBytes = 4096;

int64_t OnDisk(size_t size) { return (static_cast<int64_t>(size) / kBlockBytes + 1) * kBlockBytes; }

// A file holds the body's size in 8 bytes, the body, and the whole report if that is larger.
std::optional<Record> Parse(const std::string& content) {
  const uint64_t size = LittleEndian(content, 0, 8);
  if (content.size() < 8 || size == 0 || size > content.size() - 8) return std::nullopt;
  v1::CheckReport whole;
  if (!whole.ParseFromString(content.substr(content.size() > 8 + size ? 8 + size : 8)) ||
      whole.verdict() < v1::VERDICT_PASS || whole.verdict() > v1::VERDICT_ERROR)
    return std::nullopt;
  Record record(whole);
  record.body = content.substr(8, size);
  return record;
}

}  // namespace

Status Journal::Add(const v1::CheckReport& whole, const std::string& body) {
  const uint64_t size = body.size();
  std::string content = std::string(reinterpret_cast<const char*>(&size), sizeof size) + body;
  if (whole.ByteSizeLong() != size) whole.AppendToString(&content);
  if (bytes_ + OnDisk(content.size()) > max_bytes_)
    return OverLimit("the journal is at max_journal_bytes ({})", max_bytes_);
  std::error_code ignored;
  fs::create_directory(folder_, ignored);
  const fs::path draft = folder_ / (RandomId() + ".draft");
  const fs::path name =
      folder_ / fmt::format("{:020}-{}.report", ToMicros(whole.create_time()), whole.report_id());
  const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
  Status status = file.valid() ? file.WriteAt(0, content) : FileError(errno);
  if (status.ok() && rename(draft.c_str(), name.c_str()) != 0) status = FileError(errno);
  if (!status.ok()) unlink(draft.c_str());
  if (status.ok()) bytes_ += OnDisk(content.size());
  return Within("the journal", status);
}

std::vector<fs::path> Journal::Measure() {
  std::vector<fs::path> reports;
  int64_t bytes = 0;
  std::error_code error;
  for (fs::directory_iterator file(folder_, error), end; !error && file != end;
       file.increment(error)) {
    std::error_code gone;
    if (file->path().extension() == ".report") {
      const size_t size = file->file_size(gone);
      bytes += gone ? 0 : OnDisk(size);
      reports.push_back(file->path());
    } else if (const auto written = file->last_write_time(gone);
               !gone && file->path().extension() == ".draft" &&
               written < fs::file_time_type::clock::now() - std::chrono::hours(1)) {
      fs::remove(file->path(), gone);
    }
  }
  bytes_ = bytes;
  std::ranges::sort(reports);
  return reports;
}

Status Journal::Replay(Writer& writer, absl::Time deadline) {
  const Lock lock(replaying_);
  const std::vector<fs::path> waiting = Measure();
  for (size_t next = 0; next < waiting.size() && (next == 0 || absl::Now() < deadline);) {
    std::vector<Record> records;
    std::vector<fs::path> files;
    for (size_t bytes = 0;
         next < waiting.size() && records.size() < kBatchReports && bytes < kBatchBytes; ++next) {
      const StatusOr<std::string> content = ReadWholeFile(waiting[next]);
      if (absl::IsNotFound(content.status())) continue;  // Another replica has stored it.
      if (!content.ok()) return absl::UnavailableError(content.status().message());
      bytes += content->size();
      if (std::optional<Record> record = Parse(*content)) {
        records.push_back(*std::move(record));
        files.push_back(waiting[next]);
      } else {
        dropped_ +=
            rename(waiting[next].c_str(), (waiting[next].string() + ".damaged").c_str()) == 0 ? 1
                                                                                              : 0;
      }
    }
    const Writer::Outcomes outcomes = writer.WriteNow(records);
    for (size_t i = 0; i < files.size(); ++i) {
      const bool refused = absl::IsDataLoss(outcomes[i].status());
      if (!refused) RETURN_IF_ERROR(outcomes[i].status());
      dropped_ += unlink(files[i].c_str()) == 0 && refused ? 1 : 0;
    }
  }
  if (!waiting.empty()) Measure();
  return OkStatus();
}

}  // namespace precision
