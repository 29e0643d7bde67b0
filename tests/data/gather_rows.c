// Copies the first `width` bytes of each row. With `careless`, a row's offset has 32 bits.
#include <stdint.h>
#include <string.h>

void gather_rows(const char* x, char* out, int64_t rows, int64_t width, int64_t row_step,
                 int careless) {
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t start = careless ? (int32_t)(row * row_step) : row * row_step;
    memcpy(out + row * width, x + start, width);
  }
}
