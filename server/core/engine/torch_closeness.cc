#include "server/core/engine/torch_closeness.h"

#include <cmath>
#include <complex>

#include "server/core/tensor/rounding.h"

namespace precision {
namespace {

const Dtype& WorkingDtype(const Dtype& dtype) {
  return dtype.is_integral() ? DtypeNamed("float32") : dtype.part();
}

}  // namespace

bool NeedsTorchArithmetic(const Dtype& dtype, const kernels::Bound<double>& bound) {
  if (bound.atol == 0 && bound.rtol == 0) return false;
  if (dtype.is_integral()) return true;
  if (dtype.part().bits < 16) return false;  // PyTorch takes no tolerance for these.
  if (dtype.is_complex() && dtype.part().bits == 16) return true;
  return bound.atol / Rounding(dtype).largest() + bound.rtol > 0.5;
}

bool IsCloseInTorch(const Dtype& dtype, const kernels::Bound<double>& bound, const uint8_t* actual,
                    const uint8_t* golden) {
  const std::complex<Wide> a(dtype.Real(actual), dtype.Imaginary(actual));
  const std::complex<Wide> g(dtype.Real(golden), dtype.Imaginary(golden));
  if (a == g) return true;
  const Dtype& working = WorkingDtype(dtype);
  const Rounding rounding(working);
  const auto round = [&](Wide x) -> double {
    if (working.bits == 64) return static_cast<double>(x);
    const auto single = static_cast<float>(x);
    if (working.bits == 32 || !std::isfinite(single)) return single;
    const double step = rounding.Spacing(single);
    const double nearest = std::rint(single / step) * step;
    return std::abs(nearest) > rounding.largest() ? std::copysign(INFINITY, single) : nearest;
  };
  const auto modulus = [&](double real, double imaginary) {
    return round(std::hypot(Wide{real}, Wide{imaginary}));
  };
  const auto part = [&](Wide one, Wide other) { return round(round(one) - round(other)); };
  const double error = modulus(part(a.real(), g.real()), part(a.imag(), g.imag()));
  // A real 16-bit tensor is multiplied by the float32 factor, and a complex one by its rounding.
  const double rtol =
      working.bits == 64 || dtype.is_complex() ? round(bound.rtol) : static_cast<float>(bound.rtol);
  const double scaled = modulus(round(rtol * round(g.real())), round(rtol * round(g.imag())));
  return std::isfinite(error) && error <= round(round(bound.atol) + scaled);
}

}  // namespace precision
