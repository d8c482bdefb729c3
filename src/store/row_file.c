/* Each row is followed by its checksum, which is inverted for a null. */
#include "store/row_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "model/column.h"
#include "store/cache_folder.h"
#include "store/file.h"

enum { SHARE_OF_DESCRIPTORS = 4, WRITE_SIZE = 256 << 10 };

struct mt_row_file {
    mt_cache *cache;
    mt_entry_name name;
    mt_entry_draft draft; /* Its descriptor also serves once the entry is there. */
    size_t width;
    atomic_int error;
};

static size_t stride(const mt_row_file *file)
{
    return file->width + sizeof(uint64_t);
}

static uint64_t checksum(const mt_row_file *file, size_t row, const uint8_t *bytes)
{
    return XXH3_64bits(bytes, file->width) ^ (file->name.seed + row);
}

static mt_row_file *name_file(mt_cache *cache, mt_digest name, size_t width)
{
    struct rlimit most;
    mt_row_file *file = calloc(1, sizeof *file);
    if (!file)
        return NULL;
    file->cache = cache;
    file->draft.fd = -1;
    file->width = width;
    if (++cache->open_files <=
            (getrlimit(RLIMIT_NOFILE, &most) ? 0 : most.rlim_cur / SHARE_OF_DESCRIPTORS) &&
        mt_entry_name_of(cache, name, &file->name))
        return file;
    mt_row_file_close(file);
    return NULL;
}

mt_row_file *mt_row_file_open(mt_cache *cache, mt_digest name, size_t rows, size_t width)
{
    mt_row_file *file = name_file(cache, name, width);
    struct stat status;
    if (file && (file->draft.fd = mt_entry_open(&file->name)) >= 0 &&
        fstat(file->draft.fd, &status) == 0 && (size_t)status.st_size == rows * stride(file))
        return file;
    mt_row_file_close(file);
    return NULL;
}

mt_row_file *mt_row_file_create(mt_cache *cache, mt_digest name, size_t rows, size_t width)
{
    mt_row_file *file = name_file(cache, name, width);
    if (file && mt_entry_begin(cache, &file->name, rows * stride(file), &file->draft))
        return file;
    mt_row_file_close(file);
    return NULL;
}

void mt_row_file_write(mt_row_file *file, size_t first, const mt_column *rows)
{
    size_t step = WRITE_SIZE / stride(file) + 1;
    uint8_t *buffer = malloc(step * stride(file));
    if (!buffer)
        file->error = ENOMEM;
    for (size_t done = 0; buffer && !file->error && done < rows->rows; done += step) {
        uint8_t *next = buffer;
        for (size_t i = done; i < MT_MIN(done + step, rows->rows); i++, next += stride(file)) {
            uint64_t sum =
                checksum(file, first + i, memcpy(next, mt_column_bytes(rows, i).data, file->width));
            sum = mt_column_is_null(rows, i) ? ~sum : sum;
            memcpy(next + file->width, &sum, sizeof sum);
        }
        if (!mt_file_write_at(file->draft.fd, (mt_bytes){buffer, (size_t)(next - buffer)},
                              (first + done) * stride(file)))
            file->error = errno ? errno : EIO;
    }
    free(buffer);
}

bool mt_row_file_finish(mt_row_file *file, bool complete)
{
    errno = file->error;
    return mt_entry_end(file->cache, &file->name, &file->draft, complete && !file->error);
}

bool mt_row_file_read(const mt_row_file *file, size_t first, size_t count, mt_column *out)
{
    size_t size = count * stride(file), before = out->rows;
    if (!mt_column_reserve(out, size / file->width + 1, 0))
        return false;
    uint8_t *rows = out->data + before * file->width;
    bool sound = pread(file->draft.fd, rows, size, (off_t)(first * stride(file))) == (ssize_t)size,
         nulls = false;
    for (size_t i = 0; sound && i < count; i++) {
        uint64_t stored, sum = checksum(file, first + i, rows + i * stride(file));
        memcpy(&stored, rows + i * stride(file) + file->width, sizeof stored);
        sound = stored == sum || stored == ~sum;
        nulls |= stored != sum;
    }
    if (!sound) {
        unlink(file->name.path);
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        uint64_t stored;
        memcpy(&stored, rows + i * stride(file) + file->width, sizeof stored);
        if (nulls && stored != checksum(file, first + i, rows + i * stride(file)) &&
            !mt_column_set_null(out, before + i))
            return false;
        if (i)
            memmove(rows + i * file->width, rows + i * stride(file), file->width);
    }
    out->rows += count;
    return true;
}

void mt_row_file_close(mt_row_file *file)
{
    if (!file)
        return;
    if (file->draft.fd >= 0)
        close(file->draft.fd);
    file->cache->open_files--;
    free(file);
}
