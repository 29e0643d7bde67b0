// What the pickle of a torch.save file holds, however it is wrapped.
#pragma once

#include <functional>
#include <string>

#include "server/core/formats/format.h"
#include "server/core/formats/pickle.h"

namespace precision {

// A tensor whose elements are in one of the archive's storages.
struct TorchView {
  std::string storage;
  const Dtype* dtype = nullptr;
  int64_t offset = 0;  // In bytes.
  Dims shape;
  Dims strides;
};

// Entries in the order they were saved. They keep a copy of `open`, and outlive the pickle.
StatusOr<Entries> FindObjects(const PickleNode& root, MemoryLoan& loan,
                              const std::function<StatusOr<StoredTensor>(const TorchView&)>& open);

}  // namespace precision
