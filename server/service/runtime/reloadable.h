#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "server/core/base/descriptor.h"
#include "server/core/base/mutex.h"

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
    const Lock lock(mutex_);
    if (contents == contents_) return false;
    ASSIGN_OR_RETURN(T parsed, Within(paths_[0], parse_(contents)));
    value_ = std::make_shared<const T>(std::move(parsed));
    contents_ = std::move(contents);
    return true;
  }

  // Null before the first successful Reload.
  std::shared_ptr<const T> get() const {
    const Lock lock(mutex_);
    return value_;
  }

 private:
  const std::vector<std::string> paths_;
  const Parse parse_;
  mutable Mutex mutex_;
  Contents contents_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<const T> value_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace precision
