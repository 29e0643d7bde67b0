#include "tests/server/core/diagnosis/faults.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "server/core/tensor/dtype.h"
#include "server/core/tensor/rounding.h"

namespace precision::test {
namespace {

struct Output {
  explicit Output(Random& random) : random(random) {
    for (int64_t rank = Between(random, 0, 2); rank > 0; --rank)
      shape.push_back(Between(random, 1, 3));
    shape.insert(shape.end(), {rows, columns});
    Draw(std::exp2(Between(random, 0, 4)));
  }

  void Draw(double scale) {
    golden = Normal(random, ElementCount(shape), scale);
    actual = Perturbed(random, golden, dtype == "float32" ? 2e-7 : 1e-4);
  }
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[random() % choices.size()];
  }
  // Replaces the elements for which `where(row, column)` holds.
  void Spoil(auto where, auto value) {
    for (int64_t i = 0; i < std::ssize(actual); ++i) {
      if (where(i / columns % rows, i % columns)) actual[i] = value();
    }
  }
  void Garble(auto where) {
    Spoil(where, [this] { return Normal(random, 1, 5)[0]; });
  }

  Random& random;
  std::string dtype = Pick({"float16", "bfloat16", "float32"});
  std::string declared = {};  // If the bytes are declared as another dtype.
  std::string criteria = Pick({"dtype_tolerance", "op_type", "torch same_dtype=0"});
  int64_t rows = Between(random, 48, 160);
  int64_t columns = Between(random, 48, 160);
  Dims shape = {};
  Numbers golden = {};
  Numbers actual = {};
};

void Unwritten(Output& o) {
  const double fill = o.Pick({0.0, -1.0, 1234.0});
  const int64_t from = Between(o.random, 0, o.rows - 1);
  const int64_t to = Between(o.random, from, o.rows - 1);
  o.Spoil([&](int64_t row, int64_t) { return row >= from && row <= to; }, [&] { return fill; });
}

void Tail(Output& o) {
  const int64_t size = Between(o.random, 1, 15);
  const int64_t way = Between(o.random, 0, 2);
  o.Garble([&](int64_t row, int64_t column) {
    return way == 0 ? row >= o.rows - size : way == 1 && column >= o.columns - size;
  });
  if (way == 2) std::ranges::copy(Normal(o.random, 4 * size), o.actual.end() - 4 * size);
}

void Block(Output& o) {
  const int64_t side = o.Pick({8, 16});
  const int64_t down = Between(o.random, 0, o.rows / side - 2);
  const int64_t across = Between(o.random, 0, o.columns / side - 2);
  o.Garble(
      [&](int64_t row, int64_t column) { return row / side == down && column / side == across; });
}

void Periodic(Output& o) {
  const int64_t period = o.Pick({2, 3, 4, 7, 8, 12});
  const int64_t phase = Between(o.random, 0, period - 1);
  const int64_t way = Between(o.random, 0, 2);
  o.Garble([&, flat = int64_t{0}](int64_t row, int64_t column) mutable {
    return (way == 0 ? row : way == 1 ? column : flat++) % period == phase;
  });
}

void Scale(Output& o) {
  const double factor = o.Pick({-1.0, 0.125, 0.5, 0.9, 1.05, 2.0, 11.3});
  for (double& value : o.actual) value *= factor;
}

void Offset(Output& o) {
  const double offset = o.Pick({-3.0, -0.5, 0.25, 1.0, 10.0});
  for (double& value : o.actual) value += offset;
}

void Shifted(Output& o) {
  const int64_t distance = Between(o.random, 1, 32);
  std::rotate(o.actual.begin(), o.Pick({o.actual.begin() + distance, o.actual.end() - distance}),
              o.actual.end());
}

void Permuted(Output& o) {
  const Numbers before = o.actual;
  const int64_t plane = o.rows * o.columns;
  for (int64_t i = 0; i < std::ssize(before); ++i) {
    o.actual[i] = before[i - i % plane + i % o.rows * o.columns + i % plane / o.rows];
  }
  if (o.random() % 3 == 0) std::ranges::shuffle(o.actual, o.random);
}

void Overflow(Output& o) {
  o.dtype = "float16";
  o.Draw(o.Pick({25e3, 4e4, 1e5}));
  if (o.random() % 2 == 0) return;
  for (double& value : o.actual) value = std::clamp(value, -65504.0, 65504.0);
}

void Flushed(Output& o) {
  const double min_normal = std::exp2(DtypeNamed(o.dtype).grid.min_exponent);
  o.criteria = o.Pick({"ulp max_ulp=16", "relative epsilon=0"});
  o.Draw(min_normal * o.Pick({1, 8, 50}));
  for (double& value : o.actual) value = std::abs(value) < min_normal ? 0 : value;
}

void Truncated(Output& o) {
  const Rounding rounding(DtypeNamed(o.dtype));
  o.criteria = "ulp max_ulp=0";
  std::ranges::transform(o.golden, o.actual.begin(),
                         [&](double x) { return x - std::fmod(x, rounding.Spacing(x)); });
}

void LowPrecision(Output& o) {
  if (o.dtype == "bfloat16") o.dtype = "float32";
  const char* const narrow =
      o.dtype == "float16" ? o.Pick({"bfloat16", "float8_e5m2"}) : o.Pick({"bfloat16", "float16"});
  o.criteria = "dtype_tolerance";
  o.Draw(4);
  o.actual = Decode(narrow, Encode(narrow, o.actual));
}

void WrongDtype(Output& o) {
  o.declared = o.dtype == "float16" ? "bfloat16" : o.dtype == "bfloat16" ? "float16" : "int32";
}

// Too much relative or absolute error everywhere, a few wild elements, or unrelated values.
void Noise(Output& o) {
  const int64_t way = Between(o.random, 0, 3);
  const double size = (o.dtype == "float32" ? 1e-3 : 2e-2) * std::exp2(Between(o.random, 0, 4));
  if (way == 0) o.actual = Perturbed(o.random, o.golden, size);
  if (way == 1)
    std::ranges::transform(o.golden, Normal(o.random, std::ssize(o.golden), size), o.actual.begin(),
                           std::plus());
  for (int64_t left = way == 2 ? Between(o.random, 1, 200) : 0; left > 0; --left) {
    o.actual[o.random() % o.actual.size()] = Normal(o.random, 1, 50)[0];
  }
  if (way == 3) o.Garble([](int64_t, int64_t) { return true; });
}

}  // namespace

Faulty Inject(std::string_view kind, Random& random) {
  const std::map<std::string_view, void (*)(Output&)> faults = {
      {"unwritten", Unwritten},    {"tail", Tail},           {"block", Block},
      {"periodic", Periodic},      {"scale", Scale},         {"offset", Offset},
      {"shifted", Shifted},        {"permuted", Permuted},   {"overflow", Overflow},
      {"flushed", Flushed},        {"truncated", Truncated}, {"low_precision", LowPrecision},
      {"wrong_dtype", WrongDtype}, {"noise", Noise}};
  Output output(random);
  faults.at(kind)(output);
  return {output.criteria,
          {Raw(output.declared.empty() ? output.dtype : output.declared,
               Encode(output.dtype, output.actual), output.shape),
           Inline(output.dtype == "float32" ? "float64" : "float32", output.golden)},
          fmt::format("{} {} under {}", output.dtype, ShapeText(output.shape), output.criteria)};
}

}  // namespace precision::test
