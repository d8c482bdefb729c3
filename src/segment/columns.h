/* A segment's columns: in memory where they are pinned, and read from the source where not. They
 * do not depend on deletes, so versions of a segment share them. Thread-safe. */
#pragma once

#include "base/progress.h"

#include "model/key.h"
#include "segment/pins.h"
#include "segment/resolver.h"

typedef struct mt_columns mt_columns;

/* Takes over the arena, which holds the fragment's parts, and shares the store. `same`, unless
 * NULL, has the same fragment in another store; its pins are shared too. */
mt_code mt_columns_open(mt_site *site, mt_store *store, const mt_fragment *fragment,
                        const mt_columns *same, mt_arena *arena, mt_columns **out, mt_err *err);
mt_columns *mt_columns_share(mt_columns *columns);
void mt_columns_release(mt_columns *columns);

const mt_fragment *mt_columns_fragment(const mt_columns *columns);
mt_resolver *mt_columns_resolver(const mt_columns *columns);
mt_pins *mt_columns_pins(const mt_columns *columns);
mt_store *mt_columns_store(const mt_columns *columns);

/* Keeps the field in memory from now on, if it is essential or fits the budget. row_size is the
 * sampled size of a value, or 0. */
mt_code mt_columns_pin(mt_columns *columns, const mt_field *field, size_t row_size, bool essential,
                       mt_progress *progress, mt_err *err);

/* The same for a field of one width that is not essential, through another resolver of the
 * fragment. */
mt_code mt_columns_pin_through(mt_columns *columns, mt_resolver *resolver, const mt_field *field,
                               mt_progress *progress, mt_err *err);

/* NULL unless the field is pinned; else release it with mt_pinned_release. */
mt_pinned *mt_columns_pinned(const mt_columns *columns, const mt_field *field);
bool mt_columns_has_pinned(const mt_columns *columns, const mt_field *field);

/* Appends the listed rows, which ascend and may repeat, from the source. */
mt_code mt_columns_take(const mt_columns *columns, const mt_field *field, const uint32_t *rows,
                        size_t count, mt_column *out, mt_err *err);

/* Reads the source's statistics of a pinned key column, once. They are used only if they admit
 * every key that is there, so missing or damaged ones mean "maybe". */
void mt_columns_load_key_stats(mt_columns *columns, const mt_field *key);

/* False if the key is certainly absent. */
bool mt_columns_may_hold(const mt_columns *columns, mt_key key);
