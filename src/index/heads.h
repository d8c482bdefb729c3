/* Many queries are first multiplied with only the heads of the rows: their leading coordinates. The
 * product of the tails is at most that of their norms, which rules out most rows once a query has
 * found good ones. How short a head can be depends on the data, so it is learnt on the way. */
#pragma once

#include "index/codes.h"
#include "index/queries.h"

enum { MT_MOST_HEADS = 5 };

typedef struct {
    mt_narrow narrow; /* The queries' heads, */
    float *tails;     /* and the norms of the rest. */
} mt_head;

/* The first is the whole vector, and each other is shorter than the last. */
typedef struct {
    size_t count;
    mt_head items[MT_MOST_HEADS];
} mt_heads;

/* With so many queries, a first sieve through panels pays for laying them out. */
enum { MT_FEWEST_NARROW_QUERIES = 4 };

/* For a search of so many rows; none if the queries are fewer. A failure shows in the arena. */
mt_heads mt_heads_prepare(const mt_queries *queries, size_t rows, mt_arena *arena);
mt_heads mt_heads_from(const mt_heads *heads, size_t first_query);

/* One thread's choice among them. Starts as {0}. */
typedef struct {
    size_t head;
    float load;      /* The recent cost of survivors, as a share of a whole panel's. */
    size_t calm;     /* The panels since it last changed. */
    size_t setbacks; /* Each doubles the wait before a shorter one is tried again. */
} mt_head_choice;

/* After a panel, in which so many pairs of a row and a query were not ruled out. */
void mt_head_choose(mt_head_choice *choice, const mt_heads *heads, size_t queries,
                    size_t survivors);
