#pragma once

#include <absl/time/time.h>

#include <functional>
#include <future>
#include <thread>
#include <utility>

namespace precision {

// Calls `work` on a thread of its own, once per `interval`, until it is destroyed.
class Ticker {
 public:
  Ticker(absl::Duration interval, std::function<void()> work)
      : thread_([pause = absl::ToChronoMicroseconds(interval), stopped = stop_.get_future(),
                 work = std::move(work)] {
          while (stopped.wait_for(pause) == std::future_status::timeout) work();
        }) {}
  ~Ticker() {
    stop_.set_value();
    thread_.join();
  }

 private:
  std::promise<void> stop_;
  std::thread thread_;
};

}  // namespace precision
