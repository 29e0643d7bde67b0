#include "server/core/operands/join.h"

#include <optional>
#include <utility>

#include "server/core/base/numbers.h"
#include "server/core/base/text.h"

namespace precision {
namespace {

using Kind = JoinRule::Kind;

constexpr std::pair<Kind, std::string_view> kWords[] = {
    {Kind::kSum, "sum"}, {Kind::kEach, "each"}, {Kind::kLast, "last"}};

Dims Without(Dims shape, int axis) {
  if (axis >= 0 && axis < std::ssize(shape)) shape[axis] = 0;
  return shape;
}

// `axis` is negative if the shapes must be equal.
Status CheckAlike(const std::vector<Readable>& parts, int axis, const JoinRule& rule,
                  const PartMap& map) {
  const Operand& first = parts[0].operand;
  for (size_t i = 1; i < parts.size(); ++i) {
    const Operand& part = parts[i].operand;
    if (part.dtype == first.dtype && Without(part.shape, axis) == Without(first.shape, axis))
      continue;
    return Invalid(
        "its parts cannot be joined {}: {} is {} {}, and {} is {} {}. An output can have "
        "a join of its own (--criteria)",
        rule.kind == Kind::kAxis ? fmt::format("along axis {}", rule.axis)
                                 : fmt::format("by \"{}\"", rule.text()),
        map.labels[0], first.dtype->name, ShapeText(first.shape), map.labels[i], part.dtype->name,
        ShapeText(part.shape));
  }
  return OkStatus();
}

}  // namespace

StatusOr<JoinRule> JoinRule::Parse(std::string_view text) {
  const std::string word = Lowercase(Trim(text));
  if (word.empty()) return JoinRule();
  for (const auto& [kind, name] : kWords) {
    if (word == name) return JoinRule{kind};
  }
  const std::optional<int64_t> axis = ParseInteger(word);
  if (!axis || *axis < -kMaxRank || *axis >= kMaxRank)
    return Invalid("join: \"{}\" is not an axis such as 1 or -1, nor sum, each or last", text);
  return JoinRule{Kind::kAxis, static_cast<int>(*axis)};
}

std::string JoinRule::text() const {
  for (const auto& [named, name] : kWords) {
    if (named == kind) return std::string(name);
  }
  return std::to_string(axis);
}

StatusOr<Readable> JoinParts(std::vector<Readable> parts, const JoinRule& rule, PartMap& map) {
  if (rule.kind == Kind::kLast) return std::move(parts.back());
  Operand whole = parts[0].operand;
  const auto rank = static_cast<int>(whole.shape.size());
  int axis = -1;
  if (rule.kind == Kind::kAxis) {
    axis = rule.axis < 0 ? rule.axis + rank : rule.axis;
    if (axis < 0 || axis >= rank) {
      return Invalid(
          "its parts cannot be joined along axis {}, as {} has the shape {}. An output "
          "can have a join of its own (--criteria)",
          rule.axis, map.labels[0], ShapeText(whole.shape));
    }
  }
  RETURN_IF_ERROR(CheckAlike(parts, axis, rule, map));
  std::vector<ReaderPtr> readers;
  Dims extents;
  int64_t total = 0;
  for (Readable& part : parts) {
    readers.push_back(std::move(part.reader));
    extents.push_back(axis < 0 ? 1 : part.operand.shape[axis]);
    if (__builtin_add_overflow(total, extents.back(), &total))
      return Invalid("its parts are too long");
  }
  if (rule.kind == Kind::kSum) {
    whole.summed = whole.dtype;
    whole.dtype = SumDtype(*whole.summed);
    if (whole.dtype == nullptr) return Invalid("parts of {} cannot be added", whole.summed->name);
    return Readable{whole, Sum(std::move(readers), *whole.summed)};
  }
  if (axis < 0) whole.shape.insert(whole.shape.begin(), 1);
  map.axis = std::max(axis, 0);
  whole.shape[map.axis] = total;
  RETURN_IF_ERROR(ValidateShape(whole.shape));
  map.extents = std::move(extents);
  map.seams = std::make_shared<Seams>(whole.shape, map.axis, map.extents);
  return Readable{whole, Concatenate(std::move(readers), whole.dtype->bytes(), *map.seams)};
}

Readable Stacked(Readable whole, int64_t times) {
  Operand& operand = whole.operand;
  whole.reader =
      Repeat(std::move(whole.reader), operand.dtype->bytes(), ElementCount(operand.shape), times);
  operand.shape.insert(operand.shape.begin(), times);
  return whole;
}

}  // namespace precision
