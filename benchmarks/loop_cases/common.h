// A case's C function has the name of its Python one. It takes the sizes that the case's inputs are
// made from, then the same arguments: an array as a pointer, an int as a long, a float as a double.

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

// As Python's do, these keep the first operand on a tie or a NaN.
#define MAX(a, b) ((b) > (a) ? (b) : (a))
#define MIN(a, b) ((b) < (a) ? (b) : (a))
