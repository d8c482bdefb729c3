#include "cli/input.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

mt_code mt_input_read(const char *path, size_t limit, mt_buffer *out, mt_err *err)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
    if (!file)
        return mt_fail(err, MT_EIO, "%s: %s", path, strerror(errno));
    struct stat status;
    bool too_large = fstat(fileno(file), &status) == 0 && (uint64_t)status.st_size > limit;
    uint8_t piece[1 << 16];
    for (size_t size; !too_large && (size = fread(piece, 1, sizeof piece, file));
         too_large = out->size > limit || out->failed)
        mt_buffer_add(out, piece, size);
    mt_code rc = ferror(file) ? mt_fail(err, MT_EIO, "%s: %s", path, strerror(errno))
                              : mt_buffer_check(out, err);
    if (!rc && too_large)
        rc = mt_fail(err, MT_ETOOLARGE, "%s is larger than the limit of %zu bytes", path, limit);
    if (file != stdin)
        fclose(file);
    return rc;
}
