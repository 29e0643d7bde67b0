// Doubles floats, eight at a time. With `careless`, the last eight are stored whole.
void scale(const float* x, float* out, long count, int careless) {
  for (long first = 0; first < count; first += 8) {
    for (long i = first; i < first + 8; ++i) {
      if (i < count || careless) out[i] = i < count ? 2 * x[i] : 0;
    }
  }
}
