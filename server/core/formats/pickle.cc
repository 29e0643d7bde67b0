#include "server/core/formats/pickle.h"

#include <bit>
#include <unordered_map>
#include <utility>

#include "server/core/formats/little_endian.h"

namespace precision {
namespace {

using Kind = PickleNode::Kind;
using Nodes = std::vector<PickleNode*>;

// A vector that doubles has room for up to two, and the allocator may still hold the one before.
constexpr int64_t kItemBytes = 3 * sizeof(void*);
constexpr int64_t kMemoBytes = 56;

// After an error, reads give zeros and pops give a dummy, so each opcode needs no checks itself.
class Machine {
 public:
  Machine(std::string_view bytes, MemoryLoan& loan, Pickle& pickle)
      : rest_(bytes), loan_(loan), pickle_(pickle) {}

  Status Run() {
    while (status_.ok() && pickle_.root == nullptr) {
      Step(static_cast<uint8_t>(Number(1)));
      if (stack_.size() + marks_.size() > deepest_) {
        ++deepest_;
        Spend(kItemBytes);
      }
      if (pickle_.nodes.size() + stack_.size() + marks_.size() + memo_.size() / 2 >
          kMaxPickleNodes) {
        return OverLimit("the pickle holds more than {} objects", kMaxPickleNodes);
      }
    }
    return status_;
  }

 private:
  void Fail(std::string_view cause) { status_.Update(Invalid("the pickle is damaged: {}", cause)); }

  void Spend(size_t bytes) { status_.Update(loan_.Add(static_cast<int64_t>(bytes))); }

