#include "precision/local_judge.h"

#include <filesystem>

#include "client/cpp/request.h"
#include "server/check/checker.h"
#include "server/check/naming.h"
#include "server/check/report_size.h"

namespace precision {
namespace {

class CountedSource final : public ByteSource {
 public:
  CountedSource(SourcePtr source, std::atomic<int64_t>& count)
      : source_(std::move(source)), count_(count) {}

  int64_t size() const override { return source_->size(); }
  StatusOr<const uint8_t*> View(int64_t offset, int64_t size, uint8_t* scratch) const override {
    count_ += size;
    return source_->View(offset, size, scratch);
  }
  Status Verify() override { return source_->Verify(); }

 private:
  SourcePtr source_;
  std::atomic<int64_t>& count_;
};

int64_t FileBytes(const v1::CheckRequest& request) {
  int64_t total = 0;
  for (const v1::Output& output : request.outputs()) {
    for (int role = 0; role < RoleCount(output); ++role) {
      std::error_code error;
      const auto size = std::filesystem::file_size(TensorOf(output, role).path(), error);
      if (!error) total += static_cast<int64_t>(size);
    }
  }
  return total;
}

}  // namespace

struct LocalJudge::Engine {
  ThreadPool pool;
  SpoolSpace space{SpoolLimits()};
};

LocalJudge::LocalJudge(int threads) : engine_(new Engine{ThreadPool(threads)}) {}
LocalJudge::~LocalJudge() = default;

absl::StatusOr<v1::CheckReport> LocalJudge::Check(const Case& what,
                                                  const Progress& progress) const {
  const v1::CheckRequest request = Normalised(what);
  Sources sources{.open_lent = [&](int output, int role) { return LentBytes(what, output, role); }};
  std::atomic<int64_t> done = 0;
  Interrupt report_progress;
  if (progress) {
    sources.open_path = [&](const std::string& path) {
      StatusOr<OpenedFile> file = OpenFile(path);
      if (file.ok()) file->bytes = std::make_shared<CountedSource>(file->bytes, done);
      return file;
    };
    report_progress = [&, total = FileBytes(request)] {
      progress(std::min(done.load(), total), total);
      return OkStatus();
    };
  }
  StatusOr<v1::CheckReport> report = Checker(engine_->pool, engine_->space, std::move(sources), {})
                                         .Run(request, {}, report_progress);
  if (report.ok()) FitReport(*report);
  return report;
}

v1::Capabilities LocalJudge::GetCapabilities() const {
  return Checker(engine_->pool, engine_->space, {}, {}).Capabilities();
}

}  // namespace precision
