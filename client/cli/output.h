// What every command prints with, and how it ends.
#pragma once

#include <google/protobuf/message.h>

#include <chrono>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/core/base/status.h"

namespace precision {

// Ordered by gravity: a command with several outcomes exits with the highest.
enum ExitStatus { kPassed = 0, kFailed = 1, kBadInput = 2, kNoAnswer = 3 };

ExitStatus ExitStatusOf(const Status& status);

void Print(std::string_view text);
// Writes the message to standard error.
ExitStatus Complain(const Status& status);

// Whether standard output is a terminal and NO_COLOR is not set.
bool UseColour();

// proto3 JSON with the proto's own field names. Equal messages give equal text.
std::string ToJson(const google::protobuf::Message& message);
// {"`name`": [...]}, where each item is JSON.
std::string JsonList(std::string_view name, const std::vector<std::string>& items);
// The same with several lists.
using NamedItems = std::pair<std::string_view, const std::vector<std::string>&>;
std::string JsonLists(std::initializer_list<NamedItems> lists);

// Drawn on standard error if that is a terminal, once the work has taken a moment. One thread at
// a time.
class ProgressBar {
 public:
  ProgressBar();
  ~ProgressBar() { Clear(); }

  bool enabled() const { return enabled_; }
  void Show(int64_t done, int64_t total);
  void Clear();

 private:
  bool enabled_;
  bool drawn_ = false;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace precision
