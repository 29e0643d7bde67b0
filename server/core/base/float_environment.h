#pragma once

#include <cfenv>

namespace precision {

// IEEE arithmetic on this thread while the object lives. A host program may have turned on
// flush-to-zero, under which different subnormals would compare equal. Switching takes as long as
// scanning a small tensor, so only a thread's outermost object does it.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() {
    if (depth()++ > 0) return;
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatEnvironment() {
    if (--depth() == 0) std::fesetenv(&saved_);
  }
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;

 private:
  static int& depth() {
    thread_local int objects = 0;
    return objects;
  }

  std::fenv_t saved_ = {};
};

}  // namespace precision
