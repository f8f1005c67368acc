#include "isa.h"

#if ISA_X86
#define TILE_ISA ISA_AVX2
#include "tile.h"
#endif
