// Multiplies some points by one key with the kernel that KERNEL names, and prints the results.
// Under Valgrind the key counts as uninitialised, so any branch or address that depends on it is an error.
#include <stdio.h>
#include <stdlib.h>

#include KERNEL

#ifdef VALGRIND
#include <valgrind/memcheck.h>
#else
#define VALGRIND_MAKE_MEM_UNDEFINED(address, size)
#define VALGRIND_MAKE_MEM_DEFINED(address, size)
#endif

// The points whose x is 1, 2, 3, 4 and 6 are on the curve.
static const uint8_t XS[] = {1, 2, 3, 4, 6};
enum { COUNT = sizeof XS };

int main(void) {
  uint8_t points[COUNT][33] = {0}, results[COUNT][33];
  for (int i = 0; i < COUNT; i++) {
    points[i][0] = 2 + i % 2;
    points[i][32] = XS[i];
  }
  plan key = {0};
  for (int d = 0; d < KEY_DIGITS; d++) {
    key.digits[0][d] = (7 * d + 3) % 16;
    key.digits[1][d] = (11 * d + 5) % 16;
  }

  VALGRIND_MAKE_MEM_UNDEFINED(key.digits, sizeof key.digits);
  int ok = MULTIPLY(&key, points[0], COUNT, results[0], malloc(SCRATCH));
  VALGRIND_MAKE_MEM_DEFINED(&ok, sizeof ok);
  VALGRIND_MAKE_MEM_DEFINED(results, sizeof results);
  for (int i = 0; i < COUNT; i++) {
    for (int j = 0; j < 33; j++) printf("%02x", results[i][j]);
    putchar('\n');
  }
  return !ok;
}
