#include "server/core/engine/meter.h"

namespace precision {

// What was allocated is noted just before the object.
void* AlignedByHand::operator new(size_t size, std::align_val_t alignment) {
  size_t room = size + static_cast<size_t>(alignment);
  void* const allocated = ::operator new(sizeof(void*) + room);
  void* object = static_cast<void**>(allocated) + 1;
  std::align(static_cast<size_t>(alignment), size, object, room);
  static_cast<void**>(object)[-1] = allocated;
  return object;
}

void AlignedByHand::operator delete(void* object, std::align_val_t /*alignment*/) {
  ::operator delete(static_cast<void**>(object)[-1]);
}

}  // namespace precision
