#include "precision/local_judge.h"

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>

#include "client/cpp/request.h"
#include "precision/report.h"
#include "server/core/base/descriptor.h"
#include "server/core/base/mutex.h"
#include "server/core/check/checker.h"
#include "server/core/check/report_size.h"
#include "server/core/tensor/inputs.h"

namespace precision {
namespace {

class CountedSource final : public ForwardingSource {
 public:
  CountedSource(SourcePtr source, std::atomic<int64_t>& count)
      : ForwardingSource(std::move(source)), count_(count) {}

  StatusOr<const uint8_t*> View(int64_t offset, int64_t size, uint8_t* scratch) const override {
    count_ += size;
    return ForwardingSource::View(offset, size, scratch);
  }
  std::shared_ptr<const uint8_t> Map(int64_t offset, int64_t size) const override {
    std::shared_ptr<const uint8_t> mapped = ForwardingSource::Map(offset, size);
    if (mapped != nullptr) count_ += size;
    return mapped;
  }

 private:
  std::atomic<int64_t>& count_;
};

int64_t FileBytes(const v1::CheckRequest& request) {
  int64_t total = 0;
  for (const v1::Output& output : request.outputs()) {
    for (const int input : InputsOf(output)) {
      for (const v1::Folder::File& file : TensorOf(output, input).folder().files())
        total += file.size();
      std::error_code error;
      const auto size = std::filesystem::file_size(TensorOf(output, input).path(), error);
      if (!error) total += static_cast<int64_t>(size);
    }
  }
  return total;
}

}  // namespace

struct LocalJudge::Engine {
  ThreadPool pool;
  SpoolSpace space{SpoolLimits()};
  std::shared_ptr<const Policy> policy = {};
  Shortcuts shortcuts = {};
};

LocalJudge::LocalJudge(int threads) : engine_(new Engine{ThreadPool(threads)}) {}
LocalJudge::~LocalJudge() = default;

absl::StatusOr<v1::CheckReport> LocalJudge::Check(const Case& what,
                                                  const Progress& progress) const {
  const v1::CheckRequest request = Normalised(what);
  Sources sources{
      .open_lent = [&](int output, int input) { return LentBytes(what, output, input); }};
  sources.policy = [this] { return engine_->policy; };
  std::atomic<int64_t> done = 0;
  Mutex turn;
  Interrupt report_progress;
  if (progress) {
    sources.open_path = [&](const std::string& path) {
      StatusOr<OpenedFile> file = OpenFile(path);
      if (file.ok()) file->bytes = std::make_shared<CountedSource>(file->bytes, done);
      return file;
    };
    report_progress = [&, total = FileBytes(request)] {
      const Lock lock(turn);
      progress(std::min(done.load(), total), total);
      return OkStatus();
    };
  }
  StatusOr<v1::CheckReport> report =
      Checker(engine_->pool, engine_->space, std::move(sources), {}, engine_->shortcuts)
          .Run(request, {}, report_progress);
  if (report.ok()) FitReport(*report);
  if (report.ok() && request.want_text()) AttachText(ReportText(*report), *report);
  return report;
}

absl::Status LocalJudge::LoadPolicy(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadWholeFile(path));
  ASSIGN_OR_RETURN(Policy policy, Within(path, Policy::Parse(text)));
  engine_->policy = std::make_shared<const Policy>(std::move(policy));
  return OkStatus();
}

void LocalJudge::OnlyForText() { engine_->shortcuts.only_for_text = true; }

v1::Capabilities LocalJudge::GetCapabilities() const {
  return Checker(engine_->pool, engine_->space, {}, {}).Capabilities();
}

}  // namespace precision
