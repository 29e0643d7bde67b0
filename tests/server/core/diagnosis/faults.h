// Outputs with ordinary rounding error and one fault each, at random shapes, dtypes and places.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tests/support/tensors.h"

namespace precision::test {

struct Faulty {
  std::string criteria;
  std::vector<v1::Tensor> tensors;
  std::string description;
};

// `kind` is the name of a cause, or "noise" for errors that have none.
Faulty Inject(std::string_view kind, Random& random);

}  // namespace precision::test
