#pragma once

#include <absl/synchronization/notification.h>
#include <absl/time/time.h>

#include <functional>
#include <thread>

namespace precision {

// Calls `work` on a thread of its own, once per `interval`, until it is destroyed.
class Ticker {
 public:
  Ticker(absl::Duration interval, std::function<void()> work)
      : thread_([this, interval, work = std::move(work)] {
          while (!stop_.WaitForNotificationWithTimeout(interval)) work();
        }) {}
  ~Ticker() {
    stop_.Notify();
    thread_.join();
  }

 private:
  absl::Notification stop_;
  std::thread thread_;
};

}  // namespace precision
