// Structured logging: one line per event, as text or JSON.
#pragma once

#include <atomic>
#include <memory>
#include <string_view>
#include <variant>
#include <vector>

namespace spdlog {
class logger;
namespace details {
class thread_pool;
}
}  // namespace spdlog

namespace precision {

class BatchingSink;

// Safe from any thread. Values are escaped, so no text from a user can forge or break a line.
class Log {
 public:
  enum class Level { kInfo, kWarning, kError };
  struct Field {
    std::string_view key;
    std::variant<std::string_view, double> value;  // Empty text is left out.
  };
  using Fields = std::vector<Field>;

  // Writes to standard error, on a thread of its own. If that falls behind, lines are dropped, and
  // a later one says how many.
  Log(bool json, Level least);

  void Write(Level level, std::string_view event, const Fields& fields) const;
  void Info(std::string_view event, const Fields& fields = {}) const {
    Write(Level::kInfo, event, fields);
  }
  void Warn(std::string_view event, const Fields& fields = {}) const {
    Write(Level::kWarning, event, fields);
  }

  // Waits a moment for the lines that are queued.
  void Flush() const;

 private:
  bool json_;
  Level least_;
  std::shared_ptr<spdlog::details::thread_pool> queue_;
  std::shared_ptr<BatchingSink> sink_;
  std::shared_ptr<spdlog::logger> logger_;
  mutable std::atomic<size_t> dropped_ = 0;  // As far as has been said.
};

}  // namespace precision
