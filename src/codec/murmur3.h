#pragma once

#include "mtable/types.h"

/* MurmurHash3, x64, 128 bits, seed 0, of the bytes followed by `suffix`. */
void mt_murmur3(mt_bytes bytes, mt_bytes suffix, uint64_t out[2]);
