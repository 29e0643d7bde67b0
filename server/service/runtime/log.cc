#include "server/service/runtime/log.h"

#include <spdlog/async.h>
#include <spdlog/details/null_mutex.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <thread>

#include "server/core/base/escape.h"
#include "server/core/base/numbers.h"

namespace precision {
namespace {

constexpr size_t kMaxValueBytes = 2000;
constexpr size_t kQueuedLines = 4096;

bool IsPlain(char c) { return c > ' ' && c < 0x7F && c != '"' && c != '=' && c != '\\'; }

}  // namespace

// Standard error, for the queue's one thread. Waking that thread for each line would slow small
// checks, so once it has caught up it sleeps while more lines gather.
class BatchingSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  explicit BatchingSink(spdlog::details::thread_pool& queue) : queue_(queue) {}
  ~BatchingSink() override { WriteLines(); }

  int64_t flushes() const { return flushes_; }

 private:
  // Half of what a pipe takes in one piece, so that other writers do not split a line.
  static constexpr size_t kBatchBytes = 2048;
  static constexpr auto kPause = std::chrono::milliseconds(20);

  void sink_it_(const spdlog::details::log_msg& message) override {
    formatter_->format(message, lines_);
    const bool caught_up = queue_.queue_size() == 0;
    if (caught_up || lines_.size() >= kBatchBytes) WriteLines();
    if (caught_up) std::this_thread::sleep_for(kPause);
  }

  void flush_() override {
    WriteLines();
    ++flushes_;
  }

  void WriteLines() {
    std::fwrite(lines_.data(), 1, lines_.size(), stderr);
    lines_.clear();
  }

  spdlog::details::thread_pool& queue_;
  spdlog::memory_buf_t lines_;
  std::atomic<int64_t> flushes_ = 0;
};

Log::Log(bool json, Level least)
    : json_(json),
      least_(least),
      queue_(std::make_shared<spdlog::details::thread_pool>(kQueuedLines, 1)),
      sink_(std::make_shared<BatchingSink>(*queue_)),
      logger_(std::make_shared<spdlog::async_logger>(
          "", sink_, queue_, spdlog::async_overflow_policy::overrun_oldest)) {
  logger_->set_pattern(
      json ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v})" : "%Y-%m-%dT%H:%M:%S.%eZ %l %v",
      spdlog::pattern_time_type::utc);
}

void Log::Write(Level level, std::string_view event, const Fields& fields) const {
  if (level < least_) return;
  std::string line = json_ ? R"("event":)" + JsonString(event) : std::string(event);
  for (const Field& field : fields) {
    std::string value;
    if (const double* const number = std::get_if<double>(&field.value)) {
      value = std::isfinite(*number) || !json_ ? Brief(*number) : JsonString(Brief(*number));
    } else {
      const std::string_view text =
          std::get<std::string_view>(field.value).substr(0, kMaxValueBytes);
      if (text.empty()) continue;
      value = !json_ && std::ranges::all_of(text, IsPlain) ? std::string(text) : JsonString(text);
    }
    line.append(json_ ? ",\"" : " ").append(field.key).append(json_ ? "\":" : "=").append(value);
  }
  constexpr spdlog::level::level_enum kLevels[] = {spdlog::level::info, spdlog::level::warn,
                                                   spdlog::level::err};
  logger_->log(kLevels[static_cast<int>(level)], spdlog::string_view_t(line));
  if (const size_t dropped = queue_->overrun_counter();
      dropped > dropped_ && queue_->queue_size() < kQueuedLines / 2) {
    Warn("the log was not read in time",
         {{"dropped_lines", static_cast<double>(dropped - dropped_.exchange(dropped))}});
  }
}

void Log::Flush() const {
  const int64_t before = sink_->flushes();
  logger_->flush();
  for (int tries = 0; tries < 1000 && sink_->flushes() == before; ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace precision
