#include "server/service/records/journal.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <string_view>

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

// A file of the first kind holds reports, each after its size. One of the second, which release 3
// wrote, holds one.
constexpr std::string_view kGroup = ".group";
constexpr std::string_view kLone = ".report";

std::string Sized(std::string_view bytes) {
  const uint64_t size = bytes.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size).append(bytes);
}

// Takes what Sized gave from the start of `rest`. Empty if it is not all there.
std::string_view TakeSized(std::string_view& rest) {
  const uint64_t size = LittleEndian(rest, 0, 8);
  if (rest.size() < 8 || size > rest.size() - 8) return {};
  return std::exchange(rest, rest.substr(8 + size)).substr(8, size);
}

// A report is its body's size, the body, and the whole report if that is larger.
std::optional<Record> ParseReport(std::string_view content) {
  const std::string_view body = TakeSized(content);
  v1::CheckReport whole;
  if (body.empty() || !whole.ParseFromString(std::string(content.empty() ? body : content)) ||
      whole.verdict() < v1::VERDICT_PASS || whole.verdict() > v1::VERDICT_ERROR)
    return std::nullopt;
  Record record(whole);
  record.body = body;
  return record;
}

// Adds the reports that can be read. False if any cannot.
bool ParseFile(const fs::path& path, std::string_view content, std::vector<Record>& records) {
  bool sound = !content.empty();
  while (!content.empty()) {
    const size_t left = content.size();
    const std::string_view one =
        path.extension() == kLone ? std::exchange(content, {}) : TakeSized(content);
    if (content.size() == left) return false;
    std::optional<Record> record = ParseReport(one);
    sound = sound && record;
    if (record) records.push_back(*std::move(record));
  }
  return sound;
}

}  // namespace

Status Journal::Add(const v1::CheckReport& whole, const std::string& body) {
  std::string report = Sized(body);
  if (whole.ByteSizeLong() != body.size()) whole.AppendToString(&report);
  report = Sized(report);
  const Lock lock(mutex_);
  const std::shared_ptr<Group> group = next_;
  const size_t before = group->content.size();
  const int64_t more = OnDisk(before + report.size()) - (before > 0 ? OnDisk(before) : 0);
  if (bytes_ + more > max_bytes_)
    return OverLimit("the journal is at max_journal_bytes ({})", max_bytes_);
  bytes_ += more;
  if (before == 0)
    group->name = fmt::format("{:020}-{}", ToMicros(whole.create_time()), whole.report_id());
  group->content += report;
  while (!group->written && writing_) written_.Wait(mutex_);
  if (group->written) return *group->written;
  writing_ = true;
  next_ = std::make_shared<Group>();
  Status status = Unlocked(mutex_, [&] { return Within("the journal", Write(*group)); });
  if (!status.ok()) bytes_ -= OnDisk(group->content.size());
  group->written = status;
  writing_ = false;
  written_.notify_all();
  return status;
}

Status Journal::Write(const Group& group) const {
  RETURN_IF_ERROR(CreateFolders(folder_));
  const fs::path draft = folder_ / (RandomId() + ".draft");
  const fs::path name = folder_ / (group.name + std::string(kGroup));
  const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
  Status status = file.valid() ? file.WriteAt(0, group.content) : FileError(errno);
  if (status.ok()) status = file.Sync();
  if (status.ok() && rename(draft.c_str(), name.c_str()) != 0) status = FileError(errno);
  if (!status.ok()) unlink(draft.c_str());
  return status.ok() ? SyncFolder(folder_) : status;
}

std::vector<fs::path> Journal::Measure() {
  std::vector<fs::path> reports;
  int64_t bytes = 0;
  std::error_code error;
  for (fs::directory_iterator file(folder_, error), end; !error && file != end;
       file.increment(error)) {
    std::error_code gone;
    if (file->path().extension() == kGroup || file->path().extension() == kLone) {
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
    std::vector<std::pair<fs::path, bool>> files;  // And whether each is sound.
    for (size_t bytes = 0;
         next < waiting.size() && records.size() < kBatchReports && bytes < kBatchBytes; ++next) {
      const StatusOr<std::string> content = ReadWholeFile(waiting[next]);
      if (absl::IsNotFound(content.status())) continue;  // Another replica has stored it.
      if (!content.ok()) return absl::UnavailableError(content.status().message());
      bytes += content->size();
      files.emplace_back(waiting[next], ParseFile(waiting[next], *content, records));
    }
    int64_t refused = 0;
    for (const StatusOr<bool>& outcome : writer.WriteNow(records)) {
      if (!absl::IsDataLoss(outcome.status())) RETURN_IF_ERROR(outcome.status());
      refused += outcome.ok() ? 0 : 1;
    }
    dropped_ += refused;
    for (const auto& [path, sound] : files) {
      if (sound) {
        unlink(path.c_str());
      } else if (rename(path.c_str(), (path.string() + ".damaged").c_str()) == 0) {
        ++dropped_;
      }
    }
  }
  if (!waiting.empty()) Measure();
  return OkStatus();
}

}  // namespace precision