  std::string_view Take(uint64_t size) {
    if (size > rest_.size()) Fail("it is cut short");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  uint64_t Number(size_t size) { return LittleEndian(Take(size), 0, size); }
  std::string_view Line() {
    const std::string_view line = Take(rest_.find('\n'));
    Take(1);
    return line;
  }

  PickleNode* Make(PickleNode node) {
    Spend(sizeof node + node.text.size() + node.items.size() * kItemBytes);
    return &pickle_.nodes.emplace_back(std::move(node));
  }
  void Push(PickleNode node) { stack_.push_back(Make(std::move(node))); }
  void PushInteger(uint64_t value) { Push({Kind::kInteger, static_cast<int64_t>(value)}); }
  void PushFloat() {
    Push({.kind = Kind::kFloat, .real = std::bit_cast<double>(__builtin_bswap64(Number(8)))});
  }
  void PushString(size_t length_bytes) {
    Push({.kind = Kind::kString, .text = std::string(Take(Number(length_bytes)))});
  }
  void PushGlobal(std::string_view module, std::string_view name) {
    Push({.kind = Kind::kGlobal,
          .text = fmt::format("{}.{}", module.substr(0, 200), name.substr(0, 200))});
  }
  void PushLong(std::string_view bytes) {
    if (bytes.size() > 8) {
      double value = static_cast<int8_t>(bytes.back());
      for (size_t i = bytes.size() - 1; i-- > 0;)
        value = 256 * value + static_cast<uint8_t>(bytes[i]);
      return Push({.kind = Kind::kFloat, .real = value});
    }
    const bool negative = !bytes.empty() && bytes.size() < 8 && (bytes.back() & 0x80) != 0;
    PushInteger(LittleEndian(bytes, 0, 8) | (negative ? ~uint64_t{0} << (8 * bytes.size()) : 0));
  }

  Nodes Pop(size_t count) {
    if (count > stack_.size() - (marks_.empty() ? 0 : marks_.back())) {
      Fail("it takes more from its stack than it put there");
      return Nodes(count, Make({}));  // NOLINT(modernize-return-braced-init-list)
    }
    Nodes popped(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return popped;
  }
  Nodes PopToMark() {
    if (marks_.empty()) {
      Fail("a mark is missing");
      return {};
    }
    Nodes popped = Pop(stack_.size() - marks_.back());
    marks_.pop_back();
    return popped;
  }
  PickleNode* Top() { return stack_.emplace_back(Pop(1)[0]); }

  void Extend(Kind kind, Nodes items) {
    PickleNode* target = Top();
    if (kind == Kind::kDict && items.size() % 2 != 0) return Fail("a key has no value");
    if (target->kind == Kind::kCall) {
      if (target->contents.empty() || target->contents.back()->kind != kind) {
        target->contents.push_back(Make({kind}));
      }
      target = target->contents.back();
    }
    if (target->kind != kind) return Fail("it adds items to something that has none");
    Spend(items.size() * kItemBytes);
    target->items.insert(target->items.end(), items.begin(), items.end());
  }

  void Recall(uint64_t index) {
    const auto found = memo_.find(index);
    if (found == memo_.end()) return Fail("it refers to an object that it never stored");
    stack_.push_back(found->second);
  }

  void Remember(uint64_t index) {
    Spend(kMemoBytes);
    memo_[index] = Top();
  }

  void Step(uint8_t opcode) {
    switch (opcode) {
      // clang-format off
      case 0x80: Take(1); break;                                           // PROTO
      case 0x95: Take(8); break;                                           // FRAME
      case '.': pickle_.root = Pop(1)[0]; break;                           // STOP
      case '(': marks_.push_back(stack_.size()); break;                    // MARK
      case '0': Pop(1); break;                                             // POP
      case '1': PopToMark(); break;                                        // POP_MARK
      case '2': stack_.push_back(Top()); break;                            // DUP
      case 'N': Push({}); break;                                           // NONE
      case 'G': PushFloat(); break;                                        // BINFLOAT
      case 0x88: Push({Kind::kBool, 1}); break;                            // NEWTRUE
      case 0x89: Push({Kind::kBool, 0}); break;                            // NEWFALSE
      case 'K': PushInteger(Number(1)); break;                             // BININT1
      case 'M': PushInteger(Number(2)); break;                             // BININT2
      case 'J': PushLong(Take(4)); break;                                  // BININT
      case 0x8a: PushLong(Take(Number(1))); break;                         // LONG1
      case 0x8b: PushLong(Take(Number(4))); break;                         // LONG4
      case 'U': case 'C': case 0x8c: PushString(1); break;                 // Strings and bytes,
      case 'T': case 'B': case 'X': PushString(4); break;                  // by the width of
      case 0x8d: case 0x8e: case 0x96: PushString(8); break;               // their length.
      case ')': case ']': case 0x8f: Push({Kind::kSequence}); break;       // EMPTY_TUPLE, _LIST, _SET
      case '}': Push({Kind::kDict}); break;                                // EMPTY_DICT
      case 0x85: case 0x86: case 0x87:                                     // TUPLE1 to TUPLE3
        Push({.kind = Kind::kSequence, .items = Pop(opcode - 0x84)}); break;
      case 't': case 'l': case 0x91:                                       // TUPLE, LIST, FROZENSET
        Push({.kind = Kind::kSequence, .items = PopToMark()}); break;
      case 'a': Extend(Kind::kSequence, Pop(1)); break;                    // APPEND
      case 'e': case 0x90: Extend(Kind::kSequence, PopToMark()); break;    // APPENDS, ADDITEMS
      case 's': Extend(Kind::kDict, Pop(2)); break;                        // SETITEM
      case 'u': Extend(Kind::kDict, PopToMark()); break;                   // SETITEMS
      case 'q': Remember(Number(1)); break;                                // BINPUT
      case 'r': Remember(Number(4)); break;                                // LONG_BINPUT
      case 0x94: Remember(memo_.size()); break;                            // MEMOIZE
      case 'h': Recall(Number(1)); break;                                  // BINGET
      case 'j': Recall(Number(4)); break;                                  // LONG_BINGET
      case 'Q': Push({.kind = Kind::kPersistent, .items = Pop(1)}); break; // BINPERSID
      case 'R': case 0x81: Push({.kind = Kind::kCall, .items = Pop(2)}); break;  // REDUCE, NEWOBJ
      case 0x92: Push({.kind = Kind::kCall, .items = Pop(3)}); break;      // NEWOBJ_EX
      // clang-format on
      case 'c': {  // GLOBAL
        const std::string_view module = Line();
        PushGlobal(module, Line());
        break;
      }
      case 0x93: {  // STACK_GLOBAL
        const Nodes names = Pop(2);
        PushGlobal(names[0]->text, names[1]->text);
        break;
      }
      case 'b': {  // BUILD
        PickleNode* const state = Pop(1)[0];
        Spend(kItemBytes);
        Top()->contents.push_back(state);
        break;
      }
      default:
        Fail(fmt::format("opcode 0x{:02x} is not one that torch.save writes", opcode));
    }
  }

  std::string_view rest_;
  MemoryLoan& loan_;
  Pickle& pickle_;
  Status status_;
  Nodes stack_;
  std::vector<size_t> marks_;
  size_t deepest_ = 0;  // Of those two together.
  std::unordered_map<uint64_t, PickleNode*> memo_;
};

}  // namespace

Status ParsePickle(std::string_view bytes, MemoryLoan& loan, Pickle& pickle) {
  return Machine(bytes, loan, pickle).Run();
}

}  // namespace precision
