// Reads a Python pickle as data. Nothing is imported or called: a call becomes a node that
// records the callable and its arguments.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "server/core/base/status.h"
#include "server/core/tensor/memory.h"

namespace precision {

inline constexpr size_t kMaxPickleNodes = 4'000'000;

struct PickleNode {
  enum class Kind {
    kNone,
    kInteger,
    kBool,   // In `integer`.
    kFloat,  // In `real`. So is an integer that needs more than 64 bits.
    kString,
    kGlobal,      // `text` is "module.name".
    kSequence,    // A tuple, list or set of `items`.
    kDict,        // `items` alternate between key and value.
    kCall,        // `items` are the callable and its arguments. See `contents` too.
    kPersistent,  // items[0] is the persistent id.
  };

  Kind kind = Kind::kNone;
  int64_t integer = 0;
  double real = 0;
  std::string text = {};
  std::vector<PickleNode*> items = {};
  // For kCall: the states, dicts and sequences that were put into the object afterwards.
  std::vector<PickleNode*> contents = {};

  // The last part of a global's name; empty for anything else.
  std::string_view ShortName() const {
    return kind == Kind::kGlobal ? std::string_view(text).substr(text.rfind('.') + 1) : "";
  }
};

// Nodes may be shared and may form cycles. They live as long as the Pickle.
struct Pickle {
  std::deque<PickleNode> nodes;
  const PickleNode* root = nullptr;
};

// For protocols 2 to 5. All that it builds is added to `loan`.
Status ParsePickle(std::string_view bytes, MemoryLoan& loan, Pickle& pickle);

}  // namespace precision
