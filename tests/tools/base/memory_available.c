/* memory_available ROOT: prints the limit that the control group files under ROOT give. */
#include <stdio.h>

#include "base/memory.h"

int main(int argc, char **argv)
{
    return argc != 2 || printf("%zu\n", mt_memory_available(argv[1])) < 0;
}
