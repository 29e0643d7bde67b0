#pragma once

#include <absl/synchronization/mutex.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "server/base/descriptor.h"

namespace precision {

// A value parsed from files, which can be replaced while it is in use. Safe from any thread.
template <typename T>
class Reloadable {
 public:
  using Contents = std::vector<std::string>;
  using Parse = std::function<StatusOr<T>(const Contents&)>;

  // With no paths there is never a value.
  Reloadable(std::vector<std::string> paths, Parse parse)
      : paths_(std::move(paths)), parse_(std::move(parse)) {}

  // Returns whether the value changed. After an error the old value stays.
  StatusOr<bool> Reload() {
    Contents contents;
    for (const std::string& path : paths_) {
      ASSIGN_OR_RETURN(contents.emplace_back(), ReadWholeFile(path));
    }
    const absl::MutexLock lock(&mutex_);
    if (contents == contents_) return false;
    ASSIGN_OR_RETURN(T parsed, Within(paths_[0], parse_(contents)));
    value_ = std::make_shared<const T>(std::move(parsed));
    contents_ = std::move(contents);
    return true;
  }

  // Null before the first successful Reload.
  std::shared_ptr<const T> get() const {
    const absl::MutexLock lock(&mutex_);
    return value_;
  }

 private:
  const std::vector<std::string> paths_;
  const Parse parse_;
  mutable absl::Mutex mutex_;
  Contents contents_;
  std::shared_ptr<const T> value_;
};

}  // namespace precision
